"""Counts of events: count ~ Poisson(rate). A component is its log rate."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, pdtr, pdtrc

from mixcheck.data import Array, InputError, Observations
from mixcheck.em.compiled import kernel
from mixcheck.em.discrete import EDGE, check_counts
from mixcheck.em.family import (
    ACCUMULATE,
    FROM_STATISTICS,
    LOG_DENSITY,
    Family,
    Indices,
    Kernels,
    Parameters,
    Units,
)


@kernel(LOG_DENSITY)
def log_density(component: Array, block: Array, out: Array) -> None:
    """events · log rate − rate − log events!"""
    log_rate, rate = component[0], math.exp(component[0])
    events, log_factorial = block[0], block[1]
    for row in range(len(out)):
        out[row] = events[row] * log_rate - rate - log_factorial[row]


@kernel(ACCUMULATE)
def accumulate(component: Array, _: Array, block: Array, share: Array, statistics: Array) -> None:
    """The events that this component is expected to have produced."""
    events = 0.0
    for row in range(len(share)):
        events += share[row] * block[0, row]
    statistics[0] += events


@kernel(FROM_STATISTICS)
def maximise(table: Array, _: Array, statistics: Array, out: Array) -> None:
    """rate = events / rows"""
    for k in range(len(table)):
        log_rate = math.log(statistics[k, 0] / statistics[k, -1])
        out[k, 0] = -EDGE if log_rate < -EDGE else log_rate


@kernel(FROM_STATISTICS)
def score(table: Array, _: Array, statistics: Array, out: Array) -> None:
    for k in range(len(table)):
        out[k, 0] = statistics[k, 0] - statistics[k, -1] * math.exp(table[k, 0])


@dataclass(frozen=True)
class Poisson(Family):
    """One column of counts."""

    name: ClassVar = "poisson"
    dims: ClassVar = {"rate": ()}
    kernels: ClassVar = Kernels(log_density, accumulate, maximise, score)

    def check(self, data: Observations) -> Observations:
        if len(data.columns) != 1:
            raise InputError(
                f"Poisson data have one column, not {list(data.columns)}. "
                "Choose it with --columns, and name a column of frequencies with --counts."
            )
        check_counts(data, False, "need whole numbers from 0")
        return data

    def encode(self, values: Array, units: Units) -> Array:
        return np.array([values[:, 0], gammaln(values[:, 0] + 1)])

    def views(self, values: Array, units: Units) -> list[Array]:
        return [np.sqrt(values.T), np.log1p(values.T)]

    def check_parameters(self, parameters: Parameters) -> None:
        rate = parameters["rate"]
        if (rate < 0).any():
            raise InputError(f"A rate can't be negative: {rate.tolist()}.")

    def to_components(self, parameters: Parameters, units: Units) -> Array:
        return np.log(parameters["rate"].clip(math.exp(-EDGE)))[:, None]

    def to_parameters(self, components: Array, units: Units) -> Parameters:
        log_rate = components[..., 0]
        return {"rate": np.where(log_rate > -EDGE, np.exp(log_rate), 0.0)}

    def draw(
        self, parameters: Parameters, labels: Indices, rng: np.random.Generator, like: Array | None
    ) -> Array:
        return rng.poisson(parameters["rate"][labels])[:, None].astype(float)

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        from scipy.stats import poisson

        return poisson.logpmf(values[:, 0], parameters["rate"][:, None])

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        rate = parameters["rate"][:, None, None]
        return (values.T - rate) / np.sqrt(rate)

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        events, rate = values[:, 0], parameters["rate"][:, None]
        as_many = np.where(events > 0, pdtrc(events - 1, rate), 1)
        return np.minimum(2 * np.minimum(as_many, pdtr(events, rate)), 1)

    def bounds(self, d: int) -> dict[str, tuple[ArrayLike, ArrayLike]]:
        return {"rate": (0, np.inf)}

    def snap_to_edge(self, components: Array) -> Array:
        return np.full_like(components, -EDGE)
