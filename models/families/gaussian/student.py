"""The prior for Student t components: the Gaussian's on means and scales, and one on df."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import Packed, helper
from mixcheck.em.engine.native.packing import pack, unpack
from mixcheck.em.families.gaussian.student_kernels import (
    CURVATURE,
    PRECISE_ROWS,
    SLOPE,
    TAIL,
    as_gaussian,
)
from mixcheck.em.families.m_steps import Kernel
from mixcheck.models.families.distributions import Distribution, InverseGamma
from mixcheck.models.families.gaussian import conditionals, decomposed_conditionals, kernels
from mixcheck.models.families.gaussian.augmentation import augment_student
from mixcheck.models.families.gaussian.prior import GaussianPrior
from mixcheck.models.families.prior import PriorKernels

gaussian_log_prior = helper(kernels.log_prior)
add_gaussian_statistics = helper(kernels.add_pseudo_statistics)
draw_gaussian, draw_parts = helper(conditionals.draw), helper(decomposed_conditionals.draw)
df_prior = helper(InverseGamma.at)


class Settings(NamedTuple):
    gaussian: Packed
    df_shape: float
    df_scale: float


def log_prior(components: Array, settings: Packed, gradient: Array) -> float:
    prior = unpack(Settings, settings)
    of_df = df_prior(components[0, TAIL], prior.df_shape, prior.df_scale)
    gradient[0, TAIL] += of_df.slope
    return of_df.value + gaussian_log_prior(
        components[:, :TAIL], prior.gaussian, gradient[:, :TAIL]
    )


def add_pseudo_statistics(expected: Expected, settings: Packed) -> None:
    prior, gaussian = unpack(Settings, settings), as_gaussian(expected)
    add_gaussian_statistics(gaussian, prior.gaussian)
    for k in range(len(gaussian.size)):  # which that keeps above 0
        expected.sums[k, PRECISE_ROWS] = gaussian.size[k]
    of_df = df_prior(expected.components[0, TAIL], prior.df_shape, prior.df_scale)
    expected.sums[0, SLOPE] += of_df.slope
    expected.sums[0, CURVATURE] += of_df.curvature


def draw(expected: Expected, settings: Packed, rng: Generator, out: Array) -> None:
    draw_gaussian(as_gaussian(expected), unpack(Settings, settings).gaussian, rng, out[:, :TAIL])
    _keep_df(expected, out)


def draw_decomposed(expected: Expected, settings: Packed, rng: Generator, out: Array) -> None:
    draw_parts(as_gaussian(expected), unpack(Settings, settings).gaussian, rng, out[:, :TAIL])
    _keep_df(expected, out)


@helper
def _keep_df(expected: Expected, out: Array) -> None:
    """The rows' precisions would all but fix it, so the chain moves it without them."""
    for k in range(len(out)):
        out[k, TAIL] = expected.components[k, TAIL]


WITH_DF: dict[Kernel, Kernel] = {
    conditionals.draw: draw,
    decomposed_conditionals.draw: draw_decomposed,
}


@dataclass(frozen=True, kw_only=True)
class StudentTPrior(GaussianPrior):
    """`GaussianPrior`, whose numbers it has too, and df ~ inverse-Gamma(df_shape, df_scale).

    Parameters
    ----------
    df_shape, df_scale : by default 95% of the prior lies between 1.1 and 25. Its tail is so long
        that data which look normal are believed.
    """

    df_shape: float = 2.0
    df_scale: float = 6.0

    family: ClassVar = "student-t"

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        return super().distributions(mixture) | {"df": InverseGamma(self.df_shape, self.df_scale)}

    def kernels(self, mixture: Mixture) -> PriorKernels:
        gaussian = super().kernels(mixture)
        settings = pack(Settings(gaussian.settings, self.df_shape, self.df_scale))
        with_df = gaussian.draw and WITH_DF[gaussian.draw]
        return PriorKernels(log_prior, add_pseudo_statistics, settings, with_df, augment_student)

    def likelihood(self, mean: Any, scale: Any, df: Any) -> Any:  # type: ignore[override]
        from mixcheck.models.families.gaussian.pymc_densities import t_components

        return t_components(mean, scale, df)

    def marginal_log_density(  # type: ignore[override]
        self, values: Any, is_seen: Any, mean: Any, scale: Any, df: Any
    ) -> Any:
        from mixcheck.models.families.gaussian.pymc_densities import marginal_t_log_density

        return marginal_t_log_density(values, is_seen, mean, scale, df)
