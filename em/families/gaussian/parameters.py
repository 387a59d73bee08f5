"""A mean and a covariance matrix, as kinds of parameter. Kernels see both in whitened units."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices, InputError
from mixcheck.em.families.gaussian.structures import Covariance, lower
from mixcheck.em.families.parameters import FIXED, Parameter, Range, Units

# Of a covariance's least eigenvalue: as a share of its greatest, and by itself.
MOST_NEGATIVE = -1e-6  # below this it is no rounding error
NUDGED_SHARE, NUDGED_LEAST = 1e-14, 1e-20


class MeanVector(Parameter):
    """A point among the rows."""

    dims: ClassVar = ("feature",)

    def unconstrain(self, values: Array, units: Units) -> Array:
        return (values - units.centre) @ units.inverse.T

    def constrain(self, u: Array, units: Units) -> Array:
        return units.centre + u @ units.scale.T

    def log_jacobian(self, u: Array, d: int) -> Array:
        return np.zeros(u.shape[:-1])


@dataclass(frozen=True, kw_only=True)
class CovarianceMatrix(Parameter):
    """A d × d matrix of some structure. Kernels see its factor: see `triangles`."""

    structure: Covariance

    dims: ClassVar = ("feature", "other_feature")

    def width(self, d: int) -> int:
        return d * (d + 1) // 2

    def unconstrain(self, values: Array, units: Units) -> Array:
        root = whitened_root(self.structure.constrain(values), units)
        factor = np.linalg.inv(root)[..., lower(units.d)]
        return np.log(factor, out=factor, where=on_diagonal(units.d))

    def constrain(self, u: Array, units: Units) -> Array:
        root = units.scale @ np.linalg.inv(whiteners(u, units.d))
        return root @ root.mT

    def log_jacobian(self, u: Array, d: int) -> Array:
        distinct_variances = 1 if self.structure.isotropic else d
        rows = np.arange(distinct_variances)
        return u[..., on_diagonal(d)][..., rows] @ self.jacobian_powers(rows, d)

    def jacobian_powers(self, rows: Indices, d: int) -> Array:
        """Wᵢᵢ's power in the Jacobians from log Wᵢᵢ to the precision, and on to the covariance."""
        block = self.structure.block(d)
        return np.minimum(rows + 1, block) + 1 - 2.0 * (block + 1)

    def holds(self, values: Array, *, may_be_rounded: bool = True) -> bool:
        """Whether matrices (K, d, d) have the structure."""
        return self.structure.holds(values)

    def check(self, name: str, values: Array) -> None:
        if not self.holds(values):
            raise InputError(
                f"These covariances aren't symmetric and {self.structure.name}, as the model's "
                "are. Check them, or choose their structure with --covariance."
            )

    def bounds(self, d: int) -> Range:
        return Range(lowest=np.where(np.eye(d), 0, -np.inf))

    def free_index(self, k: int, d: int) -> Indices:
        return self.structure.free_index(k, d)

    def estimated(self, k: int, d: int) -> NDArray[np.bool_]:
        """The entries of the upper triangle that are neither 0 nor repeats."""
        index = self.structure.free_index(k, d)
        labels, first = np.unique(index, return_index=True)
        component, entry = np.unravel_index(first[labels != FIXED], index.shape)
        i, j = np.tril_indices(d)
        mask = np.zeros((k, d, d), bool)
        mask[component, j[entry], i[entry]] = True
        return mask


@cache
def on_diagonal(d: int) -> NDArray[np.bool_]:
    """Which entries of a factor are a log Wᵢᵢ."""
    return np.eye(d, dtype=bool)[lower(d)]


def whiteners(factors: Array, d: int) -> Array:
    """Each factor as its matrix W, (..., d, d). Any parts that follow it are passed over."""
    matrices = np.zeros((*factors.shape[:-1], d, d))
    matrices[..., lower(d)] = factors[..., : d * (d + 1) // 2]
    matrices[..., range(d), range(d)] = np.exp(matrices.diagonal(0, -2, -1))
    return matrices


def whitened_root(covariance: Array, units: Units) -> Array:
    """A singular covariance is nudged, so that a collapsed estimate is judged and not refused."""
    try:
        return units.inverse @ np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        whitened = units.inverse @ covariance @ units.inverse.T
    eigenvalues = np.linalg.eigvalsh(whitened)
    least, greatest = eigenvalues.min(axis=-1), eigenvalues.max(axis=-1)
    if (least < MOST_NEGATIVE * greatest).any():
        raise InputError("Each covariance must be positive definite.")
    nudge = np.maximum(0, NUDGED_SHARE * greatest + NUDGED_LEAST - least)
    return np.linalg.cholesky(whitened + nudge[..., None, None] * np.eye(units.d))
