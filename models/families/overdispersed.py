"""The priors for overdispersed counts: their plain families', and one on the dispersion."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mixcheck.em import Mixture
from mixcheck.models.families.binomial import BinomialPrior
from mixcheck.models.families.distributions import Beta, Distribution, Gamma
from mixcheck.models.families.poisson import PoissonPrior


@dataclass(frozen=True, kw_only=True)
class NegativeBinomialPrior(PoissonPrior):
    """`PoissonPrior`, whose numbers it has too, and a Gamma on the dispersion.

    Parameters
    ----------
    dispersion_shape, dispersion_scale : by default it is flat near 0, so a Poisson is plausible.
    """

    dispersion_shape: float = 1.0
    dispersion_scale: float = 2.0

    family: ClassVar = "negative-binomial"

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        dispersion = Gamma(self.dispersion_shape, self.dispersion_scale)
        return super().distributions(mixture) | {"dispersion": dispersion}

    def likelihood(self, rate: Any, dispersion: Any, exposure: Any = 1) -> Any:  # type: ignore[override]
        import pymc as pm

        mean = pm.math.maximum(rate * exposure, np.finfo(float).tiny)  # PyMC refuses 0
        return pm.NegativeBinomial.dist(mu=mean, alpha=1 / dispersion)


@dataclass(frozen=True, kw_only=True)
class BetaBinomialPrior(BinomialPrior):
    """`BinomialPrior`, whose numbers it has too, and a Beta on the dispersion.

    Parameters
    ----------
    dispersion_alpha, dispersion_beta : by default it is flat near 0, so a binomial is plausible.
    """

    dispersion_alpha: float = 1.0
    dispersion_beta: float = 2.0

    family: ClassVar = "beta-binomial"

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        dispersion = Beta(self.dispersion_alpha, self.dispersion_beta)
        return super().distributions(mixture) | {"dispersion": dispersion}

    def likelihood(self, p: Any, dispersion: Any, trials: Any) -> Any:  # type: ignore[override]
        import pymc as pm

        total = 1 / dispersion - 1
        return pm.BetaBinomial.dist(alpha=p * total, beta=(1 - p) * total, n=trials.astype("int64"))
