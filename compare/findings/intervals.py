"""`unreliable-errors`: when EM's estimate ± 1.96 standard errors is no 95% interval."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.em import Finding, Fit

LEAST_HELD = 0.5  # of the posterior, by an interval that is meant to hold 95%
MOST_WIDTH = 2.0  # times the width of the posterior's


def unreliable_errors(estimate: Fit, sampled: SampledPosterior) -> Iterator[Finding]:
    """For an estimate on the posterior's labels. One with no standard errors has no intervals."""
    mixture, summary = estimate.mixture, sampled.summary
    values = mixture.flatten(estimate.parameters)
    margin = ndtri(0.975) * mixture.flatten(estimate.standard_errors)
    lower, upper = values - margin, values + margin

    least, greatest = mixture.bounds
    leaves_range = (lower < least) | (upper > greatest)
    if sampled.health.faults:
        held, is_far = np.ones(len(values)), np.zeros(len(values), bool)
    else:
        draws = mixture.flatten(mixture.constrain(sampled.draws.theta))
        held = 1 - ((draws < lower) | (draws > upper)).mean(axis=(0, 1))
        too_wide = upper - lower > MOST_WIDTH * (summary["upper"] - summary["lower"])
        is_far = (held < LEAST_HELD) | too_wide
    unreliable = np.flatnonzero(leaves_range | is_far)
    if not len(unreliable):
        return

    i = leaves_range.argmax() if leaves_range.any() else unreliable[held[unreliable].argmin()]
    fault = "leaves the parameter's range" if leaves_range[i] else "is far from the posterior's"
    others = f" ({len(unreliable):,} intervals mislead in all)" if len(unreliable) > 1 else ""
    yield Finding(
        "unreliable-errors",
        f"The standard error of {mixture.names[i]} gives a 95% interval of {lower[i]:.3g} to "
        f"{upper[i]:.3g}, which {fault}{others}. Quote the posterior's, "
        f"{summary['lower'][i]:.3g} to {summary['upper'][i]:.3g}.",
    )
