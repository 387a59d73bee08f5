"""The E- and M-step of a Gaussian component. `covariances` describes a component's layout."""

import math

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import helper, kernel
from mixcheck.em.covariances import (
    CORRELATED,
    add_covariance_score,
    dimension,
    entry,
    first,
    maximise_covariances,
    whitener,
)
from mixcheck.em.family import ACCUMULATE, FROM_STATISTICS, LOG_DENSITY

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@kernel(LOG_DENSITY)
def log_density(component: Array, block: Array, out: Array) -> None:
    """log |W| − ½ ‖z‖² − d · log √2π, where z = W (x − mean)."""
    d, rows = block.shape
    constant = 0.0
    for i in range(d):
        constant += component[entry(d, i, i)] - LOG_ROOT_TWO_PI
    for row in range(rows):
        out[row] = constant
    z = np.zeros(rows)
    for i in range(d):
        w = component[entry(d, i, 0) :]
        diagonal = whitener(component, d, i, i)
        at_mean = diagonal * component[i]
        for j in range(i):
            at_mean += w[j] * component[j]
        _add_combination(z, w, block, i)
        for row in range(rows):
            out[row] -= 0.5 * (z[row] + diagonal * block[i, row] - at_mean) ** 2
            z[row] = 0.0


@helper
def _add_combination(z: Array, w: Array, block: Array, columns: int) -> None:
    """z += w[:columns] @ block[:columns], four columns at a time to spare trips to memory."""
    for j in range(0, columns - 3, 4):
        a, b, c, e = w[j], w[j + 1], w[j + 2], w[j + 3]
        if a or b or c or e:
            for row in range(len(z)):
                z[row] += (
                    a * block[j, row]
                    + b * block[j + 1, row]
                    + c * block[j + 2, row]
                    + e * block[j + 3, row]
                )
    for j in range(columns - columns % 4, columns):
        a = w[j]
        if a:
            for row in range(len(z)):
                z[row] += a * block[j, row]


@kernel(ACCUMULATE)
def accumulate(
    component: Array, settings: Array, block: Array, share: Array, statistics: Array
) -> None:
    """Σ share · δ and Σ share · δδᵀ, where δ = x − mean: moments about the mean keep precision."""
    d, rows = block.shape
    shared_delta = np.empty((d, rows))
    for i in range(d):
        mean, total, squares = component[i], 0.0, 0.0
        for row in range(rows):
            delta = block[i, row] - mean
            shared_delta[i, row] = share[row] * delta
            total += share[row] * delta
            squares += share[row] * delta * delta
        statistics[i] += total
        statistics[entry(d, i, i)] += squares
        if settings[CORRELATED]:
            _add_products(statistics[entry(d, i, 0) :], shared_delta, block[i], mean, i)


@helper
def _add_products(out: Array, left: Array, x: Array, mean: float, columns: int) -> None:
    """out[:columns] += left[:columns] @ (x − mean), again four at a time."""
    for j in range(0, columns - 3, 4):
        a = b = c = e = 0.0
        for row in range(len(x)):
            delta = x[row] - mean
            a += delta * left[j, row]
            b += delta * left[j + 1, row]
            c += delta * left[j + 2, row]
            e += delta * left[j + 3, row]
        out[j] += a
        out[j + 1] += b
        out[j + 2] += c
        out[j + 3] += e
    for j in range(columns - columns % 4, columns):
        a = 0.0
        for row in range(len(x)):
            a += (x[row] - mean) * left[j, row]
        out[j] += a


@helper
def row_sizes(statistics: Array, d: int) -> Array:
    """Each component's expected row count, once for each column."""
    sizes = np.empty((len(statistics), d))
    for k in range(len(statistics)):
        for i in range(d):
            sizes[k, i] = statistics[k, -1]
    return sizes


@helper
def scatter_about(moved: Array, table: Array, settings: Array, statistics: Array) -> Array:
    """Σ share · (x − m)(x − m)ᵀ about the means m of `moved`, from moments about the table's."""
    d = dimension(table)
    scatter = np.zeros(table.shape)
    for k in range(len(table)):
        size = statistics[k, -1]
        for i in range(d):
            for j in range(first(settings, i), i + 1):
                shift_i, shift_j = moved[k, i] - table[k, i], moved[k, j] - table[k, j]
                cross = shift_i * statistics[k, j] + shift_j * statistics[k, i]
                second = statistics[k, entry(d, i, j)]
                scatter[k, entry(d, i, j)] = second - cross + size * shift_i * shift_j
    return scatter


@kernel(FROM_STATISTICS)
def maximise(table: Array, settings: Array, statistics: Array, out: Array) -> None:
    """mean = Σ share · x / size, and covariance = Σ share · (x − mean)(x − mean)ᵀ / size."""
    d = dimension(table)
    for k in range(len(table)):
        for i in range(d):
            out[k, i] = table[k, i] + statistics[k, i] / statistics[k, -1]
    scatter = scatter_about(out, table, settings, statistics)
    maximise_covariances(scatter, row_sizes(statistics, d), settings, out)


@kernel(FROM_STATISTICS)
def score(table: Array, settings: Array, statistics: Array, out: Array) -> None:
    """For a mean, WᵀW Σ share · δ."""
    d = dimension(table)
    for k in range(len(table)):
        for i in range(d):
            z = 0.0
            for j in range(first(settings, i), i + 1):
                z += whitener(table[k], d, i, j) * statistics[k, j]
            for j in range(first(settings, i), i + 1):
                out[k, j] += whitener(table[k], d, i, j) * z
    add_covariance_score(table, statistics, row_sizes(statistics, d), settings, out)
