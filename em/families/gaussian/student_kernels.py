"""The E- and M-step of a Student t: a Gaussian in which each row has a precision τ of its own.

With δ² = ‖W (x − mean)‖², d the row's cells, and ν the degrees of freedom,

    log f(x) = the Gaussian's, with −(ν + d)/2 · log(1 + δ²/ν) for −δ²/2, and a constant in ν
    E-step:  τ = (ν + d) / (ν + δ²), so that a row far out counts for less
    M-step:  the Gaussian's, with γ · τ for γ in the mean and the scatter; and a Newton step for ν

A component is a Gaussian's, and then −log ν. Its statistics are a Gaussian's, and then three more.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.engine.native.compiled import helper
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.newton import newton_step
from mixcheck.em.families.gaussian import kernels
from mixcheck.em.families.gaussian.decomposed import m_step
from mixcheck.em.families.gaussian.gap_kernels import (
    GapSettings,
    accumulate_complete,
    as_rows,
    complete,
    complete_log_density,
)
from mixcheck.em.families.gaussian.kernels import LOG_ROOT_TWO_PI, as_component, as_moments
from mixcheck.em.families.gaussian.triangles import at
from mixcheck.em.families.mixing import gamma_mixing, rising_by_halves
from mixcheck.em.families.parameters import BOUNDARY

TAIL = -1  # where a component has −log ν
MORE_SUMS = 3
PRECISE_ROWS, SLOPE, CURVATURE = range(-MORE_SUMS, 0)  # Σ γ · τ, and Q's derivatives by −log ν

gaussian_maximise, gaussian_score = helper(kernels.maximise), helper(kernels.score)
decomposed_maximise = helper(m_step.maximise)


class Distances(NamedTuple):
    half_squared: Array  # (rows,): δ² / 2
    cells: Array  # (rows,): d
    log_peak: float  # the Gaussian's log-density at its mean


@helper
def distances(component: Array, block: Block, is_missing: Array) -> Distances:
    """From the Gaussian's log-density of complete, or completed, rows."""
    d, n = block.columns.shape
    factor, log_peak = as_component(component, d).factor, -d * LOG_ROOT_TWO_PI
    for i in range(d):
        log_peak += factor[at(i, i)]
    half_squared, cells = np.empty(n), np.full(n, float(d))
    complete_log_density(component, block, half_squared)
    for row in range(n):
        half_squared[row] = max(log_peak - half_squared[row], 0.0)
    for i in range(len(is_missing)):
        for row in range(n):
            cells[row] -= is_missing[i, row]
    return Distances(half_squared, cells, log_peak)


@helper
def _log_density(component: Array, block: Block, is_missing: Array, out: Array) -> None:
    half_squared, cells, log_peak = distances(component, block, is_missing)
    spread = 2 * math.exp(component[TAIL])  # the variance of τ
    constant, _, _ = rising_by_halves(len(block.columns), spread)  # by the row's cells
    log_peak += constant[-1]
    for row in range(len(out)):
        out[row] = log_peak + gamma_mixing(cells[row] / 2, half_squared[row], spread).value
    if len(is_missing):
        for row in range(len(out)):
            out[row] += constant[int(cells[row])] - constant[-1]


@helper
def _accumulate(
    component: Array, block: Block, is_missing: Array, gamma: Array, sums: Array
) -> None:
    half_squared, cells, _ = distances(component, block, is_missing)
    d, spread = len(block.columns), 2 * math.exp(component[TAIL])
    weighted = scratch(len(gamma))  # γ · τ
    rows = precise_rows = slope = curvature = 0.0
    for row in range(len(gamma)):
        precision = (1 + spread * cells[row] / 2) / (1 + spread * half_squared[row])
        mixing = gamma_mixing(cells[row] / 2, half_squared[row], spread)
        weighted[row] = gamma[row] * precision
        rows += gamma[row]
        precise_rows += gamma[row] * precision
        slope += gamma[row] * mixing.slope
        curvature += gamma[row] * mixing.curvature
    _, constant_slope, constant_curvature = rising_by_halves(d, spread)  # by the row's cells
    if len(is_missing):
        for row in range(len(gamma)):
            slope += gamma[row] * constant_slope[int(cells[row])]
            curvature += gamma[row] * constant_curvature[int(cells[row])]
    else:
        slope += rows * constant_slope[d]
        curvature += rows * constant_curvature[d]

    accumulate_complete(component, block, weighted, sums)
    moments = as_moments(sums, d)
    for i in range(d):  # the scatter is still shared among Σ γ rows
        moments.rows[i] += rows - precise_rows
    sums[PRECISE_ROWS] += precise_rows
    sums[SLOPE] += slope
    sums[CURVATURE] += curvature


def log_density(component: Array, block: Block, out: Array) -> None:
    _log_density(component, block, block.columns[:0], out)


def accumulate(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    _accumulate(component, block, block.columns[:0], gamma, sums)


def log_density_with_gaps(component: Array, block: Block, out: Array) -> None:
    """A completed row is as far out as its seen cells are."""
    settings = unpack(GapSettings, block.settings)
    d, unused = settings.structure.d, scratch(0)
    rows = as_rows(block.columns, d)
    completed, log_volume = scratch(d, len(out)), scratch(len(out))
    complete(as_component(component, d), rows, settings, completed, log_volume, unused, unused)
    _log_density(component, Block(completed, block.settings), rows.is_missing, out)
    for row in range(len(out)):
        out[row] += log_volume[row] + rows.log_sd[row]


def accumulate_with_gaps(component: Array, block: Block, gamma: Array, sums: Array) -> None:
    """A missing cell's conditional covariance is over τ, and so counts by γ alone."""
    settings = unpack(GapSettings, block.settings)
    d = settings.structure.d
    rows, second = as_rows(block.columns, d), as_moments(sums, d).second
    completed, unused = scratch(d, len(gamma)), scratch(len(gamma))
    complete(as_component(component, d), rows, settings, completed, unused, gamma, second)
    _accumulate(component, Block(completed, block.settings), rows.is_missing, gamma, sums)


@helper
def as_gaussian(expected: Expected) -> Expected:
    """What the Gaussian's M-step, and its prior, are to see."""
    size = np.empty(len(expected.size))
    for k in range(len(size)):
        size[k] = expected.sums[k, PRECISE_ROWS]
    components, sums = expected.components[:, :TAIL], expected.sums[:, :-MORE_SUMS]
    return Expected(components, size, sums, expected.settings)


def maximise(expected: Expected, out: Array) -> None:
    gaussian_maximise(as_gaussian(expected), out[:, :TAIL])
    _step_tail(expected, out)


def maximise_decomposed(expected: Expected, out: Array) -> None:
    decomposed_maximise(as_gaussian(expected), out[:, :TAIL])
    _step_tail(expected, out)


@helper
def _step_tail(expected: Expected, out: Array) -> None:
    slope = curvature = 0.0
    for k in range(len(out)):
        slope += expected.sums[k, SLOPE]
        curvature += expected.sums[k, CURVATURE]
    tail = expected.components[0, TAIL]
    for k in range(len(out)):
        out[k, TAIL] = max(tail + newton_step(slope, curvature), -BOUNDARY)


def score(expected: Expected, out: Array) -> None:
    gaussian_score(as_gaussian(expected), out[:, :TAIL])
    for k in range(len(out)):
        out[k, TAIL] = expected.sums[k, SLOPE]
