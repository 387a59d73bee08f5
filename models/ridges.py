"""Coordinates that straighten the ridge along which two overlapping components trade weight.

The data fix such a pair's total weight, and the weighted mean and spread of its parameters, but
hardly the first one's share u. That ridge bends, and flares as u nears 0 or 1, where NUTS diverges.
So here a change of u moves the parameters too, keeping all three as they were at the mode's u₀:

    θa = mean + (1 − u) · stretch · gap,    θb = mean − u · stretch · gap,

with stretch = √(u₀(1 − u₀) / u(1 − u)), which is also each parameter's Jacobian.
"""

import math

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper
from mixcheck.em.tables import weights_of

ENTANGLED = 10.0  # a pair trades this many times the weight that known labels would leave open
EASE = 0.01  # added to each share in the stretch, since below it the prior stops the flare


def entangled_pairs(centre: Array, moves: Array, rows: int) -> Array:
    """(K, K): u₀ for each pair, else 0. `moves` are the tables of one-SD steps from the mode."""
    weight = weights_of(centre)
    changes = weight * (moves[..., -1] - moves[..., -1] @ weight[:, None])
    share = weight[:, None] / (weight[:, None] + weight)
    trade = np.triu(-changes.T @ changes * rows / (share * weight), 1)
    pairs = np.zeros(trade.shape)
    while trade.max() > ENTANGLED:
        a, b = np.unravel_index(trade.argmax(), trade.shape)
        pairs[a, b] = share[a, b]
        trade[[a, b]] = trade[:, [a, b]] = 0
    return pairs


@helper
def _shares(home: float, log_ratio: float) -> tuple[float, float, float]:
    """u, 1 − u and the stretch."""
    share, rest = 1 / (1 + math.exp(-log_ratio)), 1 / (1 + math.exp(log_ratio))
    return (
        share,
        rest,
        math.sqrt((home + EASE) * (1 - home + EASE) / ((share + EASE) * (rest + EASE))),
    )


@helper
def bend(pairs: Array, own_parameters: float, table: Array) -> float:
    """Turn a straight table into the true one, in place. Returns the log Jacobian."""
    log_jacobian = 0.0
    for a in range(len(pairs)):
        for b in range(len(pairs)):
            home = pairs[a, b]
            if home > 0:
                share, rest, stretch = _shares(home, table[a, -1] - table[b, -1])
                for i in range(table.shape[1] - 1):
                    gap = table[a, i] - table[b, i]
                    mean = table[b, i] + home * gap
                    table[a, i], table[b, i] = (
                        mean + rest * stretch * gap,
                        mean - share * stretch * gap,
                    )
                shift = home * math.log(share / home) + (1 - home) * math.log(rest / (1 - home))
                table[a, -1] += shift
                table[b, -1] += shift
                log_jacobian += own_parameters * math.log(stretch)
    return log_jacobian


@helper
def straighten_gradient(pairs: Array, own_parameters: float, table: Array, gradient: Array) -> None:
    """The chain rule back through `bend`, in place, with the log Jacobian's gradient added."""
    for a in range(len(pairs)):
        for b in range(len(pairs)):
            home = pairs[a, b]
            if home > 0:
                share, rest, stretch = _shares(home, table[a, -1] - table[b, -1])
                growth = (
                    share * rest * (1 / (rest + EASE) - 1 / (share + EASE)) / 2
                )  # of log stretch
                by_ratio = own_parameters * growth
                by_ratio += (home - share) * (gradient[a, -1] + gradient[b, -1])
                for i in range(table.shape[1] - 1):
                    by_a, by_b = gradient[a, i], gradient[b, i]
                    by_gap = stretch * (rest * by_a - share * by_b)
                    turn = by_a * rest * (growth - share) - by_b * share * (growth + rest)
                    by_ratio += (table[a, i] - table[b, i]) * turn
                    gradient[a, i] = home * (by_a + by_b) + by_gap
                    gradient[b, i] = (1 - home) * (by_a + by_b) - by_gap
                gradient[a, -1] += by_ratio
                gradient[b, -1] -= by_ratio
