"""The verdict, and its reason in a sentence."""

from typing import Literal

from mixcheck.compare.assessment import Assessment
from mixcheck.compare.placement import Placement
from mixcheck.em import Finding
from mixcheck.models.modes import MAIN_MASS

type Verdict = Literal["agree", "disagree", "misfit", "inconclusive"]

VERDICTS: tuple[Verdict, ...] = ("agree", "disagree", "misfit", "inconclusive")
# The findings that show the model to be wrong…
MISFITS = {
    "outliers": "a few outliers sway the fit",
    "one-population": "one population fits better than these groups",
    "wrong-shape": "components of another shape fit far better",
    "more-components": "more components fit far better",
    "poor-fit": "its simulations don't resemble the data",
}
# …and those that leave the question open, as a rival does that wins by thrift alone. Any other is
# worth knowing, but no more.
OBSTACLES = {
    "sampler-unhealthy": "the sampler is unhealthy",
    "unsettled-search": "the search didn't settle",
    "different-model": "the estimate is of another model",
    "not-converged": "the estimate hasn't converged",
    "local-optimum": "a better optimum exists",
    "degenerate-component": "a component is degenerate or can become so",
    "not-identifiable": "the data can't identify the parameters",
    "rival-optima": "other optima would pass as well",
    "one-population": "one population would do as well as these groups",
    "wrong-shape": "fewer components of another shape would do",
    "fewer-components": "fewer components would do",
    "several-modes": "the posterior has several modes",
}


def decide(assessed: Assessment, findings: list[Finding]) -> tuple[Verdict, str]:
    """The first that applies of disagree, misfit, inconclusive and agree."""
    placement, codes = assessed.placement, {code for code, _ in findings}
    if assessed.converged:  # then it is this model's optimum too, whatever it was meant to be
        codes.discard("different-model")
    if placement.rejected and _may_reject(assessed):
        return "disagree", f"The posterior rejects the estimate: {_rejection(placement)}."
    contest = assessed.baseline.contest
    unproven = set() if contest.is_refuted else {code for code, _ in contest.findings}
    if misfits := [text for code, text in MISFITS.items() if code in codes - unproven]:
        return "misfit", f"The model is wrong for these data: {', and '.join(misfits)}."
    if obstacles := [text for code, text in OBSTACLES.items() if code in codes]:
        return "inconclusive", f"The fit can't be vouched for: {', and '.join(obstacles)}."
    if placement.rejected or placement.mass < MAIN_MASS:
        return "inconclusive", "The fit can't be vouched for: the posterior's bulk is elsewhere."
    return "agree", (
        "The estimate is a converged optimum in the posterior's main mode, with no rival, and no "
        "check finds the model wrong. No parameter is more than "
        f"{abs(placement.z).max():.2f} posterior SDs from its posterior mean."
    )


def _may_reject(assessed: Assessment) -> bool:
    """Only a sound posterior may: well sampled, with its modes found, and not on a collapse."""
    if (
        assessed.sampled.health.faults
        or not assessed.baseline.settled
        or assessed.collapse is not None
    ):
        return False
    sampled = assessed.sampled
    unweighed = sampled.draws.masses is None and sampled.story_masses.max() < MAIN_MASS
    if unweighed or assessed.draws_missed_the_best:
        return False
    # The fault may be K's. A spare component fits some accident, which no posterior follows. And
    # with too few, the likelihood and the posterior may each choose other groups to merge.
    merges_others = assessed.baseline.contest.is_refuted and assessed.placement.mass < MAIN_MASS
    return not (assessed.is_best and (merges_others or assessed.has_spare_components))


def _rejection(placement: Placement) -> str:
    if not placement.out_of_range.any():
        return "nearly every draw fits the data better"
    i, sampled = int(placement.out_of_range.argmax()), placement.sampled
    return (
        f"{sampled.mixture.names[i]} is {placement.values[i]:.4g}, which is "
        f"{abs(placement.z[i]):,.1f} SDs from the posterior's {sampled.summary['mean'][i]:.4g}"
    )
