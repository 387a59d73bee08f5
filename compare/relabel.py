"""Put all draws on the same labels, by the rows that their components hold (Stephens, 2000)."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em.family import Indices
from mixcheck.em.matching import assign
from mixcheck.em.probe import Probe
from mixcheck.em.rows import pieces
from mixcheck.em.steps import add_memberships

DRAWS_AT_ONCE = 256
LEARNING_DRAWS, MOST_ROUNDS = 500, 20  # the labels are settled on these, then given to all


def relabel(probe: Probe, tables: Array, first_guess: Array) -> tuple[Indices, Array]:
    """The order of each of tables (..., K, width), and the mean shares that they follow."""
    flat = tables.reshape(-1, *tables.shape[-2:])
    few, reference = (
        _shares(probe, flat[:: len(flat) // LEARNING_DRAWS or 1]),
        probe.shares(first_guess),
    )
    orders = np.zeros(0, np.intp)
    for _ in range(MOST_ROUNDS):
        before, orders = orders, _nearest(probe, reference, few)
        if np.array_equal(before, orders):
            break
        reference = few.mT[np.arange(len(few))[:, None], orders].mean(axis=0).T
    every = [
        _nearest(probe, reference, _shares(probe, flat[piece]))
        for piece in pieces(len(flat), DRAWS_AT_ONCE)
    ]
    return np.concatenate(every).reshape(tables.shape[:-1]), reference


def _nearest(probe: Probe, reference: Array, shares: Array) -> Indices:
    """The orders with the least Kullback–Leibler divergence from the reference."""
    surprise = -(np.log(reference + 1e-12) * probe.counts[:, None]).T
    return assign(surprise @ shares, probe.mixture.exchangeable)


def _shares(probe: Probe, tables: Array) -> Array:
    """(draws, rows, K)"""
    out = np.zeros((len(tables), len(probe.counts), probe.mixture.k + 1))
    for table, into in zip(tables, out, strict=True):
        add_memberships(probe.problem, table, into)
    return out[..., :-1]
