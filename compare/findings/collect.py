"""The findings that take a second opinion: EM's own search, other models, or the posterior."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.assessment import Assessment, falls_short
from mixcheck.compare.draws.relabelled import SampledPosterior, another_story
from mixcheck.compare.findings.intervals import unreliable_errors
from mixcheck.compare.rivals.rival import DECISIVE
from mixcheck.em import Finding
from mixcheck.em.inference.findings import unsettled, why_degenerate
from mixcheck.models.modes import LEAST_MASS, MAIN_MASS
from mixcheck.models.samplers.gibbs.sampler import is_conjugate

PULL = 1.0  # posterior SDs
LISTED_MASS = 0.005  # of a mode that is worth naming
NO_SHIFT = 0.01  # posterior SDs; a prior that would move a mean less, if doubled, isn't pulling it


def findings_of(assessed: Assessment) -> list[Finding]:
    """One for each code that applies."""
    found = [*_different_model(assessed), *assessed.fit.estimate.findings]
    if "different-model" not in dict(found):  # for then more steps are no cure
        found = [*_convergence(assessed), *found]
    found += [
        *_other_optimum(assessed),
        *_collapse(assessed),
        *assessed.baseline.misfits,
        *_search(assessed),
        *_rivals(assessed),
        *_fewer_components(assessed),
        *_modes(assessed),
    ]
    explained = {"degenerate-component", "outliers", "unsettled-search", "fewer-components"}
    if not explained & {code for code, _ in found}:
        found += _prior_pull(assessed)
    found += _sampler(assessed)
    if not assessed.placement.rejected:
        found += unreliable_errors(assessed.reported, assessed.sampled)
    codes = dict.fromkeys(code for code, _ in found)
    return [Finding(code, " ".join(text for c, text in found if c == code)) for code in codes]


def _different_model(assessed: Assessment) -> Iterator[Finding]:
    if assessed.fit.other_objective:
        gain = assessed.top.log_likelihood - assessed.fit.log_likelihood
        yield Finding(
            "different-model",
            f"The estimate wasn't fitted to this likelihood, in which EM gains {gain:,.2f} "
            f"from it. {assessed.fit.other_objective}",
        )


def _convergence(assessed: Assessment) -> Iterator[Finding]:
    here, top = assessed.placement, assessed.top.log_likelihood
    if not assessed.fit.degenerate and falls_short(here, assessed.top):
        advice = "Run it longer, with a tighter tolerance."
        if assessed.fit.data.missing_cells.any():
            advice = (
                "If it was fitted to the complete rows alone, check it on those with "
                "--drop-missing. If not, run it longer, with a tighter tolerance."
            )
        yield Finding(
            "not-converged",
            "The estimate is not an optimum: more EM steps raise its log-likelihood by "
            f"{top - assessed.fit.log_likelihood:,.2f}, to {top:,.2f}, and move a parameter "
            f"by {here.shift_to(assessed.top).max():,.1f} posterior SDs. {advice}",
        )


def _other_optimum(assessed: Assessment) -> Iterator[Finding]:
    if assessed.fit.degenerate:
        return
    top, best = assessed.top.log_likelihood, assessed.own.log_likelihood
    if assessed.continued.degenerate:
        yield Finding(
            "degenerate-component",
            "More EM steps from the estimate make a component degenerate. Start it elsewhere.",
        )
    elif falls_short(assessed.top, assessed.best) and not assessed.own.degenerate:
        moved = assessed.placement.rows_moved(assessed.own.theta)
        yield Finding(
            "local-optimum",
            f"The estimate lies on a lower optimum ({top:,.2f}) than the best found "
            f"({best:,.2f}), which gives {moved:.1%} of the "
            "rows to other components. Fit again from many varied starts.",
        )


def _collapse(assessed: Assessment) -> Iterator[Finding]:
    if assessed.collapse is None or assessed.fit.degenerate:
        return
    collapse = assessed.collapse.estimate
    why = why_degenerate(collapse.mixture, collapse.theta, collapse.degenerate_components[0])
    message = f"The posterior leans to a fit that EM rules out, in which a component {why}"
    yield Finding("degenerate-component", message)


def _search(assessed: Assessment) -> Iterator[Finding]:
    if not assessed.baseline.settled:
        yield unsettled(
            "mode" if assessed.own.settled else "optimum", assessed.baseline.posterior.effort
        )
    if assessed.draws_missed_the_best:
        yield Finding(
            "unsettled-search",
            f"The draws lie under an optimum of {assessed.above_the_draws.log_likelihood:,.2f}, "
            f"and never come near the best ({assessed.own.log_likelihood:,.2f}). Unless the prior "
            "rules that out, the chains have missed a mode. Start them there instead.",
        )


def _rivals(assessed: Assessment) -> Iterator[Finding]:
    if assessed.placement.rejected:
        return
    moved = [
        share
        for optimum, placement in zip(assessed.own.optima, assessed.optima, strict=True)
        if optimum.converged and not optimum.degenerate
        if 2 * (assessed.top.log_likelihood - optimum.log_likelihood) < DECISIVE
        if placement.accepted
        if (share := assessed.top.rows_moved(optimum.theta)) >= another_story(assessed.top.theta)
    ]
    if moved:
        optima = "optima" if len(moved) > 1 else "optimum"
        yield Finding(
            "rival-optima",
            f"The posterior accepts {len(moved)} other {optima}, "
            f"with up to {max(moved):.0%} of the rows in other components. The data don't "
            "choose between them: collect more rows, lower K, or report the posterior.",
        )


def _fewer_components(assessed: Assessment) -> Iterator[Finding]:
    if assessed.has_spare_components and (smaller := assessed.baseline.smaller):
        own = assessed.own
        yield Finding(
            "fewer-components",
            f"BIC prefers K={smaller.k} ({smaller.bic:,.1f}) to K={own.k} "
            f"({own.bic:,.1f}), so the data don't establish all {own.k} components. "
            "Lower K, or compare the choices with `select`.",
        )


def _modes(assessed: Assessment) -> Iterator[Finding]:
    masses = assessed.sampled.masses
    if assessed.sampled.story_masses.max() >= MAIN_MASS:
        yield from _main_mode_elsewhere(assessed)
        return
    listed = ", ".join(
        f"{mass:.0%}" for mass in sorted(masses, reverse=True) if mass >= LISTED_MASS
    )
    mode, draws = assessed.placement.mode, assessed.sampled.draws
    place = "none of them" if mode is None else f"the one with {masses[mode]:.0%}"
    modes = f"has modes with {listed} of its mass, and the estimate lies in {place}"
    advice = "No single estimate sums it up: report each mode, or the posterior."
    if draws.masses is None:
        prior = "" if draws.own_prior else " and under mixcheck's default prior"
        message = (
            f"By Laplace's approximation{prior}, the posterior {modes}. This sampler can't "
            "weigh modes, so its draws may misstate them. The fast sampler can."
        )
    elif (left_out := masses[~assessed.sampled.is_sampled]).sum() >= LEAST_MASS:
        rest = f"{len(left_out)} more, with about {left_out.sum():.2%}, weren't sampled."
        message = f"The posterior {modes}. {rest} {advice}"
    else:
        message = f"The posterior {modes}. {advice}"
    yield Finding("several-modes", message)


def _main_mode_elsewhere(assessed: Assessment) -> Iterator[Finding]:
    """Only of our best optimum: any other has a finding that says more."""
    if assessed.is_best and assessed.collapse is None and assessed.placement.mass < MAIN_MASS:
        moved = assessed.placement.rows_moved(assessed.sampled.map_theta)
        holds = f"this mode has {assessed.placement.mass:.1%} of"
        if assessed.placement.mode is None:
            holds = "this is none of the modes that hold"
        yield Finding(
            "several-modes",
            f"The likelihood is highest here, but {holds} the posterior's mass, which also counts "
            f"a mode's width and the prior. The main mode gives {moved:.0%} of the rows to other "
            "components. Report the posterior.",
        )


def _prior_pull(assessed: Assessment) -> Iterator[Finding]:
    """Seen from our best optimum, so that a bad estimate isn't blamed on the prior."""
    best, sampled = assessed.best, assessed.sampled
    if assessed.own.degenerate or best.mode != sampled.masses.argmax():
        return
    if not sampled.draws.own_prior:
        yield from _users_prior_pull(assessed)
        return
    summary, map_values = sampled.summary, sampled.values(sampled.map_theta)
    to_map = best.z - sampled.z(map_values)
    pull = np.where(to_map * best.z > 0, np.minimum(abs(to_map), abs(best.z)), 0)
    pull[abs(summary["prior_shift"]) < NO_SHIFT] = 0
    if sampled.mixture.on_boundary(best.theta).any():  # any prior moves a value off that
        pull[pull < 2 * PULL] = 0
    if pull.max() > PULL:
        i = int(pull.argmax())
        yield Finding(
            "prior-pull",
            f"The prior moves {sampled.mixture.names[i]} by {abs(best.z[i]):.1f} posterior "
            f"SDs: from {best.values[i]:.4g} (maximum likelihood) to {map_values[i]:.4g} (MAP) "
            f"and {summary['mean'][i]:.4g} (posterior mean). Try another prior, or add rows.",
        )


