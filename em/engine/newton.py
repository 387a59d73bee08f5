"""The M-step of a family that has no closed one: a damped Newton step, shared by all of them.

Such a family's statistics are the gradient and the Hessian of Q = Σ γ · log f(row). A step that
raises Q a little raises the likelihood too, so EM needs no more than that (Lange, 1995). The loop
halves a step that goes too far.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.engine.native.compiled import (
    Address,
    IntegerVector,
    Matrix,
    Submatrix,
    Vector,
    caller,
    helper,
    signature,
)
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.native.vectormath import isfinite

# (one component, block, each row's γ, gradient, Hessian): add those of Σ γ · log f(row).
# Only the Hessian's lower triangle is read.
ADD_DERIVATIVES = signature(Vector, Block, Vector, Vector, Matrix)
call_add_derivatives = caller(ADD_DERIVATIVES)

LONGEST_STEP = 1.0  # or the parameter's own size, if that is more
LEAST_CURVATURE = 1e-300
FOOTHOLD = 1e-4  # a gain in log-likelihood, or a tally of rows, from which EM goes on by itself
EXPONENTIAL = 0.01  # how close, relatively, the slope and curvature of c · eᵘ are


class Derivatives(NamedTuple):
    """Of a log-density, by one unconstrained parameter."""

    value: float
    slope: float
    curvature: float


class NewtonSettings(NamedTuple):
    add_derivatives: Address  # the family's kernel
    shared: IntegerVector  # (P,): 1 where all the components have the same value
    lowest: Vector  # (P,): where a parameter reaches the boundary of its range
    highest: Vector


def n_sums(width: int) -> int:
    """For a component of `width` parameters: its gradient, and then its Hessian row by row."""
    return width + width**2


@helper
def hessian_at(width: int, i: int, j: int) -> int:
    """Where the sums keep the Hessian's entry (i, j)."""
    return width + i * width + j


def accumulate(component: Vector, block: Block, gamma: Vector, sums: Vector) -> None:
    width, kernel = len(component), unpack(NewtonSettings, block.settings).add_derivatives
    gradient, hessian = sums[:width], sums[width:].reshape(width, width)
    call_add_derivatives(kernel, component, block, gamma, gradient, hessian)


def score(expected: Expected, out: Submatrix) -> None:
    """By Fisher's identity, Q's gradient is the log-likelihood's."""
    k, width = out.shape
    for c in range(k):
        for i in range(width):
            out[c, i] = expected.sums[c, i]


def maximise(expected: Expected, out: Submatrix) -> None:
    """θ + (−Hessian)⁻¹ · gradient, for all components at once, since they may share a parameter."""
    settings, (k, width) = unpack(NewtonSettings, expected.settings), out.shape
    unknown = np.empty((k, width), np.int64)  # each entry's place in the equations
    for c in range(k):
        for i in range(width):
            owner = k - 1 if settings.shared[i] else c
            unknown[c, i] = owner * width + i

    gradient, information = np.zeros(k * width), np.zeros((k * width, k * width))
    longest = np.full(k * width, LONGEST_STEP)
    for c in range(k):
        for i in range(width):
            gradient[unknown[c, i]] += expected.sums[c, i]
            longest[unknown[c, i]] = max(LONGEST_STEP, abs(expected.components[c, i]))
            for j in range(width):
                second = expected.sums[c, hessian_at(width, max(i, j), min(i, j))]
                information[unknown[c, i], unknown[c, j]] -= second

    escapes = np.empty(k * width)
    for i in range(k * width):
        escapes[i] = _escape_from_boundary(gradient[i], -information[i, i])
    step = _damped_solve(information, gradient, longest)
    for c in range(k):
        for i in range(width):
            value = expected.components[c, i] + step[unknown[c, i]] + escapes[unknown[c, i]]
            if isfinite(value):
                value = min(max(value, settings.lowest[i]), settings.highest[i])
            out[c, i] = value


@helper
def newton_step(slope: float, curvature: float) -> float:
    """The same damped step, for one parameter by itself."""
    damped = max(abs(curvature), abs(slope) / LONGEST_STEP, LEAST_CURVATURE)
    return slope / damped + _escape_from_boundary(slope, curvature)


@helper
def _escape_from_boundary(slope: float, curvature: float) -> float:
    """Near a boundary that it should leave, Q rises as c · eᵘ. A step gains too little there to be
    noticed, and the loop would stop short. So go on to where Q has risen by a foothold.
    """
    if 0 < abs(slope) < FOOTHOLD and abs(curvature - abs(slope)) < EXPONENTIAL * abs(slope):
        return math.copysign(math.log(FOOTHOLD / abs(slope)), slope)
    return 0.0


@helper
def _damped_solve(information: Matrix, gradient: Vector, longest: Vector) -> Vector:
    """Gaussian elimination, in place. Far from the top, Q may be flat or curve upwards, so each
    pivot is made positive and large enough. The step then points uphill, and isn't too long.
    """
    size = len(gradient)
    for i in range(size):
        curvature = max(abs(information[i, i]), LEAST_CURVATURE)
        information[i, i] = max(curvature, abs(gradient[i]) / longest[i])
        for below in range(i + 1, size):
            if information[below, i] != 0:
                factor = information[below, i] / information[i, i]
                gradient[below] -= factor * gradient[i]
                for j in range(i + 1, size):
                    if information[i, j] != 0:
                        information[below, j] -= factor * information[i, j]
    step = np.zeros(size)
    for i in range(size - 1, -1, -1):
        rest = gradient[i]
        for j in range(i + 1, size):
            if information[i, j] != 0:  # so that one component's NaN doesn't reach the others
                rest -= information[i, j] * step[j]
        step[i] = rest / information[i, i]
    return step
