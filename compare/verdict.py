"""The verdict, and its reason in a sentence."""

from typing import Literal

from mixcheck.compare.evidence import Standing
from mixcheck.compare.findings import MAIN_MASS
from mixcheck.em import Finding

type Verdict = Literal["agree", "disagree", "inconclusive"]

VERDICTS: tuple[Verdict, ...] = ("agree", "disagree", "inconclusive")
ADVISORY = {"boundary-estimate", "prior-pull"}  # worth knowing, but no bar to agreeing


def decide(standing: Standing, findings: list[Finding]) -> tuple[Verdict, str]:
    reference = standing.reference
    if reference.health.faults:
        return (
            "inconclusive",
            "The sampler is unhealthy, so the posterior can't judge the estimate.",
        )
    if standing.out_of_range.any():
        i = int(standing.out_of_range.argmax())
        return "disagree", (
            f"The posterior rejects the estimate: {reference.mixture.names[i]} is "
            f"{standing.values[i]:.4g}, which is {abs(standing.z[i]):,.1f} SDs from the "
            f"posterior's {reference.summary['mean'][i]:.4g}."
        )
    if standing.rejected:
        return (
            "disagree",
            "The posterior rejects the estimate: nearly every draw fits the data better.",
        )
    if blocking := [code for code, _ in findings if code not in ADVISORY]:
        return "inconclusive", (
            f"The posterior neither rejects the estimate nor vouches for it: {', '.join(blocking)}."
        )
    if standing.mass < MAIN_MASS:
        return (
            "inconclusive",
            "The posterior doesn't reject the estimate, but its main mode is elsewhere.",
        )
    return "agree", (
        "The estimate is a converged optimum in the posterior's main mode, with no rival. No "
        f"parameter is more than {abs(standing.z).max():.2f} posterior SDs from its posterior mean."
    )
