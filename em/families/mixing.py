"""The two terms by which a gamma or a beta widens a distribution.

The textbook has them as gaps between log-gammas, which lose all their digits as the dispersion x
nears 0. These forms keep theirs. Derivatives are by log x.
"""

import math

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import helper, inlined
from mixcheck.em.engine.native.vectormath import log, polynomial
from mixcheck.em.engine.newton import Derivatives

TABLED = 256  # terms of a sum that are added one by one. The rest are an integral
SHIFT = 32  # the same, for the half term
SMALL = 0.02
SHORTFALL_SERIES = tuple((-1) ** n / (n + 2) for n in range(8, -1, -1))  # highest power first


@helper
def _shortfall(t: float) -> float:
    """1 − log(1 + t) / t"""
    return t * polynomial(SHORTFALL_SERIES, t) if t < SMALL else 1 - math.log1p(t) / t


@inlined
def gamma_mixing(y: float, mean: float, x: float) -> Derivatives:
    """−(y + 1/x) · log(1 + x · mean), which takes the place of −mean in a Poisson or a normal."""
    t = x * mean
    log_growth, inverse, series = log(1 + t), 1 / (1 + t), t * polynomial(SHORTFALL_SERIES, t)
    softened = mean * (1 - series) if t < SMALL else log_growth / x  # log(1 + t) / x
    bend = mean * (t * inverse - series) if t < SMALL else softened - mean * inverse
    return Derivatives(
        value=-y * log_growth - softened,
        slope=bend - y * t * inverse,
        curvature=(mean - y) * t * inverse**2 - bend,
    )


# The rising term: A(n, x) = Σ log(1 + j · x) over j < n, or log Γ(1/x + n) − log Γ(1/x) + n log x.


@helper
def _term(j: float, x: float) -> Derivatives:
    inverse = 1 / (1 + j * x)
    return Derivatives(math.log1p(j * x), j * x * inverse, j * x * inverse**2)


@helper
def _integral(n: float, x: float) -> Derivatives:
    """A(n, x) for a large n, up to what doesn't depend on n: by Euler and Maclaurin."""
    end = n - 1 / 2
    t = end * x
    shortfall, rise = _shortfall(t), x / (1 + t)  # the second is the last term's slope by j
    return Derivatives(
        value=end * (math.log1p(t) - shortfall) - rise / 24 + 7 / 2880 * rise**3,
        slope=end * shortfall - (rise / 24 - 7 / 960 * rise**3) / (1 + t),
        curvature=end * (t / (1 + t) - shortfall) - rise / 24 * (1 - t) / (1 + t) ** 2,
    )


@helper
def _plus(a: Derivatives, times: float, b: Derivatives) -> Derivatives:
    """a + times · b"""
    value, slope = a.value + times * b.value, a.slope + times * b.slope
    return Derivatives(value, slope, a.curvature + times * b.curvature)


@helper
def _table_size(counts: Array) -> int:
    largest = 0.0
    for row in range(len(counts)):
        largest = max(largest, counts[row])
    return int(min(largest, TABLED)) + 1


@helper
def add_rising(counts: Array, x: float, sign: float, out: Array) -> None:
    """out += sign · A(count, x), for whole counts."""
    table = np.zeros(_table_size(counts))
    for j in range(len(table) - 1):  # apart from the running sum, so that it vectorises
        table[j + 1] = log(1 + j * x)
    for n in range(1, len(table)):
        table[n] += table[n - 1]
    before = _integral(TABLED, x).value
    for row in range(len(out)):
        out[row] += sign * table[int(min(counts[row], TABLED))]
        if counts[row] > TABLED:
            out[row] += sign * (_integral(counts[row], x).value - before)


@helper
def rising_derivatives(counts: Array, x: float, gamma: Array) -> tuple[float, float]:
    """The slope and the curvature of Σ γ · A(count, x)."""
    tally, beyond = np.zeros(_table_size(counts)), Derivatives(0.0, 0.0, 0.0)
    before = _integral(TABLED, x)
    for row in range(len(gamma)):
        tally[int(min(counts[row], TABLED))] += gamma[row]
        if counts[row] > TABLED:
            beyond = _plus(beyond, gamma[row], _plus(_integral(counts[row], x), -1.0, before))
    slope, curvature, above = beyond.slope, beyond.curvature, 0.0
    for j in range(len(tally) - 2, 0, -1):  # term j is in the sum of every count above j
        above += tally[j + 1]
        _, term_slope, term_curvature = _term(j, x)
        slope += above * term_slope
        curvature += above * term_curvature
    return slope, curvature


@helper
def _rising_half(x: float) -> Derivatives:
    """A(½, x), by the log-gamma's recurrence from where the integral is precise."""
    product, slope, curvature = 1.0, 0.0, 0.0
    for j in range(SHIFT):
        whole, half = 1 / (1 + j * x), 1 / (1 + (j + 1 / 2) * x)
        product *= half / whole
        slope -= x / 2 * whole * half
        curvature -= x / 2 * whole * half * (whole + half - 1)
    beyond = _plus(_integral(SHIFT + 1 / 2, x), -1.0, _integral(SHIFT, x))
    return _plus(beyond, 1.0, Derivatives(math.log(product), slope, curvature))


@helper
def rising_by_halves(most: int, x: float) -> tuple[Array, Array, Array]:
    """A(n / 2, x) for n from 0 to `most`; its slopes; and its curvatures."""
    value, slope, curvature = np.zeros(most + 1), np.zeros(most + 1), np.zeros(most + 1)
    value[1], slope[1], curvature[1] = _rising_half(x)
    for n in range(most - 1):
        here = Derivatives(value[n], slope[n], curvature[n])
        value[n + 2], slope[n + 2], curvature[n + 2] = _plus(here, 1.0, _term(n / 2, x))
    return value, slope, curvature
