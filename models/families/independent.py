"""The kernels of any prior under which each parameter is one number, with its own `Scalar`."""

from typing import NamedTuple

from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import (
    Address,
    IntegerMatrix,
    Packed,
    Submatrix,
    Vector,
    caller,
    helper,
    signature,
)
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.newton import Derivatives, hessian_at

SCALAR_AT = signature(float, float, float, returns=Derivatives)
call_at = caller(SCALAR_AT)


class Factor(NamedTuple):
    """One parameter's prior."""

    at: Address
    first: float
    second: float
    power: float  # 1 / K if the K components share the parameter, so that it counts once; else 1


class Independent(NamedTuple):
    factors: IntegerMatrix  # a packed Factor for each parameter
    pseudo_statistics: Vector  # of a conjugate prior


@helper
def _derivatives(prior: Independent, i: int, u: float) -> Derivatives:
    factor = unpack(Factor, prior.factors[i])
    value, slope, curvature = call_at(factor.at, u, factor.first, factor.second)
    return Derivatives(factor.power * value, factor.power * slope, factor.power * curvature)


def log_prior(components: Submatrix, settings: Packed, gradient: Submatrix) -> float:
    prior, total = unpack(Independent, settings), 0.0
    for k in range(len(components)):
        for i in range(components.shape[1]):
            here = _derivatives(prior, i, components[k, i])
            total += here.value
            gradient[k, i] += here.slope
    return total


def add_pseudo_statistics(expected: Expected, settings: Packed) -> None:
    """A conjugate prior is worth a few rows, whose statistics join the data's."""
    prior = unpack(Independent, settings)
    for k in range(len(expected.sums)):
        for i, extra in enumerate(prior.pseudo_statistics):
            expected.sums[k, i] += extra


add_conjugate = helper(add_pseudo_statistics)


def add_derivatives(expected: Expected, settings: Packed) -> None:
    """A Newton step's statistics are derivatives, and so the prior adds its own."""
    prior, (k, width) = unpack(Independent, settings), expected.components.shape
    for c in range(k):
        for i in range(width):
            here = _derivatives(prior, i, expected.components[c, i])
            expected.sums[c, i] += here.slope
            expected.sums[c, hessian_at(width, i, i)] += here.curvature
