"""`fit` as scikit-learn estimators, for pipelines and cross-validation."""

try:
    import sklearn.base  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'The estimators need scikit-learn. In a clone of mixcheck: pip install ".[sklearn]"',
        name=error.name,
    ) from error

from mixcheck.em.estimators.counts import (
    BetaBinomialMixture,
    BinomialMixture,
    NegativeBinomialMixture,
    PoissonMixture,
)
from mixcheck.em.estimators.items import CategoricalMixture
from mixcheck.em.estimators.measurements import GaussianMixture, StudentTMixture

__all__ = [
    "BetaBinomialMixture",
    "BinomialMixture",
    "CategoricalMixture",
    "GaussianMixture",
    "NegativeBinomialMixture",
    "PoissonMixture",
    "StudentTMixture",
]