def _users_prior_pull(assessed: Assessment) -> Iterator[Finding]:
    """With no MAP to confirm it, a pull must be twice as large."""
    best, sampled = assessed.best, assessed.sampled
    i = int(abs(best.z).argmax())
    if abs(best.z[i]) > 2 * PULL and not sampled.health.faults:
        unless = "" if sampled.draws.likelihood_checked else ", unless the likelihoods differ"
        yield Finding(
            "prior-pull",
            f"The draws put {sampled.mixture.names[i]} at "
            f"{sampled.summary['mean'][i]:.4g}, which is {abs(best.z[i]):.1f} SDs from "
            f"maximum likelihood ({best.values[i]:.4g}). That is their prior's doing{unless}.",
        )


def _sampler(assessed: Assessment) -> Iterator[Finding]:
    if faults := assessed.sampled.health.faults:
        settings = assessed.sampled.draws.settings
        yield Finding(
            "sampler-unhealthy",
            f"After {settings['chains']} × {settings['draws']:,} draws, "
            f"{' and '.join(faults)}, so the posterior can't be relied on. "
            f"{_cure(assessed.sampled)}, or lower K.",
        )


def _cure(sampled: SampledPosterior) -> str:
    if sampled.draws.sampler != "fast":
        return "Raise draws and target_accept"
    if "draws" in sampled.asked:
        return "Leave out draws, so that it tries again by itself"
    if not is_conjugate(sampled.posterior):  # then there is only NUTS
        return "Raise draws and target_accept"
    if "target_accept" in sampled.asked:
        return "Leave out target_accept, so that it may turn to the Gibbs sampler"
    return "Raise effort, so that it may sample for longer"
