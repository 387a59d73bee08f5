"""One chain of sweeps and jumps, in compiled code."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.em.engine.native.compiled import Cube, Matrix, Vector, helper, jit
from mixcheck.em.engine.objective import log_prior, zeros_like
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import e_step
from mixcheck.models.samplers.fast.allocation import claims_on
from mixcheck.models.samplers.fast.target import Target
from mixcheck.models.samplers.gibbs.jump import Proposal, propose
from mixcheck.models.samplers.gibbs.sweep import Conditionals, sweep

SWEEPS_A_JUMP = 5


class Kept(NamedTuple):
    """Room for a chain's draws, or for some of them."""

    log_weight: Matrix  # (draws, K)
    components: Cube  # (draws, K, P)
    log_likelihood: Vector  # (draws,), in the kernels' units
    log_prior: Vector  # (draws,)
    chance: Matrix  # (draws, modes): that each is the draw's mode


class Height(NamedTuple):
    log_likelihood: float
    log_prior: float


@jit
def advance(
    target: Target,
    conditionals: Conditionals,
    strides: Cube,
    theta: Unconstrained,
    sweeps: int,
    rng: Generator,
    kept: Kept,
) -> Unconstrained:
    """Fill `kept`, with so many sweeps between its draws. Returns the last.

    `strides` (steps, K, P) are Metropolis steps, for any parameters that no sweep draws.
    """
    for row in range(len(kept.log_prior)):
        for number in range(sweeps):
            if number % SWEEPS_A_JUMP == 0:
                if target.is_allocated:
                    theta = _decide(target.problem, theta, propose(target, theta, rng), rng)
                for stride in strides:
                    theta = _decide(target.problem, theta, _step(theta, stride, rng), rng)
            theta = sweep(target.problem, conditionals, theta, rng)
        _keep(target, theta, kept, row)
    return theta


@helper
def _height(problem: Problem, theta: Unconstrained) -> Height:
    log_likelihood, _ = e_step(problem, theta)
    return Height(log_likelihood, log_prior(problem, theta, zeros_like(theta)))


@helper
def _step(theta: Unconstrained, stride: Matrix, rng: Generator) -> Proposal:
    components, length = np.empty(stride.shape), rng.standard_normal()
    for c in range(len(stride)):
        for i in range(stride.shape[1]):
            components[c, i] = theta.components[c, i] + length * stride[c, i]
    return Proposal(Unconstrained(theta.log_weight, components), 0.0)


@helper
def _decide(
    problem: Problem, theta: Unconstrained, proposal: Proposal, rng: Generator
) -> Unconstrained:
    """By the rule of Metropolis and Hastings."""
    before, after = _height(problem, theta), _height(problem, proposal.theta)
    gain = after.log_likelihood + after.log_prior - before.log_likelihood - before.log_prior
    return proposal.theta if gain + proposal.log_ratio > np.log(rng.random()) else theta


@helper
def _keep(target: Target, theta: Unconstrained, kept: Kept, row: int) -> None:
    kept.log_likelihood[row], kept.log_prior[row] = _height(target.problem, theta)
    k, width = theta.components.shape
    for c in range(k):
        kept.log_weight[row, c] = theta.log_weight[c]
        for i in range(width):
            kept.components[row, c, i] = theta.components[c, i]
    kept.chance[row, 0] = 1.0
    if target.is_allocated:
        for mode, chance in enumerate(claims_on(target.allocation, theta.components).by_mode):
            kept.chance[row, mode] = chance
