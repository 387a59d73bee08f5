"""The prior for counts of events."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.random import Generator

from mixcheck.em import Mixture, Poisson
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Packed, Submatrix
from mixcheck.em.engine.native.variates import log_gamma
from mixcheck.em.families.poisson import EVENTS, EXPOSURE, LOG_RATE, Rates
from mixcheck.models.families.distributions import Distribution, Gamma
from mixcheck.models.families.independent import add_conjugate
from mixcheck.models.families.prior import Prior, PriorKernels


def draw(expected: Expected, settings: Packed, rng: Generator, out: Submatrix) -> None:
    """rate ~ Gamma(events, 1 / exposure), counting the prior's."""
    add_conjugate(expected, settings)
    for k, sums in enumerate(expected.sums):
        out[k, LOG_RATE] = log_gamma(sums[EVENTS], rng) - math.log(sums[EXPOSURE])


@dataclass(frozen=True, kw_only=True)
class PoissonPrior(Prior):
    """rate ~ Gamma(shape, scale), and weight ~ Dirichlet(concentration).

    Parameters
    ----------
    shape, scale : as if `shape` events had already come in an exposure of 1 / `scale`. By default
        the scale is the largest rate in any row, so that each is plausible.
    concentration : as if each component had already made so many rows.
    """

    shape: float = 1.0
    scale: float | None = None

    family: ClassVar = "poisson"

    def _scale(self, mixture: Mixture) -> float:
        assert isinstance(mixture.family, Rates)
        events, exposure = mixture.family.events_and_exposure(mixture.rows.values)
        largest = (events[exposure > 0] / exposure[exposure > 0]).max()
        return self.scale or max(largest, 1 / exposure.max())

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        return {"rate": Gamma(self.shape, self._scale(mixture))}

    def pseudo_statistics(self, mixture: Mixture) -> tuple[float, float]:
        events, exposure = self.shape, 1 / self._scale(mixture)
        return events, exposure

    def kernels(self, mixture: Mixture) -> PriorKernels:
        is_conjugate = isinstance(mixture.family, Poisson)
        return super().kernels(mixture)._replace(draw=draw if is_conjugate else None)

    def likelihood(self, rate: Any, exposure: Any = 1) -> Any:
        import pymc as pm

        return pm.Poisson.dist(rate * exposure)
