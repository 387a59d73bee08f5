"""Watermelons: row ~ Normal(mean, covariance), in any number of columns."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, fdtrc

from mixcheck.data import Array, Indices, InputError, Observations
from mixcheck.data.names import listed
from mixcheck.data.observations import has_gaps
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.family import Family, Finding, Given
from mixcheck.em.families.gaussian import foreign, gaps
from mixcheck.em.families.gaussian.kernels import accumulate, log_density, maximise, n_sums, score
from mixcheck.em.families.gaussian.parameters import CovarianceMatrix, MeanVector, on_diagonal
from mixcheck.em.families.gaussian.structures import COVARIANCES, FULL, Covariance
from mixcheck.em.families.gaussian.whitening import whitening
from mixcheck.em.families.m_steps import ClosedForm, Encoding
from mixcheck.em.families.parameters import Parameter, Parameters, Units

# A spurious component lies amid another, and has barely enough rows, or few and is thin.
ISOLATED = 1e-4  # the chance that another component throws a row as far as a real cluster
FEW_ROWS = 5  # times the least that a component needs
THIN = 0.1  # as a share of the other components' width in the same direction
RIDGE_EXCESS = 2.0  # times the data's variance, which the components' can't reach without a ridge
FEW_VALUES, ROWS_A_VALUE = 10, 3  # whole numbers so few, and so often repeated, may be codes
SCREENED_ROWS = 1000


@cache
def _kernels(structure: Covariance, d: int) -> ClosedForm:
    settings = pack(structure.compiled(d))
    return ClosedForm(log_density, accumulate, maximise, score, n_sums(d), settings)


@cache
def _parameters(structure: Covariance) -> dict[str, Parameter]:
    covariance = CovarianceMatrix(structure=structure, shared=structure.shared)
    return {"mean": MeanVector(), "covariance": covariance}


def _looks_coded(data: Observations, column: int) -> bool:
    for values in (data.values[:SCREENED_ROWS, column], data.values[:, column]):
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > min(FEW_VALUES, data.n_obs / ROWS_A_VALUE) or (distinct % 1).any():
            return False
    return True


@dataclass(frozen=True, init=False)
class Gaussian(Family):
    """Measurements. Its parameters are `mean` (K, d) and `covariance` (K, d, d).

    Parameters
    ----------
    covariance : "full"; "tied", the same in all components; "diag", with no correlations; or
        "spherical", with one variance for all columns too.
    """

    covariance: Covariance

    name: ClassVar = "gaussian"
    continuous: ClassVar = True
    other_forms: ClassVar = {"covariance": ("sd", "cholesky")}

    def __init__(self, covariance: Covariance | str = FULL) -> None:
        structure = (
            COVARIANCES.get(covariance.lower()) if isinstance(covariance, str) else covariance
        )
        if not isinstance(structure, Covariance):
            raise InputError(f"Unknown covariance {covariance!r}: use {', '.join(COVARIANCES)}.")
        object.__setattr__(self, "covariance", structure)  # as a frozen dataclass's __init__ does

    @property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return _parameters(self.covariance)

    @property
    def options(self) -> dict[str, str]:
        return {"covariance": self.covariance.name}

    def distribution(self, mean: Array, covariance: Array) -> Any:
        """Of each column by itself. The four methods below need the joint one."""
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
        mean, roots = parameters["mean"], np.linalg.cholesky(parameters["covariance"])
        values = rng.standard_normal((len(labels), mean.shape[1]))
        for k, root in enumerate(roots):
            values[labels == k] = mean[k] + values[labels == k] @ root.T
        return values

    def impute(
        self, parameters: Parameters, labels: Indices, values: Array, rng: np.random.Generator
    ) -> Array:
        """A draw of the whole row, less what the cells that are known predict of its error."""
        drawn = self.draw(parameters, labels, {}, rng)
        if self.covariance.correlated:
            for k, covariance in enumerate(parameters["covariance"]):
                own = labels == k
                drawn[own] += gaps.solve_seen(covariance, values[own] - drawn[own]) @ covariance
        return np.where(np.isnan(values), drawn, values)

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """By Hotelling's T², which allows for the error in a small component's estimates."""
        d, squared = values.shape[1], np.empty((len(sizes), len(values)))
        is_gappy = np.isnan(values).any(axis=1) & self.covariance.correlated
        for k, covariance in enumerate(parameters["covariance"]):
            offsets = values - parameters["mean"][k]
            whitened = np.linalg.inv(np.linalg.cholesky(covariance)) @ np.nan_to_num(offsets).T
            squared[k] = (whitened**2).sum(axis=0)
            solved = gaps.solve_seen(covariance, offsets[is_gappy])
            squared[k, is_gappy] = np.nansum(solved * offsets[is_gappy], axis=1)
        cells = np.maximum((~np.isnan(values)).sum(axis=1), 1) if has_gaps(values) else d
        pooled = np.full_like(sizes, sizes.sum()) if self.covariance.shared else sizes
        df = np.maximum(pooled - self.covariance.block(d), 1)
        scale = df / (pooled * (1 + 1 / sizes))
        return fdtrc(cells, df[:, None], scale[:, None] * squared / cells)

    def kernels(self, d: int) -> ClosedForm:
        return _kernels(self.covariance, d)

    def check(self, data: Observations) -> None:
        """Any numbers will do. `units` refuses those with no spread."""

    def units(self, data: Observations) -> Units:
        if data.has_gaps and self.covariance.correlated:
            gaps.check_pairs(data)
        return whitening(data, self.covariance)

    def rows_needed(self, d: int, k: int) -> int:
        return k + self.covariance.block(d) * (1 if self.covariance.shared else k)

    def encode(self, values: Array, units: Units) -> Array:
        return units.inverse @ np.subtract(values.T, units.centre[:, None], order="C")

    def encoding_with_gaps(self, units: Units) -> Encoding:
        return gaps.encoding(self.covariance, units)

    def views(self, values: Array, units: Units) -> list[Array]:
        if has_gaps(values):
            values = np.where(np.isnan(values), units.centre, values)
        whitened = self.encode(values, units)
        to_standardised = units.scale / units.sd[:, None]
        return [to_standardised @ whitened, whitened]

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        """Too few rows for a covariance; or, amid other rows, barely enough, or few and thin."""
        mean, covariance = parameters["mean"], parameters["covariance"]
        k, d = mean.shape
        if k == 1:
            return np.zeros(1, bool)
        least = 1 if self.covariance.shared else self.rows_needed(d, 1)
        spurious = sizes < least + 0.5  # it rounds to no more than the least
        for c in np.flatnonzero(~spurious & (sizes < FEW_ROWS * least)):
            others = np.arange(k) != c
            usual = np.einsum("k,kij", sizes[others] / sizes[others].sum(), covariance[others])
            thinnest = np.linalg.eigvals(np.linalg.solve(usual, covariance[c])).real.min()
            if thinnest < THIN**2 or sizes[c] < (least + 1) + 0.5:
                offset, precision = mean[others] - mean[c], np.linalg.pinv(covariance[others])
                distance = np.einsum("ki,kij,kj->k", offset, precision, offset)
                spurious[c] = distance.min() < chdtri(d, ISOLATED)
        return spurious

    def collapses_onto_ties(self, d: int) -> bool:
        return not self.covariance.shared and (d == 1 or not self.covariance.isotropic)

    def log_width(self, components: Array, d: int) -> float:
        """A mean's width goes as 1 / Wⱼⱼ, and that of each free entry below Wⱼⱼ as Wⱼⱼ."""
        log_diagonal = components[:, d:][:, on_diagonal(d)]
        distinct = log_diagonal[:1] if self.covariance.shared else log_diagonal
        entries_below = np.arange(d)[::-1] if self.covariance.correlated else np.zeros(d)
        return float((distinct @ entries_below).sum() - log_diagonal.sum())

    def spread_advice(self, wider: bool) -> str:
        return f"{self.covariance.name.capitalize()} covariances don't allow that: use full ones."

    def notes(self, data: Observations) -> list[str]:
        may_be_whole = np.flatnonzero(~(data.values[0] % 1 > 0)).tolist()
        coded = [data.columns[place] for place in may_be_whole if _looks_coded(data, place)]
        if not coded:
            return []
        return [
            f"Only a few whole values occur in {listed(coded)}, which a Gaussian suits poorly. Fit "
            "codes or ratings with --categorical, and leave a known class out with --columns."
        ]

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """Catch a fixed ridge: at any optimum, the components' variance is within the data's."""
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
        return foreign.with_covariance(given, k, d)

    def unscaled(self, parameters: Parameters, origin: Array, matrix: Array) -> Parameters:
        return foreign.unscaled(parameters, origin, matrix, self.covariance)

    def other_objective(self, parameters: Parameters, estimator: Any) -> str:
        return foreign.regulariser(estimator) or foreign.simpler(parameters, self.covariance)
