"""Put two fits on the same labels, by the rows that their components hold."""

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array
from mixcheck.em.family import Indices


def assign(cost: Array, allowed: NDArray[np.bool_]) -> Indices:
    """For each row of costs (..., K, K), the column that it gets in the cheapest pairing."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and most fits never ask

    each = np.where(allowed, cost, np.inf).reshape(-1, *allowed.shape)
    return np.reshape([linear_sum_assignment(one)[1] for one in each], cost.shape[:-1])


def match(
    reference: Array, other: Array, counts: Array, allowed: NDArray[np.bool_]
) -> tuple[Indices, float]:
    """Match two sets of responsibilities (rows, K).

    Returns the order in which other[:, order] follows the reference, and the share of all
    responsibility that then still differs.
    """
    moved = np.array([counts @ abs(other - column[:, None]) for column in reference.T])
    order = assign(moved, allowed)
    return order, float(moved[range(len(order)), order].sum() / (2 * counts.sum()))


def share_relabelled(
    labels: Indices, other: Indices, counts: Array, allowed: NDArray[np.bool_]
) -> float:
    """The share of rows that two labellings give to different components, once best matched."""
    k = len(allowed)
    confusion = np.bincount(labels * k + other, counts, k * k).reshape(k, k)
    kept = confusion[range(k), assign(-confusion, allowed)].sum()
    return float(1 - kept / counts.sum())
