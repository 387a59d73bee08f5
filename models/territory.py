"""Each mode's share of a point, so that overlaid modes count every point exactly once.

Let φ(m, j, k) say how like component j of mode m the table's component k is. A table belongs to
mode m, under m's own labels, with probability

    r(m) = Πⱼ φ(m, j, j) / Σₙ permanent(φ(n)),

which adds up to 1 over the modes and the K! relabellings of the table. Any φ leaves the sampler
exact. A Student t keeps the borders gentle. It ignores the weights, since a component whose weight
dwindles must stay with the mode whose coordinates can reach it.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper

TAIL_DF = 4.0
MOST_FENCED = 12  # components: a permanent takes K · 2ᴷ steps


class Territory(NamedTuple):
    centres: Array  # (modes, K, width): each mode's table
    sharpness: Array  # (modes, K, width): 1 / posterior SD; 0 for a weight or a fixed entry
    heights: Array  # (modes, K, K): log φ at the centre, with the mass; −∞ if k can't be j


@helper
def softmax(values: Array, out: Array) -> float:
    """Write the softmax, and return the log of the sum of exponentials."""
    top, total = -math.inf, 0.0
    for value in values:
        top = max(top, value)
    for i in range(len(values)):
        out[i] = math.exp(values[i] - top)
        total += out[i]
    for i in range(len(values)):
        out[i] /= total
    return top + math.log(total)


@helper
def _log_permanent(matrix: Array) -> float:
    """From the logs of the entries, which it replaces by the derivatives with respect to them."""
    size, value = len(matrix), 0.0
    for j in range(size):
        value += softmax(matrix[j], matrix[j])
    # For each set of columns, as bits: the ways to give them to the first rows, and to the last.
    every = (1 << size) - 1
    first, last, members = np.zeros(every + 1), np.zeros(every + 1), np.zeros(every + 1, np.intp)
    first[0] = last[0] = 1.0
    for columns in range(1, every + 1):
        rows = members[columns] = members[columns >> 1] + (columns & 1)
        for k in range(size):
            if columns >> k & 1:
                first[columns] += first[columns - (1 << k)] * matrix[rows - 1, k]
                last[columns] += last[columns - (1 << k)] * matrix[size - rows, k]
    permanent, minors = first[every] + 1e-300, np.zeros((size, size))
    for columns in range(every):
        for k in range(size):
            if not columns >> k & 1:
                minors[members[columns], k] += first[columns] * last[every - columns - (1 << k)]
    for j in range(size):
        for k in range(size):
            matrix[j, k] *= minors[j, k] / permanent
    return value + math.log(permanent)


@helper
def log_share(territory: Territory, mode: int, table: Array, gradient: Array) -> float:
    """log r(mode) at the table. Adds its gradient to `gradient`."""
    modes, size, width = territory.centres.shape
    power, value = (TAIL_DF + width - 1) / 2, 0.0
    like, squared = np.empty((modes, size, size)), np.full((modes, size, size), TAIL_DF)
    claims = np.empty(modes)
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                for i in range(width):
                    offset = table[k, i] - territory.centres[m, j, i]
                    squared[m, j, k] += (offset * territory.sharpness[m, j, i]) ** 2
                like[m, j, k] = territory.heights[m, j, k] - power * math.log(squared[m, j, k])
            value += like[m, j, j] if m == mode else 0.0
        claims[m] = _log_permanent(like[m])
    value -= softmax(claims, claims)
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                by_like = (m == mode and j == k) - claims[m] * like[m, j, k]
                pull = -2 * power * by_like / squared[m, j, k]
                for i in range(width):
                    offset = table[k, i] - territory.centres[m, j, i]
                    gradient[k, i] += pull * offset * territory.sharpness[m, j, i] ** 2
    return value
