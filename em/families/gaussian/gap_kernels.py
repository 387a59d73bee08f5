"""The E-step of a Gaussian component, for rows with missing cells.

A row is completed with the conditional mean of its missing cells. Its density is then that of the
completed row, times the volume that those cells leave open. Its statistics are the completed
row's, plus their conditional covariance. The M-step and the score don't change.

Whitening mixes the columns, so a missing cell is a *direction* along which the row is unknown.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block
from mixcheck.em.engine.native.compiled import Matrix, borrowing, helper
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian import kernels
from mixcheck.em.families.gaussian.kernels import (
    LOG_ROOT_TWO_PI,
    Component,
    as_component,
    as_moments,
)
from mixcheck.em.families.gaussian.triangles import Structure, at, whitener

complete_log_density, accumulate_complete = helper(kernels.log_density), helper(kernels.accumulate)


class GapSettings(NamedTuple):
    structure: Structure  # first, so that the kernels for complete rows can read it too
    directions: Matrix  # (d, d): in row j, how z moves when column j grows by one SD


class GappyRows(NamedTuple):
    """A block's encoded columns."""

    z: Array  # (d, rows): whitened, with each missing cell at its column's mean
    is_missing: Array  # (d, rows): 1 or 0
    log_sd: Array  # (rows,): summed over the missing cells, to undo their units
    run: Array  # (rows,): how many rows, from this one on, lack the same cells


class Unknown(NamedTuple):
    """The directions in which a row is unknown, scaled to be one conditional SD, independently."""

    directions: Array  # (missing cells, d): v
    pulls: Array  # (missing cells, d): Σ⁻¹ v
    log_volume: float


@helper
def as_rows(columns: Array, d: int) -> GappyRows:
    return GappyRows(columns[:d], columns[d : 2 * d], columns[2 * d], columns[2 * d + 1])


def log_density(component: Array, block: Block, out: Array) -> None:
    settings = unpack(GapSettings, block.settings)
    d, unused = settings.structure.d, scratch(0)
    rows = as_rows(block.columns, d)
    completed, log_volume = scratch(d, len(out)), scratch(len(out))
    complete(as_component(component, d), rows, settings, completed, log_volume, unused, unused)
    complete_log_density(component, Block(completed, block.settings), out)
    for row in range(len(out)):
        out[row] += log_volume[row] + rows.log_sd[row]


def accumulate(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    settings = unpack(GapSettings, block.settings)
    d = settings.structure.d
    rows, second = as_rows(block.columns, d), as_moments(sums, d).second
    completed, unused = scratch(d, len(gamma)), scratch(len(gamma))
    complete(as_component(component, d), rows, settings, completed, unused, gamma, second)
    accumulate_complete(component, Block(completed, block.settings), gamma, sums)


@helper
def complete(
    component: Component,
    rows: GappyRows,
    settings: GapSettings,
    completed: Array,
    log_volume: Array,
    gamma: Array,
    second: Array,
) -> None:
    """Write the completed rows, and their log volumes. Unless `gamma` is empty, also add
    Σ γ · conditional covariance to the `second` moments.
    """
    if not settings.structure.correlated:
        _complete_each_column(component, rows, completed, log_volume, gamma, second)
        return
    d, n = completed.shape
    for i in range(d):
        for row in range(n):
            completed[i, row] = rows.z[i, row]
    room, start = Unknown(np.empty((d, d)), np.empty((d, d)), 0.0), 0
    while start < n:
        stop = min(start + int(rows.run[start]), n)
        unknown = unknown_directions(
            component.factor, rows.is_missing[:, start], settings.directions, room
        )
        _move_to_conditional_mean(component.mean, unknown, completed, start, stop)
        in_run = log_volume[start:stop]  # so that the loop starts from 0, and vectorises
        for row in range(len(in_run)):
            in_run[row] = unknown.log_volume
        if len(gamma):
            _add_conditional_covariance(unknown, gamma[start:stop], second)
        start = stop


@borrowing
def _complete_each_column(
    component: Component,
    rows: GappyRows,
    completed: Array,
    log_volume: Array,
    gamma: Array,
    second: Array,
) -> None:
    """With no correlations, the other cells say nothing of a missing one."""
    for row in range(len(log_volume)):
        log_volume[row] = 0.0
    for i, mean in enumerate(component.mean):
        log_sd, missing_rows = -component.factor[at(i, i)], 0.0
        for row in range(len(log_volume)):
            completed[i, row] = mean if rows.is_missing[i, row] else rows.z[i, row]
            log_volume[row] += rows.is_missing[i, row] * (LOG_ROOT_TWO_PI + log_sd)
        if len(gamma):
            for row in range(len(gamma)):
                missing_rows += gamma[row] * rows.is_missing[i, row]
            second[at(i, i)] += missing_rows * math.exp(2 * log_sd)


@helper
def unknown_directions(
    factor: Array, is_missing: Array, directions: Matrix, room: Unknown
) -> Unknown:
    """By Gram–Schmidt on the missing cells' directions, with Σ⁻¹ = WᵀW as the inner product."""
    d, found, log_volume = len(is_missing), 0, 0.0
    for j in range(d):
        if not is_missing[j]:
            continue
        v, pull = room.directions[found], room.pulls[found]
        for i in range(d):
            v[i], pull[i] = directions[j, i], 0.0
        for earlier in range(found):
            overlap = 0.0
            for i in range(d):
                overlap += room.pulls[earlier, i] * v[i]
            for i in range(d):
                v[i] -= overlap * room.directions[earlier, i]

        squared_length = 0.0
        for i in range(d):
            diagonal, below = whitener(factor, i, i), factor[at(i, 0) : at(i, i)]
            whitened = diagonal * v[i]  # entry i of W v
            for m in range(i):
                whitened += below[m] * v[m]
            squared_length += whitened**2
            pull[i] += diagonal * whitened
            for m in range(i):
                pull[m] += below[m] * whitened
        length = math.sqrt(squared_length)
        for i in range(d):
            v[i], pull[i] = v[i] / length, pull[i] / length
        found, log_volume = found + 1, log_volume + LOG_ROOT_TWO_PI - math.log(length)
    return Unknown(room.directions[:found], room.pulls[:found], log_volume)


@borrowing
def _move_to_conditional_mean(
    mean: Array, unknown: Unknown, z: Array, start: int, stop: int
) -> None:
    """That is the likeliest point: along each direction v, z −= (z − mean)ᵀ Σ⁻¹ v · v."""
    distance = scratch(stop - start)
    for a in range(len(unknown.directions)):
        for row in range(len(distance)):
            distance[row] = 0.0
        for i in range(len(mean)):
            cells, pull, centre = z[i, start:stop], unknown.pulls[a, i], mean[i]
            for row in range(len(distance)):
                distance[row] += pull * (cells[row] - centre)
        for i in range(len(mean)):
            cells, step = z[i, start:stop], unknown.directions[a, i]
            for row in range(len(distance)):
                cells[row] -= step * distance[row]


@borrowing
def _add_conditional_covariance(unknown: Unknown, gamma: Array, second: Array) -> None:
    """It is Σ v vᵀ, for every row of the run."""
    size = 0.0
    for row in range(len(gamma)):
        size += gamma[row]
    for v in unknown.directions:
        for i in range(len(v)):
            for j in range(i + 1):
                second[at(i, j)] += size * v[i] * v[j]
