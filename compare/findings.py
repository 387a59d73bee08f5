"""The findings that take a second opinion: EM's own search, other models, or the posterior."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.case import Case, falls_short
from mixcheck.compare.intervals import unreliable_errors
from mixcheck.compare.reference import another_story
from mixcheck.compare.rivals import DECISIVE
from mixcheck.em import Finding, Fit
from mixcheck.em.findings import (
    about_estimate,
    at_edge,
    degenerate_components,
    unsettled,
    why_degenerate,
)
from mixcheck.models.modes import LEAST_MASS, MAIN_MASS

PULL = 1.0  # posterior SDs
NO_SHIFT = 0.01  # posterior SDs; a prior that would move a mean less, if doubled, isn't pulling it


def findings_of(case: Case, errors_of: Fit) -> list[Finding]:
    """One for each code that applies. `errors_of` is the estimate, with its standard errors."""
    found = [
        *_different_model(case),
        *about_estimate(case.estimate.mixture, case.estimate.table),
    ]
    if "different-model" not in dict(found):  # for then more steps are no cure
        found[:0] = _convergence(case)
    found += [
        *_other_optimum(case),
        *_collapse(case),
        *case.judge.misfits,
        *_search(case),
        *_rivals(case),
        *_fewer_components(case),
        *_modes(case),
    ]
    explained = {"degenerate-component", "outliers", "unsettled-search", "fewer-components"}
    if not explained & {code for code, _ in found}:
        found += _prior_pull(case)
    found += _sampler(case)
    if not case.standing.rejected:
        found += unreliable_errors(errors_of, case.reference)
    codes = dict.fromkeys(code for code, _ in found)
    return [Finding(code, " ".join(text for c, text in found if c == code)) for code in codes]


def _different_model(case: Case) -> Iterator[Finding]:
    if case.estimate.other_objective:
        gain = case.top.log_likelihood - case.estimate.log_likelihood
        yield Finding(
            "different-model",
            f"The estimate wasn't fitted to this likelihood, in which EM gains {gain:,.2f} "
            f"from it. {case.estimate.other_objective}",
        )


def _convergence(case: Case) -> Iterator[Finding]:
    top = case.top.log_likelihood
    if not case.estimate.degenerate and falls_short(case.standing, case.top):
        yield Finding(
            "not-converged",
            "The estimate is not an optimum: more EM steps raise its log-likelihood by "
            f"{top - case.estimate.log_likelihood:,.2f}, to {top:,.2f}, and move a parameter "
            f"by {case.standing.shift_to(case.top).max():,.1f} posterior SDs. Run it longer, "
            "with a tighter tolerance.",
        )


def _other_optimum(case: Case) -> Iterator[Finding]:
    if case.estimate.degenerate:
        return
    top, best = case.top.log_likelihood, case.own.log_likelihood
    if case.continued.degenerate:
        yield Finding(
            "degenerate-component",
            "More EM steps from the estimate make a component degenerate. Start it elsewhere.",
        )
    elif falls_short(case.top, case.best) and not case.own.degenerate:
        yield Finding(
            "local-optimum",
            f"The estimate lies on a lower optimum ({top:,.2f}) than the best found "
            f"({best:,.2f}), which gives {case.standing.rows_moved(case.own.table):.1%} of the "
            "rows to other components. Fit again from many varied starts.",
        )


def _collapse(case: Case) -> Iterator[Finding]:
    if case.collapse is None or case.estimate.degenerate:
        return
    mixture, table = case.collapse.mixture, case.collapse.table
    why = why_degenerate(mixture, table, degenerate_components(mixture, table)[0])
    message = f"The posterior leans to a fit that EM rules out, in which a component {why}"
    yield Finding("degenerate-component", message)


def _search(case: Case) -> Iterator[Finding]:
    if not case.judge.settled:
        yield unsettled("mode" if case.own.settled else "optimum", case.judge.posterior.effort)
    if case.draws_missed_the_best:
        yield Finding(
            "unsettled-search",
            f"The draws lie under an optimum of {case.above_the_draws.log_likelihood:,.2f}, "
            f"and never come near the best ({case.own.log_likelihood:,.2f}). Unless the prior "
            "rules that out, the chains have missed a mode. Start them there instead.",
        )


def _rivals(case: Case) -> Iterator[Finding]:
    if case.standing.rejected:
        return
    moved = [
        share
        for optimum, standing in zip(case.own.optima, case.optima, strict=True)
        if optimum.converged and not optimum.degenerate
        if 2 * (case.top.log_likelihood - optimum.log_likelihood) < DECISIVE
        if standing.accepted
        if (share := case.top.rows_moved(optimum.table)) >= another_story(case.top.table)
    ]
    if moved:
        yield Finding(
            "rival-optima",
            f"The posterior also accepts {len(moved)} other optim{'a' if moved[1:] else 'um'}, "
            f"with up to {max(moved):.0%} of the rows in other components. The data don't "
            "choose between them: collect more rows, lower K, or report the posterior.",
        )


def _fewer_components(case: Case) -> Iterator[Finding]:
    if case.has_spare_components and (smaller := case.judge.smaller):
        yield Finding(
            "fewer-components",
            f"BIC prefers K={smaller.k} ({smaller.bic:,.1f}) to K={case.own.k} "
            f"({case.own.bic:,.1f}), so the data don't establish all {case.own.k} components. "
            "Lower K, or compare the choices with `select`.",
        )


def _modes(case: Case) -> Iterator[Finding]:
    masses = case.reference.masses
    if case.reference.story_masses.max() >= MAIN_MASS:
        yield from _main_mode_elsewhere(case)
        return
    listed = ", ".join(f"{mass:.0%}" for mass in sorted(masses, reverse=True) if mass >= 0.005)
    mode, draws = case.standing.mode, case.reference.draws
    place = "none of them" if mode is None else f"the one with {masses[mode]:.0%}"
    modes = f"has modes with {listed} of its mass, and the estimate lies in {place}"
    advice = "No single estimate sums it up: report each mode, or the posterior."
    if draws.masses is None:
        prior = "" if draws.own_prior else " and under mixcheck's default prior"
        message = (
            f"By Laplace's approximation{prior}, the posterior {modes}. This sampler can't "
            "weigh modes, so its draws may misstate them. The fast sampler can."
        )
    elif (left_out := masses[~case.reference.sampled]).sum() >= LEAST_MASS:
        rest = f"{len(left_out)} more, with about {left_out.sum():.2%}, weren't sampled."
        message = f"The posterior {modes}. {rest} {advice}"
    else:
        message = f"The posterior {modes}. {advice}"
    yield Finding("several-modes", message)


def _main_mode_elsewhere(case: Case) -> Iterator[Finding]:
    """Only of our best optimum: any other has a finding that says more."""
    if case.is_best and case.collapse is None and case.standing.mass < MAIN_MASS:
        yield Finding(
            "several-modes",
            f"The likelihood is highest here, but this mode has {case.standing.mass:.1%} of "
            "the posterior's mass, which also counts a mode's width and the prior. The main "
            f"mode gives {case.standing.rows_moved(case.reference.map_table):.0%} of the rows "
            "to other components. Report the posterior.",
        )


def _prior_pull(case: Case) -> Iterator[Finding]:
    """Seen from our best optimum, so that a bad estimate isn't blamed on the prior."""
    best, reference = case.best, case.reference
    if case.own.degenerate or best.mode != reference.masses.argmax():
        return
    if not reference.draws.own_prior:
        yield from _users_prior_pull(case)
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


def _users_prior_pull(case: Case) -> Iterator[Finding]:
    """With no MAP to confirm it, a pull must be twice as large."""
    best, reference = case.best, case.reference
    i = int(abs(best.z).argmax())
    if abs(best.z[i]) > 2 * PULL and not reference.health.faults:
        unless = "" if reference.draws.likelihood_checked else ", unless the likelihoods differ"
        yield Finding(
            "prior-pull",
            f"The draws put {reference.mixture.names[i]} at "
            f"{reference.summary['mean'][i]:.4g}, which is {abs(best.z[i]):.1f} SDs from "
            f"maximum likelihood ({best.values[i]:.4g}). That is their prior's doing{unless}.",
        )


def _sampler(case: Case) -> Iterator[Finding]:
    if faults := case.reference.health.faults:
        settings = case.reference.draws.settings
        yield Finding(
            "sampler-unhealthy",
            f"After {settings['chains']} × {settings['draws']:,} draws, "
            f"{' and '.join(faults)}, so the posterior can't be relied on. "
            "Raise draws and target_accept, or lower K.",
        )
