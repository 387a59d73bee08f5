"""The findings that take a second opinion: EM's own search, a smaller model, or the posterior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from mixcheck.compare.evidence import MOST_STEPS, Standing
from mixcheck.compare.reference import Reference
from mixcheck.em import Finding, Fit
from mixcheck.em.findings import about_estimate, at_edge
from mixcheck.em.fitting import fit_for_comparison, fit_mixture

WORTH_CLIMBING = 0.05  # in log-likelihood: about a third of a standard error
DISTINCT_ROWS = 0.02  # a rival gives at least this share of the rows to other components
MAIN_MASS = 0.95
CHANCE = 0.001
PULL = 1.0  # posterior SDs


def smaller_model(own: Fit) -> Fit | None:
    """The fit with fewer components that BIC likes best, if it likes one as much as this."""
    if own.mixture.held_weights is not None:
        return None
    best, fewest = own, own.mixture.with_k(1).n_parameters
    for k in range(own.k - 1, 0, -1):
        smaller = fit_for_comparison(own.mixture.with_k(k), own.seed)
        if not smaller.degenerate and (smaller.bic <= best.bic or best.degenerate):
            best = smaller
        # Fewer components fit no better than these, so there is a limit to what they can win.
        if smaller.bic - (smaller.n_parameters - fewest) * np.log(own.data.n_obs) > best.bic:
            break
    return None if best is own or best.bic > own.bic else best


@dataclass(frozen=True, eq=False)
class Case:
    """An estimate, with all that bears on it."""

    estimate: Fit  # on the posterior's labels
    own: Fit  # our search for the best optimum
    smaller: Fit | None
    reference: Reference

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.reference, self.estimate.table, self.estimate.log_likelihood)

    @cached_property
    def optima(self) -> list[Standing]:
        return [Standing(self.reference, o.table, o.log_likelihood) for o in self.own.optima]

    @cached_property
    def continued(self) -> Fit:
        """Where EM goes from the estimate."""
        return fit_mixture(self.estimate.mixture, self.estimate.table, max_iter=MOST_STEPS)

    @property
    def left_to_climb(self) -> float:
        return self.continued.log_likelihood - self.estimate.log_likelihood

    @property
    def converged(self) -> bool:
        return self.left_to_climb <= WORTH_CLIMBING and not self.continued.optima[0].degenerate

    def findings(self) -> list[Finding]:
        """One for each code that applies."""
        found = [
            *self._convergence(),
            *about_estimate(self.estimate.mixture, self.estimate.table, self.own.optima),
            *self._rivals(),
            *self._fewer_components(),
            *self._modes(),
            *self._prior_pull(),
            *self._sampler(),
        ]
        codes = dict.fromkeys(code for code, _ in found)
        return [Finding(code, " ".join(text for c, text in found if c == code)) for code in codes]

    def _convergence(self) -> Iterator[Finding]:
        if self.estimate.degenerate:
            return
        top, best = self.continued.log_likelihood, self.own.log_likelihood
        if self.left_to_climb > WORTH_CLIMBING:
            yield Finding(
                "not-converged",
                "The estimate is not an optimum: more EM steps raise its log-likelihood by "
                f"{self.left_to_climb:,.2f}, to {top:,.2f}. Run it longer, with a tighter "
                "tolerance.",
            )
        if self.continued.degenerate:
            yield Finding(
                "degenerate-component",
                "More EM steps from the estimate make a component degenerate. Start it elsewhere.",
            )
        elif best - top > WORTH_CLIMBING and not self.own.degenerate:
            yield Finding(
                "local-optimum",
                f"The estimate lies on a lower optimum ({top:,.2f}) than the best found "
                f"({best:,.2f}), which gives {self.standing.rows_moved(self.own.table):.0%} of the "
                "rows to other components. Fit again from many varied starts.",
            )

    def _rivals(self) -> Iterator[Finding]:
        if self.standing.rejected:
            return
        top = Standing(self.reference, self.continued.table, self.continued.log_likelihood)
        moved = [
            share
            for optimum, standing in zip(self.own.optima, self.optima, strict=True)
            if optimum.converged and not optimum.degenerate and standing.accepted
            if (share := top.rows_moved(optimum.table)) >= DISTINCT_ROWS
        ]
        if moved:
            yield Finding(
                "rival-optima",
                f"The posterior also accepts {len(moved)} other optim{'a' if moved[1:] else 'um'}, "
                f"with up to {max(moved):.0%} of the rows in other components. The data don't "
                "choose between them: collect more rows, lower K, or report the posterior.",
            )

    def _fewer_components(self) -> Iterator[Finding]:
        """BIC alone is too strict: it would deny iris its third species."""
        if self.smaller is None:
            return
        extra = self.own.n_parameters - self.smaller.n_parameters
        ratio = 2 * (self.own.log_likelihood - self.smaller.log_likelihood)
        beyond_chance = chdtrc(2 * extra, ratio) < CHANCE  # Wolfe's (1971) rough null for mixtures
        if not (beyond_chance and self.optima[0].accepted and self.optima[0].mass >= MAIN_MASS):
            yield Finding(
                "fewer-components",
                f"BIC prefers K={self.smaller.k} ({self.smaller.bic:,.1f}) to K={self.own.k} "
                f"({self.own.bic:,.1f}), so the data don't establish all {self.own.k} components. "
                "Lower K, or compare the choices with `select`.",
            )

    def _modes(self) -> Iterator[Finding]:
        masses = self.reference.masses
        if masses.max() >= MAIN_MASS:
            return
        listed = ", ".join(f"{mass:.0%}" for mass in sorted(masses, reverse=True) if mass >= 0.005)
        place = (
            "none of them"
            if self.standing.mode is None
            else f"the one with {self.standing.mass:.0%}"
        )
        left_out = masses[len(self.reference.draws.masses) :]
        rest = f" {len(left_out)} more, with about {left_out.sum():.2%}, weren't sampled." * bool(
            len(left_out)
        )
        yield Finding(
            "several-modes",
            f"The posterior has modes with {listed} of its mass, and the estimate lies in {place}."
            f"{rest} No single estimate sums it up: report each mode, or the posterior.",
        )

    def _prior_pull(self) -> Iterator[Finding]:
        """Seen from our best optimum, so that a bad estimate isn't blamed on the prior."""
        if self.own.degenerate:
            return
        best, summary, mixture = self.optima[0], self.reference.summary, self.own.mixture
        same_prior = self.reference.values(best.same_prior.table)
        to_map = (best.values - same_prior) / summary["sd"]
        pull = np.where(to_map * best.z > 0, np.minimum(abs(to_map), abs(best.z)), 0)
        if len(at_edge(mixture, best.table)):  # any prior moves a value off its boundary
            pull[pull < 2 * PULL] = 0
        elsewhere = best.rejected or (self.reference.masses.max() >= MAIN_MASS > best.mass)
        if pull.max() > PULL or elsewhere:
            i = int((pull if pull.max() > PULL else abs(best.z)).argmax())
            yield Finding(
                "prior-pull",
                f"The prior moves {mixture.names[i]} by {abs(best.z[i]):.1f} posterior SDs: from "
                f"{best.values[i]:.4g} (maximum likelihood) to {same_prior[i]:.4g} (MAP) and "
                f"{summary['mean'][i]:.4g} (posterior mean). Try another prior, or add rows.",
            )

    def _sampler(self) -> Iterator[Finding]:
        if faults := self.reference.health.faults:
            settings = self.reference.draws.settings
            yield Finding(
                "sampler-unhealthy",
                f"After {settings['chains']} × {settings['draws']:,} draws, "
                f"{' and '.join(faults)}, so the posterior can't be relied on. "
                "Raise draws and target_accept, or lower K.",
            )
