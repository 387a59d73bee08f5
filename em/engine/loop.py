"""The one EM loop. Small problems run it compiled, and large ones in Python, on all the cores."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array
from mixcheck.em.engine.acceleration import extrapolate, new_accelerator
from mixcheck.em.engine.iterate import Iterate, collapsed_components, em_step, is_finite, midpoint
from mixcheck.em.engine.native.compiled import Cube, Matrix, Vector, borrowing, either, jit
from mixcheck.em.engine.native.memory import lent
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import work

TOLERANCE = 1e-9  # the least gain in log-likelihood that is worth another step
MAX_ITER = 10_000
COMPILED_UP_TO = 2_000_000  # work a step; above it Python's overhead is nothing, and Ctrl-C works
MOST_HALVINGS = 30
ROUNDING_ERROR = 1e-13  # of the objective, relatively
PLACE_DECIMALS = 2  # collapses whose first coordinates agree to these are one


class Ending(NamedTuple):
    theta: Unconstrained
    step: int
    gain: float  # in the last round of steps
    collapsed: NDArray[np.bool_]  # the components that the next step would destroy


class Trace(NamedTuple):
    """Room to note each step. Where the path isn't kept, it has no room for θ."""

    objective: Vector
    log_weight: Matrix
    components: Cube


@either
def iterate_em(
    problem: Problem,
    start: Unconstrained,
    max_iter: int,
    tol: float,
    accelerate: bool,
    trace: Trace,
) -> Ending:
    """Step until the gain is below `tol`, or a component collapses."""
    current, gain = em_step(problem, start, 0), math.inf
    accelerator = new_accelerator(current)
    record(trace, current, current)
    while current.step < max_iter and is_finite(current.following):
        previous = current
        current = plain = plain_step(problem, previous)
        record(trace, previous, plain)
        if accelerate:
            current, accelerator = extrapolate(problem, previous, plain, accelerator, max_iter, tol)
            record(trace, plain, current)
        gain = current.objective - previous.objective
        if tol > 0 and gain < tol:
            break
    return Ending(current.theta, current.step, gain, collapsed_components(current.following))


@either
def plain_step(problem: Problem, current: Iterate) -> Iterate:
    """Go where the M-step points. An exact one can't fall; a Newton step that does is halved."""
    theta, step = current.following, current.step + 1
    lowest = current.objective - ROUNDING_ERROR * abs(current.objective)
    for _ in range(MOST_HALVINGS):
        reached = em_step(problem, theta, step)
        if not problem.may_overshoot or reached.objective >= lowest:
            return reached
        theta = midpoint(current.theta, theta)
    return Iterate(step, current.theta, current.objective, current.following)


@borrowing
def record(trace: Trace, before: Iterate, after: Iterate) -> None:
    for step in range(before.step + 1, after.step):  # those that an extrapolation spent
        trace.objective[step] = before.objective
    trace.objective[after.step] = after.objective
    if len(trace.log_weight):
        k, width = after.theta.components.shape
        for c in range(k):
            trace.log_weight[after.step, c] = after.theta.log_weight[c]
            for i in range(width):
                trace.components[after.step, c, i] = after.theta.components[c, i]


@jit
def _iterate_compiled(
    problem: Problem,
    start: Unconstrained,
    max_iter: int,
    tol: float,
    accelerate: bool,
    trace: Trace,
) -> Ending:
    return iterate_em(lent(problem), start, max_iter, tol, accelerate, lent(trace))


class EMRun(NamedTuple):
    """One run of EM from one start."""

    theta: Unconstrained
    history: Array  # the objective at the start and after each step
    path: Unconstrained | None  # θ at the same moments, if it was kept
    converged: bool
    collapsed: NDArray[np.bool_]  # the components that the next step would have destroyed
    collapsed_at: tuple[float, ...]  # their first coordinates: a collapse has no highest point

    @property
    def objective(self) -> float:
        return float(self.history[-1])


def run_em(
    problem: Problem,
    start: Unconstrained,
    max_iter: int = MAX_ITER,
    tol: float = TOLERANCE,
    accelerate: bool = True,
    keep_path: bool = False,
) -> EMRun:
    """Run EM from a start.

    Parameters
    ----------
    problem, start : what to maximise, and from where.
    max_iter : the most steps, among which an extrapolation counts as two. 0 only evaluates.
    tol : the gain at which to stop. 0 never stops.
    accelerate : whether to extrapolate, or to take only the textbook's steps.
    keep_path : whether to keep θ after each step. It is for runs that aren't accelerated.
    """
    kept = max_iter + 1 if keep_path else 0
    trace = Trace(
        np.empty(max_iter + 1), np.empty((kept, start.k)), np.empty((kept, *start.components.shape))
    )
    iterate = _iterate_compiled if work(problem, start) <= COMPILED_UP_TO else iterate_em
    end = iterate(problem, start, max_iter, float(tol), bool(accelerate), trace)

    taken = slice(end.step + 1)
    path = Unconstrained(trace.log_weight[taken], trace.components[taken]) if keep_path else None
    places = [end.theta.components[k, 0] for k, gone in enumerate(end.collapsed.tolist()) if gone]
    collapsed_at = tuple(sorted(round(float(place), PLACE_DECIMALS) for place in places))
    converged = end.gain < max(tol, TOLERANCE) and not collapsed_at
    history = trace.objective[taken].copy()
    return EMRun(end.theta, history, path, bool(converged), end.collapsed, collapsed_at)


def objective_at(problem: Problem, theta: Unconstrained) -> float:
    """The log-likelihood, plus any log prior."""
    return run_em(problem, theta, max_iter=0).objective
