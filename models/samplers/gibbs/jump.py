"""A Metropolis–Hastings jump between modes, whose valleys a sweep would hardly ever cross.

The point is given to a mode and to that mode's labels, by their claims on it. It then goes to the
same place in another mode, as each mode's own curvature measures places.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array, Indices
from mixcheck.em.engine.charts import locate
from mixcheck.em.engine.native.compiled import Matrix, Vector, helper
from mixcheck.em.engine.objective import zeros_like
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.parameters import FIXED
from mixcheck.models.samplers.fast.allocation import Claims, claims_on
from mixcheck.models.samplers.fast.target import Target, unwarp_point

SAME_PLACE = 1e-4  # in SDs


class Place(NamedTuple):
    """Of a point, in a mode."""

    z: Vector
    log_jacobian: float


class Proposal(NamedTuple):
    theta: Unconstrained
    log_ratio: float  # the chance of the way back over that of the way there, and the Jacobian


@helper
def propose(target: Target, theta: Unconstrained, rng: Generator) -> Proposal:
    n_modes, k = target.log_weights.shape
    here = claims_on(target.allocation, theta.components)
    start = choose(here.by_mode, rng)
    end = (start + 1 + int(rng.random() * (n_modes - 1))) % n_modes
    order, odds = np.empty(k, np.intp), np.empty(k)
    for j in range(k):
        _odds_of_the_rest(here.pairing[start], order, j, odds)
        order[j] = choose(odds, rng)

    place, landed = _place_in(target, start, theta, order), zeros_like(theta)
    unwarp_point(target, end, place.z, landed)
    way_back = _place_in(target, end, landed, np.arange(k))
    there = claims_on(target.allocation, landed.components)
    log_ratio = _log_chance(there, end, np.arange(k)) - _log_chance(here, start, order)
    log_ratio += way_back.log_jacobian - place.log_jacobian
    for i in range(len(place.z)):
        if not abs(way_back.z[i] - place.z[i]) < SAME_PLACE:  # it went over the edge of a chart
            return Proposal(landed, -math.inf)
    return Proposal(landed, log_ratio)


@helper
def choose(odds: Array, rng: Generator) -> int:
    """A place, with chances in proportion to the odds."""
    total, place = 0.0, 0
    for i in range(len(odds)):
        total += odds[i]
        if rng.random() * total < odds[i]:
            place = i
    return place


@helper
def _odds_of_the_rest(pairing: Matrix, order: Indices, j: int, out: Vector) -> None:
    """That each component is the mode's j, once the earlier labels have taken theirs."""
    for k in range(len(out)):
        out[k] = pairing[j, k]
    for earlier in range(j):
        out[order[earlier]] = 0.0


@helper
def _log_chance(claims: Claims, mode: int, order: Indices) -> float:
    """That `propose` gives the point to this mode, in this order."""
    value, odds = math.log(claims.by_mode[mode]), np.empty(len(order))
    for j, chosen in enumerate(order):
        _odds_of_the_rest(claims.pairing[mode], order, j, odds)
        total = 0.0
        for each in odds:
            total += each
        value += math.log(odds[chosen] / total)
    return value


@helper
def _place_in(target: Target, mode: int, theta: Unconstrained, order: Indices) -> Place:
    """The z that `unwarp_point` takes to θ's components, in this order."""
    root, centre = target.roots[mode], target.allocation.centres[mode]
    components = np.empty(centre.shape)
    for j, k in enumerate(order):
        for i in range(centre.shape[1]):
            components[j, i] = theta.components[k, i]
    log_jacobian = locate(target.charts, components, centre)

    z = np.empty(len(root))  # at first, the step from the centre
    last = theta.log_weight[order[-1]] - target.log_weights[mode, -1]
    for j, k in enumerate(order):
        if target.free.log_weight[j] != FIXED:
            z[target.free.log_weight[j]] = theta.log_weight[k] - target.log_weights[mode, j] - last
        for i, free in enumerate(target.free.components[j]):
            if free != FIXED:
                z[free] = components[j, i] - centre[j, i]
    for i in range(len(z)):
        known = 0.0
        for j in range(i):
            known += root[i, j] * z[j]
        z[i] = (z[i] - known) / root[i, i]
        log_jacobian += math.log(root[i, i])
    return Place(z, log_jacobian)
