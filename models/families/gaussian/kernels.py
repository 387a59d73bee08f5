"""The Gaussian prior of `prior`, in compiled code.

Given the other parameters it is conjugate, so it too is pseudo-statistics for the family's M-step.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Matrix, Packed, Vector, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.kernels import (
    Component,
    Moments,
    add_factor_score,
    as_component,
    as_moments,
    n_sums,
)
from mixcheck.em.families.gaussian.triangles import (
    Structure,
    add_gram,
    at,
    first_column,
    invert_root,
    whitener,
)

LEAST_SIZE = 1e-200  # a component of no rows at all takes the prior's mean, and not 0 / 0


class Hyperparameters(NamedTuple):
    """The prior's numbers, on whitened data."""

    structure: Structure
    mean_precision: float  # τ: mean ~ Normal(0, I / τ)
    block: int  # b
    df: float  # of the inverse-Wishart
    scale_precision: float  # Ψ ~ Wishart(b, I / this)
    floor: Matrix  # F
    rows: Vector  # (d,): the power of each Wᵢᵢ


class MeanGiven(NamedTuple):
    """A mean's normal posterior, given its covariance and N rows whose own mean is m."""

    shrinkage: Array  # (d,): its centre is m less this, which is τ (N Σ⁻¹ + τI)⁻¹ m
    root: Array  # a triangle: its covariance is rootᵀ root, which is (N Σ⁻¹ + τI)⁻¹


class ScaleGiven(NamedTuple):
    """Given the precisions, Ψ ~ Wishart(df, rootᵀ root)."""

    df: float
    root: Array  # a triangle, whose square is (I · scale_precision + their total)⁻¹
    log_prior: float  # of the precisions, with Ψ integrated out


def log_prior(components: Array, settings: Packed, gradient: Array) -> float:
    prior = unpack(Hyperparameters, settings)
    d = prior.structure.d
    sums = np.zeros((len(components), n_sums(d)))
    value = _add_covariance_prior(components, prior, sums)
    for k in range(len(components)):
        component, slope = as_component(components[k], d), as_component(gradient[k], d)
        add_factor_score(component.factor, as_moments(sums[k], d), prior.structure, slope.factor)
        for i in range(d):
            value -= prior.mean_precision * component.mean[i] ** 2 / 2
            slope.mean[i] -= prior.mean_precision * component.mean[i]
    return value


def add_pseudo_statistics(expected: Expected, settings: Packed) -> None:
    prior = unpack(Hyperparameters, settings)
    d = prior.structure.d
    for k in range(len(expected.size)):
        expected.size[k] = max(expected.size[k], LEAST_SIZE)
        component = as_component(expected.components[k], d)
        moments = as_moments(expected.sums[k], d)
        _add_mean_prior(component, expected.size[k], prior, moments)
    _add_covariance_prior(expected.components, prior, expected.sums)


@helper
def _precision(factor: Array, structure: Structure) -> Array:
    """The triangle of Σ⁻¹ = WᵀW."""
    w, precision = np.empty(len(factor)), np.zeros(len(factor))
    for i in range(structure.d):
        for j in range(first_column(structure, i), i + 1):
            w[at(i, j)] = whitener(factor, i, j)
    add_gram(w, structure, 1.0, precision)
    return precision


@helper
def mean_given(
    component: Component, size: float, first: Array, prior: Hyperparameters
) -> MeanGiven:
    """From a covariance, and N rows whose Σ δ is `first`."""
    structure, d = prior.structure, prior.structure.d
    joint = _precision(component.factor, structure)
    for i in range(d):
        for j in range(first_column(structure, i), i + 1):
            joint[at(i, j)] *= size
        joint[at(i, i)] += prior.mean_precision
    root = np.empty(len(joint))
    invert_root(joint, structure, root)

    shrinkage = np.zeros(d)
    for i in range(d):
        z = 0.0
        for j in range(first_column(structure, i), i + 1):
            z += root[at(i, j)] * (component.mean[j] + first[j] / size)
        for j in range(first_column(structure, i), i + 1):
            shrinkage[j] += prior.mean_precision * root[at(i, j)] * z
    return MeanGiven(shrinkage, root)


@helper
def _add_mean_prior(
    component: Component, size: float, prior: Hyperparameters, moments: Moments
) -> None:
    """Change the moments so that the M-step lands on the shrunken mean, and still finds the rows'
    true scatter about where it lands.
    """
    shrinkage = mean_given(component, size, moments.first, prior).shrinkage
    for i in range(prior.structure.d):
        moments.first[i] -= size * shrinkage[i]
        for j in range(first_column(prior.structure, i), i + 1):
            moments.second[at(i, j)] -= moments.first[i] * shrinkage[j]
            moments.second[at(i, j)] -= moments.first[j] * shrinkage[i]


@helper
def _add_covariance_prior(components: Array, prior: Hyperparameters, sums: Array) -> float:
    """Add the rows and the scatter that the covariances' prior is worth, and return its log."""
    scale = add_rows_and_floor(components, prior, sums)
    add_scatter(scale.root, scale.df, prior.structure, sums)  # the mean of Ψ
    return scale.log_prior


@helper
def add_scatter(root: Array, times: float, structure: Structure, sums: Array) -> None:
    """Add times · rootᵀ root to each component's, or a share of it if they pool their scatter."""
    copies = len(sums) if structure.shared else 1
    for c in range(len(sums)):
        add_gram(root, structure, times / copies, as_moments(sums[c], structure.d).second)


@helper
def add_rows_and_floor(components: Array, prior: Hyperparameters, sums: Array) -> ScaleGiven:
    """Add the part of the covariances' prior that doesn't depend on Ψ."""
    structure, k, d = prior.structure, len(components), prior.structure.d
    # A tied or spherical variance counts once, however many entries repeat it.
    copies, columns = k if structure.shared else 1, d if structure.isotropic else 1
    total, value = np.zeros(at(d, 0)), 0.0  # of the precisions; and the log prior
    for c in range(k):
        factor, moments = as_component(components[c], d).factor, as_moments(sums[c], d)
        precision = _precision(factor, structure)
        for i in range(d):
            rows = prior.rows[i] / (copies * columns)
            moments.rows[i] += rows
            value += rows * factor[at(i, i)]
            for j in range(first_column(structure, i), i + 1):
                total[at(i, j)] += precision[at(i, j)] / copies
                floor = prior.floor[i, j] / copies
                moments.second[at(i, j)] += floor
                value -= floor * precision[at(i, j)] / (2 if i == j else 1)

    df, root = (prior.block + prior.df * k / copies) / columns, np.empty(len(total))
    for i in range(d):
        total[at(i, i)] += prior.scale_precision
    invert_root(total, structure, root)
    for i in range(d):
        value += df * math.log(root[at(i, i)])
    return ScaleGiven(df, root, value)
