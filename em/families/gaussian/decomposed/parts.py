"""A covariance as its volume, its shape and its axes, in compiled code.

Along axis i, a component's log SD is volume + shapeᵢ, where the shape adds up to 0. The axes are
the rows of a matrix. Where a structure tells shape from orientation they are at right angles in the
user's units, and a pair of them moves by a rotation. Where it doesn't, they need only be
uncorrelated, and a pair moves by a shear, which no change of units can spoil.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.compiled import Matrix, either, helper, inlined
from mixcheck.em.families.gaussian.triangles import at


class Decomposition(NamedTuple):
    """A structure in d columns."""

    d: int
    volume_varies: bool
    shape_varies: bool
    orientation_varies: bool
    correlated: bool  # if not, the axes are the columns, and aren't kept
    rotates: bool
    scale: Matrix  # (d, d): from whitened rows to the units in which the axes lie


class Parts(NamedTuple):
    """One component's covariance."""

    factor: Array  # the triangle of W, which follows from the rest
    volume: Array  # (1,)
    shape: Array  # (d − 1,): all but the last
    turn: Array  # for each pair of axes, how far it has moved from where EM left it
    axes: Array  # (d · d,): where EM left them


class Move(NamedTuple):
    """Of two axes, by the matrix [[a, b], [c, e]]. Its determinant is 1."""

    a: float
    b: float
    c: float
    e: float


@either
def as_parts(values: Array, d: int) -> Parts:
    """From the covariance's slice of a component, or its gradient's."""
    volume = d * (d + 1) // 2
    turn, axes = volume + d, 2 * volume
    return Parts(
        values[:volume],
        values[volume : volume + 1],
        values[volume + 1 : turn],
        values[turn:axes],
        values[axes : axes + d * d],
    )


@helper
def move_by(amount: float, form: Decomposition) -> Move:
    if form.rotates:
        return Move(math.cos(amount), math.sin(amount), -math.sin(amount), math.cos(amount))
    return Move(1.0, 0.0, amount, 1.0)


@helper
def turn_by(amount: float, i: int, j: int, form: Decomposition) -> Move:
    """Of axis i towards a later one. Past the next, the angle is a latitude, on Mercator's map."""
    if form.rotates and j > i + 1:
        cos, sin = 1 / math.cosh(amount), math.tanh(amount)
        return Move(cos, sin, -sin, cos)
    return move_by(amount, form)


@inlined
def move_rows(matrix: Matrix, i: int, j: int, move: Move) -> None:
    for m in range(len(matrix)):
        first, second = matrix[i, m], matrix[j, m]
        matrix[i, m] = move.a * first + move.b * second
        matrix[j, m] = move.c * first + move.e * second


@inlined
def move_columns(matrix: Matrix, i: int, j: int, move: Move) -> None:
    for m in range(len(matrix)):
        first, second = matrix[m, i], matrix[m, j]
        matrix[m, i] = move.a * first + move.b * second
        matrix[m, j] = move.c * first + move.e * second


@helper
def log_sds(parts: Parts) -> Array:
    """(d,): along each axis."""
    log_sd = np.full(len(parts.shape) + 1, parts.volume[0])
    for i in range(len(parts.shape)):
        log_sd[i] += parts.shape[i]
        log_sd[-1] -= parts.shape[i]
    return log_sd


@helper
def turned_axes(parts: Parts, form: Decomposition) -> Matrix:
    """(d, d): the axes, after each pair's turn."""
    axes, pair = np.empty((form.d, form.d)), 0
    for i in range(form.d):
        for j in range(form.d):
            axes[i, j] = parts.axes[i * form.d + j]
    for i in range(form.d):
        for j in range(i + 1, form.d):
            if parts.turn[pair] != 0:
                move_rows(axes, i, j, turn_by(parts.turn[pair], i, j, form))
            pair += 1
    return axes


@helper
def product(left: Matrix, right: Matrix) -> Matrix:
    out = np.zeros(left.shape)
    for i in range(len(out)):
        for m in range(len(out)):
            times = left[i, m]
            for j in range(len(out)):
                out[i, j] += times * right[m, j]
    return out


@helper
def transposed(matrix: Matrix) -> Matrix:
    out = np.empty(matrix.shape)
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] = matrix[j, i]
    return out


@helper
def orthonormalise(rows: Matrix) -> Matrix:
    """By Gram–Schmidt from the last row up, in place. The old rows are Lᵀ · the new; returns L."""
    d = len(rows)
    overlaps = np.zeros((d, d))
    for i in range(d - 1, -1, -1):
        for j in range(i, -1, -1):
            overlap = 0.0
            for m in range(d):
                overlap += rows[i, m] * rows[j, m]
            overlaps[i, j] = math.sqrt(overlap) if j == i else overlap
            if j == i:
                for m in range(d):
                    rows[i, m] /= overlaps[i, i]
            else:
                for m in range(d):
                    rows[j, m] -= overlap * rows[i, m]
    return overlaps


@helper
def whitener_and_basis(parts: Parts, form: Decomposition) -> tuple[Matrix, Matrix]:
    """W and an orthonormal Q, for which Qᵀ W takes a row to its SDs along each axis."""
    log_sd, to_axes = log_sds(parts), product(turned_axes(parts, form), form.scale)
    for i in range(form.d):
        inverse_sd = math.exp(-log_sd[i])
        for j in range(form.d):
            to_axes[i, j] *= inverse_sd
    basis = transposed(to_axes)
    return orthonormalise(basis), basis


@helper
def write_factor(parts: Parts, form: Decomposition) -> None:
    if not form.correlated:
        for i, log_sd in enumerate(log_sds(parts)):
            parts.factor[at(i, i)] = -log_sd
        return
    whitener, _ = whitener_and_basis(parts, form)
    for i in range(form.d):
        for j in range(i):
            parts.factor[at(i, j)] = whitener[i, j]
        parts.factor[at(i, i)] = math.log(whitener[i, i])


@helper
def write_parts(
    parts: Parts, volume: float, shape: Array, axes: Matrix, places: Indices, form: Decomposition
) -> None:
    """With no turns, and with axis i as number places[i]."""
    parts.volume[0] = volume
    for i, place in enumerate(places):
        if place < form.d - 1:
            parts.shape[place] = shape[i]
        if form.correlated:
            for j in range(form.d):
                parts.axes[place * form.d + j] = axes[i, j]
    write_factor(parts, form)
