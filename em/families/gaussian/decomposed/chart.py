"""From the free parameters among a covariance's parts to its factor W, and a gradient back.

EM leaves every turn at 0, so the chart is centred on each optimum. It turns the first axis towards
each later one, then the second, and so on. For rotations those are spherical coordinates: the turn
to the next axis is a longitude, and the others are latitudes, whose poles Mercator's projection
puts out of reach.

A prior is stated on the measure that no rotation, or no shear, changes. The Jacobian from that is
Π cos(latitudeᵢⱼ)^(j − i) for rotations, and Π exp((d − 1 − 2i) · shapeᵢ) for shears.

Half a turn in longitude gives the same covariance again, and between axes of like length a sampler
would go round and round. So the Jacobian has a window from −π/2 to π/2 as well. Its edges are
logistic, and so its copies, each half a turn on, add up to a constant: the posterior is unchanged.
"""

import math

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Matrix, Packed, borrowing, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    Move,
    Parts,
    as_parts,
    log_sds,
    move_columns,
    move_rows,
    product,
    transposed,
    turn_by,
    whitener_and_basis,
    write_factor,
)
from mixcheck.em.families.gaussian.triangles import at

EDGE = 0.2  # of a longitude's window, in radians


def derive(covariances: Array, settings: Packed) -> float:
    """Write each component's factor, and return the log Jacobian."""
    form, log_jacobian = unpack(Decomposition, settings), 0.0
    unused = as_parts(np.zeros(covariances.shape[1]), form.d)
    for c in range(len(covariances)):
        parts = as_parts(covariances[c], form.d)
        write_factor(parts, form)
        if c == 0 or form.orientation_varies:
            log_jacobian += log_measure(parts, form, unused) + _log_window(parts, form, unused)
    return log_jacobian


def pull_back(covariances: Array, settings: Packed, gradient: Array, with_jacobian: bool) -> None:
    """From the gradient by each factor, add that by its parts."""
    form = unpack(Decomposition, settings)
    for c in range(len(covariances)):
        parts, by = as_parts(covariances[c], form.d), as_parts(gradient[c], form.d)
        if form.correlated:
            _pull_back_axes(parts, form, by)
        else:
            for i in range(form.d):
                _add_by_log_sd(i, -by.factor[at(i, i)], by)
        if with_jacobian and (c == 0 or form.orientation_varies):
            log_measure(parts, form, by)
            _log_window(parts, form, by)


@borrowing
def _log_window(parts: Parts, form: Decomposition, by: Parts) -> float:
    """Also adds its gradient."""
    value, longitude = 0.0, 0
    if form.rotates:
        for i in range(form.d - 1):
            for side in (-1.0, 1.0):
                past_the_edge = math.exp((side * parts.turn[longitude] - math.pi / 2) / EDGE)
                value -= math.log1p(past_the_edge)
                by.turn[longitude] -= side * past_the_edge / (1 + past_the_edge) / EDGE
            longitude += form.d - 1 - i
    return value


@borrowing
def log_measure(parts: Parts, form: Decomposition, by: Parts) -> float:
    """The log Jacobian, without the window. Also adds its gradient."""
    value, pair = 0.0, 0
    if form.rotates:
        for i in range(form.d - 1):
            pair += 1  # past the longitude
            for j in range(i + 2, form.d):
                value -= (j - i) * math.log(math.cosh(parts.turn[pair]))
                by.turn[pair] -= (j - i) * math.tanh(parts.turn[pair])
                pair += 1
    elif form.correlated:
        for i in range(form.d - 1):
            power = 2.0 * (form.d - 1 - i)  # less the last axis's, whose shape is minus the others'
            value += power * parts.shape[i]
            by.shape[i] += power
    return value


@borrowing
def _add_by_log_sd(axis: int, slope: float, by: Parts) -> None:
    by.volume[0] += slope
    if axis < len(by.shape):
        by.shape[axis] += slope
    else:
        for i in range(len(by.shape)):
            by.shape[i] -= slope


@helper
def _by_stretch(parts: Parts, form: Decomposition, by_factor: Array) -> Matrix:
    """The gradient by E, where rows that are standard along the axes become (I + E) times that.

    In W's own coordinates it is the symmetric matrix with the lower triangle of gradient · Wᵀ.
    """
    whitener, basis = whitener_and_basis(parts, form)
    by_stretch = np.empty((form.d, form.d))
    for i in range(form.d):
        for j in range(i + 1):
            total = by_factor[at(i, i)] if j == i else 0.0  # the diagonal is in logs
            for m in range(min(j + 1, i)):
                total += by_factor[at(i, m)] * whitener[j, m]
            by_stretch[i, j] = by_stretch[j, i] = total
    return product(product(transposed(basis), by_stretch), basis)


@helper
def _pull_back_axes(parts: Parts, form: Decomposition, by: Parts) -> None:
    by_move, sd = _by_stretch(parts, form, by.factor), log_sds(parts)
    for i in range(form.d):
        _add_by_log_sd(i, -by_move[i, i], by)
        sd[i] = math.exp(sd[i])
    for i in range(form.d):
        for j in range(form.d):
            by_move[i, j] *= sd[j] / sd[i]

    pair = len(parts.turn)  # back through the turns, last first
    for i in range(form.d - 1, -1, -1):
        for j in range(form.d - 1, i, -1):
            pair -= 1
            a, b, c, e = turn_by(parts.turn[pair], i, j, form)
            by_angle = by_move[i, j] - by_move[j, i] if form.rotates else by_move[j, i]
            is_latitude = j > i + 1  # whose slope is its cosine
            by.turn[pair] += by_angle * (a if is_latitude else 1.0)
            move_rows(by_move, i, j, Move(a, c, b, e))  # by the transpose
            move_columns(by_move, i, j, Move(e, -b, -c, a))  # by the inverse
