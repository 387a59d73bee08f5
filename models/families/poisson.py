"""The prior for counts of events."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mixcheck.em import Mixture
from mixcheck.models.families.distributions import Distribution, Gamma
from mixcheck.models.families.prior import Prior


@dataclass(frozen=True, kw_only=True)
class PoissonPrior(Prior):
    """rate ~ Gamma(shape, scale), and weight ~ Dirichlet(concentration).

    Parameters
    ----------
    shape, scale : as if `shape` events had already come in 1 / `scale` rows. By default the scale
        is the largest count, so that any rate seen is plausible.
    concentration : as if each component had already made so many rows.
    """

    shape: float = 1.0
    scale: float | None = None

    family: ClassVar = "poisson"

    def _scale(self, mixture: Mixture) -> float:
        return self.scale or max(mixture.rows.values.max(), 1)

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        return {"rate": Gamma(self.shape, self._scale(mixture))}

    def pseudo_statistics(self, mixture: Mixture) -> tuple[float, float]:
        events, rows = self.shape, 1 / self._scale(mixture)
        return events, rows

    def likelihood(self, rate: Any) -> Any:
        import pymc as pm

        return pm.Poisson.dist(rate)
