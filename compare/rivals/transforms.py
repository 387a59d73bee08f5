"""For each column, the transform that makes it most nearly normal.

One skewed population is normal on some other scale, and needs no groups there.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import boxcox

from mixcheck.data import Array

LEAST_POWER, MOST_POWER = -2.0, 3.0
USUAL_POWERS = (-1, -0.5, 0, 0.25, 0.33, 0.5, 2)
AS_GOOD = 2.0  # in log-likelihood: a usual power is preferred if it loses less
FEWEST_VALUES = 10  # distinct ones. Among fewer, a transform only moves density onto the commonest
LEAST_WIDTH, MOST_WIDTH = 0.01, 10.0  # of an arcsinh's straight part, in interquartile ranges


def _less(name: str, number: float) -> str:
    return f"{name} {'-' if number > 0 else '+'} {abs(number):.15g}" if number else name


@dataclass(frozen=True)
class Power:
    """Box and Cox's, of the distance from an origin beside the values. A power of 0 is the log."""

    power: float
    origin: float = 0.0
    is_origin_above: bool = False

    @property
    def n_parameters(self) -> int:
        return 2 if self.origin else 1

    def of(self, x: Array) -> Array:
        distance = abs(x - self.origin)
        return distance**self.power if self.power else np.log(distance)

    def log_slope(self, x: Array) -> Array:
        return math.log(abs(self.power) or 1) + (self.power - 1) * np.log(abs(x - self.origin))

    def formula(self, name: str) -> str:
        distance = _less(name, self.origin)
        if self.is_origin_above:
            distance = f"{self.origin:.15g} - {name}"
        if not self.power:
            return f"log({distance})"
        return f"{name}^{self.power:g}" if distance == name else f"({distance})^{self.power:g}"


@dataclass(frozen=True)
class Arcsinh:
    """Straight near its centre and a log beyond, on both sides: for tails, and for skew past 0."""

    centre: float
    width: float

    n_parameters: ClassVar = 2

    def of(self, x: Array) -> Array:
        return np.arcsinh((x - self.centre) / self.width)

    def log_slope(self, x: Array) -> Array:
        return -np.log(np.hypot(x - self.centre, self.width))

    def formula(self, name: str) -> str:
        return f"arcsinh(({_less(name, self.centre)}) / {self.width:.15g})"


type Transform = Power | Arcsinh


def best_transform(column: Array, sample: Array) -> Transform | None:
    """The one that BIC likes best, if it likes any. It is chosen on a `sample` of the column."""
    distinct, sample = np.unique(column[~np.isnan(column)]), sample[~np.isnan(sample)]
    if len(np.unique(sample)) < FEWEST_VALUES:
        return None
    gaps = np.diff(distinct)
    lowest_gap, highest_gap = gaps[0], gaps[-1]
    origins = [_rounded(distinct[0] - lowest_gap, lowest_gap)]
    origins += [_rounded(distinct[-1] + highest_gap, highest_gap)]
    origins += [0.0] if distinct[0] > 0 else []
    candidates: list[Transform] = [_best_power(sample, origin) for origin in origins]
    candidates.append(_best_arcsinh(sample, gaps.min()))

    def gain(transform: Transform) -> float:
        penalty = transform.n_parameters * math.log(len(sample)) / 2
        return _log_likelihood(transform, sample) + len(sample) * math.log(sample.std()) - penalty

    best = max(candidates, key=gain)
    return best if gain(best) > 0 else None


@np.errstate(all="ignore")
def _log_likelihood(transform: Transform, x: Array) -> float:
    """Of x, if it is normal once transformed; up to a constant."""
    value = transform.log_slope(x).sum() - len(x) * np.log(transform.of(x).std())
    return float(value) if np.isfinite(value) else -math.inf


def _best_power(x: Array, origin: float) -> Power:
    from scipy.optimize import minimize_scalar

    distance = abs(x - origin)
    relative = distance / np.exp(np.log(distance).mean())  # whose slopes multiply to 1

    @np.errstate(all="ignore")
    def loss(power: float) -> float:
        return len(x) * np.log(boxcox(relative, power).std())

    best = minimize_scalar(loss, bounds=(LEAST_POWER, MOST_POWER), options={"xatol": 0.005})
    usual = min(USUAL_POWERS, key=lambda power: abs(power - best.x))
    power = usual if loss(usual) < best.fun + AS_GOOD else round(float(best.x), 2)
    return Power(power, origin, is_origin_above=bool(origin > x[0]))


def _best_arcsinh(x: Array, rounding_step: float) -> Arcsinh:
    from scipy.optimize import minimize

    lower, median, upper = np.quantile(x, [0.25, 0.5, 0.75])
    unit = max(upper - lower, rounding_step)

    def arcsinh(point: Array) -> Arcsinh:
        shift, log_width = point
        return Arcsinh(median + shift * unit, math.exp(log_width) * unit)

    log_widths = math.log(max(LEAST_WIDTH, rounding_step / unit)), math.log(MOST_WIDTH)
    found = minimize(
        lambda point: -_log_likelihood(arcsinh(point), x) / len(x),
        np.zeros(2),
        bounds=[(-MOST_WIDTH, MOST_WIDTH), log_widths],
        tol=0.1 / len(x),
    )
    best = arcsinh(found.x)
    return Arcsinh(_rounded(best.centre, best.width), _rounded(best.width, best.width))


def _rounded(number: float, scale: float) -> float:
    """To a tenth of the scale or finer, so that what is printed is what was fitted."""
    return round(float(number), 1 - math.floor(math.log10(scale)))
