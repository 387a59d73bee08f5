"""Gibbs' method for a mixture: EM, with a draw in place of each expectation and each maximum.

    labels | θ:      each row's, by its responsibilities
    missing cells, and a Student t's precisions | θ, labels
    weights | labels ~ Dirichlet(concentration + Nₖ)
    components | labels, by each term's conjugate prior

This is data augmentation (Diebolt and Robert, 1994). It takes no steps, and so nothing diverges.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.em.engine.iterate import normalise
from mixcheck.em.engine.kernels import Block, call_augment, call_draw
from mixcheck.em.engine.native.compiled import IntegerVector, Matrix, Vector, helper
from mixcheck.em.engine.native.memory import scratch
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.native.variates import log_gamma
from mixcheck.em.engine.state import (
    CompiledPrior,
    CompiledTerm,
    Problem,
    Statistics,
    Unconstrained,
)
from mixcheck.em.engine.steps import add_statistics, expected_by, responsibilities

NO_KERNEL = 0


class Conditionals(NamedTuple):
    """How to draw each term."""

    draw: IntegerVector  # the address of each one's kernel
    augment: IntegerVector  # likewise, or NO_KERNEL where a row hides nothing but its label
    plain: Problem  # with only those terms


@helper
def sweep(
    problem: Problem, conditionals: Conditionals, theta: Unconstrained, rng: Generator
) -> Unconstrained:
    """The next θ."""
    statistics, k = _draw_statistics(problem, conditionals, theta, rng), len(theta.log_weight)
    following = Unconstrained(np.empty(k), np.zeros(theta.components.shape))
    for c in range(k):
        if problem.hold_weights:
            following.log_weight[c] = theta.log_weight[c]
        else:
            following.log_weight[c] = log_gamma(statistics.size[c] + problem.concentration, rng)
    normalise(following.log_weight)
    for t, draw in enumerate(conditionals.draw):
        term = unpack(CompiledTerm, problem.terms[t])
        settings = unpack(CompiledPrior, problem.priors[t]).settings
        out = following.components[:, term.parameters]
        call_draw(draw, expected_by(term, theta, statistics), settings, rng, out)
    return following


@helper
def _draw_statistics(
    problem: Problem, conditionals: Conditionals, theta: Unconstrained, rng: Generator
) -> Statistics:
    """The E-step, with labels drawn."""
    k, (n_blocks, rows) = len(theta.log_weight), problem.counts.shape
    gamma, labelled, log_density = scratch(k, rows), scratch(k, rows), scratch(rows)
    statistics = Statistics(np.zeros(k), np.zeros((k, problem.n_sums)))
    for b in range(n_blocks):
        responsibilities(problem, theta, problem.blocks[b], gamma, log_density)
        _draw_labels(gamma, problem.counts[b], rng, labelled)
        add_statistics(conditionals.plain, theta, b, labelled, statistics)
        _augment(problem, conditionals, theta, b, labelled, rng, statistics.sums)
    return statistics


@helper
def _augment(
    problem: Problem,
    conditionals: Conditionals,
    theta: Unconstrained,
    b: int,
    labelled: Matrix,
    rng: Generator,
    sums: Matrix,
) -> None:
    """`add_statistics`, for the terms whose rows hide more."""
    members = scratch(labelled.shape[1])
    for t, augment in enumerate(conditionals.augment):
        if augment == NO_KERNEL:
            continue
        term = unpack(CompiledTerm, problem.terms[t])
        block = Block(problem.blocks[b, term.columns], term.settings)
        for k in range(len(labelled)):
            for row in range(len(members)):
                members[row] = labelled[k, row] * problem.counts[b, row]
            component = theta.components[k, term.parameters]
            call_augment(augment, component, block, members, rng, sums[k, term.sums])


@helper
def _draw_labels(gamma: Matrix, counts: Vector, rng: Generator, out: Matrix) -> None:
    """Write the share of each row's repeats that each component gets (K, rows)."""
    k = len(gamma)
    for c in range(k):
        for row in range(len(counts)):
            out[c, row] = 0.0
    for row, count in enumerate(counts):
        for _ in range(int(count)):
            left, label = rng.random(), 0
            for c in range(k - 1):
                left -= gamma[c, row]
                label += left >= 0
            out[label, row] += 1 / count
