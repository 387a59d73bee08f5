"""The verdict, and its reason in a sentence."""

from typing import Literal

from mixcheck.compare.case import Case
from mixcheck.compare.evidence import Standing
from mixcheck.em import Finding
from mixcheck.models.modes import MAIN_MASS

type Verdict = Literal["agree", "disagree", "misfit", "inconclusive"]

VERDICTS: tuple[Verdict, ...] = ("agree", "disagree", "misfit", "inconclusive")
# The findings that show the model to be wrong…
MISFITS = {
    "outliers": "a few outliers sway the fit",
    "more-components": "more components fit far better",
    "poor-fit": "its simulations don't resemble the data",
}
# …and those that leave the question open. Any other is worth knowing, but no more.
OBSTACLES = {
    "sampler-unhealthy": "the sampler is unhealthy",
    "unsettled-search": "the search didn't settle",
    "different-model": "the estimate is of another model",
    "not-converged": "the estimate hasn't converged",
    "local-optimum": "a better optimum exists",
    "degenerate-component": "a component is degenerate or can become so",
    "not-identifiable": "the data can't identify the parameters",
    "rival-optima": "other optima would pass as well",
    "fewer-components": "fewer components would do",
    "several-modes": "the posterior has several modes",
}


def decide(case: Case, findings: list[Finding]) -> tuple[Verdict, str]:
    """The first that applies of disagree, misfit, inconclusive and agree."""
    standing, codes = case.standing, {code for code, _ in findings}
    if case.converged:  # then it is this model's optimum too, whatever it was meant to be
        codes.discard("different-model")
    if standing.rejected and _may_reject(case):
        return "disagree", f"The posterior rejects the estimate: {_rejection(standing)}."
    if misfits := [text for code, text in MISFITS.items() if code in codes]:
        return "misfit", f"The model is wrong for these data: {', and '.join(misfits)}."
    if obstacles := [text for code, text in OBSTACLES.items() if code in codes]:
        return "inconclusive", f"The fit can't be vouched for: {', and '.join(obstacles)}."
    if standing.rejected or standing.mass < MAIN_MASS:
        return "inconclusive", "The fit can't be vouched for: the posterior's bulk is elsewhere."
    return "agree", (
        "The estimate is a converged optimum in the posterior's main mode, with no rival, and no "
        "check finds the model wrong. No parameter is more than "
        f"{abs(standing.z).max():.2f} posterior SDs from its posterior mean."
    )


def _may_reject(case: Case) -> bool:
    """Only a sound posterior may: well sampled, with its modes found, and not on a collapse."""
    if case.reference.health.faults or not case.judge.settled or case.collapse is not None:
        return False
    reference = case.reference
    unweighed = reference.draws.masses is None and reference.story_masses.max() < MAIN_MASS
    if unweighed or case.draws_missed_the_best:
        return False
    # A spare component fits some accident, which no posterior follows. The fault is then K's.
    return not (case.is_best and case.has_spare_components)


def _rejection(standing: Standing) -> str:
    if not standing.out_of_range.any():
        return "nearly every draw fits the data better"
    i, reference = int(standing.out_of_range.argmax()), standing.reference
    return (
        f"{reference.mixture.names[i]} is {standing.values[i]:.4g}, which is "
        f"{abs(standing.z[i]):,.1f} SDs from the posterior's {reference.summary['mean'][i]:.4g}"
    )
