"""Counts of events: events ~ Poisson(rate).

    log f(row) = events · log rate − rate − log events!
    M-step:  rateₖ = Σ γₖ · events / Σ γₖ

A component is one number, its log rate.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.families.family import Family
from mixcheck.em.families.m_steps import ClosedForm
from mixcheck.em.families.parameters import BOUNDARY, NonNegative, Units

LOG_RATE = 0  # a component's parameter
EVENTS, LOG_FACTORIAL = range(2)  # the encoded columns
TOTAL_EVENTS, TOTAL_ROWS = range(2)  # the statistics


def log_density(component: Array, block: Block, out: Array) -> None:
    """component (1,), and out (rows,)."""
    log_rate, rate = component[LOG_RATE], math.exp(component[LOG_RATE])
    events, log_factorial = block.columns[EVENTS], block.columns[LOG_FACTORIAL]
    for row in range(len(out)):
        out[row] = events[row] * log_rate - rate - log_factorial[row]


def accumulate(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    """The events and rows that this component is expected to have made. sums (2,)."""
    events = rows = 0.0
    for row in range(len(gamma)):
        events += gamma[row] * block.columns[EVENTS, row]
        rows += gamma[row]
    sums[TOTAL_EVENTS] += events
    sums[TOTAL_ROWS] += rows


def maximise(expected: Expected, out: Array) -> None:
    """rate = events / rows. out (K, 1)."""
    for k in range(len(out)):
        log_rate = math.log(expected.sums[k, TOTAL_EVENTS] / expected.sums[k, TOTAL_ROWS])
        out[k, LOG_RATE] = -BOUNDARY if log_rate < -BOUNDARY else log_rate


def score(expected: Expected, out: Array) -> None:
    """events − rows · rate. out (K, 1)."""
    for k in range(len(out)):
        rate = math.exp(expected.components[k, LOG_RATE])
        out[k, LOG_RATE] = expected.sums[k, TOTAL_EVENTS] - expected.sums[k, TOTAL_ROWS] * rate


@dataclass(frozen=True)
class Poisson(Family):
    """One column of counts. Its parameter is `rate` (K,)."""

    name: ClassVar = "poisson"
    continuous: ClassVar = False
    parameters: ClassVar = {"rate": NonNegative()}

    def distribution(self, rate: Array) -> Any:
        from scipy.stats import poisson  # slow to import, and a plain fit never asks

        return poisson(rate)

    def kernels(self, d: int) -> ClosedForm:
        return ClosedForm(log_density, accumulate, maximise, score, n_sums=2)

    def encode(self, values: Array, units: Units) -> Array:
        (events,) = values.T
        return np.array([events, gammaln(events + 1)])

    def views(self, values: Array, units: Units) -> list[Array]:
        return [np.sqrt(values.T), np.log1p(values.T)]
