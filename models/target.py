"""The density that NUTS explores: the posterior's modes, each whitened, laid on top of each other.

Mode m maps a point z to the table θ = centre(m) + root(m) @ z. The density of z is

    Σₘ posterior(θ) · |root(m)| · r(m, θ),

where r is the mode's share of θ (see `territory`). Drawing m in proportion to its term then gives
an exact draw of θ, so modes count by their mass however far apart they are. This is the Warp-U
transformation of Wang, Jones and Meng (2022), with the mode summed out. With one mode, r is 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import carray
from numba.core import types

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.compiled import helper, jit, kernel, pointer_to
from mixcheck.em.family import Indices
from mixcheck.em.steps import Problem, e_step_on, log_prior, score
from mixcheck.models.modes import Mode
from mixcheck.models.territory import Territory, log_share, softmax

NOT_FINITE = 3  # tells nutpie to reject a step and go on
doubles = types.CPointer(types.float64)


class Target(NamedTuple):
    problem: Problem
    territory: Territory
    roots: Array  # (modes, free parameters, free parameters)
    slots: Indices


def overlay(mixture: Mixture, posterior: Problem, modes: list[Mode]) -> Target:
    centres = np.array([mode.table for mode in modes])
    roots = np.array([mode.root for mode in modes])
    moves = mixture.move(np.zeros(mixture.slots.shape), roots.mT)
    for tables in (centres, moves):
        tables[..., -1] -= tables[..., -1].mean(axis=-1, keepdims=True)
    sd = np.linalg.norm(moves, axis=1)
    sharpness = 1 / np.where(sd > 0, sd, np.inf)
    heights = -np.log(np.where(sd > 0, sd, 1)).sum(axis=2, keepdims=True)
    heights += np.log([mode.laplace_mass for mode in modes])[:, None, None] / mixture.k
    heights = np.where(mixture.exchangeable, heights, -np.inf)
    return Target(posterior, Territory(centres, sharpness, heights), roots, mixture.slots)


@helper
def _place(target: Target, mode: int, z: Array) -> Array:
    root, step = target.roots[mode], np.zeros(len(z) + 1)  # slot −1 finds the last, a 0
    for i in range(len(z)):
        total = 0.0
        for j in range(i + 1):
            total += root[i, j] * z[j]
        step[i] = total
    table = np.empty(target.slots.shape)
    for k in range(table.shape[0]):
        for i in range(table.shape[1]):
            table[k, i] = target.territory.centres[mode, k, i] + step[target.slots[k, i]]
    return table


@helper
def _term(target: Target, mode: int, z: Array, gradient: Array) -> tuple[float, float]:
    """The log of one mode's term, and its log-likelihood. Adds the term's gradient."""
    table = _place(target, mode, z)
    log_likelihood, statistics = e_step_on(target.problem, table)
    by_entry = score(target.problem, table, statistics)
    value = log_likelihood + log_prior(target.problem, table, by_entry)
    root, by_slot = target.roots[mode], np.zeros(len(z) + 1)
    if len(target.roots) > 1:
        value += log_share(target.territory, mode, table, by_entry)
        for i in range(len(z)):
            value += math.log(root[i, i])
    for k in range(table.shape[0]):
        for i in range(table.shape[1]):
            by_slot[target.slots[k, i]] += by_entry[k, i]
    for i in range(len(z)):
        pull = by_slot[i]
        for j in range(i + 1):
            gradient[j] += root[i, j] * pull
    return (value if math.isfinite(value) else -math.inf), log_likelihood


@helper
def log_density(target: Target, z: Array, gradient: Array, chance: Array, fit: Array) -> float:
    """Also writes the gradient, and each mode's chance and log-likelihood."""
    modes = len(target.roots)
    gradients = np.zeros((modes, len(z)))
    for m in range(modes):
        chance[m], fit[m] = _term(target, m, z, gradients[m])
    value = softmax(chance, chance)
    for i in range(len(z)):
        gradient[i] = 0.0
        for m in range(modes):
            gradient[i] += chance[m] * gradients[m, i] if chance[m] else 0.0
    return value


class Handle:
    """A target as nutpie passes it around: a block of addresses and shapes, kept alive here."""

    def __init__(self, target: Target) -> None:
        problem = target.problem
        scalars = np.array([problem.concentration])
        self._arrays = (*problem[:3], *target.territory, target.roots, target.slots, scalars)
        rows = [(a.ctypes.data, *a.shape, *[0] * (3 - a.ndim)) for a in self._arrays]
        kernels = (problem.log_density, problem.accumulate, problem.score, problem.log_prior)
        self.block = np.array([*rows, kernels], np.intp)


@helper
def _cube(row: Indices) -> Array:
    return carray(pointer_to(row[0]), (row[1], row[2], row[3]), np.float64)


@helper
def _open(address: Any) -> Target:
    rows = carray(address, (10, 4), np.intp)
    counts = carray(pointer_to(rows[1, 0]), (rows[1, 1], rows[1, 2]), np.float64)
    settings = carray(pointer_to(rows[2, 0]), rows[2, 1], np.float64)
    slots = carray(pointer_to(rows[7, 0]), (rows[7, 1], rows[7, 2]), np.intp)
    concentration = carray(pointer_to(rows[8, 0]), 1, np.float64)[0]
    density, accumulate, gradient, prior = rows[9]
    problem = Problem(
        _cube(rows[0]),
        counts,
        settings,
        density,
        accumulate,
        0,
        gradient,
        prior,
        concentration,
        False,
    )
    territory = Territory(_cube(rows[3]), _cube(rows[4]), _cube(rows[5]))
    return Target(problem, territory, _cube(rows[6]), slots)


@kernel(types.int64(types.uint64, doubles, doubles, doubles, types.voidptr))
def nutpie_log_density(size: int, z: Any, gradient: Any, value: Any, handle: Any) -> int:
    target, n = _open(handle), int(np.intp(size))
    chance, fit = np.empty(len(target.roots)), np.empty(len(target.roots))
    total = value[0] = log_density(target, carray(z, n), carray(gradient, n), chance, fit)
    for i in range(n):
        total += gradient[i]
    return 0 if math.isfinite(total) else NOT_FINITE


@kernel(types.int64(types.uint64, types.uint64, doubles, doubles, types.voidptr))
def nutpie_record(size: int, recorded: int, z: Any, out: Any, handle: Any) -> int:
    """What is kept of a draw: z, then with several modes each one's chance and log-likelihood."""
    target, n = _open(handle), int(np.intp(size))
    modes, kept = len(target.roots), carray(out, int(np.intp(recorded)))
    for i in range(n):
        kept[i] = z[i]
    if modes > 1:
        log_density(target, carray(z, n), np.empty(n), kept[n : n + modes], kept[n + modes :])
    return 0


@jit
def log_priors(problem: Problem, tables: Array) -> Array:
    out, unused = np.empty(len(tables)), np.zeros(tables.shape[1:])
    for i in range(len(tables)):
        out[i] = log_prior(problem, tables[i], unused)
    return out
