"""Put all draws on the same labels, by the rows that their components hold (Stephens, 2000)."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.search.coreset import Coreset
from mixcheck.em.search.matching import assign

DRAWS_AT_ONCE = 256
LEARNING_DRAWS, MOST_ROUNDS = 500, 20  # the labels are settled on these, then given to all
LEAST_RESPONSIBILITY = 1e-12  # caps what one row can count against a labelling


class Labelling(NamedTuple):
    orders: Indices  # (..., K): a draw's component orders[j] gets the label j
    responsibilities: Array  # (rows, K): the coreset's mean ones, which define the labels


def relabel(coreset: Coreset, draws: Unconstrained, first_guess: Unconstrained) -> Labelling:
    pooled = draws.reshaped(-1)
    total = len(pooled.log_weight)
    few = coreset.responsibilities(pooled.at(slice(None, None, max(total // LEARNING_DRAWS, 1))))
    mean, orders = coreset.responsibilities(first_guess), np.zeros(0, np.intp)
    for _ in range(MOST_ROUNDS):
        before, orders = orders, _nearest(coreset, mean, few)
        if np.array_equal(before, orders):
            break
        mean = few.mT[np.arange(len(few))[:, None], orders].mean(axis=0).T
    every = [
        _nearest(coreset, mean, coreset.responsibilities(pooled.at(piece)))
        for piece in pieces(total, DRAWS_AT_ONCE)
    ]
    return Labelling(np.concatenate(every).reshape(draws.log_weight.shape), mean)


def _nearest(coreset: Coreset, mean: Array, responsibilities: Array) -> Indices:
    """The orders with the least Kullback–Leibler divergence from the mean responsibilities."""
    surprise = -(np.log(mean + LEAST_RESPONSIBILITY) * coreset.counts[:, None]).T
    return assign(surprise @ responsibilities, coreset.mixture.exchangeable)
