"""The Gaussian prior as PyMC sees it: variables in the user's units, sampled in whitened ones."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.assumptions import assume

from mixcheck.data import Array, InputError
from mixcheck.em import Covariance
from mixcheck.em.families.gaussian.parameters import CovarianceMatrix
from mixcheck.em.families.gaussian.structures import lower
from mixcheck.em.families.parameters import FIXED, Units
from mixcheck.models.families.gaussian.kernels import Hyperparameters
from mixcheck.models.families.gaussian.pymc_densities import inverse_root, log_det_of_root
from mixcheck.models.families.gaussian.pymc_parts import VolumeShapeOrientation

SWEEPS_A_DF = 10  # of the Gibbs sampler for the prior; Ψ moves by about 1 / df a sweep


class Whiten(Transform):
    name = "whitened"
    ndim_supp = 1

    def __init__(self, units: Units) -> None:
        self.units = units

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (pt.as_tensor(value) - self.units.centre) @ self.units.inverse.T

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.as_tensor(value) @ self.units.scale.T + self.units.centre

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros(value.shape[:-1]) - self.units.log_jacobian


class PrecisionFactor(Transform):
    """Covariances as the free entries of W, where WᵀW is the whitened precision: as EM has them."""

    name = "factor"
    ndim_supp = 3

    def __init__(self, k: int, units: Units, structure: Covariance) -> None:
        labels = np.full((k, units.d, units.d), FIXED)
        labels[:, lower(units.d)] = structure.free_index(k, units.d)
        distinct, first = np.unique(labels, return_index=True)
        free_labels, first_places = distinct[distinct != FIXED], first[distinct != FIXED]
        self.units, self.identity = units, np.eye(units.d, dtype=bool)
        self.is_free, self.index = labels != FIXED, free_labels.searchsorted(labels)
        self.places = _, rows, columns = np.unravel_index(first_places, labels.shape)
        self.on_diagonal = rows == columns
        powers = CovarianceMatrix(structure=structure).jacobian_powers(rows, units.d)
        self.powers = np.where(self.on_diagonal, powers, 0)

    def forward(self, value: Any, *inputs: Any) -> Any:
        entries = _whitener(pt.as_tensor(value), self.units)[(..., *self.places)]
        return pt.where(self.on_diagonal, pt.log(abs(entries)), entries)

    def backward(self, value: Any, *inputs: Any) -> Any:
        entries = pt.as_tensor(value)[..., self.index] * self.is_free
        whitener = pt.where(self.identity, pt.exp(entries * self.identity), entries)
        # Written so, `inverse_root` undoes this on paper, and the density computes neither.
        inverse = assume(_times(whitener, self.units.inverse), lower_triangular=True)
        root: Any = pt.linalg.inv(inverse)
        return root @ root.mT

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return (value * self.powers).sum(axis=-1)


def _whitener(covariance: Any, units: Units) -> Any:
    return _times(inverse_root(covariance), units.scale)


def _times(a: Any, b: Any) -> Any:
    """a @ b. For small matrices, this compiles and runs faster than a call to BLAS."""
    return (a[..., :, :, None] * b[..., None, :, :]).sum(axis=-2)


def means(name: str, dims: Any, sd: float, units: Units) -> Any:
    root, transform = sd * units.scale, Whiten(units)
    return pm.MvNormal(name, mu=units.centre, chol=root, dims=dims, default_transform=transform)


def covariances(
    name: str, dims: Any, k: int, units: Units, structure: Covariance, prior: Hyperparameters
) -> Any:
    """Up to a constant, the log-density is over the free entries, or a decomposed one's parts."""
    d = units.d
    transform: Transform
    if structure.is_decomposed:
        transform, power = VolumeShapeOrientation(k, units, structure), prior.df
    else:
        transform, power = PrecisionFactor(k, units, structure), prior.df + prior.block + 1
    distinct = 1 if prior.structure.shared else k
    once = 1 / d if prior.structure.isotropic else 1.0

    def logp(value: Any, shape_of: Any) -> Any:
        whitener = _whitener(value[..., :distinct, :, :], units)
        precision = _times(whitener.mT, whitener).sum(axis=-3)
        given = pt.linalg.cholesky(precision + prior.scale_precision * np.eye(d))
        return (
            once * power * log_det_of_root(whitener).sum(axis=-1)
            - once * (prior.block + distinct * prior.df) * log_det_of_root(given)
            - (prior.floor * precision).sum(axis=(-2, -1)) / 2
        )

    def random(shape_of: Array, rng: np.random.Generator, size: tuple[int, ...] | None) -> Array:
        if structure.is_decomposed:
            raise InputError(
                f"The prior of {structure.name} covariances has a density, but no direct draws. "
                "For prior predictive checks, use full, tied, diag or spherical ones."
            )
        draws = _draw(k, prior, math.prod(size or ()), rng)
        return units.scale @ np.reshape(draws, (*(size or ()), k, d, d)) @ units.scale.T

    typical = np.tile(units.scale @ units.scale.T * prior.block / prior.scale_precision, (k, 1, 1))
    return pm.CustomDist(
        name,
        typical,
        logp=logp,
        random=random,
        support_point=lambda rv, size, shape_of: shape_of,
        signature="(k,d,d)->(k,d,d)",
        dims=dims,
        default_transform=transform,
        class_name="SharedScaleInverseWishart",
    )


def _wishart(df: float, precision: Array, rng: np.random.Generator) -> Array:
    """Bartlett's construction: one draw for each inverse scale (..., b, b)."""
    b = precision.shape[-1]
    root = np.tril(rng.standard_normal(precision.shape), -1)
    root[..., range(b), range(b)] = np.sqrt(rng.chisquare(df - np.arange(b), root.shape[:-1]))
    root = np.linalg.solve(np.linalg.cholesky(precision).mT, root)
    return root @ root.mT


def _draw(k: int, prior: Hyperparameters, number: int, rng: np.random.Generator) -> Array:
    """Whitened covariances, (number, K, d, d), block by block."""
    d, b, structure = len(prior.floor), prior.block, prior.structure
    shape = (number, 1 if structure.shared else k, b, b)
    out = np.zeros((number, k, d, d))
    if structure.isotropic:  # one variance, which takes the floor of all d columns
        return out + np.eye(d) / _precisions(prior, d * prior.floor[:1, :1], shape, rng)
    for start in range(0, d, b):
        block = slice(start, start + b)
        precisions = _precisions(prior, prior.floor[block, block], shape, rng)
        out[..., block, block] = np.linalg.inv(precisions)
    return out


def _precisions(
    prior: Hyperparameters, floor: Array, shape: tuple[int, ...], rng: np.random.Generator
) -> Array:
    """Exact if the floor is 0. It tilts Ψ's prior, so Gibbs sweeps then carry Ψ to where it is."""
    number, distinct, b, _ = shape
    scale_df = b + distinct * prior.df
    scale_precision = prior.scale_precision * np.eye(b)
    scale = _wishart(b, np.broadcast_to(scale_precision, (number, 1, b, b)), rng)
    if not floor.any():
        return _wishart(prior.df, np.broadcast_to(scale, shape), rng)
    for _ in range(round(SWEEPS_A_DF * scale_df)):
        precisions = _wishart(prior.df, np.broadcast_to(scale + floor, shape), rng)
        scale = _wishart(scale_df, scale_precision + precisions.sum(axis=1, keepdims=True), rng)
    return _wishart(prior.df, np.broadcast_to(scale + floor, shape), rng)
