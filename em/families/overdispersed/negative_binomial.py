"""Counts whose rate varies as a gamma: variance = mean + dispersion · mean².

With mean = rate · exposure and φ the dispersion,

    log f(row) = events · log mean − log events! + Σ log(1 + j φ) over j < events
                 − (events + 1/φ) · log(1 + φ · mean)

At φ = 0 that is the Poisson. There is no closed M-step. A component is its log rate and its log φ.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block
from mixcheck.em.families.counts import LEAST_EXCESS
from mixcheck.em.families.m_steps import Newton
from mixcheck.em.families.mixing import add_rising, gamma_mixing, rising_derivatives
from mixcheck.em.families.parameters import NonNegative, Parameters
from mixcheck.em.families.poisson import CONSTANT, EVENTS, EXPOSURE, Rates

RATE, DISPERSION = range(2)  # a component's parameters
LEAST_MEAN = 1e-12  # SciPy has no negative binomial with a mean of 0


def log_density(component: Array, block: Block, out: Array) -> None:
    """component (2,), and out (rows,)."""
    log_rate, dispersion = component[RATE], math.exp(component[DISPERSION])
    events, exposure, rate = block.columns[EVENTS], block.columns[EXPOSURE], math.exp(log_rate)
    for row in range(len(out)):
        mixing = gamma_mixing(events[row], rate * exposure[row], dispersion)
        out[row] = block.columns[CONSTANT, row] + events[row] * log_rate + mixing.value
    add_rising(events, dispersion, 1.0, out)


def add_derivatives(
    component: Array, block: Block, gamma: Array, gradient: Array, hessian: Array
) -> None:
    rate, dispersion = math.exp(component[RATE]), math.exp(component[DISPERSION])
    events, exposure = block.columns[EVENTS], block.columns[EXPOSURE]
    by_dispersion, by_dispersion_twice = rising_derivatives(events, dispersion, gamma)
    by_rate = by_rate_twice = by_both = 0.0
    for row in range(len(gamma)):
        mean = rate * exposure[row]
        mixing = gamma_mixing(events[row], mean, dispersion)
        poisson_share = 1 / (1 + dispersion * mean)  # of the variance
        residual = (events[row] - mean) * poisson_share
        by_rate += gamma[row] * residual
        by_rate_twice -= gamma[row] * mean * (1 + dispersion * events[row]) * poisson_share**2
        by_both -= gamma[row] * residual * dispersion * mean * poisson_share
        by_dispersion += gamma[row] * mixing.slope
        by_dispersion_twice += gamma[row] * mixing.curvature
    gradient[RATE] += by_rate
    gradient[DISPERSION] += by_dispersion
    hessian[RATE, RATE] += by_rate_twice
    hessian[DISPERSION, RATE] += by_both
    hessian[DISPERSION, DISPERSION] += by_dispersion_twice


@dataclass(frozen=True)
class NegativeBinomial(Rates):
    """One column of counts that vary more than a Poisson's, perhaps each with its `exposure`.

    Its parameters are `rate` (K,) and `dispersion` (K,), which is 0 for a Poisson.
    """

    name: ClassVar = "negative-binomial"
    parameters: ClassVar = {"rate": NonNegative(), "dispersion": NonNegative()}

    def distribution(self, rate: Array, dispersion: Array, exposure: Array | float = 1) -> Any:
        from scipy.stats import nbinom  # slow to import, and a plain fit never asks

        mean = np.maximum(rate * exposure, LEAST_MEAN)
        excess = np.maximum(dispersion * mean, LEAST_EXCESS)
        return nbinom(mean / excess, 1 / (1 + excess))

    def largest_term(self, parameters: Parameters, values: Array) -> float:
        size, _ = self.by_component(parameters, self.split(values).given).args
        return super().largest_term(parameters, values) + np.nanmax(size)

    def kernels(self, d: int) -> Newton:
        return Newton(log_density, add_derivatives)

    def guess(self, values: Array) -> dict[str, float]:
        events, exposure = self.events_and_exposure(values)
        return {"rate": (events.sum() + 1 / 2) / exposure.sum()}
