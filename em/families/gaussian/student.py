"""Heavy tails: row ~ Student t(df, mean, scale), in any number of columns."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import fdtri

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.family import Given
from mixcheck.em.families.gaussian import foreign, gaps, student_kernels
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.families.gaussian.kernels import n_sums
from mixcheck.em.families.m_steps import ClosedForm, Encoding
from mixcheck.em.families.parameters import DegreesOfFreedom, Parameter, Parameters, Units

AS_GOOD_AS_NORMAL = 1e12  # degrees of freedom, for functions that can't take infinitely many


def _finite_df(parameters: Parameters) -> Array:
    return np.minimum(parameters["df"], AS_GOOD_AS_NORMAL)


@dataclass(frozen=True, init=False)
class StudentT(Elliptical):
    """Measurements with heavy tails. Its parameters are `mean` (K, d), `scale` (K, d, d) and `df`.

    `df` (K,) is the same for every component. Where it is infinite, they are Gaussian.

    Parameters
    ----------
    covariance : the structure of the scale matrices, as in `Gaussian`.
    """

    name: ClassVar = "student-t"
    matrix: ClassVar = "scale"
    other_forms: ClassVar = {"scale": ("sd", "cholesky")}

    @property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return super().parameters | {"df": DegreesOfFreedom(shared=True)}

    def kernels(self, d: int) -> ClosedForm:
        is_decomposed = self.covariance.is_decomposed
        return ClosedForm(
            student_kernels.log_density,
            student_kernels.accumulate,
            student_kernels.maximise_decomposed if is_decomposed else student_kernels.maximise,
            student_kernels.score,
            n_sums(d) + student_kernels.MORE_SUMS,
            pack(self.covariance.compiled(d)),
            may_overshoot=True,
        )

    def encoding_with_gaps(self, units: Units) -> Encoding:
        kernels = student_kernels.log_density_with_gaps, student_kernels.accumulate_with_gaps
        return self._with_gaps(units, *kernels)

    def guess(self, values: Array) -> dict[str, float]:
        return {"df": 10}

    def distribution(self, mean: Array, scale: Array, df: Array) -> Any:
        """Of each column by itself."""
        from scipy.stats import t  # slow to import, and a plain fit never asks

        return t(df, mean, np.sqrt(scale.diagonal(0, -2, -1)))

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        from scipy.stats import multivariate_t

        log_density = np.zeros((len(parameters["mean"]), len(values)))
        for is_seen, rows in gaps.by_pattern(values):
            roots = np.linalg.cholesky(parameters["scale"][:, is_seen][:, :, is_seen])
            for k, mean in enumerate(parameters["mean"][:, is_seen]):
                # Whitened, as SciPy would take a scale in unlike units for a singular one.
                z = np.linalg.solve(roots[k], (values[rows][:, is_seen] - mean).T).T
                standard = multivariate_t.logpdf(z, np.zeros(len(mean)), df=parameters["df"][k])
                log_density[k, rows] = standard - np.log(roots[k].diagonal()).sum()
        return log_density

    def largest_term(self, parameters: Parameters, values: Array) -> float:
        return float(np.nan_to_num(parameters["df"], posinf=0).max())

    def inverse_df(self, parameters: Parameters) -> Array:
        return 1 / parameters["df"]

    def ellipse_radius(self, parameters: Parameters, share: float) -> float:
        return float(np.sqrt(2 * fdtri(2, _finite_df(parameters)[0], share)))

    def draw(
        self, parameters: Parameters, labels: Indices, given: Given, rng: np.random.Generator
    ) -> Array:
        df = _finite_df(parameters)[labels]
        return self.normal_draw(parameters, labels, rng, np.sqrt(df / rng.chisquare(df)))

    def impute(
        self, parameters: Parameters, labels: Indices, values: Array, rng: np.random.Generator
    ) -> Array:
        """A row whose known cells lie far out has wider unknown ones."""
        df, cells = _finite_df(parameters)[labels], (~np.isnan(values)).sum(axis=1)
        squared = self.squared_distances(parameters, values)[labels, np.arange(len(labels))]
        stretch = np.sqrt((df + squared) / rng.chisquare(df + cells))
        drawn = self.normal_draw(parameters, labels, rng, stretch)
        return self.given_the_known(drawn, parameters, labels, values)

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        """Nearly normal scores (Wallace, 1959), since a t's own moments may be infinite."""
        sd = np.sqrt(parameters["scale"].diagonal(0, 1, 2))
        t = (values.T - parameters["mean"][..., None]) / sd[..., None]
        df = _finite_df(parameters)[:, None, None]
        return np.sign(t) * np.sqrt(df * np.log1p(t**2 / df)) * (8 * df + 1) / (8 * df + 3)

    def from_other_forms(self, given: Parameters, k: int, d: int) -> Parameters:
        return foreign.with_matrices(given, self.matrix, k, d)
