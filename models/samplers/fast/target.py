"""The density that NUTS explores: a Warp-U transformation of the posterior, the mode summed out.

Mode m maps a point z to θ = centre(m) + root(m) @ z, reparametrised along any ridge. z has density

    Σₘ posterior(θ) · Jacobian(m) · r(m, θ),

where r is the mode's part of θ (see `allocation`). Drawing m in proportion to its term then gives
an exact draw of θ, so modes count by their mass however far apart they are.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Indices
from mixcheck.em.engine.charts import derive, pull_back
from mixcheck.em.engine.iterate import normalise
from mixcheck.em.engine.native.compiled import (
    Cube,
    IntegerMatrix,
    Matrix,
    Vector,
    borrowing,
    helper,
    jit,
)
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.vectormath import isfinite, softmax
from mixcheck.em.engine.objective import log_prior, score, zeros_like
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import e_step
from mixcheck.em.families.parameters import FIXED
from mixcheck.em.free_index import FreeIndex
from mixcheck.models.samplers.fast.allocation import Allocation, log_allocation
from mixcheck.models.samplers.fast.ridges import Own, chain_rule, reparametrise


class Target(NamedTuple):
    problem: Problem
    free: FreeIndex
    charts: IntegerMatrix
    log_weights: Matrix  # (modes, K), at each centre. The components are in the allocation
    allocation: Allocation
    roots: Cube  # (modes, free parameters, free parameters), lower triangular
    pairs: Cube  # (modes, K, K): see `ridges`
    own: Own
    is_allocated: bool  # if not, there is one mode, r is 1, and the labels may switch


class Unwarped(NamedTuple):
    """Draws as θ, each with the parts of its mode's term that aren't the likelihood."""

    theta: Unconstrained
    log_prior: Vector
    log_rest: Vector  # the Jacobian and r


@helper
def unwarp_point(target: Target, mode: int, z: Vector, theta: Unconstrained) -> float:
    """Write the mode's θ for z. Returns the log Jacobian of the ridges and the charts."""
    step = np.empty(len(z))
    for i in range(len(z)):
        total = 0.0
        for j in range(i + 1):
            total += target.roots[mode, i, j] * z[j]
        step[i] = total
    for k, free in enumerate(target.free.log_weight):
        theta.log_weight[k] = target.log_weights[mode, k] + (0.0 if free == FIXED else step[free])
        for i, free in enumerate(target.free.components[k]):
            centre = target.allocation.centres[mode, k, i]
            theta.components[k, i] = centre + (0.0 if free == FIXED else step[free])
    log_jacobian = reparametrise(target.pairs[mode], target.own, theta)
    normalise(theta.log_weight)
    return log_jacobian + derive(target.charts, theta)


@helper
def _add_by_z(target: Target, mode: int, by_theta: Unconstrained, gradient: Vector) -> None:
    """The chain rule back through the linear part of `unwarp_point`."""
    by_step = np.zeros(len(gradient))
    for k, free in enumerate(target.free.log_weight):
        if free != FIXED:
            by_step[free] += by_theta.log_weight[k]
        for i, free in enumerate(target.free.components[k]):
            if free != FIXED:
                by_step[free] += by_theta.components[k, i]
    for i, slope in enumerate(by_step):
        for j in range(i + 1):
            gradient[j] += target.roots[mode, i, j] * slope


@borrowing
def _log_part(target: Target, mode: int, theta: Unconstrained, gradient: Unconstrained) -> float:
    """log r · |root|, which only matters where there is a choice of modes or labels."""
    if not target.is_allocated:
        return 0.0
    value = log_allocation(target.allocation, mode, theta.components, gradient.components)
    for i in range(target.roots.shape[1]):
        value += math.log(target.roots[mode, i, i])
    return value


@helper
def _term(target: Target, mode: int, z: Vector, gradient: Vector) -> float:
    """The log of one mode's term. Adds its gradient."""
    k, width = target.free.components.shape
    theta = Unconstrained(scratch(k), np.empty((k, width)))
    log_jacobian = unwarp_point(target, mode, z, theta)
    log_likelihood, statistics = e_step(target.problem, theta)
    by_theta = score(target.problem, theta, statistics)
    value = log_likelihood + log_prior(target.problem, theta, by_theta)
    value += log_jacobian + _log_part(target, mode, theta, by_theta)
    pull_back(target.charts, theta, by_theta, True)
    chain_rule(target.pairs[mode], target.own, theta, by_theta)
    _add_by_z(target, mode, by_theta, gradient)
    return value if isfinite(value) else -math.inf


@helper
def log_density(target: Target, z: Vector, gradient: Vector, chance: Vector) -> float:
    """Also writes the gradient, and each mode's chance of having made z."""
    n_modes = len(chance)
    terms, gradients, log_total = scratch(n_modes, 1), np.zeros((n_modes, len(z))), scratch(1)
    for m in range(n_modes):
        terms[m, 0] = _term(target, m, z, gradients[m])
    softmax(terms, log_total)
    for i in range(len(z)):
        gradient[i] = 0.0
    for m in range(n_modes):
        chance[m] = terms[m, 0]
        if chance[m] != 0:  # such a term's gradient may not be finite
            for i in range(len(z)):
                gradient[i] += chance[m] * gradients[m, i]
    return log_total[0]


@jit
def unwarp(target: Target, modes: Indices, points: Matrix) -> Unwarped:
    """Each point, by the mode that is given for it."""
    n, (k, width) = len(points), target.free.components.shape
    draws = Unconstrained(np.empty((n, k)), np.empty((n, k, width)))
    out = Unwarped(draws, np.empty(n), np.empty(n))
    for row, mode in enumerate(modes):
        theta = Unconstrained(draws.log_weight[row], draws.components[row])
        log_jacobian, unused = unwarp_point(target, mode, points[row], theta), zeros_like(theta)
        out.log_prior[row] = log_prior(target.problem, theta, unused)
        out.log_rest[row] = log_jacobian + _log_part(target, mode, theta, unused)
    return out
