"""Put two fits on the same labels, by the rows that their components hold."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices


class Match(NamedTuple):
    order: Indices  # in which the other's components follow the reference's
    distance: float  # the share of all responsibility that then still differs


def assign(cost: Array, allowed: NDArray[np.bool_]) -> Indices:
    """For each row of costs (..., K, K), the column that it gets in the cheapest pairing."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most fits never ask

    each = np.where(allowed, cost, np.inf).reshape(-1, *allowed.shape)
    orders = [columns for _, columns in map(linear_sum_assignment, each)]
    return np.reshape(orders, cost.shape[:-1])


def match(reference: Array, other: Array, counts: Array, allowed: NDArray[np.bool_]) -> Match:
    """Match two sets of responsibilities (rows, K)."""
    moved = np.array([counts @ abs(other - column[:, None]) for column in reference.T])
    order = assign(moved, allowed)
    return Match(order, float(moved[range(len(order)), order].sum() / (2 * counts.sum())))


def share_relabelled(
    labels: Indices, other: Indices, counts: Array, allowed: NDArray[np.bool_]
) -> float:
    """The share of rows that two labellings give to different components, once best matched."""
    k = len(allowed)
    confusion = np.bincount(labels * k + other, counts, k * k).reshape(k, k)
    kept = confusion[range(k), assign(-confusion, allowed)].sum()
    return float(1 - kept / counts.sum())
