"""The verdict, and its reason in a sentence."""

from typing import Literal

from mixcheck.compare.evidence import Standing
from mixcheck.compare.findings import MAIN_MASS
from mixcheck.em import Finding

type Verdict = Literal["agree", "disagree", "inconclusive"]

VERDICTS: tuple[Verdict, ...] = ("agree", "disagree", "inconclusive")
# The findings that bar agreement. The others are worth knowing, but no more.
OBSTACLES = {
    "not-converged": "it hasn't converged",
    "local-optimum": "a better optimum exists",
    "degenerate-component": "a component is degenerate",
    "not-identifiable": "the data can't identify the parameters",
    "rival-optima": "other optima would pass as well",
    "fewer-components": "fewer components would do",
    "several-modes": "the posterior has several modes",
}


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
    if blocking := [OBSTACLES[code] for code, _ in findings if code in OBSTACLES]:
        return "inconclusive", (
            f"The posterior doesn't reject the estimate, but {', and '.join(blocking)}."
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
