"""The prior for coins."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mixcheck.em import Mixture
from mixcheck.models.families.distributions import Beta, Distribution
from mixcheck.models.families.prior import Prior


@dataclass(frozen=True, kw_only=True)
class BinomialPrior(Prior):
    """p ~ Beta(alpha, beta), and weight ~ Dirichlet(concentration).

    Parameters
    ----------
    alpha, beta : as if each coin had already shown so many heads, and so many tails.
    concentration : as if each had already been drawn so many times.
    """

    alpha: float = 1.0
    beta: float = 1.0

    family: ClassVar = "binomial"

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        return {"p": Beta(self.alpha, self.beta)}

    def pseudo_statistics(self, mixture: Mixture) -> tuple[float, float]:
        heads, tails = self.alpha, self.beta
        return heads, tails

    def likelihood(self, p: Any, trials: Any) -> Any:
        import pymc as pm

        return pm.Binomial.dist(n=trials.astype("int64"), p=p)
