"""The four covariance structures, and the compiled algebra that Gaussian kernels share.

A Gaussian component is its mean, then the lower triangle, row by row, of the matrix W that whitens
it (Σ⁻¹ = WᵀW), with the diagonal in logs.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array
from mixcheck.em.compiled import helper
from mixcheck.em.family import Indices

SHARED, CORRELATED, ISOTROPIC = range(3)  # where the kernels find each flag in their settings
# A variance has collapsed when it is rounding error: of its own column, or of the data's spread.
COLLINEAR, VANISHED = 1e-13, 1e-24
PRINTED = 1e-5  # the relative error of an entry that has been through text, or single precision


@cache
def lower(d: int) -> NDArray[np.bool_]:
    """The lower triangle, as a mask. Small fits would notice making it anew."""
    return np.tri(d, dtype=bool)


@cache
def diagonal_entries(d: int) -> Indices:
    """Where a component keeps each log Wᵢᵢ."""
    return d + np.flatnonzero(np.eye(d)[lower(d)])


def whiteners(components: Array, d: int) -> Array:
    """Each component's W, (..., d, d)."""
    matrices = np.zeros((*components.shape[:-1], d, d))
    matrices[..., lower(d)] = components[..., d:]
    matrices[..., range(d), range(d)] = np.exp(matrices.diagonal(0, -2, -1))
    return matrices


@dataclass(frozen=True)
class Covariance:
    """A constraint on the components' covariance matrices."""

    name: str
    shared: bool = False  # every component has the same matrix
    correlated: bool = True  # columns may covary
    isotropic: bool = False  # every column has the same variance

    def __repr__(self) -> str:
        return repr(self.name)

    def slots(self, k: int, d: int) -> Indices:
        """Label the lower triangles, (K, d(d+1)/2): equal entries alike, and zeros −1."""
        i, j = np.nonzero(lower(d))
        within = np.zeros_like(i) if self.isotropic else np.arange(len(i))
        between = np.arange(k)[:, None] * (0 if self.shared else len(i))
        return np.where((i == j) | self.correlated, between + within, -1)

    def constrain(self, matrix: Array) -> Array:
        """The nearest matrices, (..., d, d), that one component may have."""
        identity = np.eye(matrix.shape[-1])
        if self.isotropic:
            return identity * np.einsum("...ii", matrix)[..., None, None] / len(identity)
        return matrix if self.correlated else matrix * identity

    def holds(self, covariance: Array) -> bool:
        """Whether matrices (K, d, d) are symmetric and have this structure."""
        distinct = covariance[:1] if self.shared else covariance
        allowed = self.constrain(distinct + distinct.mT) / 2
        sd = np.sqrt(abs(allowed.diagonal(0, 1, 2)))
        return not (abs(covariance - allowed) > PRINTED * sd[:, :, None] * sd[:, None]).any()

    def expand(self, compact: Array, k: int, d: int) -> Array:
        """(K, d, d) matrices from their distinct entries, in scikit-learn's shapes."""
        if not self.correlated:
            compact = np.reshape(compact, (k, -1, 1)) * np.eye(d)
        return np.broadcast_to(compact, (k, d, d))


FULL = Covariance("full")
TIED = Covariance("tied", shared=True)
DIAG = Covariance("diag", correlated=False)
SPHERICAL = Covariance("spherical", correlated=False, isotropic=True)
COVARIANCES = {structure.name: structure for structure in (FULL, TIED, DIAG, SPHERICAL)}


@helper
def dimension(table: Array) -> int:
    """Solve d + d(d+1)/2 + 1 = the table's width."""
    return int(math.sqrt(8 * table.shape[-1] + 1) - 2.5) // 2


@helper
def entry(d: int, i: int, j: int) -> int:
    """Where a component, or its statistics, keeps matrix entry (i, j) for j ≤ i."""
    return d + i * (i + 1) // 2 + j


@helper
def first(settings: Array, i: int) -> int:
    """The first column of row i that the structure doesn't fix at 0."""
    return 0 if settings[CORRELATED] else i


@helper
def symmetric(d: int, i: int, j: int) -> int:
    return entry(d, max(i, j), min(i, j))


@helper
def whitener(component: Array, d: int, i: int, j: int) -> float:
    """W[i, j] for j ≤ i."""
    return math.exp(component[entry(d, i, i)]) if i == j else component[entry(d, i, j)]


@helper
def pool(scatter: Array, sizes: Array, settings: Array) -> None:
    """Add up, in place, the scatter and the sizes (K, d) of variances that must be equal."""
    k, d = sizes.shape
    for c in range(k if settings[ISOTROPIC] else 0):
        spread = size = 0.0
        for i in range(d):
            spread, size = spread + scatter[c, entry(d, i, i)], size + sizes[c, i]
        for i in range(d):
            scatter[c, entry(d, i, i)], sizes[c, i] = spread, size
    if settings[SHARED]:
        _share(scatter)
        _share(sizes)


@helper
def _share(values: Array) -> None:
    for column in range(values.shape[1]):
        total = 0.0
        for c in range(len(values)):
            total += values[c, column]
        for c in range(len(values)):
            values[c, column] = total


@helper
def invert_root(packed: Array, d: int, settings: Array, out: Array) -> None:
    """For S = CCᵀ, write the lower triangle of C⁻¹; NaN where S is singular. Overwrites S."""
    for i in range(d):
        for j in range(first(settings, i), i + 1):
            left = packed[entry(d, i, j)]
            for m in range(first(settings, i), j):
                left -= packed[entry(d, i, m)] * packed[entry(d, j, m)]
            if j < i:
                packed[entry(d, i, j)] = left / packed[entry(d, j, j)]
            elif left > COLLINEAR * packed[entry(d, i, i)] + VANISHED:
                packed[entry(d, i, i)] = math.sqrt(left)
            else:
                packed[entry(d, i, i)] = math.nan
        for j in range(first(settings, i), i + 1):
            left = 1.0 if j == i else 0.0
            for m in range(j, i):
                left -= packed[entry(d, i, m)] * out[entry(d, m, j)]
            out[entry(d, i, j)] = left / packed[entry(d, i, i)]


@helper
def maximise_covariances(scatter: Array, sizes: Array, settings: Array, out: Array) -> None:
    """Σ = scatter / size, as W. Row i of W has its own size, which only a prior makes differ."""
    pool(scatter, sizes, settings)
    k, d = sizes.shape
    for c in range(k):
        invert_root(scatter[c], d, settings, out[c])
        for i in range(d):
            for j in range(first(settings, i), i + 1):
                out[c, entry(d, i, j)] *= math.sqrt(sizes[c, i])
            out[c, entry(d, i, i)] = math.log(out[c, entry(d, i, i)])


@helper
def add_covariance_score(
    table: Array, scatter: Array, sizes: Array, settings: Array, out: Array
) -> None:
    """Add the gradient of Σᵢ sizeᵢ · log Wᵢᵢ − ½ tr(W · scatter · Wᵀ)."""
    k, d = sizes.shape
    for c in range(k):
        for i in range(d):
            diagonal = whitener(table[c], d, i, i)
            for j in range(first(settings, i), i + 1):
                pull = diagonal * scatter[c, entry(d, i, j)]
                for m in range(first(settings, i), i):
                    pull += table[c, entry(d, i, m)] * scatter[c, symmetric(d, m, j)]
                out[c, entry(d, i, j)] += sizes[c, i] - pull * diagonal if i == j else -pull
