"""The one EM loop."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mixcheck.data import Array
from mixcheck.em.acceleration import REMEMBERED, anderson, is_finite, remember, squarem
from mixcheck.em.compiled import jit
from mixcheck.em.steps import Problem, e_step, log_prior, m_step, work

TOLERANCE = 1e-9  # the least gain in log-likelihood that is worth another step
MAX_ITER = 10_000
NEAR_THE_TOP = 1.0  # a gain below which Anderson's linear model of EM is worth trying
COMPILED_UP_TO = 2_000_000  # work a step; above it Python's overhead is nothing, and Ctrl-C works


class Climb(NamedTuple):
    """One run of EM from one start."""

    table: Array
    history: Array  # the objective at the start and after each step
    path: Array  # the table at the same moments, if it was kept
    converged: bool
    collapsed: NDArray[np.bool_]  # the components that the next step would have destroyed
    collapsed_at: tuple[float, ...]  # their first coordinates: a collapse has a place, not a height

    @property
    def value(self) -> float:
        return float(self.history[-1])


@register_jitable
def _step(problem: Problem, table: Array, memory: Array) -> tuple[float, Array]:
    """The objective at this table, and the table after one EM step."""
    log_likelihood, statistics = e_step(problem, table)
    following = m_step(problem, table, statistics)
    remember(memory, table, following)
    prior = log_prior(problem, table, np.zeros(table.shape)) if problem.log_prior else 0.0
    return log_likelihood + prior, following


@jit
def _record(history: Array, path: Array, step: int, value: float, table: Array) -> None:
    history[step] = value
    for i in range(table.size if len(path) else 0):
        path[step, i] = table.flat[i]


def _iterate(
    problem: Problem, table: Array, tol: float, leaps: int, history: Array, path: Array
) -> tuple[Array, Array, Any, float]:
    """Step until `history` is full or the gain is below `tol`. The objective never falls."""
    memory = np.full((2, REMEMBERED, table.size if leaps else 0), math.nan)
    value, following = _step(problem, table, memory)
    step: Any = np.int64(0)
    gain, reach, length = math.inf, 4.0, 1.0
    _record(history, path, step, value, table)
    while step + 1 < len(history) and is_finite(following) and not (tol and gain < tol):
        previous, before, table = table, value, following
        value, following = _step(problem, table, memory)
        step += 1
        _record(history, path, step, value, table)
        gain = value - before
        for attempt in range(leaps):
            if step + 2 >= len(history) or gain < tol / 1000 or not is_finite(following):
                break
            if attempt == 0:
                leap, length = squarem(previous, memory, reach)
            elif gain < NEAR_THE_TOP:
                leap = anderson(table, memory)
            else:
                break
            landing = _step(problem, leap, memory)[1]  # one plain step steadies a leap
            landing_value, after_landing = _step(problem, landing, memory)
            _record(history, path, step + 1, value, table)
            climbed = landing_value >= value and is_finite(after_landing)
            if climbed:
                table, value, following = landing, landing_value, after_landing
            if attempt == 0:
                reach = max(reach, 4 * length) if climbed else max(1.0, length / 4)
            step, gain = step + 2, value - before
            _record(history, path, step, value, table)
    return table, following, step, gain


_iterate_compiled = jit(_iterate)


def climb(
    problem: Problem,
    start: Array,
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
    accelerate: bool = True,
    keep_path: bool = False,
) -> Climb:
    """Run EM from a table. Every pass over the rows counts as a step, a leap's too."""
    history = np.empty(max_iter + 1)
    path = np.empty((len(history) * keep_path, start.size))
    iterate = _iterate_compiled if work(problem, start) <= COMPILED_UP_TO else _iterate
    leaps = 2 if accelerate else 0
    table, following, steps, gain = iterate(problem, start, float(tol), leaps, history, path)
    collapsed = ~np.isfinite(following).all(axis=1)
    collapsed_at = tuple(sorted(round(x, 2) for x in table[collapsed, 0].tolist()))
    converged = bool(gain < max(tol, TOLERANCE) and not collapsed_at)
    path = path[: steps + 1].reshape(-1, *start.shape)
    return Climb(table, history[: steps + 1].copy(), path, converged, collapsed, collapsed_at)
