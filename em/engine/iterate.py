"""One step of EM: an E-step and an M-step together."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from numpy.typing import NDArray

from mixcheck.em.engine.native.compiled import Vector, borrowing, caller, helper, jit, signature
from mixcheck.em.engine.native.vectormath import isfinite, log_sum_exp
from mixcheck.em.engine.objective import log_prior, zeros_like
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import m_step, parallel_e_step


class Iterate(NamedTuple):
    """Where a run of EM stands."""

    step: int
    theta: Unconstrained
    objective: float  # at θ: the log-likelihood, plus any log prior
    following: Unconstrained  # where the M-step goes from θ


def em_step(problem: Problem, theta: Unconstrained, step: int) -> Iterate:
    """The E-step at θ, which also gives the objective there, and then the M-step."""
    objective, statistics = parallel_e_step(problem, theta)
    if len(problem.priors):
        objective += log_prior(problem, theta, zeros_like(theta))
    return Iterate(step, theta, objective, m_step(problem, theta, statistics))


EM_STEP = signature(Problem, Unconstrained, int, returns=Iterate)
call_em_step = caller(EM_STEP)


@overload(em_step, strict=False, inline="always")
def _from_compiled_code(problem: Any, theta: Any, step: Any) -> Any:
    """By address: a copy at each of the loop's calls would double the time to compile."""
    return lambda problem, theta, step: call_em_step(problem.em_step, problem, theta, step)


@borrowing
def _has_collapsed(theta: Unconstrained, k: int) -> bool:
    """Or has lost all its weight."""
    total = theta.log_weight[k]
    for i in range(theta.components.shape[1]):
        total += theta.components[k, i]
    return not isfinite(total)


@borrowing
def is_finite(theta: Unconstrained) -> bool:
    for k in range(len(theta.log_weight)):  # noqa: SIM110  (Numba has no generators)
        if _has_collapsed(theta, k):
            return False
    return True


@jit
def collapsed_components(theta: Unconstrained) -> NDArray[np.bool_]:
    collapsed = np.empty(len(theta.log_weight), np.bool_)
    for k in range(len(collapsed)):
        collapsed[k] = _has_collapsed(theta, k)
    return collapsed


@borrowing
def normalise(log_weight: Vector) -> None:
    """Shift log weights in place, so that the weights add up to 1."""
    log_total = log_sum_exp(log_weight)
    for k in range(len(log_weight)):
        log_weight[k] -= log_total


@borrowing
def flatten_into(out: Vector, theta: Unconstrained) -> None:
    """θ as one vector. Only the weights' ratios matter, so their logs are centred."""
    k, width = theta.components.shape
    mean_log_weight = 0.0
    for c in range(k):
        mean_log_weight += theta.log_weight[c] / k
    for c in range(k):
        out[c] = theta.log_weight[c] - mean_log_weight
        for i in range(width):
            out[k + c * width + i] = theta.components[c, i]


@helper
def flatten(theta: Unconstrained) -> Vector:
    vector = np.empty(theta.log_weight.size + theta.components.size)
    flatten_into(vector, theta)
    return vector


@helper
def unflatten(vector: Vector, like: Unconstrained) -> Unconstrained:
    """The inverse of `flatten`, in the vector's own memory, with the weights normalised."""
    k = len(like.log_weight)
    normalise(vector[:k])
    return Unconstrained(vector[:k], vector[k:].reshape(like.components.shape))


@jit
def midpoint(a: Unconstrained, b: Unconstrained) -> Unconstrained:
    middle, other = flatten(a), flatten(b)
    for i in range(len(middle)):
        middle[i] = (middle[i] + other[i]) / 2
    return unflatten(middle, a)
