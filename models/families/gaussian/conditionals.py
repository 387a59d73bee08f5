"""Draws of Gaussian components given their rows, for the Gibbs sampler.

Ψ | the precisions                   ~ Wishart
Σₖ⁻¹ | Ψ, meanₖ and its rows         ~ Wishart, whose scale is (scatter + Ψ + F)⁻¹
meanₖ | Σₖ and its rows              ~ normal
"""

import math

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Matrix, Packed, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.kernels import as_component, as_moments, pool
from mixcheck.em.families.gaussian.triangles import Structure, at, first_column, invert_root
from mixcheck.models.families.gaussian.kernels import (
    LEAST_SIZE,
    Hyperparameters,
    add_rows_and_floor,
    add_scatter,
    mean_given,
)


def draw(expected: Expected, settings: Packed, rng: Generator, out: Array) -> None:
    """Where no structure is `decomposed`. As the M-step, but with √χ²(N) in place of √N."""
    prior = unpack(Hyperparameters, settings)
    structure, d = prior.structure, prior.structure.d
    scatter, rows = scatter_with_prior(expected, prior, rng)
    pool(structure, scatter, rows)
    for c in range(len(out)):
        factor = as_component(out[c], d).factor
        if structure.shared and c > 0:
            for place, value in enumerate(as_component(out[0], d).factor):
                factor[place] = value
            continue
        invert_root(scatter[c], structure, factor)
        _times_bartlett(factor, rows[c], structure, rng)
        for i in range(d):
            is_repeat = structure.isotropic and i > 0
            factor[at(i, i)] = factor[0] if is_repeat else math.log(factor[at(i, i)])
    draw_means(expected, prior, rng, out)


@helper
def scatter_with_prior(
    expected: Expected, prior: Hyperparameters, rng: Generator
) -> tuple[Matrix, Matrix]:
    """About the present means, with a draw of Ψ; and the `rows` that it is worth."""
    structure, k, d = prior.structure, len(expected.size), prior.structure.d
    scale, df = add_rows_and_floor(expected.components, prior, expected.sums), np.empty(d)
    for i in range(d):
        df[i] = scale.df - (d - 1 - i if structure.correlated else 0)
    _times_bartlett(scale.root, df, structure, rng)
    add_scatter(scale.root, 1.0, structure, expected.sums)

    scatter, rows = np.empty((k, at(d, 0))), np.empty((k, d))
    for c in range(k):
        moments = as_moments(expected.sums[c], d)
        for place, value in enumerate(moments.second):
            scatter[c, place] = value
        for i in range(d):
            rows[c, i] = moments.rows[i]
    return scatter, rows


@helper
def draw_means(expected: Expected, prior: Hyperparameters, rng: Generator, out: Array) -> None:
    """Given the covariances that `out` has already."""
    structure, d = prior.structure, prior.structure.d
    for c in range(len(out)):
        new, first = as_component(out[c], d), as_moments(expected.sums[c], d).first
        size = max(expected.size[c], LEAST_SIZE)
        for i in range(d):
            new.mean[i] = expected.components[c, i]
        given = mean_given(new, size, first, prior)
        for i in range(d):
            new.mean[i] += first[i] / size - given.shrinkage[i]
            z = rng.standard_normal()
            for j in range(first_column(structure, i), i + 1):
                new.mean[j] += given.root[at(i, j)] * z


@helper
def _times_bartlett(root: Array, df: Array, structure: Structure, rng: Generator) -> None:
    """Replace a triangle by A · root, where Aᵢᵢ² ~ χ²(dfᵢ), and A is standard normal below that.

    That is Bartlett's way to draw a Wishart matrix. A row with no df is 0: the matrix is singular.
    """
    for i in range(structure.d - 1, -1, -1):
        first, has_df = first_column(structure, i), df[i] > 0
        diagonal = math.sqrt(2 * rng.standard_gamma(df[i] / 2)) if has_df else 0.0
        for j in range(first, i + 1):
            root[at(i, j)] *= diagonal
        if has_df:
            for m in range(first, i):
                z = rng.standard_normal()
                for j in range(m + 1):
                    root[at(i, j)] += z * root[at(m, j)]
