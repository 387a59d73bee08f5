"""The findings that take a second opinion: EM's own search, other models, or the posterior."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from mixcheck.compare.evidence import Standing
from mixcheck.compare.intervals import unreliable_errors
from mixcheck.compare.judge import Judge
from mixcheck.compare.reference import Reference, another_story
from mixcheck.compare.rivals import DECISIVE
from mixcheck.em import Finding, Fit
from mixcheck.em.catalogue import SAME_ROWS
from mixcheck.em.findings import (
    about_estimate,
    at_edge,
    degenerate_components,
    unsettled,
    why_degenerate,
)
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.walk import ROUGHLY
from mixcheck.models.modes import LEAST_MASS, MAIN_MASS

MOST_STEPS = 2000
# A better fit matters if it gains this much log-likelihood, or gains more than a trifle and moves
# a parameter by this many posterior SDs.
REAL_GAIN, TRIFLING_GAIN, REAL_SHIFT = 1.0, 0.05, 0.5
CHANCE = 0.001
PULL = 1.0  # posterior SDs
NO_SHIFT = 0.01  # posterior SDs; a prior that would move a mean less, if doubled, isn't pulling it


@dataclass(frozen=True, eq=False)
class Case:
    """An estimate, with all that bears on it."""

    estimate: Fit  # on the posterior's labels
    judge: Judge

    @property
    def own(self) -> Fit:
        return self.judge.own

    @property
    def reference(self) -> Reference:
        return self.judge.reference

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.reference, self.estimate.table, self.estimate.log_likelihood)

    @cached_property
    def optima(self) -> list[Standing]:
        return [Standing(self.reference, o.table, o.log_likelihood) for o in self.own.optima]

    @property
    def best(self) -> Standing:
        return self.optima[0]

    @cached_property
    def continued(self) -> Fit:
        """Where EM goes from the estimate."""
        return fit_mixture(self.estimate.mixture, self.estimate.table, max_iter=MOST_STEPS)

    @cached_property
    def top(self) -> Standing:
        return Standing(self.reference, self.continued.table, self.continued.log_likelihood)

    @property
    def converged(self) -> bool:
        """Whether finishing EM would change nothing that matters."""
        return not (self.continued.degenerate or _falls_short(self.standing, self.top))

    @property
    def optimum(self) -> int | None:
        """Which of our optima the estimate is, if it is at one."""
        if self.estimate.degenerate:
            at = self.standing
        elif self.converged:
            at = self.top
        else:
            return None
        for number, optimum in enumerate(self.optima):
            same_height = abs(optimum.log_likelihood - at.log_likelihood) < ROUGHLY
            if same_height and self.reference.probe.distance(at.table, optimum.table) < SAME_ROWS:
                return number
        return None

    @cached_property
    def collapse(self) -> Fit | None:
        """A solution that EM rules out, if the posterior would rather have it than our best."""
        if (passed_over := self.judge.posterior.survey.passed_over) is not None:
            end = fit_mixture(self.estimate.mixture, passed_over, max_iter=MOST_STEPS)
        elif self.best.rejected:  # the chains may have fallen into one
            end = self.above_the_draws
        else:
            return None
        return end if end.degenerate else None

    @cached_property
    def above_the_draws(self) -> Fit:
        """Where EM goes from the highest draw."""
        highest = self.reference.draws.highest()
        return fit_mixture(self.estimate.mixture, highest, max_iter=MOST_STEPS)

    @cached_property
    def draws_missed_the_best(self) -> bool:
        """Whether chains that can't cross between modes have stayed under a lower optimum."""
        if self.reference.draws.masses is not None or not self.best.rejected or self.collapse:
            return False
        top = self.above_the_draws
        return _falls_short(Standing(self.reference, top.table, top.log_likelihood), self.best)

    @cached_property
    def has_spare_components(self) -> bool:
        """BIC alone is too strict: it would deny iris its third species."""
        smaller = self.judge.smaller
        if smaller is None:
            return False
        extra = self.own.n_parameters - smaller.n_parameters
        ratio = 2 * (self.own.log_likelihood - smaller.log_likelihood)
        beyond_chance = chdtrc(2 * extra, ratio) < CHANCE  # Wolfe's (1971) rough null for mixtures
        return not (beyond_chance and self.best.accepted and self.best.mass >= MAIN_MASS)

    @property
    def is_best(self) -> bool:
        return self.converged and not _falls_short(self.top, self.best)

    def findings(self, errors_of: Fit) -> list[Finding]:
        """One for each code that applies. `errors_of` is the estimate, with its standard errors."""
        found = [
            *self._different_model(),
            *about_estimate(self.estimate.mixture, self.estimate.table),
        ]
        if "different-model" not in dict(found):  # for then more steps are no cure
            found[:0] = self._convergence()
        found += [
            *self._other_optimum(),
            *self._collapse(),
            *self.judge.misfits,
            *self._search(),
            *self._rivals(),
            *self._fewer_components(),
            *self._modes(),
        ]
        explained = {"degenerate-component", "outliers", "unsettled-search", "fewer-components"}
        if not explained & {code for code, _ in found}:
            found += self._prior_pull()
        found += self._sampler()
        if not self.standing.rejected:
            found += unreliable_errors(errors_of, self.reference)
        codes = dict.fromkeys(code for code, _ in found)
        return [Finding(code, " ".join(text for c, text in found if c == code)) for code in codes]

    def _different_model(self) -> Iterator[Finding]:
        if self.estimate.other_objective:
            gain = self.top.log_likelihood - self.estimate.log_likelihood
            yield Finding(
                "different-model",
                f"The estimate wasn't fitted to this likelihood, in which EM gains {gain:,.2f} "
                f"from it. {self.estimate.other_objective}",
            )

    def _convergence(self) -> Iterator[Finding]:
        top = self.top.log_likelihood
        if not self.estimate.degenerate and _falls_short(self.standing, self.top):
            yield Finding(
                "not-converged",
                "The estimate is not an optimum: more EM steps raise its log-likelihood by "
                f"{top - self.estimate.log_likelihood:,.2f}, to {top:,.2f}, and move a parameter "
                f"by {self.standing.shift_to(self.top).max():,.1f} posterior SDs. Run it longer, "
                "with a tighter tolerance.",
            )

    def _other_optimum(self) -> Iterator[Finding]:
        if self.estimate.degenerate:
            return
        top, best = self.top.log_likelihood, self.own.log_likelihood
        if self.continued.degenerate:
            yield Finding(
                "degenerate-component",
                "More EM steps from the estimate make a component degenerate. Start it elsewhere.",
            )
        elif _falls_short(self.top, self.best) and not self.own.degenerate:
            yield Finding(
                "local-optimum",
                f"The estimate lies on a lower optimum ({top:,.2f}) than the best found "
                f"({best:,.2f}), which gives {self.standing.rows_moved(self.own.table):.1%} of the "
                "rows to other components. Fit again from many varied starts.",
            )

    def _collapse(self) -> Iterator[Finding]:
        if self.collapse is None or self.estimate.degenerate:
            return
        mixture, table = self.collapse.mixture, self.collapse.table
        why = why_degenerate(mixture, table, degenerate_components(mixture, table)[0])
        message = f"The posterior leans to a fit that EM rules out, in which a component {why}"
        yield Finding("degenerate-component", message)

    def _search(self) -> Iterator[Finding]:
        if not self.judge.settled:
            yield unsettled("mode" if self.own.settled else "optimum", self.judge.posterior.effort)
        if self.draws_missed_the_best:
            yield Finding(
                "unsettled-search",
                f"The draws lie under an optimum of {self.above_the_draws.log_likelihood:,.2f}, "
                f"and never come near the best ({self.own.log_likelihood:,.2f}). Unless the prior "
                "rules that out, the chains have missed a mode. Start them there instead.",
            )

    def _rivals(self) -> Iterator[Finding]:
        if self.standing.rejected:
            return
        moved = [
            share
            for optimum, standing in zip(self.own.optima, self.optima, strict=True)
            if optimum.converged and not optimum.degenerate
            if 2 * (self.top.log_likelihood - optimum.log_likelihood) < DECISIVE
            if standing.accepted
            if (share := self.top.rows_moved(optimum.table)) >= another_story(self.top.table)
        ]
        if moved:
            yield Finding(
                "rival-optima",
                f"The posterior also accepts {len(moved)} other optim{'a' if moved[1:] else 'um'}, "
                f"with up to {max(moved):.0%} of the rows in other components. The data don't "
                "choose between them: collect more rows, lower K, or report the posterior.",
            )

    def _fewer_components(self) -> Iterator[Finding]:
        if self.has_spare_components and (smaller := self.judge.smaller):
            yield Finding(
                "fewer-components",
                f"BIC prefers K={smaller.k} ({smaller.bic:,.1f}) to K={self.own.k} "
                f"({self.own.bic:,.1f}), so the data don't establish all {self.own.k} components. "
                "Lower K, or compare the choices with `select`.",
            )

    def _modes(self) -> Iterator[Finding]:
        masses = self.reference.masses
        if self.reference.story_masses.max() >= MAIN_MASS:
            yield from self._main_mode_elsewhere()
            return
        listed = ", ".join(f"{mass:.0%}" for mass in sorted(masses, reverse=True) if mass >= 0.005)
        mode, draws = self.standing.mode, self.reference.draws
        place = "none of them" if mode is None else f"the one with {masses[mode]:.0%}"
        modes = f"has modes with {listed} of its mass, and the estimate lies in {place}"
        advice = "No single estimate sums it up: report each mode, or the posterior."
        if draws.masses is None:
            prior = "" if draws.own_prior else " and under mixcheck's default prior"
            message = (
                f"By Laplace's approximation{prior}, the posterior {modes}. This sampler can't "
                "weigh modes, so its draws may misstate them. The fast sampler can."
            )
        elif (left_out := masses[~self.reference.sampled]).sum() >= LEAST_MASS:
            rest = f"{len(left_out)} more, with about {left_out.sum():.2%}, weren't sampled."
            message = f"The posterior {modes}. {rest} {advice}"
        else:
            message = f"The posterior {modes}. {advice}"
        yield Finding("several-modes", message)

    def _main_mode_elsewhere(self) -> Iterator[Finding]:
        """Only of our best optimum: any other has a finding that says more."""
        if self.is_best and self.collapse is None and self.standing.mass < MAIN_MASS:
            yield Finding(
                "several-modes",
                f"The likelihood is highest here, but this mode has {self.standing.mass:.1%} of "
                "the posterior's mass, which also counts a mode's width and the prior. The main "
                f"mode gives {self.standing.rows_moved(self.reference.map_table):.0%} of the rows "
                "to other components. Report the posterior.",
            )

    def _prior_pull(self) -> Iterator[Finding]:
        """Seen from our best optimum, so that a bad estimate isn't blamed on the prior."""
        best, reference = self.best, self.reference
        if self.own.degenerate or best.mode != reference.masses.argmax():
            return
        if not reference.draws.own_prior:
            yield from self._users_prior_pull()
            return
        summary, map_values = reference.summary, reference.values(reference.map_table)
        to_map = (best.values - map_values) / summary["sd"]
        pull = np.where(to_map * best.z > 0, np.minimum(abs(to_map), abs(best.z)), 0)
        pull[abs(summary["prior_shift"]) < NO_SHIFT] = 0
        if len(at_edge(reference.mixture, best.table)):  # any prior moves a value off its boundary
            pull[pull < 2 * PULL] = 0
        if pull.max() > PULL:
            i = int(pull.argmax())
            yield Finding(
                "prior-pull",
                f"The prior moves {reference.mixture.names[i]} by {abs(best.z[i]):.1f} posterior "
                f"SDs: from {best.values[i]:.4g} (maximum likelihood) to {map_values[i]:.4g} (MAP) "
                f"and {summary['mean'][i]:.4g} (posterior mean). Try another prior, or add rows.",
            )

    def _users_prior_pull(self) -> Iterator[Finding]:
        """With no MAP to confirm it, a pull must be twice as large."""
        best, reference = self.best, self.reference
        i = int(abs(best.z).argmax())
        if abs(best.z[i]) > 2 * PULL and not reference.health.faults:
            unless = "" if reference.draws.likelihood_checked else ", unless the likelihoods differ"
            yield Finding(
                "prior-pull",
                f"The draws put {reference.mixture.names[i]} at "
                f"{reference.summary['mean'][i]:.4g}, which is {abs(best.z[i]):.1f} SDs from "
                f"maximum likelihood ({best.values[i]:.4g}). That is their prior's doing{unless}.",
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


def _falls_short(fit: Standing, better: Standing) -> bool:
    """Whether going from one to the other would change anything that matters."""
    gain = better.log_likelihood - fit.log_likelihood
    if gain <= TRIFLING_GAIN:
        return False
    return gain >= REAL_GAIN or bool(fit.shift_to(better).max() > REAL_SHIFT)
