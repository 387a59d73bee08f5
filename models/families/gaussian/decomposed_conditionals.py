"""Draws of decomposed covariances given their rows, for the Gibbs sampler.

Their density is exp(Q), for the Q that their M-step maximises. So the draw takes the same parts in
turn: the axes and the shape a pair at a time, and then the volume. Rotations and shears
leave the prior's measure as it was. Between axes that shear, a stretch has the Jacobian in `chart`.
"""

import math

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Matrix, Packed, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.decomposed.m_step import Settings
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    as_parts,
    log_sds,
    move_by,
    orthonormalise,
    turned_axes,
    write_parts,
)
from mixcheck.em.families.gaussian.decomposed.projection import (
    Pair,
    PairScatter,
    Projection,
    along_columns,
    look_along,
    move_pair,
    owner,
    pair_scatter,
    precisions,
    sharers,
)
from mixcheck.models.families.gaussian.conditionals import draw_means, scatter_with_prior
from mixcheck.models.families.gaussian.kernels import Hyperparameters

STRIDE = 2.4  # of a Metropolis step, in SDs: the best for one normal variable


def draw(expected: Expected, settings: Packed, rng: Generator, out: Array) -> None:
    prior, form = unpack(Hyperparameters, settings), unpack(Settings, expected.settings).form
    k, d = len(out), form.d
    scatter, rows = scatter_with_prior(expected, prior, rng)
    seen, volume, shape = along_columns(scatter, form), np.empty(k), np.empty((k, d))
    for c in range(k):
        old = as_parts(expected.components[c, d:], d)
        volume[c] = old.volume[0]
        for i, log_sd in enumerate(log_sds(old)):
            shape[c, i] = log_sd - volume[c]
        if form.correlated and c == owner(seen, c):
            axes = turned_axes(old, form)
            if form.rotates:
                orthonormalise(axes)  # or rounding errors would pile up
            look_along(axes, seen, c, form)

    if form.correlated:
        _draw_axes(seen, precisions(volume, shape), form, rng)
    _draw_shape(seen, volume, form, rng, shape)
    _draw_volume(seen, rows, shape, form, rng, volume)
    for c in range(k):
        axes = seen.axes[owner(seen, c)]
        write_parts(as_parts(out[c, d:], d), volume[c], shape[c], axes, np.arange(d), form)
    draw_means(expected, prior, rng, out)


@helper
def _draw_axes(seen: Projection, precision: Matrix, form: Decomposition, rng: Generator) -> None:
    for start in range(len(seen.axes)):
        for i in range(form.d):
            for j in range(i + 1, form.d):
                pair = Pair(start, start + sharers(seen), i, j)
                scatter = pair_scatter(seen, precision, pair, form)
                amount = _angle(scatter, rng) if form.rotates else _slope(scatter, rng)
                move_pair(seen, pair, move_by(amount, form))


@helper
def _slope(scatter: PairScatter, rng: Generator) -> float:
    """Of a shear, in which Q is quadratic."""
    return -scatter.between / scatter.first + rng.standard_normal() / math.sqrt(scatter.first)


@helper
def _angle(scatter: PairScatter, rng: Generator) -> float:
    """Of a rotation, by a Metropolis step. Q is a wave in twice the angle."""
    by_cos, by_sin = (scatter.first - scatter.second) / 4, scatter.between / 2
    double = STRIDE * rng.standard_normal() / math.sqrt(1 + math.hypot(by_cos, by_sin))
    loss = by_cos * (1 - math.cos(double)) - by_sin * math.sin(double)
    return double / 2 if loss < rng.standard_exponential() else 0.0


@helper
def _draw_shape(
    seen: Projection, volume: Array, form: Decomposition, rng: Generator, shape: Matrix
) -> None:
    """Each axis stretches as another shrinks, by a Metropolis step."""
    k, d = shape.shape
    together = 1 if form.shape_varies else k
    for start in range(0, k, together):
        for i in range(d):
            j = (i + 1 + int(rng.random() * (d - 1))) % d
            first = second = 0.0  # the scatter along each, in variances
            for c in range(start, start + together):
                first += seen.scatter[c, i, i] * math.exp(-2 * (volume[c] + shape[c, i]))
                second += seen.scatter[c, j, j] * math.exp(-2 * (volume[c] + shape[c, j]))
            double = STRIDE * rng.standard_normal() / math.sqrt(1 + math.sqrt(first * second))
            loss = (first * math.expm1(-double) + second * math.expm1(double)) / 2
            if form.correlated and not form.rotates:
                loss -= (j - i) * double
            if loss < rng.standard_exponential():
                for c in range(start, start + together):
                    shape[c, i] += double / 2
                    shape[c, j] -= double / 2


@helper
def _draw_volume(
    seen: Projection,
    rows: Matrix,
    shape: Matrix,
    form: Decomposition,
    rng: Generator,
    volume: Array,
) -> None:
    """The squares that the shape leaves, over the variance, are χ²."""
    k, d = shape.shape
    together = 1 if form.volume_varies else k
    for start in range(0, k, together):
        squares = df = 0.0
        for c in range(start, start + together):
            for i in range(d):
                squares += seen.scatter[c, i, i] * math.exp(-2 * shape[c, i])
                df += rows[c, i]
        drawn = math.log(squares / (2 * rng.standard_gamma(df / 2))) / 2
        for c in range(start, start + together):
            volume[c] = drawn
