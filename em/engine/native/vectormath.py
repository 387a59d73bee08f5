"""exp, log and the softmax, in forms that vectorise. The C library's would take most of a pass."""

import math
from typing import Any

import numpy as np

from mixcheck.em.engine.native.compiled import Matrix, Vector, borrowing, helper
from mixcheck.em.engine.native.memory import scratch

LN2 = math.log(2)
# Highest power first: the series of 2ᶠ for |f| ≤ ½, and of log((1+s)/(1−s))/s in s² for |s| ≤ .18.
POWER_OF_TWO = tuple(LN2**n / math.factorial(n) for n in range(12, -1, -1))
LOG_RATIO = tuple(2 / (2 * n + 1) for n in range(9, -1, -1))
SMALLEST_EXPONENT = -500.0  # below it the answer is 0, which keeps slow subnormal numbers away
SMALLEST_EXP = 2**SMALLEST_EXPONENT
LOWEST = -1e308  # finite, so that a column of −∞ has the total 0, and not NaN
FRACTION_BITS, EXPONENT_BIAS = 52, 1023  # of a float64
INTEGER_SHIFT = 2.0**FRACTION_BITS + EXPONENT_BIAS  # adding it leaves an exponent in the low bits
SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


@helper
def isfinite(x: float) -> bool:
    """Numba's own tests x − x, which the compiler may take for 0 once sums can be reordered."""
    return abs(x) < math.inf


@helper
def polynomial(coefficients: Any, x: float) -> float:
    """Its coefficients go from the highest power down."""
    odd, even = coefficients[:2]  # two Horner chains, so that neither waits for the other
    for i in range(2, len(coefficients)):
        even, odd = odd * (x * x) + coefficients[i], even
    return even + odd * x


@helper
def exp(x: float) -> float:
    """eˣ for x ≤ 0."""
    exponent = x / LN2
    whole = np.rint(exponent)
    power = np.int64(np.float64(whole + INTEGER_SHIFT).view(np.int64) << FRACTION_BITS).view(
        np.float64
    )
    value = power * polynomial(POWER_OF_TWO, exponent - whole)
    return 0.0 if exponent < SMALLEST_EXPONENT else value


@helper
def log(x: float) -> float:
    """The natural log of x ≥ 1, which may be infinite; of 0; or of NaN."""
    bits = np.float64(x).view(np.int64)
    whole = np.int64(np.uint64(bits - SQRT_HALF_BITS) >> np.uint64(FRACTION_BITS))
    fraction = np.int64(bits - (whole << FRACTION_BITS)).view(np.float64)
    s = (fraction - 1) / (fraction + 1)
    value: float = float(np.int32(whole)) * LN2 + s * polynomial(LOG_RATIO, s * s)
    value = -math.inf if x == 0 else value
    return value if x < math.inf else x


@borrowing
def softmax(scores: Matrix, log_total: Vector) -> None:
    """Replace each column by exp(score) / Σ exp(score), and write the log of each Σ."""
    n_scores, width = scores.shape
    largest, total, inverse = scratch(width), scratch(width), scratch(width)
    for j in range(width):
        largest[j], total[j] = LOWEST, 0.0
    for i in range(n_scores):
        for j in range(width):
            largest[j] = scores[i, j] if scores[i, j] > largest[j] else largest[j]
    for i in range(n_scores):
        for j in range(width):
            scores[i, j] = exp(scores[i, j] - largest[j])  # less the largest, nothing overflows
            total[j] += scores[i, j]
    for j in range(width):
        log_total[j], inverse[j] = largest[j] + log(total[j]), 1 / total[j]
    for i in range(n_scores):
        for j in range(width):
            scores[i, j] *= inverse[j]


@borrowing
def log_sum_exp(values: Vector) -> float:
    """log Σ exp(value)"""
    column, log_total = scratch(len(values), 1), scratch(1)
    for i in range(len(values)):
        column[i, 0] = values[i]
    softmax(column, log_total)
    return log_total[0]
