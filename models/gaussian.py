"""The prior for Gaussian components, on whitened data.

    meanₖ ~ Normal(0, mean_sd² I)
    Σₖ ~ inverse-Wishart(b + extra_df, Ψ), times exp(−½ tr(F Σₖ⁻¹))
    Ψ ~ Wishart(b, scale · K^(−2/d) · I / b)

b is the size of a block of correlated columns: d for full and tied, and 1 for diag and spherical.
The shared Ψ learns the clusters' size, and is integrated out. F holds each column's squared
rounding step, and keeps a component from collapsing onto tied values.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Covariance, Gaussian, Mixture
from mixcheck.em.compiled import helper, kernel
from mixcheck.em.covariances import (
    CORRELATED,
    ISOTROPIC,
    SHARED,
    add_covariance_score,
    diagonal_entries,
    dimension,
    entry,
    first,
    invert_root,
    maximise_covariances,
    whitener,
)
from mixcheck.em.family import FROM_STATISTICS, LOG_PRIOR, Indices
from mixcheck.em.gaussian_steps import scatter_about
from mixcheck.models.prior import Prior, PriorKernels

MEAN_PRECISION, DF, SCALE_PRECISION, FLOOR = range(3, 7)  # places in the kernels' settings


class CovariancePrior(NamedTuple):
    structure: Covariance
    block: int  # b
    df: float
    scale_precision: float  # Ψ ~ Wishart(b, I / this)
    floor: Array  # F, whitened

    def jacobian_powers(self, row: Indices) -> Array:
        """Wᵢᵢ's power in the Jacobians from log Wᵢᵢ to the precision, and on to the covariance."""
        return np.minimum(row + 1, self.block) + 1 - 2.0 * (self.block + 1)


@helper
def _add_outer(component: Array, d: int, settings: Array, factor: float, out: Array) -> None:
    """out += factor · WᵀW, for W packed with its diagonal as it is."""
    for m in range(d):
        for i in range(first(settings, m), m + 1):
            left = factor * component[entry(d, m, i)]
            for j in range(first(settings, i), i + 1):
                out[entry(d, i, j)] += left * component[entry(d, m, j)]


@helper
def _precision(component: Array, d: int, settings: Array) -> Array:
    root, out = np.empty(len(component)), np.zeros(len(component))
    for i in range(d):
        for j in range(first(settings, i), i + 1):
            root[entry(d, i, j)] = whitener(component, d, i, j)
    _add_outer(root, d, settings, 1.0, out)
    return out


@helper
def _pseudo_observations(table: Array, settings: Array, scatter: Array, sizes: Array) -> float:
    """Add the scatter and sizes that the covariances' prior is worth, and return its log."""
    k, d = sizes.shape
    block = d if settings[CORRELATED] else 1
    copies = k if settings[SHARED] else 1  # a tied or spherical variance counts once, however
    columns = d if settings[ISOTROPIC] else 1  # many entries of the table repeat it
    total, value = np.zeros(table.shape[1]), 0.0
    for c in range(k):
        precision = _precision(table[c], d, settings)
        for i in range(d):
            size = (settings[DF] - block + min(i + 1, block)) / (copies * columns)
            sizes[c, i] += size
            value += size * table[c, entry(d, i, i)]
            for j in range(first(settings, i), i + 1):
                at, floor = entry(d, i, j), settings[FLOOR + i * d + j] / copies
                total[at] += precision[at] / copies
                scatter[c, at] += floor
                value -= floor * precision[at] / (2 if i == j else 1)
    # Given the precisions, Ψ ~ Wishart(df, (I · scale_precision + their sum)⁻¹).
    df, root = (block + settings[DF] * k / copies) / columns, np.empty(len(total))
    for i in range(d):
        total[entry(d, i, i)] += settings[SCALE_PRECISION]
    invert_root(total, d, settings, root)
    for i in range(d):
        value += df * np.log(root[entry(d, i, i)])
    for c in range(k):
        _add_outer(root, d, settings, df / copies, scatter[c])
    return value


@kernel(LOG_PRIOR)
def log_prior(table: Array, settings: Array, gradient: Array) -> float:
    d = dimension(table)
    scatter, sizes = np.zeros(table.shape), np.zeros((len(table), d))
    value = _pseudo_observations(table, settings, scatter, sizes)
    add_covariance_score(table, scatter, sizes, settings, gradient)
    for k in range(len(table)):
        for i in range(d):
            value -= settings[MEAN_PRECISION] * table[k, i] ** 2 / 2
            gradient[k, i] -= settings[MEAN_PRECISION] * table[k, i]
    return value


