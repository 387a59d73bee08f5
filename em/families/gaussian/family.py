"""Watermelons: row ~ Normal(mean, covariance), in any number of columns."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from scipy.special import chdtri

from mixcheck.data import Array, Indices, Observations
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.family import Finding, Given
from mixcheck.em.families.gaussian import foreign, gap_kernels, gaps
from mixcheck.em.families.gaussian.decomposed import m_step as decomposed
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.families.gaussian.kernels import accumulate, log_density, maximise, n_sums, score
from mixcheck.em.families.gaussian.structures import Covariance
from mixcheck.em.families.m_steps import ClosedForm, Encoding
from mixcheck.em.families.parameters import Parameters, Units

RIDGE_EXCESS = 2.0  # times the data's variance, which the components' can't reach without a ridge


@cache
def _kernels(structure: Covariance, d: int) -> ClosedForm:
    settings = pack(structure.compiled(d))
    m_step = decomposed.maximise if structure.is_decomposed else maximise
    return ClosedForm(log_density, accumulate, m_step, score, n_sums(d), settings)


@dataclass(frozen=True, init=False)
class Gaussian(Elliptical):
    """Measurements. Its parameters are `mean` (K, d) and `covariance` (K, d, d).

    Parameters
    ----------
    covariance : "full"; "tied", the same in all components; "diag", with no correlations;
        "spherical", with one variance for all columns too; or any of mclust's 14 codes, such as
        "VVE".
    """

    name: ClassVar = "gaussian"
    matrix: ClassVar = "covariance"
    other_forms: ClassVar = {"covariance": ("sd", "cholesky")}
    wider: ClassVar = "student-t"

    def distribution(self, mean: Array, covariance: Array) -> Any:
        """Of each column by itself. The methods below need the joint one."""
        from scipy.stats import norm  # slow to import, and a plain fit never asks

        return norm(mean, np.sqrt(covariance.diagonal(0, -2, -1)))

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        from scipy import stats

        log_density = np.zeros((len(parameters["mean"]), len(values)))
        for is_seen, rows in gaps.by_pattern(values):
            seen = values[rows][:, is_seen]
            roots = np.linalg.cholesky(parameters["covariance"][:, is_seen][:, :, is_seen])
            for k, mean in enumerate(parameters["mean"][:, is_seen]):
                # From its root, SciPy doesn't take a covariance in unlike units for a singular one.
                covariance = stats.Covariance.from_cholesky(roots[k])
                log_density[k, rows] = stats.multivariate_normal.logpdf(seen, mean, covariance)
        return log_density

    def draw(
        self, parameters: Parameters, labels: Indices, given: Given, rng: np.random.Generator
    ) -> Array:
        return self.normal_draw(parameters, labels, rng, stretch=np.ones(len(labels)))

    def impute(
        self, parameters: Parameters, labels: Indices, values: Array, rng: np.random.Generator
    ) -> Array:
        drawn = self.draw(parameters, labels, {}, rng)
        return self.given_the_known(drawn, parameters, labels, values)

    def ellipse_radius(self, parameters: Parameters, share: float) -> float:
        return float(np.sqrt(chdtri(2, 1 - share)))

    def kernels(self, d: int) -> ClosedForm:
        return _kernels(self.covariance, d)

    def encoding_with_gaps(self, units: Units) -> Encoding:
        return self._with_gaps(units, gap_kernels.log_density, gap_kernels.accumulate)

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """Catch a fixed ridge: at any optimum, the components' variance is within the data's."""
        if self.covariance.is_decomposed:  # whose constraints can do the same
            return []
        within = parameters["weight"] @ parameters["covariance"].diagonal(0, 1, 2)
        excess = within / self.units(data).sd ** 2
        excess[data.missing_cells > 0] = 0  # the cells that were seen may be the narrower ones
        if excess.max() < RIDGE_EXCESS:
            return []
        column = int(excess.argmax())
        message = (
            f"The estimate's variance in {data.columns[column]!r} is {excess[column]:,.0f} times "
            "that of all the data. A fixed ridge, such as scikit-learn's reg_covar, does this to "
            "data in small units. Standardise the columns, or set the ridge to 0."
        )
        return [Finding("different-model", message)]

    def from_estimator(self, estimator: Any) -> Parameters | None:
        return foreign.from_scikit_learn(estimator, self.covariance)

    def from_other_forms(self, given: Parameters, k: int, d: int) -> Parameters:
        return foreign.with_matrices(given, self.matrix, k, d)

    def unscaled(self, parameters: Parameters, origin: Array, matrix: Array) -> Parameters:
        return foreign.unscaled(parameters, origin, matrix, self.covariance)

    def other_objective(self, parameters: Parameters, estimator: Any) -> str:
        return foreign.regulariser(estimator) or foreign.simpler(parameters, self.covariance)
