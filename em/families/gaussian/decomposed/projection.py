"""The components' scatter as seen along their axes, which follows the axes as they move."""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Cube, Matrix, borrowing, helper
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    Move,
    move_columns,
    move_rows,
    product,
    transposed,
)
from mixcheck.em.families.gaussian.triangles import at


class Projection(NamedTuple):
    """Both are (K, d, d)."""

    axes: Cube
    scatter: Cube  # T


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
def along_columns(triangles: Matrix, d: int) -> Projection:
    """From whitened triangles of scatter."""
    k = len(triangles)
    seen = Projection(np.zeros((k, d, d)), np.zeros((k, d, d)))
    for c in range(k):
        for i in range(d):
            seen.axes[c, i, i] = 1.0
            for j in range(i + 1):
                seen.scatter[c, i, j] = seen.scatter[c, j, i] = triangles[c, at(i, j)]
    return seen


@helper
def look_along(axes: Matrix, seen: Projection, c: int, form: Decomposition) -> None:
    """Take component c from the columns to these axes."""
    to_axes = product(axes, form.scale)
    scatter = product(product(to_axes, seen.scatter[c]), transposed(to_axes))
    for i in range(form.d):
        for j in range(form.d):
            seen.axes[c, i, j], seen.scatter[c, i, j] = axes[i, j], scatter[i, j]


@helper
def precisions(volume: Array, shape: Matrix) -> Matrix:
    """(K, d): along each axis."""
    precision = np.empty(shape.shape)
    for c in range(len(shape)):
        for i in range(shape.shape[1]):
            precision[c, i] = math.exp(-2 * (volume[c] + shape[c, i]))
    return precision


@borrowing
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


@borrowing
def move_pair(seen: Projection, pair: Pair, move: Move) -> None:
    for c in range(pair.start, pair.stop):
        move_rows(seen.axes[c], pair.i, pair.j, move)
        move_rows(seen.scatter[c], pair.i, pair.j, move)
        move_columns(seen.scatter[c], pair.i, pair.j, move)
