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

from mixcheck.em.engine.native.compiled import Cube, Matrix, helper
from mixcheck.em.engine.native.vectormath import SMALLEST_EXP, softmax

TAIL_DF = 4.0
MOST_ALLOCATED = 12  # components: a permanent takes K · 2ᴷ steps
LEAST_PERMANENT = 1e-300


class Allocation(NamedTuple):
    centres: Cube  # (modes, K, P): each mode's components
    sharpness: Cube  # (modes, K, P): 1 / posterior SD; 0 for a fixed entry
    log_height: Cube  # (modes, K, K): log φ at the centre, with the mass; −∞ if k can't be j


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
def log_allocation(
    allocation: Allocation, mode: int, components: Matrix, gradient: Matrix
) -> float:
    """log r(mode) at a point's components (K, P). Adds its gradient to `gradient`."""
    modes, size, width = allocation.centres.shape
    power, log_own = TAIL_DF / 2, 0.0
    for sharpness in allocation.sharpness[0, 0]:
        power += 0.5 if sharpness > 0 else 0.0
    squared = np.full((modes, size, size), TAIL_DF)
    by_log_likeness = np.empty((modes, size, size))  # of each permanent, once that is taken
    claims, log_total = np.empty((modes, 1)), np.empty(1)
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                for i in range(width):
                    offset = components[k, i] - allocation.centres[m, j, i]
                    squared[m, j, k] += (offset * allocation.sharpness[m, j, i]) ** 2
                log_likeness = allocation.log_height[m, j, k] - power * math.log(squared[m, j, k])
                by_log_likeness[m, j, k] = log_likeness
                if m == mode and j == k:
                    log_own += log_likeness
        claims[m, 0] = _log_permanent(by_log_likeness[m])
    softmax(claims, log_total)

    for m in range(modes):
        for j in range(size):
            for k in range(size):
                from_own = 1.0 if m == mode and j == k else 0.0
                slope = from_own - claims[m, 0] * by_log_likeness[m, j, k]
                by_squared = -power * slope / squared[m, j, k]
                for i in range(width):
                    offset = components[k, i] - allocation.centres[m, j, i]
                    gradient[k, i] += by_squared * 2 * offset * allocation.sharpness[m, j, i] ** 2
    return log_own - log_total[0]
