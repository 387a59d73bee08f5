"""One M-step for the covariances of all eight structures.

With Tₖ the scatter of component k along its axes, and σₖᵢ = exp(volumeₖ + shapeₖᵢ), it maximises

    Q = −Σₖ Σᵢ (Nₖ · log σₖᵢ + ½ Tₖᵢᵢ / σₖᵢ²)

over the shape, the volume and the orientation in turn. Each has a closed form given the other two,
and a part that is equal takes the sums over all components. The orientation moves a pair of axes at
a time, as in Jacobi's method for eigenvectors (Flury and Gautschi, 1986).
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Cube, Matrix, borrowing, helper, inlined, jit
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.native.vectormath import isfinite
from mixcheck.em.families.gaussian.decomposed.parts import (
    Decomposition,
    Move,
    as_parts,
    move_by,
    orthonormalise,
    turned_axes,
    write_parts,
)
from mixcheck.em.families.gaussian.decomposed.projection import (
    Pair,
    Projection,
    along_columns,
    look_along,
    move_pair,
    owner,
    pair_scatter,
    precisions,
    sharers,
)
from mixcheck.em.families.gaussian.gap_kernels import GapSettings
from mixcheck.em.families.gaussian.kernels import move_means
from mixcheck.em.families.gaussian.triangles import COLLINEAR, VANISHED, at

MOST_ROUNDS, MOST_SWEEPS = 100, 12
# The rounds end when one gains under this share of what all have gained, or this much a row.
# The second is well above rounding error, which would let the labels' order decide.
LEAST_SHARE, LEAST_GAIN = 1e-2, 1e-13
UNCORRELATED = 1e-7  # axes that a sweep finds so nearly right, it leaves right to rounding error


class Settings(NamedTuple):
    gaps: GapSettings  # first, so that the E-step's kernels can read theirs
    form: Decomposition


def maximise(expected: Expected, out: Array) -> None:
    settings = unpack(Settings, expected.settings)
    scatter, rows = move_means(expected, settings.gaps.structure, out)
    d = settings.form.d
    fit_parts(scatter, rows[:, 0], settings.form, expected.components[:, d:], out[:, d:])


@jit
def fit_parts(scatter: Matrix, size: Array, form: Decomposition, old: Array, out: Array) -> None:
    """From whitened triangles of scatter and Nₖ (K,). `old` may be all 0, if there is no start."""
    k, d = len(size), form.d
    volume, shape = np.empty(k), np.zeros((k, d))
    for c in range(k):
        volume[c] = as_parts(old[c], d).volume[0]
    seen = _project(scatter, form, old)
    if form.correlated and not form.rotates:  # given the volumes, one sweep finds the best shears
        _sweep(seen, precisions(volume, shape), form)

    first = last = -math.inf
    for _ in range(MOST_ROUNDS):
        collapsed = _collapsed(seen, scatter, form)
        if collapsed >= 0:
            _keep_all_but(collapsed, old, out)
            return
        _fit_shape(seen.scatter, volume, form, shape)
        objective = _fit_volume(seen.scatter, size, shape, form, volume)
        first = objective if first == -math.inf else first
        if not objective - last > LEAST_SHARE * (objective - first) + LEAST_GAIN:
            break
        last = objective
        if form.correlated and not form.orientation_varies:
            _sweep(seen, precisions(volume, shape), form)

    if not form.shape_varies:
        collapsed = _flattened(seen, scatter, size, precisions(volume, shape), form)
        if collapsed >= 0:
            _keep_all_but(collapsed, old, out)
            return
    places = _longest_first(shape, form)
    for c in range(k):
        axes = seen.axes[owner(seen, c)]
        write_parts(as_parts(out[c], d), volume[c], shape[c], axes, places, form)


@helper
def _project(triangles: Matrix, form: Decomposition, old: Array) -> Projection:
    """On the old axes. A rotation of a component's own, or a first one, is to the eigenvectors."""
    k, d, seen = len(triangles), form.d, along_columns(triangles, form)
    if not form.rotates:
        return seen

    has_axes = False
    for c in range(len(seen.axes)):
        axes = turned_axes(as_parts(old[c], d), form)
        orthonormalise(axes)  # which an extrapolation has left only nearly so
        has_axes = isfinite(axes[0, 0])
        look_along(axes if has_axes else seen.axes[c], seen, c, form)
    if form.orientation_varies or not has_axes:
        ranks = np.empty((k, d))  # any rising precisions will do; unlike ones break ties
        for c in range(k):
            for i in range(d):
                ranks[c, i] = i * math.sqrt(c + k)
        for _ in range(MOST_SWEEPS):
            if not _sweep(seen, ranks, form):
                break
    return seen


