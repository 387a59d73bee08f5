"""The prior for Gaussian components, on whitened data.

    meanₖ ~ Normal(0, mean_sd² I)
    Σₖ ~ inverse-Wishart(b + extra_df, Ψ), times exp(−½ tr(F Σₖ⁻¹))
    Ψ ~ Wishart(b, scale · K^(−2/d) · I / b)

b is the size of a block of correlated columns: d for full and tied, and 1 for diag and spherical.
The shared Ψ learns the clusters' size, and is integrated out. F holds each column's squared
rounding step, and keeps a component from collapsing onto tied values.

With Ψ integrated out, ν = b + extra_df and Pₖ = Σₖ⁻¹, the density is

    Πₖ |Pₖ|^(ν/2) · exp(−½ tr(F Pₖ)) / |Σₖ Pₖ + b · K^(2/d) / scale · I|^((b + K ν)/2)

on the measure that no change of coordinates alters. A decomposed structure has that same density on
its own matrices, with b = d where its axes shear, and else 1.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Covariance, Mixture
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.families.m_steps import Kernel
from mixcheck.em.families.parameters import Units
from mixcheck.models.families.distributions import Distribution
from mixcheck.models.families.gaussian import augmentation, conditionals, decomposed_conditionals
from mixcheck.models.families.gaussian.kernels import (
    Hyperparameters,
    add_pseudo_statistics,
    log_prior,
)
from mixcheck.models.families.prior import Prior, PriorKernels


def rounding_steps(values: Array) -> Array:
    """The least gap between two values of each column."""
    return np.array([np.nanmin(np.diff(np.unique(column))) for column in values.T])


@dataclass(frozen=True, eq=False)
class WhitenedNormal(Distribution):
    sd: float
    units: Units

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        from mixcheck.models.families.gaussian.pymc_variables import means

        return means(name, dims, self.sd, self.units)

    def describe(self, name: str) -> list[str]:
        return [f"{name} ~ Normal(0, {self.sd:g}² I), on whitened data"]


@dataclass(frozen=True, eq=False)
class SharedScaleInverseWishart(Distribution):
    numbers: Hyperparameters
    structure: Covariance
    floor: float
    mixture: Mixture

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        from mixcheck.models.families.gaussian.pymc_variables import covariances

        mixture = self.mixture
        return covariances(name, dims, mixture.k, mixture.units, self.structure, self.numbers)

    def describe(self, name: str) -> list[str]:
        numbers, structure = self.numbers, self.structure.name
        steps = ", ".join(f"{step:.3g}" for step in rounding_steps(self.mixture.rows.values))
        floor = f"F = {self.floor:g} × the squares of the columns' rounding steps ({steps})"
        if self.structure.is_decomposed:
            total_df = numbers.block + self.mixture.k * numbers.df
            return [
                f"{name} = Σₖ ({structure}) ∝ Πₖ |Σₖ|^(−{numbers.df:g}/2) · exp(−½ tr(F Σₖ⁻¹)) / "
                f"|Σₖ Σₖ⁻¹ + {numbers.scale_precision:.3g} I|^({total_df:g}/2), on whitened data",
                "That is a density on log volumes, log shapes and uniform orientations",
                floor,
            ]
        return [
            f"{name} = Σₖ ({structure}) ~ inverse-Wishart({numbers.df:g}, Ψ) · exp(−½ tr(F Σₖ⁻¹))",
            f"Ψ ~ Wishart({numbers.block}, {1 / numbers.scale_precision:.3g} I), shared by all",
            floor,
        ]


@dataclass(frozen=True, kw_only=True)
class GaussianPrior(Prior):
    """A normal prior on the means, and inverse-Wisharts whose scale is learnt on the covariances.

    Parameters
    ----------
    concentration : of the symmetric Dirichlet on the weights.
    mean_sd : of the means, in standard deviations of the data.
    extra_df : more pulls the covariances towards one another.
    scale : multiplies the size that a cluster's covariance is expected to have.
    floor : multiplies the term that keeps a variance above its column's rounding step.
    """

    concentration: float = 4.0
    mean_sd: float = 2.0
    extra_df: float = 2.0
    scale: float = 1.0
    floor: float = 1.0

    family: ClassVar = "gaussian"
    lowest: ClassVar = {"extra_df": 0, "floor": 0}

    def hyperparameters(self, mixture: Mixture) -> Hyperparameters:
        structure, whiten = _family(mixture).covariance, mixture.units.inverse
        block, expected = _block(structure, mixture.d), self.scale * mixture.k ** (-2 / mixture.d)
        # Where W's entries are the free parameters, their Jacobian is among its diagonal's powers.
        rows = np.minimum(np.arange(mixture.d) + 1, block)
        if structure.is_decomposed:
            rows[:] = block
        floor = (whiten * self.floor * rounding_steps(mixture.rows.values) ** 2) @ whiten.T
        return Hyperparameters(
            structure=structure.compiled(mixture.d),
            mean_precision=self.mean_sd**-2,
            block=block,
            df=block + self.extra_df,
            scale_precision=block / expected,
            floor=structure.constrain(floor),
            rows=rows + self.extra_df,
        )

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        numbers, structure = self.hyperparameters(mixture), _family(mixture).covariance
        return {
            "mean": WhitenedNormal(self.mean_sd, mixture.units),
            _family(mixture).matrix: SharedScaleInverseWishart(
                numbers, structure, self.floor, mixture
            ),
        }

    def kernels(self, mixture: Mixture) -> PriorKernels:
        settings = pack(self.hyperparameters(mixture))
        draw, augment = self._draw(mixture), augmentation.augment if mixture.data.has_gaps else None
        return PriorKernels(log_prior, add_pseudo_statistics, settings, draw, augment)

    def _draw(self, mixture: Mixture) -> Kernel | None:
        structure = _family(mixture).covariance
        if structure.rotates and self.extra_df % 1:  # Ψ may be singular, which needs whole df
            return None
        return decomposed_conditionals.draw if structure.is_decomposed else conditionals.draw

    def likelihood(self, mean: Any, covariance: Any) -> Any:
        from mixcheck.models.families.gaussian.pymc_densities import normal_components

        return normal_components(mean, covariance)

    def marginal_log_density(self, values: Any, is_seen: Any, mean: Any, covariance: Any) -> Any:
        from mixcheck.models.families.gaussian.pymc_densities import marginal_log_density

        return marginal_log_density(values, is_seen, mean, covariance)


def _block(structure: Covariance, d: int) -> int:
    """Along axes that rotate, the variances are as independent as those of a diagonal matrix."""
    return 1 if structure.rotates else structure.block(d)


def _family(mixture: Mixture) -> Elliptical:
    assert isinstance(mixture.family, Elliptical)
    return mixture.family
