"""The E-step and the M-step, for any family.

    E-step:  γₖ(row) = weightₖ · fₖ(row) / Σⱼ weightⱼ · fⱼ(row)      the responsibilities
             Nₖ = Σ γₖ(row),  sumsₖ = Σ γₖ(row) · t(row)              the expected statistics
    M-step:  weightₖ = Nₖ / N,  and the family turns sumsₖ into component k

The rows go through a block at a time, so the responsibilities of all of them are never held.
"""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.kernels import (
    Block,
    Expected,
    call_accumulate,
    call_add_pseudo_statistics,
    call_log_density,
    call_maximise,
)
from mixcheck.em.engine.native.compiled import (
    Matrix,
    Vector,
    borrowing,
    helper,
    inlined,
    jit_inlined,
)
from mixcheck.em.engine.native.memory import lent, scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.engine.native.vectormath import softmax
from mixcheck.em.engine.state import (
    CompiledPrior,
    CompiledTerm,
    Problem,
    Statistics,
    Unconstrained,
)

THREADS_FROM = 200_000  # work a pass; on less, threads that each run EM mostly wait for Python
PART_WORK = 8_000_000  # multiplications that are worth handing to a thread
MOST_PAIRS_OF_PARTS = 16  # pairs, so that two cores finish together
SOFTMAX_WORK = 22  # multiplications, for one row and one component
NEWTON_WORK = 200  # likewise, for the logs and derivatives of a family with no closed M-step


@inlined
def responsibilities(
    problem: Problem, theta: Unconstrained, columns: Matrix, gamma: Matrix, log_density: Vector
) -> None:
    """Bayes' rule for a block of rows. Writes γ (K, rows), and each row's log-density."""
    log_f = scratch(len(log_density))  # of one term
    for k, log_weight in enumerate(theta.log_weight):
        for t in range(len(problem.terms)):  # the log of a product of terms is a sum
            term = unpack(CompiledTerm, problem.terms[t])
            block = Block(columns[term.columns], term.settings)
            call_log_density(term.log_density, theta.components[k, term.parameters], block, log_f)
            if term.is_masked:  # summed over a missing cell, its density is 1
                _mask(log_f, columns[term.columns.stop], log_f)
            for row in range(len(log_f)):
                gamma[k, row] = (log_weight if t == 0 else gamma[k, row]) + log_f[row]
    softmax(gamma, log_density)


@inlined
def add_statistics(
    problem: Problem, theta: Unconstrained, b: int, gamma: Matrix, statistics: Statistics
) -> None:
    """Add the rows of block b to each component, by their responsibilities γ (K, rows)."""
    counts = problem.counts[b]
    weighted = scratch(len(counts))  # γ, times how often each row occurred
    masked = scratch(len(counts))
    for k in range(len(gamma)):
        size = 0.0
        for row in range(len(counts)):
            weighted[row] = gamma[k, row] * counts[row]
            size += weighted[row]
        statistics.size[k] += size
        for t in range(len(problem.terms)):
            term = unpack(CompiledTerm, problem.terms[t])
            block = Block(problem.blocks[b, term.columns], term.settings)
            component, sums = theta.components[k, term.parameters], statistics.sums[k, term.sums]
            if term.is_masked:
                _mask(weighted, problem.blocks[b, term.columns.stop], masked)
            call_accumulate(
                term.accumulate, component, block, masked if term.is_masked else weighted, sums
            )


@borrowing
def _mask(values: Vector, is_present: Vector, out: Vector) -> None:
    for row in range(len(out)):
        out[row] = values[row] if is_present[row] else 0.0


@jit_inlined
def e_step(problem: Problem, theta: Unconstrained) -> tuple[float, Statistics]:
    """The log-likelihood at θ, and each component's expected statistics."""
    k, (n_blocks, rows) = len(theta.log_weight), problem.counts.shape
    gamma, log_density = scratch(k, rows), scratch(rows)
    log_likelihood, statistics = 0.0, Statistics(np.zeros(k), np.zeros((k, problem.n_sums)))
    for b in range(n_blocks):
        responsibilities(problem, theta, problem.blocks[b], gamma, log_density)
        add_statistics(problem, theta, b, gamma, statistics)
        for row in range(rows):
            log_likelihood += problem.counts[b, row] * log_density[row]
    return log_likelihood, statistics


@jit_inlined
def m_step(problem: Problem, theta: Unconstrained, statistics: Statistics) -> Unconstrained:
    """The parameters that suit these statistics best. A prior first adds its own to them."""
    k = len(theta.log_weight)
    following = Unconstrained(np.empty(k), np.zeros(theta.components.shape))

    total = k * problem.concentration
    for c in range(k):
        total += statistics.size[c]
    for c in range(k):
        if problem.hold_weights:
            following.log_weight[c] = theta.log_weight[c]
        else:
            following.log_weight[c] = math.log((statistics.size[c] + problem.concentration) / total)

    for t in range(len(problem.terms)):
        term = unpack(CompiledTerm, problem.terms[t])
        expected = expected_by(term, theta, statistics)
        if len(problem.priors):
            prior = unpack(CompiledPrior, problem.priors[t])
            call_add_pseudo_statistics(prior.add_pseudo_statistics, expected, prior.settings)
        call_maximise(term.maximise, expected, following.components[:, term.parameters])
    return following


@helper
def expected_by(term: CompiledTerm, theta: Unconstrained, statistics: Statistics) -> Expected:
    """One term's part of the E-step's result."""
    components, sums = theta.components[:, term.parameters], statistics.sums[:, term.sums]
    return Expected(components, statistics.size, sums, term.settings)


def work_a_row(k: int, width: int, may_overshoot: bool) -> int:
    """Roughly, the multiplications that one row costs K components of `width` parameters."""
    return k * (2 * width + SOFTMAX_WORK + (NEWTON_WORK if may_overshoot else 0))


def work(problem: Problem, theta: Unconstrained) -> int:
    """Roughly, the multiplications in one E-step."""
    k, width = theta.components.shape
    return problem.counts.size * work_a_row(k, width, problem.may_overshoot)


def parallel_e_step(problem: Problem, theta: Unconstrained) -> tuple[float, Statistics]:
    """`e_step`, spread over threads. Compiled callers stay on their own thread."""
    n_parts = 2 * min(work(problem, theta) // (2 * PART_WORK), MOST_PAIRS_OF_PARTS)
    if not n_parts:
        return e_step(problem, theta)
    parts = [
        problem._replace(blocks=problem.blocks[piece], counts=problem.counts[piece])
        for piece in pieces(len(problem.blocks), math.ceil(len(problem.blocks) / n_parts))
    ]
    log_likelihoods, each = zip(*spread(lambda part: e_step(part, theta), parts), strict=True)
    size, sums = (np.sum(parts, axis=0) for parts in zip(*each, strict=True))
    return math.fsum(log_likelihoods), Statistics(size, sums)


@overload(parallel_e_step, strict=False, inline="always")
def _compiled_e_step(problem: Any, theta: Any) -> Any:
    return lambda problem, theta: e_step(problem, lent(theta))
