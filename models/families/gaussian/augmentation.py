"""What a row hides beside its label, drawn for the Gibbs sampler. Given that, a row is Gaussian.

    a t's precision τ | seen cells ~ Gamma((ν + cells) / 2, rate (ν + δ²) / 2)
    missing cells | seen ones, τ   ~ Normal(conditional mean, conditional covariance / τ)

The E-step adds the expectations of the same statistics.
"""

import math

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block
from mixcheck.em.engine.native.compiled import helper
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.families.gaussian.gap_kernels import (
    GapSettings,
    Unknown,
    as_rows,
    complete,
    unknown_directions,
)
from mixcheck.em.families.gaussian.kernels import Moments, as_component, as_moments
from mixcheck.em.families.gaussian.student_kernels import PRECISE_ROWS, TAIL, distances
from mixcheck.em.families.gaussian.triangles import Structure, at, first_column


def augment(component: Array, block: Block, members: Array, rng: Generator, sums: Array) -> None:
    _add_drawn_rows(component, math.inf, block, members, rng, sums)


def augment_student(
    component: Array, block: Block, members: Array, rng: Generator, sums: Array
) -> None:
    df = math.exp(-component[TAIL])
    total_precision = _add_drawn_rows(component, df, block, members, rng, sums)
    sums[PRECISE_ROWS] += total_precision


@helper
def _add_drawn_rows(
    component: Array, df: float, block: Block, members: Array, rng: Generator, sums: Array
) -> float:
    """Add to the component's `Moments`, and return Σ τ. A Gaussian's df are infinite."""
    structure, n = unpack(Structure, block.settings), len(members)
    d, own = structure.d, as_component(component, structure.d)
    z, is_missing, directions = block.columns, block.columns[:0], block.columns[:0]
    if len(block.columns) > d:  # they are `GappyRows`
        settings, rows = unpack(GapSettings, block.settings), as_rows(block.columns, d)
        z, is_missing, directions = scratch(d, n), rows.is_missing, settings.directions
        complete(own, rows, settings, z, scratch(n), scratch(0), scratch(0))
    half_squared, cells, _ = distances(component, Block(z, block.settings), is_missing)

    room = Unknown(np.empty((d, d)), np.empty((d, d)), 0.0)
    offset, total_precision = np.empty(d), 0.0
    for row in range(n):
        for _ in range(round(members[row])):
            precision = 1.0
            if df < math.inf:
                precision = rng.standard_gamma((df + cells[row]) / 2) / (df / 2 + half_squared[row])
            for i in range(d):
                offset[i] = z[i, row] - own.mean[i]
            if cells[row] < d:
                unknown = unknown_directions(own.factor, is_missing[:, row], directions, room)
                _add_noise(unknown, precision, rng, offset)
            _add_row(offset, precision, structure, as_moments(sums, d))
            total_precision += precision
    return total_precision


@helper
def _add_noise(unknown: Unknown, precision: float, rng: Generator, offset: Array) -> None:
    for direction in unknown.directions:
        length = rng.standard_normal() / math.sqrt(precision)
        for i in range(len(offset)):
            offset[i] += length * direction[i]


@helper
def _add_row(offset: Array, precision: float, structure: Structure, moments: Moments) -> None:
    for i in range(structure.d):
        moments.rows[i] += 1
        moments.first[i] += precision * offset[i]
        for j in range(first_column(structure, i), i + 1):
            moments.second[at(i, j)] += precision * offset[i] * offset[j]
