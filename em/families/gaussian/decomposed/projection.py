"""The components' scatter as seen along their axes, which follows the axes as they move."""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Cube, Matrix, helper, inlined
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    Move,
    move_rows,
    product,
    transposed,
)
from mixcheck.em.families.gaussian.triangles import at


class Projection(NamedTuple):
    axes: Cube  # (K, d, d), or (1, d, d) where the orientation is equal
    scatter: Cube  # (K, d, d): T


class Pair(NamedTuple):
    """Axes i and j of the components from `start` up to `stop`, which move them together."""

    start: int
    stop: int
    i: int
    j: int


class PairScatter(NamedTuple):
    """Tᵢᵢ, Tⱼⱼ and Tᵢⱼ, each summed over the components by how much a move would cost them."""

    first: float
    second: float
    between: float


@helper
def along_columns(triangles: Matrix, form: Decomposition) -> Projection:
    """From whitened triangles of scatter."""
    k, d = len(triangles), form.d
    seen = Projection(np.zeros((k if form.orientation_varies else 1, d, d)), np.zeros((k, d, d)))
    for c in range(k):
        for i in range(d):
            seen.axes[owner(seen, c), i, i] = 1.0
            for j in range(i + 1):
                seen.scatter[c, i, j] = seen.scatter[c, j, i] = triangles[c, at(i, j)]
    return seen


@inlined
def owner(seen: Projection, c: int) -> int:
    """The component whose axes c has."""
    return min(c, len(seen.axes) - 1)


@inlined
def sharers(seen: Projection) -> int:
    """How many components have the same axes."""
    return len(seen.scatter) // len(seen.axes)


@helper
def look_along(axes: Matrix, seen: Projection, first: int, form: Decomposition) -> None:
    """Take a component, and any that share its axes, from the columns to these axes."""
    to_axes = product(axes, form.scale)
    from_axes = transposed(to_axes)
    for c in range(first, first + sharers(seen)):
        scatter = product(product(to_axes, seen.scatter[c]), from_axes)
        for i in range(form.d):
            for j in range(form.d):
                seen.axes[first, i, j], seen.scatter[c, i, j] = axes[i, j], scatter[i, j]


@helper
def precisions(volume: Array, shape: Matrix) -> Matrix:
    """(K, d): along each axis."""
    precision = np.empty(shape.shape)
    for c in range(len(shape)):
        for i in range(shape.shape[1]):
            precision[c, i] = math.exp(-2 * (volume[c] + shape[c, i]))
    return precision


@inlined
def pair_scatter(
    seen: Projection, precision: Matrix, pair: Pair, form: Decomposition
) -> PairScatter:
    """A shear changes only axis j. What a rotation takes from that, it gives to axis i."""
    i, j = pair.i, pair.j
    first = second = between = 0.0
    for c in range(pair.start, pair.stop):
        weight = precision[c, j] - (precision[c, i] if form.rotates else 0.0)
        first += weight * seen.scatter[c, i, i]
        second += weight * seen.scatter[c, j, j]
        between += weight * seen.scatter[c, i, j]
    return PairScatter(first, second, between)


@inlined
def move_pair(seen: Projection, pair: Pair, move: Move) -> None:
    """T becomes move · T · moveᵀ, which is symmetric, so the columns need only be copied."""
    i, j = pair.i, pair.j
    move_rows(seen.axes[pair.start], i, j, move)
    for c in range(pair.start, pair.stop):
        scatter = seen.scatter[c]
        move_rows(scatter, i, j, move)
        ii, ij, ji, jj = scatter[i, i], scatter[i, j], scatter[j, i], scatter[j, j]
        for m in range(len(scatter)):
            scatter[m, i], scatter[m, j] = scatter[i, m], scatter[j, m]
        scatter[i, i], scatter[j, j] = move.a * ii + move.b * ij, move.c * ji + move.e * jj
        scatter[i, j] = scatter[j, i] = move.c * ii + move.e * ij
