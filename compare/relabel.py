"""Put all draws on the same labels, by the rows that their components hold (Stephens, 2000)."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em.family import Indices
from mixcheck.em.matching import assign
from mixcheck.em.probe import Probe
from mixcheck.em.rows import pieces
from mixcheck.em.steps import add_memberships

DRAWS_AT_ONCE = 256
MOST_ROUNDS = 20
SETTLED = 0.001  # the share of draws that may still change their labels in the last round


def relabel(probe: Probe, tables: Array, first_guess: Array) -> tuple[Indices, Array]:
    """For each of tables (..., K, width) its order, and their mean shares in those orders."""
    k, flat = probe.mixture.k, tables.reshape(-1, *tables.shape[-2:])
    orders, reference = np.tile(np.arange(k), (len(flat), 1)), probe.shares(first_guess)
    for _ in range(MOST_ROUNDS):
        surprise = -(np.log(reference + 1e-12) * probe.counts[:, None]).T
        total, changed = np.zeros(reference.shape), 0
        for piece in pieces(len(flat), DRAWS_AT_ONCE):
            shares = _shares(probe, flat[piece])
            best = assign(surprise @ shares, probe.mixture.exchangeable)
            changed += int((best != orders[piece]).any(axis=1).sum())
            orders[piece] = best
            total += shares.mT[np.arange(len(best))[:, None], best].sum(axis=0).T
        reference = total / len(flat)
        if changed <= SETTLED * len(flat):
            break
    return orders.reshape(tables.shape[:-1]), reference


def _shares(probe: Probe, tables: Array) -> Array:
    """(draws, rows, K)"""
    out = np.zeros((len(tables), len(probe.counts), probe.mixture.k + 1))
    for table, into in zip(tables, out, strict=True):
        add_memberships(probe.problem, table, into)
    return out[..., :-1]
