"""Two extrapolations of where EM is heading. One is kept only if it doesn't lower the objective.

SQUAREM is good at leaving a saddle or following a ridge, and Anderson's method at closing in.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.em.engine.iterate import Iterate, em_step, flatten, flatten_into, is_finite, unflatten
from mixcheck.em.engine.native.compiled import Matrix, Vector, borrowing, either, jit
from mixcheck.em.engine.state import Problem, Unconstrained

REMEMBERED = 6  # steps
STEPS_A_TRY = 2  # one at the extrapolated point, which steadies it, and one to judge the result
NEAR_THE_TOP = 1.0  # a gain below which Anderson's linear model of EM is worth trying
STALLED = 1e-3  # a gain below this share of the tolerance isn't worth extrapolating
GROWTH = 4.0  # of the bound on SQUAREM's step length after a success, and its fall after a failure
INDEPENDENT = 1e-10  # the share of a direction's squared length that must be new, for it to count
TINY = 1e-300


class Accelerator(NamedTuple):
    """What the extrapolations remember. Points and steps are flattened, and newest first."""

    points: Matrix  # (REMEMBERED, parameters): θ
    steps: Matrix  # (REMEMBERED, parameters): M(θ) − θ, where M is a step of EM
    longest: float  # the bound on SQUAREM's step length


@jit
def new_accelerator(start: Iterate) -> Accelerator:
    shape = (REMEMBERED, start.theta.log_weight.size + start.theta.components.size)
    accelerator = Accelerator(np.zeros(shape), np.zeros(shape), GROWTH)
    for _ in range(REMEMBERED):  # repeats tell Anderson's method nothing, and do no harm
        remember(accelerator, start)
    return accelerator


@either
def extrapolate(
    problem: Problem,
    previous: Iterate,
    current: Iterate,
    accelerator: Accelerator,
    max_iter: int,
    tol: float,
) -> tuple[Iterate, Accelerator]:
    """Get further than the plain step from `previous` to `current` did, if possible."""
    remember(accelerator, current)
    if not _is_worth_trying(previous, current, max_iter, tol):
        return current, accelerator
    guess, length = squarem(previous, current, accelerator.longest)
    current, succeeded = _try(problem, current, guess, accelerator)
    longest = max(accelerator.longest, length * GROWTH) if succeeded else max(1.0, length / GROWTH)

    is_near = current.objective - previous.objective < NEAR_THE_TOP
    if is_near and _is_worth_trying(previous, current, max_iter, tol):
        current, _ = _try(problem, current, anderson(accelerator, current.theta), accelerator)
    return current, Accelerator(accelerator.points, accelerator.steps, longest)


@borrowing
def _is_worth_trying(previous: Iterate, current: Iterate, max_iter: int, tol: float) -> bool:
    has_room = current.step + STEPS_A_TRY <= max_iter
    is_moving = current.objective - previous.objective >= STALLED * tol
    return has_room and is_moving and is_finite(current.following)


@either
def _try(
    problem: Problem, current: Iterate, guess: Unconstrained, accelerator: Accelerator
) -> tuple[Iterate, bool]:
    """The better of `current` and a step of EM from the guess; and whether that is the second."""
    at_guess = em_step(problem, guess, current.step + 1)
    remember(accelerator, at_guess)
    landed = em_step(problem, at_guess.following, current.step + STEPS_A_TRY)
    remember(accelerator, landed)
    if landed.objective >= current.objective and is_finite(landed.following):
        return landed, True
    return Iterate(landed.step, current.theta, current.objective, current.following), False


@borrowing
def remember(accelerator: Accelerator, iterate: Iterate) -> None:
    if not is_finite(iterate.following):
        return
    points, steps = accelerator.points, accelerator.steps
    for age in range(REMEMBERED - 1, 0, -1):
        _copy(points[age - 1], points[age])
        _copy(steps[age - 1], steps[age])
    flatten_into(points[0], iterate.theta)
    flatten_into(steps[0], iterate.following)
    _add(steps[0], -1.0, points[0])


@jit
def squarem(previous: Iterate, current: Iterate, longest: float) -> tuple[Unconstrained, float]:
    """θ₀ + 2αr + α²v, on the parabola through three points of EM (Varadhan and Roland, 2008).

    r = θ₁ − θ₀, v = (θ₂ − θ₁) − r, and the step length α = ‖r‖ / ‖v‖, which is returned too.
    """
    guess, r, v = flatten(previous.theta), flatten(current.theta), flatten(current.following)
    _add(v, -1.0, r)
    _add(r, -1.0, guess)
    _add(v, -1.0, r)
    length = max(1.0, min(math.sqrt(_dot(r, r) / (_dot(v, v) + TINY)), longest))
    _add(guess, 2 * length, r)
    _add(guess, length**2, v)
    return unflatten(guess, current.theta), length


@jit
def anderson(accelerator: Accelerator, like: Unconstrained) -> Unconstrained:
    """Blend the remembered points so that their steps cancel, and take the step that is left.

    That is least squares on how the older ones differ from the newest, here by Gram–Schmidt.
    """
    size = accelerator.points.shape[1]
    point, step = np.zeros(size), np.zeros(size)
    _add(point, 1.0, accelerator.points[0])
    _add(step, 1.0, accelerator.steps[0])
    point_gaps, step_gaps = np.zeros((REMEMBERED, size)), np.zeros((REMEMBERED, size))
    inverse_square = np.zeros(REMEMBERED)  # 1 / ‖step gap‖², or 0 for one that tells nothing new
    for age in range(1, REMEMBERED):
        point_gap, step_gap = point_gaps[age], step_gaps[age]
        for i in range(size):
            point_gap[i] = accelerator.points[0, i] - accelerator.points[age, i]
            step_gap[i] = accelerator.steps[0, i] - accelerator.steps[age, i]
        whole = _dot(step_gap, step_gap)
        for newer in range(1, age):
            overlap = _dot(step_gap, step_gaps[newer]) * inverse_square[newer]
            _add(point_gap, -overlap, point_gaps[newer])
            _add(step_gap, -overlap, step_gaps[newer])
        new_part = _dot(step_gap, step_gap)
        if new_part > INDEPENDENT * whole + TINY:
            inverse_square[age] = 1 / new_part
            coefficient = _dot(step, step_gap) / new_part
            _add(point, -coefficient, point_gap)
            _add(step, -coefficient, step_gap)
    _add(point, 1.0, step)
    return unflatten(point, like)


@borrowing
def _dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@borrowing
def _add(out: Vector, factor: float, vector: Vector) -> None:
    """out += factor · vector"""
    for i in range(len(out)):
        out[i] += factor * vector[i]


@borrowing
def _copy(vector: Vector, out: Vector) -> None:
    for i in range(len(out)):
        out[i] = vector[i]
