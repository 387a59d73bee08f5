"""The prior for coins."""

from dataclasses import dataclass
from typing import Any, ClassVar

from numpy.random import Generator

from mixcheck.em import Binomial, Mixture
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Packed, Submatrix
from mixcheck.em.engine.native.variates import log_gamma
from mixcheck.em.families.binomial import HEADS, LOG_ODDS, TAILS
from mixcheck.models.families.distributions import Beta, Distribution
from mixcheck.models.families.independent import add_conjugate
from mixcheck.models.families.prior import Prior, PriorKernels


def draw(expected: Expected, settings: Packed, rng: Generator, out: Submatrix) -> None:
    """p ~ Beta(heads, tails), counting the prior's. So the odds are a ratio of two Gammas."""
    add_conjugate(expected, settings)
    for k, sums in enumerate(expected.sums):
        out[k, LOG_ODDS] = log_gamma(sums[HEADS], rng) - log_gamma(sums[TAILS], rng)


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

    def kernels(self, mixture: Mixture) -> PriorKernels:
        is_conjugate = isinstance(mixture.family, Binomial)
        return super().kernels(mixture)._replace(draw=draw if is_conjugate else None)

    def likelihood(self, p: Any, trials: Any) -> Any:
        import pymc as pm

        return pm.Binomial.dist(n=trials.astype("int64"), p=p)
