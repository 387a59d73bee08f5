"""Monte Carlo intervals: how far a study's figures might move if it had endless replicates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from mixcheck.data import Array

CONFIDENCE = 0.95
FEWEST_FOR_A_RATIO = 10  # replicates: squared errors are too skewed for a t interval on fewer


class Estimate(NamedTuple):
    value: float
    lower: float
    upper: float


UNKNOWN = Estimate(np.nan, np.nan, np.nan)


def binomial_interval(
    share: ArrayLike, trials: ArrayLike, confidence: float = CONFIDENCE
) -> tuple[Array, Array]:
    """Clopper and Pearson's interval, which keeps a width at shares of 0 and 1."""
    hits = np.multiply(share, trials)
    misses, tail = trials - hits, (1 - confidence) / 2
    lower = np.where(hits == 0, 0, stats.beta.ppf(tail, hits, misses + 1))
    upper = np.where(misses == 0, 1, stats.beta.isf(tail, hits + 1, misses))
    return lower, upper


def mean_coverage(covered: NDArray[np.bool_]) -> Estimate:
    """The share of all intervals that hold the truth, from (replicates, parameters).

    One replicate's intervals tend to miss together, so they count as fewer binomial trials: as
    many as would give the variance that is seen between the replicates.
    """
    replicates, parameters = covered.shape
    if not replicates:
        return UNKNOWN
    # A rare replicate that misses everything may not have come up yet. Imagine one of each extreme.
    shares = np.append(covered.mean(axis=1), [0, 1])
    trials_a_replicate = min(shares.mean() * (1 - shares.mean()) / shares.var(), parameters)
    lower, upper = binomial_interval(covered.mean(), replicates * trials_a_replicate)
    return Estimate(float(covered.mean()), float(lower), float(upper))


def rmse_ratio(errors: Array, reference: Array) -> Estimate:
    """The RMSE of `errors` over that of `reference`. Both are (replicates, parameters).

    Each parameter is measured in its own RMSE over both, so that no unit outweighs another. The
    interval is the delta method's for the ratio's logarithm, and is paired by replicate.
    """
    replicates = len(errors)
    if not replicates:
        return UNKNOWN
    unit = np.sqrt(np.mean(errors**2 + reference**2, axis=0))
    usable = np.isfinite(unit) & (unit > 0)
    above = np.sum((errors[:, usable] / unit[usable]) ** 2, axis=1)
    below = np.sum((reference[:, usable] / unit[usable]) ** 2, axis=1)
    if not (above.any() and below.any()):
        return UNKNOWN
    ratio = float(np.sqrt(above.mean() / below.mean()))
    if replicates < FEWEST_FOR_A_RATIO:
        return UNKNOWN._replace(value=ratio)
    log_error = stats.sem(above / above.mean() - below / below.mean()) / 2
    factor = np.exp(stats.t.isf((1 - CONFIDENCE) / 2, replicates - 1) * log_error)
    return Estimate(ratio, ratio / factor, ratio * factor)