@kernel(FROM_STATISTICS)
def maximise(table: Array, settings: Array, statistics: Array, out: Array) -> None:
    """First the means given the covariances, then the covariances given the means."""
    k, d = len(table), dimension(table)
    sizes, root = np.empty((k, d)), np.empty(table.shape[1])
    for c in range(k):
        # mean = m − τ (size · Σ⁻¹ + τI)⁻¹ m, for the rows' own mean m and the prior's precision τ.
        size, joint = statistics[c, -1], _precision(table[c], d, settings)
        own = np.empty(d)
        for i in range(d):
            own[i] = out[c, i] = table[c, i] + (statistics[c, i] / size if size else 0.0)
            sizes[c, i] = size
            for j in range(first(settings, i), i + 1):
                joint[entry(d, i, j)] *= size
            joint[entry(d, i, i)] += settings[MEAN_PRECISION]
        invert_root(joint, d, settings, root)
        for i in range(d):
            z = 0.0
            for j in range(first(settings, i), i + 1):
                z += root[entry(d, i, j)] * own[j]
            for j in range(first(settings, i), i + 1):
                out[c, j] -= settings[MEAN_PRECISION] * root[entry(d, i, j)] * z
    scatter = scatter_about(out, table, settings, statistics)
    _pseudo_observations(table, settings, scatter, sizes)
    maximise_covariances(scatter, sizes, settings, out)


def rounding_steps(values: Array) -> Array:
    """The least gap between two values of each column."""
    return np.array([np.diff(np.unique(column)).min() for column in values.T])


@dataclass(frozen=True, kw_only=True)
class GaussianPrior(Prior):
    concentration: float = 4.0
    mean_sd: float = 2.0  # in standard deviations of the data
    extra_df: float = 2.0  # more pulls the covariances towards one another
    scale: float = 1.0  # multiplies the size that a cluster's covariance is expected to have
    floor: float = 1.0  # multiplies F

    family: ClassVar = "gaussian"
    kernels: ClassVar = PriorKernels(log_prior, maximise)
    may_be_zero: ClassVar = ("extra_df", "floor")

    def covariance_prior(self, mixture: Mixture) -> CovariancePrior:
        assert isinstance(mixture.family, Gaussian)
        structure, whiten = mixture.family.covariance, mixture.units.inverse
        block = mixture.d if structure.correlated else 1
        expected = self.scale * mixture.k ** (-2 / mixture.d)
        floor = (whiten * self.floor * rounding_steps(mixture.rows.values) ** 2) @ whiten.T
        df = block + self.extra_df
        return CovariancePrior(structure, block, df, block / expected, structure.constrain(floor))

    def settings(self, mixture: Mixture) -> Array:
        prior = self.covariance_prior(mixture)
        return np.array([self.mean_sd**-2, prior.df, prior.scale_precision, *prior.floor.ravel()])

    def log_jacobian(self, mixture: Mixture, components: Array) -> Array:
        prior, d = self.covariance_prior(mixture), mixture.d
        component, row = np.nonzero(mixture.entries["covariance"].diagonal(0, 1, 2))
        log_diagonal = components[:, component, diagonal_entries(d)[row]]
        return log_diagonal @ prior.jacobian_powers(row)

    def split(self, values: Array) -> tuple[Array, dict[str, Array]]:
        return values, {}

    def declare(self, mixture: Mixture, constants: dict[str, Any]) -> Any:
        import pymc as pm

        from mixcheck.models.distributions import Whiten, covariances

        units = mixture.units
        mean = pm.MvNormal(
            "mean",
            mu=units.centre,
            chol=self.mean_sd * units.scale,
            dims=("cluster", "feature"),
            default_transform=Whiten(units),
        )
        covariance = covariances(mixture.k, units, self.covariance_prior(mixture))
        return pm.MvNormal.dist(mu=mean, cov=covariance)

    def formulas(self, mixture: Mixture) -> list[str]:
        prior = self.covariance_prior(mixture)
        steps = ", ".join(f"{step:.3g}" for step in rounding_steps(mixture.rows.values))
        return [
            f"meanₖ ~ Normal(0, {self.mean_sd:g}² I), on whitened data",
            f"Σₖ ({prior.structure.name}) ~ inverse-Wishart({prior.df:g}, Ψ) · exp(−½ tr(F Σₖ⁻¹))",
            f"Ψ ~ Wishart({prior.block}, {1 / prior.scale_precision:.3g} I), shared by all",
            f"F = {self.floor:g} × the squares of the columns' rounding steps ({steps})",
            "row ~ Σₖ weightₖ · Normal(meanₖ, Σₖ)",
        ]
