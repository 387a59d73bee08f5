"""The density that NUTS explores: the posterior's modes, each whitened, laid on top of each other.

Mode m maps a point z to a table θ: centre(m) + root(m) @ z, bent along any ridge. z has density

    Σₘ posterior(θ) · Jacobian(m) · r(m, θ),

where r is the mode's share of θ (see `territory`). Drawing m in proportion to its term then gives
an exact draw of θ, so modes count by their mass however far apart they are. This is a Warp-U
transformation with the mode summed out.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper, jit
from mixcheck.em.family import Indices
from mixcheck.em.steps import Problem, e_step_on, log_prior, score
from mixcheck.models.ridges import bend, straighten_gradient
from mixcheck.models.territory import Territory, log_share, softmax


class Target(NamedTuple):
    problem: Problem
    territory: Territory
    roots: Array  # (modes, free parameters, free parameters), lower triangular
    pairs: Array  # (modes, K, K): see `ridges`
    slots: Indices
    own_parameters: float  # that one component has to itself
    fenced: bool  # if not, there is one mode, r is 1, and the labels may switch


@helper
def _place(target: Target, mode: int, z: Array) -> tuple[Array, float]:
    """The mode's table for z, and the log Jacobian of its bends."""
    step = np.zeros(len(z) + 1)  # slot −1 finds the last, a 0
    for i in range(len(z)):
        total = 0.0
        for j in range(i + 1):
            total += target.roots[mode, i, j] * z[j]
        step[i] = total
    table = np.empty(target.slots.shape)
    for k in range(table.shape[0]):
        for i in range(table.shape[1]):
            table[k, i] = target.territory.centres[mode, k, i] + step[target.slots[k, i]]
    return table, bend(target.pairs[mode], target.own_parameters, table)


@jit
def place(target: Target, modes: Indices, points: Array) -> tuple[Array, Array, Array]:
    """For each mode and point: the table, its log prior, and its log Jacobian and fence."""
    tables = np.empty((len(points), *target.slots.shape))
    priors, rests = np.empty(len(points)), np.empty(len(points))
    unused = np.zeros(target.slots.shape)
    for row in range(len(points)):
        table, rests[row] = _place(target, modes[row], points[row])
        priors[row] = log_prior(target.problem, table, unused)
        rests[row] += _log_fence(target, modes[row], table, unused)
        for i in range(table.size):
            tables[row].flat[i] = table.flat[i]
    return tables, priors, rests


@helper
def _log_fence(target: Target, mode: int, table: Array, gradient: Array) -> float:
    """log r · |root|, which only matters where there is a choice of modes or labels."""
    if not target.fenced:
        return 0.0
    value = log_share(target.territory, mode, table, gradient)
    for i in range(target.roots.shape[1]):
        value += math.log(target.roots[mode, i, i])
    return value


@helper
def _term(target: Target, mode: int, z: Array, gradient: Array) -> float:
    """The log of one mode's term. Adds its gradient."""
    table, value = _place(target, mode, z)
    log_likelihood, statistics = e_step_on(target.problem, table)
    by_entry = score(target.problem, table, statistics)
    value += log_likelihood + log_prior(target.problem, table, by_entry)
    value += _log_fence(target, mode, table, by_entry)
    straighten_gradient(target.pairs[mode], target.own_parameters, table, by_entry)
    by_slot = np.zeros(len(z) + 1)
    for k in range(table.shape[0]):
        for i in range(table.shape[1]):
            by_slot[target.slots[k, i]] += by_entry[k, i]
    for i in range(len(z)):
        pull = by_slot[i]
        for j in range(i + 1):
            gradient[j] += target.roots[mode, i, j] * pull
    return value if math.isfinite(value) else -math.inf


@helper
def log_density(target: Target, z: Array, gradient: Array, chance: Array) -> float:
    """Also writes the gradient, and each mode's chance of having made z."""
    gradients = np.zeros((len(chance), len(z)))
    for m in range(len(chance)):
        chance[m] = _term(target, m, z, gradients[m])
    value = softmax(chance, chance)
    for i in range(len(z)):
        gradient[i] = 0.0
        for m in range(len(chance)):
            gradient[i] += chance[m] * gradients[m, i] if chance[m] else 0.0
    return value
