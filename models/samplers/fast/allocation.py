"""Mode allocation: each mode's part of a point, so that the modes count every point exactly once.

Let φ(m, j, k) say how like component j of mode m the point's component k is. A point belongs to
mode m, under m's own labels, with probability

    r(m) = Πⱼ φ(m, j, j) / Σₙ permanent(φ(n)),

which adds up to 1 over the modes and the K! relabellings of the point. Any φ leaves the sampler
exact. A Student t keeps the borders gentle. It ignores the weights, since a component whose weight
dwindles must stay with the mode whose coordinates can reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Cube, Matrix, borrowing, helper
from mixcheck.em.engine.native.vectormath import SMALLEST_EXP, softmax

TAIL_DF = 4.0
MOST_ALLOCATED = 12  # components: a permanent takes K · 2ᴷ steps
LEAST_PERMANENT = 1e-300
NEGLIGIBLE = 1e-16  # a share that can add nothing to a gradient


class Allocation(NamedTuple):
    centres: Cube  # (modes, K, P): each mode's components
    sharpness: Cube  # (modes, K, P): 1 / posterior SD; 0 for a fixed entry
    log_height: Cube  # (modes, K, K): log φ at the centre, with the mass; −∞ if k can't be j
    power: float  # of the t's density: half of its df and its dimension


class Claims(NamedTuple):
    by_mode: Array  # (modes,): each one's r, summed over the relabellings
    pairing: Cube  # (modes, K, K): within a mode, the chance that its j is the point's k
    squared: Cube  # (modes, K, K): the t's df, plus the squared distance from j to k
    log_total: float  # of the permanents


@helper
def _log_permanent(matrix: Matrix) -> float:
    """From the logs of the entries, which it replaces by the derivatives with respect to them."""
    size, log_scale = len(matrix), np.empty(len(matrix))
    softmax(matrix, log_scale)  # a column's scale comes out as a factor
    for j in range(size):
        for k in range(size):
            matrix[j, k] += SMALLEST_EXP  # underflow may make r too small, but never too large

    # For each set of columns, as bits: the ways to give them to the first rows, and to the last.
    every = (1 << size) - 1
    first, last, members = np.zeros(every + 1), np.zeros(every + 1), np.zeros(every + 1, np.intp)
    first[0] = last[0] = 1.0
    for columns in range(1, every + 1):
        rows = members[columns] = members[columns >> 1] + (columns & 1)
        for k in range(size):
            bit = 1 << k
            if columns & bit:
                first[columns] += first[columns - bit] * matrix[rows - 1, k]
                last[columns] += last[columns - bit] * matrix[size - rows, k]
    permanent, minors = first[every] + LEAST_PERMANENT, np.zeros((size, size))
    for columns in range(every):
        for k in range(size):
            bit = 1 << k
            if not columns & bit:
                minors[members[columns], k] += first[columns] * last[every - columns - bit]

    value = math.log(permanent)
    for k in range(size):
        value += log_scale[k]
        for j in range(size):
            matrix[j, k] *= minors[j, k] / permanent
    return value


@helper
def claims_on(allocation: Allocation, components: Matrix) -> Claims:
    """Of the modes, on a point's components (K, P)."""
    modes, size, width = allocation.centres.shape
    squared, pairing = np.empty((modes, size, size)), np.empty((modes, size, size))
    by_mode, log_total = np.empty((modes, 1)), np.empty(1)
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                total = TAIL_DF
                for i in range(width):
                    offset = components[k, i] - allocation.centres[m, j, i]
                    total += (offset * allocation.sharpness[m, j, i]) ** 2
                squared[m, j, k] = total
                pairing[m, j, k] = _log_likeness(allocation, squared, m, j, k)
        by_mode[m, 0] = _log_permanent(pairing[m])
    softmax(by_mode, log_total)
    return Claims(by_mode[:, 0], pairing, squared, log_total[0])


@borrowing
def _log_likeness(allocation: Allocation, squared: Cube, m: int, j: int, k: int) -> float:
    """log φ(m, j, k)"""
    return allocation.log_height[m, j, k] - allocation.power * math.log(squared[m, j, k])


@helper
def log_allocation(
    allocation: Allocation, mode: int, components: Matrix, gradient: Matrix
) -> float:
    """log r(mode) at a point's components (K, P). Adds its gradient to `gradient`."""
    modes, size, width = allocation.centres.shape
    claims = claims_on(allocation, components)
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                from_own = 1.0 if m == mode and j == k else 0.0
                slope = from_own - claims.by_mode[m] * claims.pairing[m, j, k]
                if abs(slope) < NEGLIGIBLE:
                    continue
                by_squared = -allocation.power * slope / claims.squared[m, j, k]
                for i in range(width):
                    offset = components[k, i] - allocation.centres[m, j, i]
                    gradient[k, i] += by_squared * 2 * offset * allocation.sharpness[m, j, i] ** 2
    log_own = 0.0
    for j in range(size):
        log_own += _log_likeness(allocation, claims.squared, mode, j, j)
    return log_own - claims.log_total