@borrowing
def _sweep(seen: Projection, precision: Matrix, form: Decomposition) -> bool:
    """Move each pair of axes to where Σ precision · T is least. Whether any had far to go."""
    together, has_moved = sharers(seen), False
    for start in range(len(seen.axes)):
        for i in range(form.d):
            for j in range(i + 1, form.d):
                pair = Pair(start, start + together, i, j)
                first, second, between = pair_scatter(seen, precision, pair, form)
                has_moved |= first < second or between**2 > UNCORRELATED**2 * abs(first * second)
                if form.rotates:
                    move_pair(seen, pair, _half_rotation(first - second, 2 * between))
                else:
                    move_pair(seen, pair, move_by(-between / first, form))
    return has_moved


@inlined
def _half_rotation(x: float, y: float) -> Move:
    """By half of the angle of (x, y). Trigonometry would be a third of a sweep."""
    length = math.sqrt(x * x + y * y)
    if length == 0:
        return Move(1.0, 0.0, 0.0, 1.0)
    cos, sin = (length + x, y) if x > 0 else (y, length - x)  # whichever doesn't cancel
    norm = math.sqrt(2 * length * (length + abs(x)))
    return Move(cos / norm, sin / norm, -sin / norm, cos / norm)


@borrowing
def _fit_shape(scatter: Cube, volume: Array, form: Decomposition, shape: Matrix) -> None:
    """In proportion to the SDs along the axes: each component's own, or all of theirs pooled."""
    k, d = shape.shape
    for c in range(k):
        mean = 0.0
        for i in range(d):
            if form.shape_varies:
                shape[c, i] = math.log(scatter[c, i, i]) / 2
            elif c == 0:
                pooled = 0.0
                for other in range(k):
                    pooled += scatter[other, i, i] * math.exp(-2 * volume[other])
                shape[c, i] = math.log(pooled) / 2
            else:
                shape[c, i] = shape[0, i]
            mean += shape[c, i] / d
        for i in range(d):
            shape[c, i] -= mean


@borrowing
def _fit_volume(
    scatter: Cube, size: Array, shape: Matrix, form: Decomposition, volume: Array
) -> float:
    """The mean square that the shape leaves. Returns Q a row, up to a constant."""
    k, d = shape.shape
    all_squares = all_rows = objective = 0.0
    for c in range(k):
        squares = 0.0
        for i in range(d):
            squares += scatter[c, i, i] * math.exp(-2 * shape[c, i])
        volume[c] = math.log(squares / (d * size[c])) / 2
        all_squares, all_rows = all_squares + squares, all_rows + size[c]
    for c in range(k):
        if not form.volume_varies:
            volume[c] = math.log(all_squares / (d * all_rows)) / 2
        objective -= d * volume[c] * size[c] / all_rows
    return objective


@borrowing
def _collapsed(seen: Projection, triangles: Matrix, form: Decomposition) -> int:
    """The first component whose own spread is rounding error, or that has no rows; else −1."""
    for c in range(len(triangles)):
        trace = _trace(triangles[c], form.d)
        if not trace > (VANISHED if form.volume_varies else -1.0):
            return c
        if form.shape_varies:
            axes = seen.axes[owner(seen, c)]
            for i in range(form.d):
                if not seen.scatter[c, i, i] > _rounding_error(axes[i], trace, form):
                    return c
    return -1


@borrowing
def _flattened(
    seen: Projection, triangles: Matrix, size: Array, precision: Matrix, form: Decomposition
) -> int:
    """An equal shape can collapse too, where most rows tie. The first that it has left flat."""
    for c in range(len(triangles)):
        trace, rows = _trace(triangles[c], form.d), max(size[c], 1.0)
        axes = seen.axes[owner(seen, c)]
        for i in range(form.d):
            if not rows / precision[c, i] > _rounding_error(axes[i], trace, form):
                return c
    return -1


@borrowing
def _trace(triangle: Array, d: int) -> float:
    total = 0.0
    for i in range(d):
        total += triangle[at(i, i)]
    return total


@borrowing
def _rounding_error(axis: Array, trace: float, form: Decomposition) -> float:
    """Of the scatter along an axis."""
    squared_length = 0.0  # in whitened units; roughly
    for j in range(form.d):
        squared_length += (axis[j] * form.scale[j, j]) ** 2
    return ((COLLINEAR * trace if form.correlated else 0.0) + VANISHED) * squared_length


@borrowing
def _keep_all_but(collapsed: int, old: Array, out: Array) -> None:
    for c in range(len(out)):
        for i in range(out.shape[1]):
            out[c, i] = math.nan if c == collapsed else old[c, i]


@helper
def _longest_first(shape: Matrix, form: Decomposition) -> Indices:
    """Each axis's place. A rotation's chart suits neighbours of like length: see `chart`."""
    k, d = shape.shape
    places, length = np.zeros(d, np.int64), np.zeros(d)
    for i in range(d):
        for c in range(k):
            length[i] += shape[c, i] if form.rotates else 0.0
    for i in range(d):
        for j in range(i):
            places[j if length[i] > length[j] else i] += 1
    return places
