"""A decomposed covariance matrix, as a kind of parameter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices
from mixcheck.em.engine.charts import ChartKernels
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.gaussian.decomposed import chart
from mixcheck.em.families.gaussian.decomposed.inverse_chart import locate
from mixcheck.em.families.gaussian.decomposed.m_step import fit_parts
from mixcheck.em.families.gaussian.decomposed.parts import Decomposition, as_parts
from mixcheck.em.families.gaussian.parameters import CovarianceMatrix, whitened_root
from mixcheck.em.families.gaussian.structures import PRINTED, VARIES, Covariance, lower
from mixcheck.em.families.parameters import FIXED, Units

MOST_GAP = 0.01  # between a given variance, in any direction, and the structure's; relatively
TOO_THIN = 1e8  # the condition number of a correlation matrix


def decomposition(structure: Covariance, units: Units) -> Decomposition:
    scale = np.eye(units.d)
    if structure.rotates:  # the user's units, but for one factor
        scale = units.scale * np.exp(units.log_jacobian / units.d)
    return Decomposition(
        d=units.d,
        volume_varies=structure.volume == VARIES,
        shape_varies=structure.shape == VARIES,
        orientation_varies=structure.orientation == VARIES,
        correlated=structure.correlated,
        rotates=structure.rotates,
        scale=scale,
    )


@dataclass(frozen=True, kw_only=True)
class DecomposedMatrix(CovarianceMatrix):
    """Kernels see its factor, and then its `Parts`."""

    def width(self, d: int) -> int:
        factor = super().width(d)
        return 2 * factor + d * d if self.structure.correlated else factor + d

    def unconstrain(self, values: Array, units: Units) -> Array:
        """By the M-step, with each matrix as the scatter of a few rows."""
        d, form = units.d, decomposition(self.structure, units)
        root = whitened_root(self.structure.constrain(values + values.mT) / 2, units)
        # A matrix stands for more rows the smaller it is, so that none is taken for a collapse.
        size = 1 / (root**2).sum(axis=(-2, -1))
        scatter = np.ascontiguousarray((root @ root.mT)[..., lower(d)] * size[..., None])
        u = np.zeros((*values.shape[:-2], self.width(d)))
        for index in np.ndindex(u.shape[:-2]):
            fit_parts(scatter[index], size[index], form, np.zeros(u.shape[-2:]), u[index])
        return u

    def holds(self, values: Array, *, may_be_rounded: bool = True) -> bool:
        """By how far the M-step moves them. Rounding counts for more in a thinner matrix.

        One too thin to tell may be a collapse, which is to be judged and not refused.
        """
        if not self.structure.holds(values):
            return False
        try:
            roots = np.linalg.cholesky(values)
        except np.linalg.LinAlgError:
            return may_be_rounded
        scale = np.linalg.cholesky(values.mean(axis=0))
        units = Units(np.zeros(len(scale)), scale, np.linalg.inv(scale))
        nearest = self.constrain(self.unconstrain(values, units), units)
        whiten = np.linalg.inv(roots)
        gap = abs(whiten @ nearest @ whiten.mT - np.eye(units.d)).max()
        if not may_be_rounded:
            return bool(gap < PRINTED)
        thinness = np.linalg.cond(roots / np.linalg.norm(roots, axis=2, keepdims=True)).max() ** 2
        return bool(gap < min(PRINTED * thinness, MOST_GAP) or thinness > TOO_THIN)

    def log_jacobian(self, u: Array, d: int) -> Array:
        """Its prior is on a measure of its own, whose Jacobian is the chart's."""
        return np.zeros(u.shape[:-1])

    def free_index(self, k: int, d: int) -> Indices:
        structure, width = self.structure, self.width(d)
        labels, places = np.full((k, width), FIXED), as_parts(np.arange(width, dtype=float), d)
        for letter, part in [
            (structure.volume, places.volume),
            (structure.shape, places.shape),
            (structure.orientation, places.turn),
        ]:
            own = part.astype(np.intp)
            owner = np.arange(k) if letter == VARIES else np.zeros(k, np.intp)
            labels[:, own] = owner[:, None] * width + own
        return labels

    def chart(self, units: Units) -> ChartKernels:
        settings = pack(decomposition(self.structure, units))
        return ChartKernels(chart.derive, chart.pull_back, locate, settings)

    def is_intrinsic(self, d: int) -> NDArray[np.bool_]:
        return np.arange(self.width(d)) < super().width(d)


def matrix_kind(structure: Covariance) -> CovarianceMatrix:
    kind = DecomposedMatrix if structure.is_decomposed else CovarianceMatrix
    return kind(structure=structure, shared=structure.shared)
