"""Compiled algebra on d × d matrices that are kept as their lower triangle, row by row.

A covariance Σ is kept as its *factor*: the lower-triangular W with Σ⁻¹ = WᵀW, so that W (x − mean)
is standard normal. The factor's diagonal is in logs, which leaves every entry unconstrained.
"""

import math
from typing import NamedTuple

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import borrowing, helper, inlined

# A variance has collapsed when it is rounding error: of its own column, or of the data's spread.
COLLINEAR, VANISHED = 1e-13, 1e-24


class Structure(NamedTuple):
    """A `Covariance` in d columns."""

    d: int
    shared: bool
    correlated: bool
    isotropic: bool


@helper
def at(i: int, j: int) -> int:
    """Where a triangle keeps entry (i, j), for j ≤ i."""
    return i * (i + 1) // 2 + j


@helper
def first_column(structure: Structure, i: int) -> int:
    """Of row i: the first that the structure doesn't fix at 0."""
    return 0 if structure.correlated else i


@helper
def whitener(factor: Array, i: int, j: int) -> float:
    """W[i, j], for j ≤ i."""
    return math.exp(factor[at(i, i)]) if i == j else factor[at(i, j)]


@inlined
def invert_root(matrix: Array, structure: Structure, out: Array) -> None:
    """For a matrix CCᵀ, write C⁻¹; NaN where it is singular. Cholesky's C replaces the matrix."""
    for i in range(structure.d):
        first = first_column(structure, i)
        for j in range(first, i + 1):
            rest = matrix[at(i, j)]
            for m in range(first, j):
                rest -= matrix[at(i, m)] * matrix[at(j, m)]
            if j < i:
                matrix[at(i, j)] = rest / matrix[at(j, j)]
            elif rest > COLLINEAR * matrix[at(i, i)] + VANISHED:
                matrix[at(i, i)] = math.sqrt(rest)
            else:
                matrix[at(i, i)] = math.nan
        for j in range(first, i + 1):
            rest = 1.0 if j == i else 0.0
            for m in range(j, i):
                rest -= matrix[at(i, m)] * out[at(m, j)]
            out[at(i, j)] = rest / matrix[at(i, i)]


@borrowing
def add_gram(triangle: Array, structure: Structure, times: float, out: Array) -> None:
    """out += times · LᵀL, for a lower-triangular L."""
    for m in range(structure.d):
        for i in range(first_column(structure, m), m + 1):
            left = times * triangle[at(m, i)]
            for j in range(first_column(structure, i), i + 1):
                out[at(i, j)] += left * triangle[at(m, j)]


@inlined
def add_combination(z: Array, w: Array, x: Array) -> None:
    """z += w @ x[:len(w)], four columns at a time to spare trips to memory."""
    in_fours = len(w) - len(w) % 4
    for j in range(0, in_fours, 4):
        a, b, c, e = w[j], w[j + 1], w[j + 2], w[j + 3]
        for row in range(len(z)):
            z[row] += a * x[j, row] + b * x[j + 1, row] + c * x[j + 2, row] + e * x[j + 3, row]
    for j in range(in_fours, len(w)):
        a = w[j]
        for row in range(len(z)):
            z[row] += a * x[j, row]


@inlined
def add_products(out: Array, left: Array, x: Array, mean: float) -> None:
    """out += left[:len(out)] @ (x − mean), again four at a time."""
    in_fours = len(out) - len(out) % 4
    for j in range(0, in_fours, 4):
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
    for j in range(in_fours, len(out)):
        a = 0.0
        for row in range(len(x)):
            a += (x[row] - mean) * left[j, row]
        out[j] += a
