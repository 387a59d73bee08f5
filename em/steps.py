"""The E-step and the M-step, for any family."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from mixcheck.data import Array
from mixcheck.em.compiled import caller, helper, jit
from mixcheck.em.family import ACCUMULATE, FROM_STATISTICS, LOG_DENSITY, LOG_PRIOR
from mixcheck.em.rows import pieces
from mixcheck.em.threads import spread
from mixcheck.em.vectormath import exp, log

call_log_density = caller(LOG_DENSITY)
call_accumulate = caller(ACCUMULATE)
call_with_statistics = caller(FROM_STATISTICS)
call_log_prior = caller(LOG_PRIOR)

SHARE_OF_WORK = 8_000_000  # multiplications that are worth handing to a thread
LOWEST = -1e308  # finite, so that a row which no component can produce has density 0, not NaN


class Problem(NamedTuple):
    """What EM maximises: a log-likelihood, plus a log prior when there is one."""

    blocks: Array
    counts: Array
    settings: Array
    log_density: int  # this and the next four are addresses of kernels
    accumulate: int
    maximise: int
    score: int
    log_prior: int  # 0 for maximum likelihood
    concentration: float  # rows that the prior adds to each component
    hold_weights: bool


def work_a_row(table: np.ndarray) -> int:
    """Roughly, the multiplications that one row costs."""
    return len(table) * (2 * table.shape[1] + 20)


def work(problem: Problem, table: Array) -> int:
    return problem.counts.size * work_a_row(table)


@helper
def log_weights(table: Array) -> Array:
    """The table's last column, shifted so that the weights add up to 1."""
    top, total = -math.inf, 0.0
    for k in range(len(table)):
        top = max(top, table[k, -1])
    for k in range(len(table)):
        total += math.exp(table[k, -1] - top)
    out, shift = np.empty(len(table)), top + math.log(total)
    for k in range(len(table)):
        out[k] = table[k, -1] - shift
    return out


@helper
def bayes_rule(
    log_density: int, table: Array, log_weight: Array, block: Array, joint: Array, total: Array
) -> None:
    """For each row, write weightₖ · densityₖ into joint[k], and their sum into total[0].

    Both are divided by the largest term, so that nothing underflows. Its log goes in total[1].
    """
    rows = block.shape[1]
    for row in range(rows):
        total[0, row], total[1, row] = 0.0, LOWEST
    for k in range(len(table)):
        call_log_density(log_density, (table[k], block, joint[k]))
        prior = log_weight[k]
        for row in range(rows):
            term, top = joint[k, row] + prior, total[1, row]
            total[1, row] = term if term > top else top
    for k in range(len(table)):
        prior = log_weight[k]
        for row in range(rows):
            term = exp(joint[k, row] + prior - total[1, row])
            joint[k, row] = term
            total[0, row] += term


@jit
def e_step_on(problem: Problem, table: Array) -> tuple[float, Array]:
    """The log-likelihood and each component's expected statistics, in one pass over the rows."""
    rows = problem.counts.shape[1]
    share, total = np.empty((len(table), rows)), np.empty((2, rows))
    statistics = np.zeros((len(table), table.shape[1] + 1))
    log_weight, log_likelihood = log_weights(table), 0.0
    for b in range(len(problem.blocks)):
        block, counts = problem.blocks[b], problem.counts[b]
        bayes_rule(problem.log_density, table, log_weight, block, share, total)
        for row in range(rows):
            log_likelihood += counts[row] * (total[1, row] + log(total[0, row]))
            total[0, row] = counts[row] / total[0, row]
        for k in range(len(table)):
            size = 0.0
            for row in range(rows):
                share[k, row] *= total[0, row]  # now count × responsibility
                size += share[k, row]
            statistics[k, -1] += size
            arguments = (table[k], problem.settings, block, share[k], statistics[k])
            call_accumulate(problem.accumulate, arguments)
    return log_likelihood, statistics


def e_step(problem: Problem, table: Array) -> tuple[float, Array]:
    """`e_step_on`, spread over threads. Compiled callers stay on their own thread."""
    shares = min(work(problem, table) // SHARE_OF_WORK, 32) // 2 * 2
    if not shares:
        return e_step_on(problem, table)
    parts = [
        problem._replace(blocks=problem.blocks[piece], counts=problem.counts[piece])
        for piece in pieces(len(problem.blocks), -(-len(problem.blocks) // shares))
    ]
    values, statistics = zip(*spread(lambda part: e_step_on(part, table), parts), strict=True)
    return math.fsum(values), np.sum(statistics, axis=0)


@overload(e_step, strict=False)
def _compiled_e_step(problem: Any, table: Any) -> Any:
    return lambda problem, table: e_step_on(problem, table)


@jit
def m_step(problem: Problem, table: Array, statistics: Array) -> Array:
    """The next table. A weight is the component's share of the rows; the family does the rest."""
    following = np.zeros(table.shape)
    call_with_statistics(problem.maximise, (table, problem.settings, statistics, following))
    for k in range(len(table)):
        size = statistics[k, -1] + problem.concentration
        following[k, -1] = table[k, -1] if problem.hold_weights else math.log(size)
    log_weight = log_weights(following)
    for k in range(len(table)):
        following[k, -1] = log_weight[k]
    return following


@jit
def log_prior(problem: Problem, table: Array, gradient: Array) -> float:
    """The log prior of the table, up to a constant. Adds its gradient to `gradient`."""
    if not problem.log_prior:
        return 0.0
    value = call_log_prior(problem.log_prior, (table, problem.settings, gradient))
    log_weight = log_weights(table)
    for k in range(len(table)):
        value += problem.concentration * log_weight[k]
        gradient[k, -1] += problem.concentration * (1 - len(table) * math.exp(log_weight[k]))
    return value


@jit
def score(problem: Problem, table: Array, statistics: Array) -> Array:
    """The log-likelihood's gradient, which by Fisher's identity the E-step has already found."""
    gradient = np.zeros(table.shape)
    call_with_statistics(problem.score, (table, problem.settings, statistics, gradient))
    log_weight, rows = log_weights(table), 0.0
    for k in range(len(table)):
        rows += statistics[k, -1]
    for k in range(len(table)):
        gradient[k, -1] = statistics[k, -1] - rows * math.exp(log_weight[k])
    return gradient


@jit
def add_memberships(problem: Problem, table: Array, out: Array) -> None:
    """To out (rows, K + 1), add each row's responsibilities and, last, its log-density."""
    rows = problem.counts.shape[1]
    joint, total = np.empty((len(table), rows)), np.empty((2, rows))
    log_weight = log_weights(table)
    for b in range(len(problem.blocks)):
        bayes_rule(problem.log_density, table, log_weight, problem.blocks[b], joint, total)
        for row in range(min(rows, len(out) - b * rows)):
            for k in range(len(table)):
                out[b * rows + row, k] += joint[k, row] / total[0, row]
            out[b * rows + row, -1] += total[1, row] + log(total[0, row])
