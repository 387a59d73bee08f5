"""The Bayesian side: PyMC models, their priors, the search for modes, and sampling."""

from mixcheck.models.binomial import BinomialPrior
from mixcheck.models.gaussian import GaussianPrior
from mixcheck.models.model import build_model
from mixcheck.models.poisson import PoissonPrior
from mixcheck.models.prior import Prior
from mixcheck.models.priors import prior_for
from mixcheck.models.sampling import sample

__all__ = [
    "BinomialPrior",
    "GaussianPrior",
    "PoissonPrior",
    "Prior",
    "build_model",
    "prior_for",
    "sample",
]
