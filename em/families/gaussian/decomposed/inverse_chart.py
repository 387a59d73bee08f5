"""From any covariances to their place in a centre's `chart`: the turns that lead to their axes.

Axes that rotate may be numbered in any order, and point either way. Here each takes the number of
the centre's axis that is nearest, and the way that leaves its longitude within a quarter turn.
"""

import math

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.compiled import Cube, Matrix, Packed, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.decomposed.chart import log_measure
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    as_parts,
    log_sds,
    move_columns,
    turn_by,
    turned_axes,
)


def locate(covariances: Array, centre: Array, settings: Packed) -> float:
    """Rewrite each component's parts, and return the log Jacobian. The centre has no turns."""
    form, k, log_jacobian = unpack(Decomposition, settings), len(covariances), 0.0
    if not form.correlated:
        return log_jacobian
    d, unused = form.d, as_parts(np.zeros(covariances.shape[1]), form.d)
    relative = np.zeros((k, d, d))
    for c in range(k):
        axes = turned_axes(as_parts(covariances[c], d), form)
        _relate(axes, turned_axes(as_parts(centre[c], d), form), form, relative[c])
    order = _nearest_axes(relative) if form.rotates else np.arange(d)

    for c in range(k):
        parts = as_parts(covariances[c], d)
        log_sd = log_sds(parts)
        for i in range(d - 1):
            parts.shape[i] = log_sd[order[i]] - parts.volume[0]
        for place, value in enumerate(as_parts(centre[c], d).axes):
            parts.axes[place] = value
        _write_turns(relative[c], order, form, parts.turn)
        if c == 0 or form.orientation_varies:
            log_jacobian += log_measure(parts, form, unused)
    return log_jacobian


@helper
def _relate(axes: Matrix, centre: Matrix, form: Decomposition, out: Matrix) -> None:
    """For rotations, axes · centre⁻¹. For shears, whose axes are a unit triangle, its inverse."""
    for i in range(form.d):
        for j in range(form.d - 1, -1, -1):
            if form.rotates:
                for m in range(form.d):
                    out[i, j] += axes[i, m] * centre[j, m]
            else:
                out[i, j] = centre[i, j]
                for m in range(j + 1, form.d):
                    out[i, j] -= out[i, m] * axes[m, j]


@helper
def _nearest_axes(cosines: Cube) -> Indices:
    """For each of the centre's axes in turn, the nearest that is left, over all the components."""
    k, d, _ = cosines.shape
    order, is_taken = np.zeros(d, np.intp), np.zeros(d, np.intp)
    for j in range(d):
        greatest = -1.0
        for i in range(d):
            squares = 0.0
            for c in range(k):
                squares += cosines[c, i, j] ** 2
            if squares > greatest and not is_taken[i]:
                greatest, order[j] = squares, i
        is_taken[order[j]] = 1
    return order


@helper
def _write_turns(relative: Matrix, order: Indices, form: Decomposition, out: Array) -> None:
    """A rotation's are undone one by one. The inverse of a run of shears has them as entries."""
    pair = 0
    for i in range(form.d):
        for j in range(i + 1, form.d):
            if form.rotates:
                tangent = relative[order[i], j] / relative[order[i], i]
                out[pair] = math.asinh(tangent) if j > i + 1 else math.atan(tangent)
                move_columns(relative, i, j, turn_by(out[pair], i, j, form))
            else:
                out[pair] = -relative[j, i]
            pair += 1
