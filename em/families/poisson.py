"""Counts of events: events ~ Poisson(rate · exposure). Unless it is given, the exposure is 1.

    log f(row) = events · log(rate · exposure) − rate · exposure − log events!
    M-step:  rateₖ = Σ γₖ · events / Σ γₖ · exposure

A component is one number, its log rate.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from mixcheck.data import Array, InputError, Observations
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.families.family import Family
from mixcheck.em.families.m_steps import ClosedForm
from mixcheck.em.families.parameters import BOUNDARY, NonNegative, Units

LOG_RATE = 0  # a component's parameter
EVENTS, EXPOSURE, CONSTANT = range(3)  # the encoded columns. The statistics are the first two

EXPOSED = ("exposure",)
MOST_EXPOSURE = 1e12  # and its inverse is the least, so that a rate stays clear of its boundary


def log_density(component: Array, block: Block, out: Array) -> None:
    """component (1,), and out (rows,)."""
    log_rate, rate = component[LOG_RATE], math.exp(component[LOG_RATE])
    events, exposure = block.columns[EVENTS], block.columns[EXPOSURE]
    for row in range(len(out)):
        out[row] = events[row] * log_rate - rate * exposure[row] + block.columns[CONSTANT, row]


def accumulate(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    """The events that this component is expected to have made, and its exposure. sums (2,)."""
    events = exposure = 0.0
    for row in range(len(gamma)):
        events += gamma[row] * block.columns[EVENTS, row]
        exposure += gamma[row] * block.columns[EXPOSURE, row]
    sums[EVENTS] += events
    sums[EXPOSURE] += exposure


def maximise(expected: Expected, out: Array) -> None:
    """rate = events / exposure. out (K, 1)."""
    for k in range(len(out)):
        log_rate = math.log(expected.sums[k, EVENTS] / expected.sums[k, EXPOSURE])
        out[k, LOG_RATE] = -BOUNDARY if log_rate < -BOUNDARY else log_rate


def score(expected: Expected, out: Array) -> None:
    """events − exposure · rate. out (K, 1)."""
    for k in range(len(out)):
        rate = math.exp(expected.components[k, LOG_RATE])
        out[k, LOG_RATE] = expected.sums[k, EVENTS] - expected.sums[k, EXPOSURE] * rate


@dataclass(frozen=True)
class Rates(Family):
    """What the families of events share. A fit's own family knows whether it has an exposure."""

    has_exposure: bool = field(default=False, repr=False, kw_only=True)

    continuous: ClassVar = False

    @property
    def roles(self) -> tuple[str, ...]:  # type: ignore[override]
        return EXPOSED if self.has_exposure else ()

    @property
    def options(self) -> dict[str, Any]:
        """The exposure is saved with the data."""
        return {name: value for name, value in super().options.items() if name != "has_exposure"}

    def with_roles(self, roles: tuple[str, ...]) -> "Rates":
        return replace(self, has_exposure=True) if roles == EXPOSED else self

    def resolve(self, data: Observations) -> Observations:
        if self.has_exposure and len(data.columns) == 2 and not data.roles:
            data = replace(data, roles=EXPOSED)  # new rows with no names, in the fitted order
        return Family.resolve(self.with_roles(data.roles), data)

    def events_and_exposure(self, values: Array) -> tuple[Array, Array]:
        responses, given = self.split(values)
        return responses[:, 0], given.get("exposure", np.ones(len(values)))

    def check(self, data: Observations) -> None:
        super().check(data.some_columns(slice(len(data.responses)), roles=()))
        events, exposure = self.events_and_exposure(data.values)
        is_out = (exposure < 1 / MOST_EXPOSURE) | (exposure > MOST_EXPOSURE)
        if len(rows := np.flatnonzero(is_out & ((exposure != 0) | (events > 0)))):
            raise InputError(
                f"Impossible exposure in {data.where(rows)}: need a number from 1e-12 to 1e12, or "
                "0 where there are no events. Give the exposure itself, and not its log."
            )

    def units(self, data: Observations) -> Units:
        _, exposure = self.events_and_exposure(data.values)
        if not exposure[data.occurs].any():
            raise InputError("Every row has an exposure of 0, so there is nothing to fit.")
        return super().units(data)

    def encode(self, values: Array, units: Units) -> Array:
        events, exposure = self.events_and_exposure(values)
        return np.array([events, exposure, xlogy(events, exposure) - gammaln(events + 1)])

    def views(self, values: Array, units: Units) -> list[Array]:
        """The events that each row would have had in the usual exposure."""
        events, exposure = self.events_and_exposure(values)
        if (is_exposed := exposure > 0).any():
            events = events * exposure[is_exposed].mean() / np.where(is_exposed, exposure, 1)
        return [np.sqrt(events)[None], np.log1p(events)[None]]


@dataclass(frozen=True)
class Poisson(Rates):
    """One column of counts, perhaps each with its `exposure`. Its parameter is `rate` (K,)."""

    name: ClassVar = "poisson"
    parameters: ClassVar = {"rate": NonNegative()}
    wider: ClassVar = "negative-binomial"

    def distribution(self, rate: Array, exposure: Array | float = 1) -> Any:
        from scipy.stats import poisson  # slow to import, and a plain fit never asks

        return poisson(rate * exposure)

    def kernels(self, d: int) -> ClosedForm:
        return ClosedForm(log_density, accumulate, maximise, score, n_sums=2)
