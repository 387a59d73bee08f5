"""A target behind the two C functions that nutpie calls."""

import math
from typing import Any

import numpy as np
from numba import carray
from numba.core import types

from mixcheck.data import Array
from mixcheck.em.compiled import helper, kernel, pointer_to
from mixcheck.em.family import Indices
from mixcheck.em.steps import Problem
from mixcheck.models.target import Target, log_density
from mixcheck.models.territory import Territory

NOT_FINITE = 3  # tells nutpie to reject a step and go on
doubles = types.CPointer(types.float64)


class Handle:
    """A target as one block of addresses and shapes. This object keeps the arrays alive."""

    def __init__(self, target: Target) -> None:
        problem = target.problem
        numbers = np.array([problem.concentration, target.own_parameters, target.fenced])
        arrays = (
            problem.blocks, *target.territory, target.roots, target.pairs,
            problem.counts, target.slots, problem.settings, numbers,
        )  # fmt: skip
        self._arrays = [np.ascontiguousarray(array) for array in arrays]
        rows = [(a.ctypes.data, *a.shape, *[0] * (3 - a.ndim)) for a in self._arrays]
        kernels = (problem.log_density, problem.accumulate, problem.score, problem.log_prior)
        self.block = np.array([*rows, kernels], np.intp)


@helper
def _cube(row: Indices) -> Array:
    return carray(pointer_to(row[0]), (row[1], row[2], row[3]), np.float64)


@helper
def _open(handle: Any) -> Target:
    rows = carray(handle, (11, 4), np.intp)
    counts = carray(pointer_to(rows[6, 0]), (rows[6, 1], rows[6, 2]), np.float64)
    slots = carray(pointer_to(rows[7, 0]), (rows[7, 1], rows[7, 2]), np.intp)
    settings = carray(pointer_to(rows[8, 0]), rows[8, 1], np.float64)
    concentration, own, fenced = carray(pointer_to(rows[9, 0]), 3, np.float64)
    density, accumulate, score, prior = rows[10]
    problem = Problem(
        _cube(rows[0]), counts, settings, density, accumulate, 0, score, prior, concentration, False
    )
    territory = Territory(_cube(rows[1]), _cube(rows[2]), _cube(rows[3]))
    return Target(problem, territory, _cube(rows[4]), _cube(rows[5]), slots, own, bool(fenced))


@kernel(types.int64(types.intp, doubles, doubles, doubles, types.voidptr))
def evaluate(size: int, z: Any, gradient: Any, value: Any, handle: Any) -> int:
    target = _open(handle)
    chance = np.empty(len(target.roots))
    total = value[0] = log_density(target, carray(z, size), carray(gradient, size), chance)
    for i in range(size):
        total += gradient[i]
    return 0 if math.isfinite(total) else NOT_FINITE


@kernel(types.int64(types.intp, types.intp, doubles, doubles, types.voidptr))
def record(size: int, recorded: int, z: Any, out: Any, handle: Any) -> int:
    """What is kept of a draw: z, then each mode's chance."""
    for i in range(size):
        out[i] = z[i]
    out[size] = 1.0
    if recorded > size + 1:
        log_density(_open(handle), carray(z, size), np.empty(size), carray(out, recorded)[size:])
    return 0
