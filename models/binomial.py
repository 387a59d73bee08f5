"""The prior for coins: p ~ Beta(alpha, beta), as if each coin had shown alpha heads, beta tails."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_expit

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.compiled import kernel
from mixcheck.em.family import FROM_STATISTICS, LOG_PRIOR
from mixcheck.models.prior import Prior, PriorKernels


@kernel(LOG_PRIOR)
def log_prior(table: Array, settings: Array, gradient: Array) -> float:
    alpha, beta, total = settings[0], settings[1], 0.0
    for k in range(len(table)):
        odds = math.exp(table[k, 0])
        total += alpha * table[k, 0] - (alpha + beta) * math.log1p(odds)
        gradient[k, 0] += (alpha - beta * odds) / (1 + odds)
    return total


@kernel(FROM_STATISTICS)
def maximise(table: Array, settings: Array, statistics: Array, out: Array) -> None:
    for k in range(len(table)):
        out[k, 0] = math.log((statistics[k, 0] + settings[0]) / (statistics[k, 1] + settings[1]))


@dataclass(frozen=True, kw_only=True)
class BinomialPrior(Prior):
    alpha: float = 1.0
    beta: float = 1.0

    family: ClassVar = "binomial"
    kernels: ClassVar = PriorKernels(log_prior, maximise)

    def settings(self, mixture: Mixture) -> Array:
        return np.array([self.alpha, self.beta], float)

    def log_jacobian(self, mixture: Mixture, components: Array) -> Array:
        return (log_expit(components) + log_expit(-components)).sum(axis=(1, 2))  # p (1 − p)

    def split(self, values: Array) -> tuple[Array, dict[str, Array]]:
        # pm.Data would cut integer trials to 32 bits.
        return values[:, 0].astype(np.int64), {"trials": values[:, 1]}

    def declare(self, mixture: Mixture, constants: dict[str, Any]) -> Any:
        import pymc as pm

        p = pm.Beta("p", self.alpha, self.beta, dims="cluster")
        return pm.Binomial.dist(n=constants["trials"].astype("int64")[:, None], p=p)

    def formulas(self, mixture: Mixture) -> list[str]:
        return [
            f"pₖ ~ Beta({self.alpha:g}, {self.beta:g})",
            "successes ~ Σₖ weightₖ · Binomial(trials, pₖ)",
        ]
