"""The prior for counts: rate ~ Gamma(shape, scale), as if shape events came in 1/scale rows."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.compiled import kernel
from mixcheck.em.family import FROM_STATISTICS, LOG_PRIOR
from mixcheck.models.prior import Prior, PriorKernels


@kernel(LOG_PRIOR)
def log_prior(table: Array, settings: Array, gradient: Array) -> float:
    events, rows, total = settings[0], settings[1], 0.0
    for k in range(len(table)):
        total += events * table[k, 0] - rows * math.exp(table[k, 0])
        gradient[k, 0] += events - rows * math.exp(table[k, 0])
    return total


@kernel(FROM_STATISTICS)
def maximise(table: Array, settings: Array, statistics: Array, out: Array) -> None:
    for k in range(len(table)):
        out[k, 0] = math.log((statistics[k, 0] + settings[0]) / (statistics[k, -1] + settings[1]))


@dataclass(frozen=True, kw_only=True)
class PoissonPrior(Prior):
    shape: float = 1.0
    scale: float | None = None  # by default the largest count, so that any rate seen is plausible

    family: ClassVar = "poisson"
    kernels: ClassVar = PriorKernels(log_prior, maximise)

    def settings(self, mixture: Mixture) -> Array:
        return np.array([self.shape, 1 / (self.scale or max(mixture.rows.values.max(), 1))])

    def log_jacobian(self, mixture: Mixture, components: Array) -> Array:
        return components.sum(axis=(1, 2))  # the log rates

    def declare(self, mixture: Mixture, constants: dict[str, Any]) -> Any:
        import pymc as pm

        events, rows = self.settings(mixture)
        return pm.Poisson.dist(pm.Gamma("rate", alpha=events, beta=rows, dims="cluster"))

    def formulas(self, mixture: Mixture) -> list[str]:
        events, rows = self.settings(mixture)
        return [
            f"rateₖ ~ Gamma(shape {events:g}, scale {1 / rows:g})",
            "count ~ Σₖ weightₖ · Poisson(rateₖ)",
        ]
