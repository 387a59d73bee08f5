"""Items' probabilities as one PyMC variable. pm.Dirichlet can't have zeros after the last level."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform
from scipy.special import gammaln

from mixcheck.data import Array

TINY = np.finfo(float).tiny


def _log(probability: Any) -> Any:
    """Finite at 0, since 0 × log 0 would be NaN."""
    return pt.log(pt.maximum(probability, TINY))


class Logits(Transform):
    """(K, items, most levels) as the log-odds of each level against its item's first."""

    name = "logits"
    ndim_supp = 3

    def __init__(self, is_level: NDArray[np.bool_]) -> None:
        self.is_level = is_level
        self.is_free = is_level & (np.arange(is_level.shape[1]) > 0)
        self.index = (self.is_free.cumsum() - 1).reshape(is_level.shape)

    def forward(self, value: Any, *inputs: Any) -> Any:
        log_p = _log(value)
        return (log_p - log_p[..., :1])[(..., *self.is_free.nonzero())]

    def backward(self, value: Any, *inputs: Any) -> Any:
        odds = pt.exp(pt.as_tensor(value)[..., self.index] * self.is_free) * self.is_level
        return odds / odds.sum(axis=-1, keepdims=True)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (_log(self.backward(value)) * self.is_level).sum(axis=(-3, -2, -1))


def dirichlets(name: str, dims: Any, alpha: Array) -> Any:
    """alpha is (K, items, most levels), with 0 where there is no level."""
    is_level = alpha > 0
    log_beta = gammaln(alpha[is_level]).sum() - gammaln(alpha.sum(axis=-1)).sum()

    def logp(value: Any, _: Any) -> Any:
        return (_log(value) * (alpha - 1) * is_level).sum(axis=(-3, -2, -1)) - log_beta

    def random(_: Array, rng: np.random.Generator, size: tuple[int, ...] | None) -> Array:
        gammas = rng.gamma(alpha, size=(*(size or ()), *alpha.shape))
        return gammas / gammas.sum(axis=-1, keepdims=True)

    return pm.CustomDist(
        name,
        alpha / alpha.sum(axis=-1, keepdims=True),
        logp=logp,
        random=random,
        support_point=lambda rv, size, mean: mean,
        signature="(k,d,l)->(k,d,l)",
        dims=dims,
        default_transform=Logits(is_level[0]),
        class_name="Dirichlets",
    )


def marginal_log_density(values: Any, is_seen: Any, probability: Any) -> Any:
    """(rows, K): each row's indicators, times each class's log-probabilities."""
    k, items, levels = probability.shape
    gives = pt.eq(values[..., None], pt.arange(levels)) * is_seen[..., None].astype(float)
    return gives.reshape((-1, items * levels)) @ _log(probability).reshape((k, items * levels)).T
