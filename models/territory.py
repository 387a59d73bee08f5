"""Each mode's share of a point, so that overlaid modes count every point exactly once.

A table θ belongs to mode m, under m's own labels, with probability r(m, θ) = a(m, θ) · b(m, θ).
Let φ(m, j, k) say how like component j of mode m the table's component k is. Then

    a(m, θ) ∝ mass(m) · Πⱼ Σₖ φ(m, j, k)          ignores labels, and adds up to 1 over modes;
    b(m, θ) = Πⱼ φ(m, j, j) / Σ_{k ≥ j} φ(m, j, k)  adds up to 1 over the K! relabellings of θ.

Any φ leaves the sampler exact. A Student t about the mode keeps the borders gentle.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper

TAIL_DF = 4.0


class Territory(NamedTuple):
    centres: Array  # (modes, K, width): each mode's table, with its log weights centred
    sharpness: Array  # (modes, K, width): 1 / posterior SD, and 0 for a fixed entry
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
def log_share(territory: Territory, mode: int, table: Array, gradient: Array) -> float:
    """log r(mode, table). Adds its gradient to `gradient`."""
    modes, size, width = territory.centres.shape
    power, mean_log_weight = (TAIL_DF + width) / 2, 0.0
    for k in range(size):
        mean_log_weight += table[k, -1] / size
    log_like, likeliest = np.empty((modes, size, size)), np.empty((modes, size, size))
    slope = np.empty((modes, size, size, width))
    claims, chance = np.zeros(modes), np.empty(max(modes, size))
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                squared = TAIL_DF
                for i in range(width):
                    offset = table[k, i] - territory.centres[m, j, i]
                    z = (offset - mean_log_weight * (i == width - 1)) * territory.sharpness[m, j, i]
                    slope[m, j, k, i] = z * territory.sharpness[m, j, i]
                    squared += z * z
                log_like[m, j, k] = territory.heights[m, j, k] - power * math.log(squared)
                for i in range(width):
                    slope[m, j, k, i] *= -2 * power / squared
            claims[m] += softmax(log_like[m, j], likeliest[m, j])

    value = claims[mode] - softmax(claims, chance)
    for m in range(modes):  # from here on, `likeliest` is the derivative of log r by log φ
        for j in range(size):
            for k in range(size):
                likeliest[m, j, k] *= (m == mode) - chance[m]
    for j in range(size):
        value += log_like[mode, j, j] - softmax(log_like[mode, j, j:], chance)
        for k in range(j, size):
            likeliest[mode, j, k] += (k == j) - chance[k - j]

    weight_pull = 0.0
    for m in range(modes):
        for j in range(size):
            for k in range(size):
                weight_pull += likeliest[m, j, k] * slope[m, j, k, -1] / size
                for i in range(width):
                    gradient[k, i] += likeliest[m, j, k] * slope[m, j, k, i]
    for k in range(size):
        gradient[k, -1] -= weight_pull
    return value
