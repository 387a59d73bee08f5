"""The prior for counts of events."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mixcheck.em import Mixture
from mixcheck.em.families.poisson import Rates
from mixcheck.models.families.distributions import Distribution, Gamma
from mixcheck.models.families.prior import Prior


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

    def likelihood(self, rate: Any, exposure: Any = 1) -> Any:
        import pymc as pm

        return pm.Poisson.dist(rate * exposure)
