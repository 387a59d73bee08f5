"""The four covariance structures."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices
from mixcheck.em.families.gaussian.triangles import Structure
from mixcheck.em.families.parameters import FIXED

PRINTED = 1e-5  # the relative error of an entry that has been through text, or single precision


@cache
def lower(d: int) -> NDArray[np.bool_]:
    """The lower triangle, as a mask. Small fits would notice making it anew."""
    return np.tri(d, dtype=bool)


@dataclass(frozen=True)
class Covariance:
    """A constraint on the components' covariance matrices.

    Parameters
    ----------
    name : what `Gaussian` and the command line call it.
    shared : every component has the same matrix.
    correlated : columns may covary.
    isotropic : every column has the same variance.
    """

    name: str
    shared: bool = False
    correlated: bool = True
    isotropic: bool = False

    def __repr__(self) -> str:
        return repr(self.name)

    def free_index(self, k: int, d: int) -> Indices:
        """Label the lower triangles, (K, d(d+1)/2): equal entries alike, and zeros FIXED."""
        i, j = np.nonzero(lower(d))
        within = np.zeros_like(i) if self.isotropic else np.arange(len(i))
        owner = np.zeros(k, np.intp) if self.shared else np.arange(k)
        return np.where((i == j) | self.correlated, owner[:, None] * len(i) + within, FIXED)

    def compiled(self, d: int) -> Structure:
        """As the kernels read it."""
        return Structure(d, self.shared, self.correlated, self.isotropic)

    def block(self, d: int) -> int:
        """How many columns covary with one another."""
        return d if self.correlated else 1

    def constrain(self, matrix: Array) -> Array:
        """The nearest matrices, (..., d, d), that one component may have."""
        if self.correlated:
            return matrix
        identity = np.eye(matrix.shape[-1])
        if self.isotropic:
            return identity * np.einsum("...ii", matrix)[..., None, None] / len(identity)
        return matrix * identity

    def holds(self, covariance: Array) -> bool:
        """Whether matrices (K, d, d) are symmetric and have this structure."""
        distinct = covariance[:1] if self.shared else covariance
        if (covariance == self.constrain(distinct.mT)).all():
            return True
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


def distinct_structures(d: int) -> list[Covariance]:
    return [TIED, FULL] if d == 1 else list(COVARIANCES.values())
