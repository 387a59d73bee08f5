"""What the Gaussian and the Student t share: a mean, and a matrix that shapes ellipses about it."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, fdtrc

from mixcheck.data import Array, Indices, Observations
from mixcheck.data.names import listed
from mixcheck.data.observations import has_gaps
from mixcheck.em.engine.native.compiled import Packed
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.family import Family
from mixcheck.em.families.gaussian import gaps
from mixcheck.em.families.gaussian.decomposed.m_step import Settings
from mixcheck.em.families.gaussian.decomposed.parameter import decomposition, matrix_kind
from mixcheck.em.families.gaussian.parameters import MeanVector, on_diagonal
from mixcheck.em.families.gaussian.structures import DEFAULT, VARIES, Covariance, structure_named
from mixcheck.em.families.gaussian.whitening import whitening
from mixcheck.em.families.m_steps import ClosedForm, Encoding, Kernel
from mixcheck.em.families.parameters import Parameter, Parameters, Units

# A spurious component lies amid another, and has barely enough rows, or few and is thin.
ISOLATED = 1e-4  # the chance that another component throws a row as far as a real cluster
FEW_ROWS = 5  # times the least that a component needs
THIN = 0.1  # as a share of the other components' width in the same direction
FEW_VALUES, ROWS_A_VALUE = 10, 3  # whole numbers so few, and so often repeated, may be codes
SCREENED_ROWS = 1000


@cache
def _parameters(matrix: str, structure: Covariance) -> dict[str, Parameter]:
    return {"mean": MeanVector(), matrix: matrix_kind(structure)}


def _looks_coded(data: Observations, column: int) -> bool:
    for values in (data.values[:SCREENED_ROWS, column], data.values[:, column]):
        distinct = np.unique(values[~np.isnan(values)])
        if len(distinct) > min(FEW_VALUES, data.n_obs / ROWS_A_VALUE) or (distinct % 1).any():
            return False
    return True


@dataclass(frozen=True, init=False)
class Elliptical(Family):
    """Its kernels work on whitened rows.

    Attributes
    ----------
    matrix : the name of the parameter (K, d, d), whose structure is `covariance`.
    """

    covariance: Covariance

    continuous: ClassVar = True
    is_transformable: ClassVar = True
    matrix: ClassVar[str]

    def __init__(self, covariance: Covariance | str = DEFAULT) -> None:
        structure = (
            covariance if isinstance(covariance, Covariance) else structure_named(covariance)
        )
        object.__setattr__(self, "covariance", structure)  # as a frozen dataclass's __init__ does

    @property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return _parameters(self.matrix, self.covariance)

    @property
    def options(self) -> dict[str, str]:
        return {"covariance": self.covariance.name}

    @abstractmethod
    def kernels(self, d: int) -> ClosedForm: ...

    def kernels_in(self, units: Units) -> ClosedForm:
        own = self.kernels(units.d)
        if self.covariance.is_decomposed:
            return own._replace(settings=self._settings(units))
        return own

    def _with_gaps(self, units: Units, log_density: Kernel, accumulate: Kernel) -> Encoding:
        """For kernels that read `gap_kernels.GappyRows`."""
        own = self.kernels(units.d)._replace(
            log_density=log_density, accumulate=accumulate, settings=self._settings(units)
        )
        return Encoding(partial(gaps.encode, units=units), own)

    def _settings(self, units: Units) -> Packed:
        """All that any of the kernels reads."""
        structure = self.covariance
        return pack(Settings(gaps.settings(structure, units), decomposition(structure, units)))

    @abstractmethod
    def ellipse_radius(self, parameters: Parameters, share: float) -> float:
        """The distance within which this share of a component lies, in two columns."""

    def inverse_df(self, parameters: Parameters) -> Array:
        """(K,): how heavy the tails are."""
        return np.zeros(len(parameters["mean"]))

    def normal_draw(
        self, parameters: Parameters, labels: Indices, rng: np.random.Generator, stretch: Array
    ) -> Array:
        """A Gaussian row for each label, `stretch` times as far from its mean."""
        mean, roots = parameters["mean"], np.linalg.cholesky(parameters[self.matrix])
        values = rng.standard_normal((len(labels), mean.shape[1]))
        values *= stretch[:, None]
        for k, root in enumerate(roots):
            values[labels == k] = mean[k] + values[labels == k] @ root.T
        return values

    def given_the_known(
        self, drawn: Array, parameters: Parameters, labels: Indices, values: Array
    ) -> Array:
        """Fill the gaps from draws of whole rows, less what known cells predict of the error."""
        if self.covariance.correlated:
            for k, matrix in enumerate(parameters[self.matrix]):
                own = labels == k
                drawn[own] += gaps.solve_seen(matrix, values[own] - drawn[own]) @ matrix
        return np.where(np.isnan(values), drawn, values)

    def squared_distances(self, parameters: Parameters, values: Array) -> Array:
        """(K, rows): Mahalanobis's, over the cells that each row has."""
        squared = np.empty((len(parameters["mean"]), len(values)))
        is_gappy = np.isnan(values).any(axis=1) & self.covariance.correlated
        for k, matrix in enumerate(parameters[self.matrix]):
            offsets = values - parameters["mean"][k]
            whitened = np.linalg.inv(np.linalg.cholesky(matrix)) @ np.nan_to_num(offsets).T
            squared[k] = (whitened**2).sum(axis=0)
            solved = gaps.solve_seen(matrix, offsets[is_gappy])
            squared[k, is_gappy] = np.nansum(solved * offsets[is_gappy], axis=1)
        return squared

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """By Hotelling's T², which allows for the error in a small component's estimates.

        That error makes the tails heavier, as a t's own df do.
        """
        d, squared = values.shape[1], self.squared_distances(parameters, values)
        cells = np.maximum((~np.isnan(values)).sum(axis=1), 1) if has_gaps(values) else d
        pooled = np.full_like(sizes, sizes.sum()) if self.covariance.shared else sizes
        df = np.maximum(pooled - self.covariance.block(d), 1)
        scale = df / (pooled * (1 + 1 / sizes))
        df /= 1 + df * self.inverse_df(parameters)
        return fdtrc(cells, df[:, None], scale[:, None] * squared / cells)

    def check(self, data: Observations) -> None:
        """Any numbers will do. `units` refuses those with no spread."""

    def units(self, data: Observations) -> Units:
        if data.has_gaps and self.covariance.correlated:
            gaps.check_pairs(data)
        return whitening(data, self.covariance)

    def rows_needed(self, d: int, k: int) -> int:
        return k + max(self.covariance.block(d), k * self.covariance.own_rows(d))

    def encode(self, values: Array, units: Units) -> Array:
        return units.inverse @ np.subtract(values.T, units.centre[:, None], order="C")

    def views(self, values: Array, units: Units) -> list[Array]:
        if has_gaps(values):
            values = np.where(np.isnan(values), units.centre, values)
        whitened = self.encode(values, units)
        to_standardised = units.scale / units.sd[:, None]
        return [to_standardised @ whitened, whitened]

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        """Too few rows for a covariance; or, amid other rows, barely enough, or few and thin."""
        mean, covariance = parameters["mean"], parameters[self.matrix]
        k, d = mean.shape
        if k == 1:
            return np.zeros(1, bool)
        least = 1 + self.covariance.own_rows(d)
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
        return (self.covariance.volume if d == 1 else self.covariance.shape) == VARIES

    def log_width(self, components: Array, d: int) -> float:
        """A mean's width goes as 1 / Wⱼⱼ, and that of each free entry below Wⱼⱼ as Wⱼⱼ."""
        log_diagonal = components[:, d + np.flatnonzero(on_diagonal(d))]
        if self.covariance.is_decomposed:  # whose parts are about as wide at any optimum
            return float(-log_diagonal.sum())
        distinct = log_diagonal[:1] if self.covariance.shared else log_diagonal
        entries_below = np.arange(d)[::-1] if self.covariance.correlated else np.zeros(d)
        return float((distinct @ entries_below).sum() - log_diagonal.sum())

    def spread_advice(self, wider: bool) -> str:
        return f"The {self.covariance.name} structure doesn't allow that: use full covariances."

    def notes(self, data: Observations) -> list[str]:
        may_be_whole = [place for place, x in enumerate(data.values[0].tolist()) if not x % 1 > 0]
        coded = [data.columns[place] for place in may_be_whole if _looks_coded(data, place)]
        if not coded:
            return []
        return [
            f"Only a few whole values occur in {listed(coded)}, which a density suits poorly. Fit "
            "codes or ratings with --categorical, and leave a known class out with --columns."
        ]
