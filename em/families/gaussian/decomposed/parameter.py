"""A decomposed covariance matrix, as a kind of parameter."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices
from mixcheck.em.engine.charts import ChartKernels
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.gaussian.decomposed import chart
from mixcheck.em.families.gaussian.decomposed.m_step import fit_parts
from mixcheck.em.families.gaussian.decomposed.parts import Decomposition, as_parts
from mixcheck.em.families.gaussian.parameters import CovarianceMatrix, whitened_root
from mixcheck.em.families.gaussian.structures import VARIES, Covariance, lower
from mixcheck.em.families.parameters import FIXED, Units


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
        """By the M-step, with each matrix as the scatter of one row."""
        d, form = units.d, decomposition(self.structure, units)
        root = whitened_root(self.structure.constrain(values + values.mT) / 2, units)
        scatter = np.ascontiguousarray((root @ root.mT)[..., lower(d)])
        u = np.zeros((*values.shape[:-2], self.width(d)))
        no_start, ones = np.zeros(u.shape[-2:]), np.ones(u.shape[-2])
        for index in np.ndindex(u.shape[:-2]):
            fit_parts(scatter[index], ones, form, no_start, u[index])
        return u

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
        return ChartKernels(chart.derive, chart.pull_back, settings)

    def is_intrinsic(self, d: int) -> NDArray[np.bool_]:
        return np.arange(self.width(d)) < super().width(d)
