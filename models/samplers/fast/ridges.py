"""A reparametrisation that straightens the ridge along which two components trade weight.

The data fix an overlapping pair's total weight, and the weighted mean and spread of its parameters,
but hardly the first one's fraction u of that weight. That ridge is curved, and flares as u nears 0
or 1, where NUTS diverges. So here a change of u moves the parameters too, keeping all three as they
were at the mode's u₀:

    θa = mean + (1 − u) · stretch · gap,    θb = mean − u · stretch · gap,

with stretch = √(u₀(1 − u₀) / u(1 − u)), which is also each parameter's Jacobian.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import IntegerVector, Matrix, helper
from mixcheck.em.engine.state import Unconstrained

ENTANGLED = 10.0  # a pair trades this many times the weight that known labels would leave open
EASE = 0.01  # added to each fraction in the stretch, since below it the prior stops the flare


class Own(NamedTuple):
    """What one component has to itself."""

    parameters: int  # how many
    entries: IntegerVector  # where they lie in it, with any repeats


class Split(NamedTuple):
    """Of a pair's weight."""

    u: float
    rest: float  # 1 − u, without its rounding error
    stretch: float


def entangled_pairs(weight: Array, log_weight_steps: Array, rows: int) -> Matrix:
    """(K, K): u₀ for each pair, else 0. The steps (steps, K) go one SD from the mode."""
    changes = weight * (log_weight_steps - log_weight_steps @ weight[:, None])
    fraction = weight[:, None] / (weight[:, None] + weight)
    trade = np.triu(-changes.T @ changes * rows / (fraction * weight), 1)
    pairs = np.zeros(trade.shape)
    while trade.max() > ENTANGLED:
        a, b = np.unravel_index(trade.argmax(), trade.shape)
        pairs[a, b] = fraction[a, b]
        trade[[a, b]] = trade[:, [a, b]] = 0
    return pairs


@helper
def _split(u0: float, log_ratio: float) -> Split:
    u, rest = 1 / (1 + math.exp(-log_ratio)), 1 / (1 + math.exp(log_ratio))
    stretch = math.sqrt((u0 + EASE) * (1 - u0 + EASE) / ((u + EASE) * (rest + EASE)))
    return Split(u, rest, stretch)


@helper
def reparametrise(pairs: Matrix, own: Own, theta: Unconstrained) -> float:
    """Turn straight coordinates into θ, in place. Returns the log Jacobian."""
    log_weight, components, log_jacobian = theta.log_weight, theta.components, 0.0
    for a in range(len(pairs)):
        for b in range(len(pairs)):
            u0 = pairs[a, b]
            if u0 == 0:
                continue
            u, rest, stretch = _split(u0, log_weight[a] - log_weight[b])
            for i in own.entries:
                gap = components[a, i] - components[b, i]
                mean = components[b, i] + u0 * gap
                components[a, i] = mean + rest * stretch * gap
                components[b, i] = mean - u * stretch * gap
            shift = u0 * math.log(u / u0) + (1 - u0) * math.log(rest / (1 - u0))
            log_weight[a] += shift
            log_weight[b] += shift
            log_jacobian += own.parameters * math.log(stretch)
    return log_jacobian


@helper
def chain_rule(pairs: Matrix, own: Own, theta: Unconstrained, gradient: Unconstrained) -> None:
    """Take a gradient back through `reparametrise`, in place, and add the log Jacobian's."""
    for a in range(len(pairs)):
        for b in range(len(pairs)):
            u0 = pairs[a, b]
            if u0 == 0:
                continue
            u, rest, stretch = _split(u0, theta.log_weight[a] - theta.log_weight[b])
            growth = u * rest * (1 / (rest + EASE) - 1 / (u + EASE)) / 2  # of the log stretch
            by_ratio = own.parameters * growth
            by_ratio += (u0 - u) * (gradient.log_weight[a] + gradient.log_weight[b])
            for i in own.entries:
                by_a, by_b = gradient.components[a, i], gradient.components[b, i]
                by_gap = stretch * (rest * by_a - u * by_b)
                turn = by_a * rest * (growth - u) - by_b * u * (growth + rest)
                by_ratio += (theta.components[a, i] - theta.components[b, i]) * turn
                gradient.components[a, i] = u0 * (by_a + by_b) + by_gap
                gradient.components[b, i] = (1 - u0) * (by_a + by_b) - by_gap
            gradient.log_weight[a] += by_ratio
            gradient.log_weight[b] -= by_ratio
