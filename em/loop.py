"""The EM loop, with SQUAREM acceleration (Varadhan and Roland, 2008)."""

import math
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from mixcheck.data import Array
from mixcheck.em.compiled import jit
from mixcheck.em.steps import Problem, e_step, log_prior, m_step, work

TOLERANCE = 1e-9  # the least gain in log-likelihood that is worth another step
MAX_ITER = 10_000
COMPILED_UP_TO = 2_000_000  # work a step; above it Python's overhead is nothing, and Ctrl-C works


class Climb(NamedTuple):
    """One run of EM from one start."""

    table: Array
    history: Array  # the objective at the start and after each step
    path: Array  # the table at the same moments, if it was kept
    converged: bool
    collapsed: NDArray[np.bool_]  # the components that the next step would have destroyed

    @property
    def value(self) -> float:
        return float(self.history[-1])


@register_jitable
def _step(problem: Problem, table: Array) -> tuple[float, Array]:
    """The objective at this table, and the table after one EM step."""
    log_likelihood, statistics = e_step(problem, table)
    prior = log_prior(problem, table, np.zeros(table.shape)) if problem.log_prior else 0.0
    return log_likelihood + prior, m_step(problem, table, statistics)


@jit
def _is_finite(table: Array) -> bool:
    total = 0.0
    for value in table.flat:
        total += value
    return math.isfinite(total)


@jit
def _extrapolate(first: Array, second: Array, third: Array, reach: float) -> tuple[Array, float]:
    """Leap along the parabola through three successive tables, at most `reach` steps ahead."""
    speed = bend = 0.0
    for i in range(first.size):
        speed += (second.flat[i] - first.flat[i]) ** 2
        bend += (third.flat[i] - 2 * second.flat[i] + first.flat[i]) ** 2
    t = max(1.0, min(math.sqrt(speed / (bend + 1e-300)), reach))
    leap = np.empty(first.shape)
    for i in range(first.size):
        a, b, c = first.flat[i], second.flat[i], third.flat[i]
        leap.flat[i] = a + 2 * t * (b - a) + t * t * ((c - b) - (b - a))  # type: ignore[index]
    return leap, t


@jit
def _record(history: Array, path: Array, step: int, value: float, table: Array) -> None:
    history[step] = value
    for i in range(table.size if len(path) else 0):
        path[step].flat[i] = table.flat[i]


def _iterate(
    problem: Problem, table: Array, tol: float, accelerate: bool, history: Array, path: Array
) -> tuple[Array, Array, int, float]:
    """Step until `history` is full or the gain is below `tol`. The objective never falls."""
    value, following = _step(problem, table)
    step, gain, reach = np.int64(0), math.inf, 4.0
    _record(history, path, step, value, table)
    while step + 1 < len(history) and _is_finite(following) and not (tol and gain < tol):
        previous, before, table = table, value, following
        value, following = _step(problem, table)
        step += 1
        _record(history, path, step, value, table)
        if accelerate and step + 2 < len(history) and value - before >= tol / 1000:
            leap, length = _extrapolate(previous, table, following, reach)
            landing = _step(problem, leap)[1]
            landing_value, after_landing = _step(problem, landing)
            _record(history, path, step + 1, value, table)
            if landing_value >= value and _is_finite(after_landing):
                table, value, following = landing, landing_value, after_landing
                reach *= 4 if length == reach else 1
            else:
                reach = max(1.0, length / 4)
            step += 2
            _record(history, path, step, value, table)
        gain = value - before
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
    """Run EM from a table. Every pass over the rows counts as a step, SQUAREM's trials too."""
    history = np.empty(max_iter + 1)
    path = np.empty((len(history) * keep_path, *start.shape))
    iterate = _iterate_compiled if work(problem, start) <= COMPILED_UP_TO else _iterate
    table, following, steps, gain = iterate(problem, start, float(tol), accelerate, history, path)
    collapsed = ~np.isfinite(following).all(axis=1)
    converged = gain < max(tol, TOLERANCE) and not collapsed.any()
    return Climb(table, history[: steps + 1].copy(), path[: steps + 1], converged, collapsed)
