"""The covariance structures.

Any covariance is Σ = volume · D · shape · Dᵀ, where the shape is diagonal with determinant 1, and
the orientation D is a rotation. A structure's code has a letter for each, in that order: E if it
is equal in all components, V if it varies, and I if it is the identity (Celeux and Govaert, 1995).
"""

from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices, InputError
from mixcheck.em.families.gaussian.triangles import Structure
from mixcheck.em.families.parameters import FIXED

EQUAL, VARIES, IDENTITY = "EVI"
CODES = (  # as mclust orders them
    *("EII", "VII", "EEI", "VEI", "EVI", "VVI"),
    *("EEE", "VEE", "EVE", "VVE", "EEV", "VEV", "EVV", "VVV"),
)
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
    volume, shape, orientation : the letters of its code.
    alias : its name in scikit-learn, if it was asked for by that.
    is_default : whether it wasn't asked for at all, so that `compare` may choose another.
    """

    volume: str
    shape: str
    orientation: str
    alias: str = field(default="", compare=False)
    is_default: bool = field(default=False, compare=False)

    def __repr__(self) -> str:
        return repr(self.name)

    @cached_property
    def code(self) -> str:
        return self.volume + self.shape + self.orientation

    @property
    def name(self) -> str:
        return self.alias or self.code

    @cached_property
    def shared(self) -> bool:
        """Whether every component has the same matrix."""
        return VARIES not in self.code

    @cached_property
    def correlated(self) -> bool:
        """Whether columns may covary."""
        return self.orientation != IDENTITY

    @cached_property
    def isotropic(self) -> bool:
        """Whether every column has the same variance."""
        return self.shape == IDENTITY

    @cached_property
    def is_decomposed(self) -> bool:
        """Whether some parts are equal and others vary, so that no entry simply repeats another."""
        return EQUAL in self.code and VARIES in self.code

    @property
    def rotates(self) -> bool:
        """Whether it tells shape from orientation, and so has axes at right angles."""
        return self.correlated and self.shape != self.orientation

    @property
    def depends_on_units(self) -> bool:
        """Whether rescaling one column changes the model."""
        return self.isotropic or self.rotates

    def block(self, d: int) -> int:
        """How many columns covary with one another."""
        return d if self.correlated else 1

    def own_rows(self, d: int) -> int:
        """The rows that a component needs for its own covariance, beside one for its mean."""
        if VARIES in (self.shape, self.orientation):
            return self.block(d)
        return 1 if self.volume == VARIES else 0

    def n_parameters(self, k: int, d: int) -> int:
        copies = {EQUAL: 1, VARIES: k, IDENTITY: 0}
        angles = d * (d - 1) // 2
        return (
            copies[self.volume] + copies[self.shape] * (d - 1) + copies[self.orientation] * angles
        )

    def compiled(self, d: int) -> Structure:
        """As the kernels read it."""
        return Structure(d, self.shared, self.correlated, self.isotropic)

    # The entries that are equal, or 0. A decomposed structure asks more of them than that.

    def free_index(self, k: int, d: int) -> Indices:
        """Label the lower triangles, (K, d(d+1)/2): equal entries alike, and zeros FIXED."""
        i, j = np.nonzero(lower(d))
        within = np.zeros_like(i) if self.isotropic else np.arange(len(i))
        owner = np.zeros(k, np.intp) if self.shared else np.arange(k)
        return np.where((i == j) | self.correlated, owner[:, None] * len(i) + within, FIXED)

    def constrain(self, matrix: Array) -> Array:
        """The nearest matrices, (..., d, d), that one component may have."""
        if self.correlated:
            return matrix
        identity = np.eye(matrix.shape[-1])
        if self.isotropic:
            return identity * np.einsum("...ii", matrix)[..., None, None] / len(identity)
        return matrix * identity

    def expand(self, compact: Array, k: int, d: int) -> Array:
        """(K, d, d) matrices from their distinct entries, in scikit-learn's shapes."""
        if not self.correlated:
            compact = np.reshape(compact, (k, -1, 1)) * np.eye(d)
        return np.broadcast_to(compact, (k, d, d))

    def holds(self, covariance: Array) -> bool:
        """Whether matrices (K, d, d) are symmetric, and have those entries."""
        distinct = covariance[:1] if self.shared else covariance
        if (covariance == self.constrain(distinct.mT)).all():
            return True
        allowed = self.constrain(distinct + distinct.mT) / 2
        sd = np.sqrt(abs(allowed.diagonal(0, 1, 2)))
        return not (abs(covariance - allowed) > PRINTED * sd[:, :, None] * sd[:, None]).any()


FULL = Covariance(VARIES, VARIES, VARIES, "full")
TIED = Covariance(EQUAL, EQUAL, EQUAL, "tied")
DIAG = Covariance(VARIES, VARIES, IDENTITY, "diag")
SPHERICAL = Covariance(VARIES, IDENTITY, IDENTITY, "spherical")
DEFAULT = Covariance(VARIES, VARIES, VARIES, "full", is_default=True)

COVARIANCES = {structure.name: structure for structure in (FULL, TIED, DIAG, SPHERICAL)}
STRUCTURES = {code: Covariance(code[0], code[1], code[2]) for code in CODES}
IN_ONE_COLUMN = {"E": TIED, "V": FULL}  # mclust's names, where there is only a volume


def structure_named(name: object) -> Covariance:
    text = str(name)
    structure = COVARIANCES.get(text.lower()) or (STRUCTURES | IN_ONE_COLUMN).get(text.upper())
    if structure is None:
        raise InputError(
            f"Unknown covariance {name!r}: use {', '.join(COVARIANCES)}, or one of mclust's "
            f"codes: {', '.join(CODES)}."
        )
    return structure


def distinct_structures(d: int) -> list[Covariance]:
    return list((IN_ONE_COLUMN if d == 1 else STRUCTURES).values())
