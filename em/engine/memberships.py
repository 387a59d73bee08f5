"""The responsibilities themselves, for those who need more than their sums."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.compiled import jit
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import responsibilities


class Memberships(NamedTuple):
    """What a mixture says of each row."""

    responsibilities: Array  # (..., rows, K)
    log_density: Array  # (..., rows)


def memberships(problem: Problem, theta: Unconstrained, rows: int) -> Memberships:
    """Of the problem's `rows`, with θ's leading axes. Densities are in the kernels' units."""
    draws, leading = theta.reshaped(-1), theta.leading_shape
    n_draws = len(draws.log_weight)
    gamma, log_density = np.zeros((n_draws, rows, theta.k)), np.zeros((n_draws, rows))
    _add_memberships(problem, draws, np.arange(n_draws), Memberships(gamma, log_density))
    return Memberships(gamma.reshape(*leading, rows, theta.k), log_density.reshape(*leading, rows))


def add_all_memberships(problem: Problem, theta: Unconstrained, out: Memberships) -> None:
    """Add to `out`, which has no leading axes, the memberships under every θ."""
    draws = theta.reshaped(-1)
    total = Memberships(out.responsibilities[None], out.log_density[None])
    _add_memberships(problem, draws, np.zeros(len(draws.log_weight), np.intp), total)


@jit
def _add_memberships(
    problem: Problem, draws: Unconstrained, places: Indices, out: Memberships
) -> None:
    """Add each draw's memberships to `out`, at that draw's place along the first axis."""
    (n_blocks, width), (_, rows, k) = problem.counts.shape, out.responsibilities.shape
    gamma, log_density = np.empty((k, width)), np.empty(width)
    for draw, place in enumerate(places):
        theta = Unconstrained(draws.log_weight[draw], draws.components[draw])
        for b in range(n_blocks):
            responsibilities(problem, theta, problem.blocks[b], gamma, log_density)
            for row in range(min(width, rows - b * width)):
                for c in range(k):
                    out.responsibilities[place, b * width + row, c] += gamma[c, row]
                out.log_density[place, b * width + row] += log_density[row]
