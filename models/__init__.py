"""The Bayesian side: PyMC models, their priors, the search for modes, and sampling."""

from mixcheck.models.families.binomial import BinomialPrior
from mixcheck.models.families.categorical.prior import CategoricalPrior
from mixcheck.models.families.distributions import Beta, Gamma, LogNormal, Normal
from mixcheck.models.families.gaussian.prior import GaussianPrior
from mixcheck.models.families.gaussian.student import StudentTPrior
from mixcheck.models.families.named import prior_for
from mixcheck.models.families.overdispersed import BetaBinomialPrior, NegativeBinomialPrior
from mixcheck.models.families.poisson import PoissonPrior
from mixcheck.models.families.prior import Prior
from mixcheck.models.model import build_model
from mixcheck.models.sampling import sample

__all__ = [
    "Beta",
    "BetaBinomialPrior",
    "BinomialPrior",
    "CategoricalPrior",
    "Gamma",
    "GaussianPrior",
    "LogNormal",
    "NegativeBinomialPrior",
    "Normal",
    "PoissonPrior",
    "Prior",
    "StudentTPrior",
    "build_model",
    "prior_for",
    "sample",
]
