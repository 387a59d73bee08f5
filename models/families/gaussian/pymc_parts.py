"""Decomposed covariances as PyMC samples them: by their volumes, shapes and orientations."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from mixcheck.em import Covariance
from mixcheck.em.families.gaussian.structures import VARIES
from mixcheck.em.families.parameters import Units


def invert_lower(matrix: Any) -> Any:
    return pt.linalg.solve_triangular(matrix, pt.eye(matrix.shape[-1]), lower=True, b_ndim=2)


def _diagonal(matrix: Any) -> Any:
    return pt.diagonal(matrix, axis1=-2, axis2=-1)


class VolumeShapeOrientation(Transform):
    """One vector: the log volumes, the log shapes but for the last, and then the orientations.

    A part that is equal stands once. Axes that shear are the rows of a unit triangle. Axes that
    rotate are those of any matrix, made orthonormal: if its entries are standard normal, every
    rotation is as likely as any other, and no angle has an end to run into.
    """

    name = "parts"
    ndim_supp = 3

    def __init__(self, k: int, units: Units, structure: Covariance) -> None:
        d, self.k, self.structure = units.d, k, structure
        # Axes lie in z, for rows x = scale @ z. Rotations start from the data's principal axes.
        self.scale, self.inverse = units.scale, units.inverse
        if structure.rotates:
            principal, lengths, _ = np.linalg.svd(units.scale)
            typical = np.exp(np.log(lengths).mean())
            self.scale, self.inverse = principal * typical, principal.T / typical
        is_free = np.tri(d, k=-1, dtype=bool) if structure.correlated else np.zeros((d, d), bool)
        self.is_free = is_free | structure.rotates
        widths = 1, d - 1, int(self.is_free.sum())
        copies = [k if letter == VARIES else 1 for letter in structure.code]
        self.shapes = list(zip(copies, widths, strict=True))

    def forward(self, value: Any, *inputs: Any) -> Any:
        covariance = self.inverse @ pt.as_tensor(value) @ self.inverse.T
        d = len(self.scale)
        if self.structure.rotates:
            axes = self._principal_axes(covariance)
            entries = axes * np.sqrt(d - np.arange(d))[:, None]  # as long as such rows usually are
        else:
            root = pt.linalg.cholesky(covariance)
            entries = axes = _diagonal(root)[..., None] * invert_lower(root)
        log_sd = pt.log(_diagonal(axes @ covariance @ axes.mT)) / 2
        volume = log_sd.mean(axis=-1, keepdims=True)
        parts = volume, (log_sd - volume)[..., :-1], entries[(..., *np.nonzero(self.is_free))]
        distinct = [
            part[..., :copies, :].reshape((*part.shape[:-2], copies * width))
            for part, (copies, width) in zip(parts, self.shapes, strict=True)
        ]
        return pt.concatenate(distinct, axis=-1)

    def _principal_axes(self, covariance: Any) -> Any:
        """Longest first. If they are shared, they are also those of any weighted sum."""
        if self.structure.orientation != VARIES:
            unlike = np.sqrt(np.arange(self.k) + self.k)[:, None, None]
            covariance = (unlike * covariance).sum(axis=-3, keepdims=True)
        directions, _, _ = pt.linalg.svd(covariance)
        return directions.mT

    def _split(self, value: Any) -> list[Any]:
        """The volumes, shapes and orientations, each (..., 1 or K, width)."""
        value, parts, start = pt.as_tensor(value), [], 0
        for copies, width in self.shapes:
            places = start + np.arange(copies * width).reshape(copies, width)
            parts.append(value[..., places])
            start += copies * width
        return parts

    def backward(self, value: Any, *inputs: Any) -> Any:
        volume, shape, entries = self._split(value)
        d = len(self.scale)
        sd = pt.exp(volume + shape @ np.c_[np.eye(d - 1), -np.ones(d - 1)])
        places = np.eye(d * d)[self.is_free.ravel()]
        matrix = (entries @ places).reshape((*entries.shape[:-1], d, d))
        if self.structure.rotates:
            to_rows = (invert_lower(pt.linalg.cholesky(matrix @ matrix.mT)) @ matrix).mT
        else:
            to_rows = invert_lower(matrix + np.eye(d))
        root = self.scale @ (to_rows * sd[..., None, :])
        return root @ root.mT

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        """From the measure on which the prior is stated."""
        _, shape, entries = self._split(value)
        if self.structure.rotates:
            return -(entries**2).sum(axis=(-2, -1)) / 2
        d = len(self.scale)
        powers = 2.0 * (d - 1 - np.arange(d - 1)) * self.structure.correlated
        return (shape @ powers).sum(axis=-1)
