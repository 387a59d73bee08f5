"""Watermelons: row ~ Normal(mean, covariance), in any dimension."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import chdtri, fdtrc

from mixcheck.data import Array, InputError, Observations
from mixcheck.em import gaussian_forms as forms
from mixcheck.em import gaussian_steps as steps
from mixcheck.em.covariances import (
    COVARIANCES,
    FULL,
    Covariance,
    diagonal_entries,
    lower,
    whiteners,
)
from mixcheck.em.family import Family, Finding, Indices, Kernels, Parameters, Units
from mixcheck.em.whitening import whitening

THIN = 0.1  # a needle's width, as a share of the other components' in the same direction
FEW_ROWS = 5  # a needle has fewer rows than this many times the least that it needs
ISOLATED = 1e-4  # the chance that another component throws a row as far as a real cluster


def _whitened_root(covariance: Array, units: Units) -> Array:
    """A singular covariance is nudged, so that a collapsed estimate is judged and not refused."""
    try:
        return units.inverse @ np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        whitened = units.inverse @ covariance @ units.inverse.T
    least, *_, most = np.repeat(np.linalg.eigvalsh(whitened).T, 2, axis=0)
    if (least < -1e-6 * most).any():
        raise InputError("Each covariance must be positive definite.")
    nudge = np.maximum(0, 1e-14 * most + 1e-20 - least)
    return np.linalg.cholesky(whitened + nudge[:, None, None] * np.eye(len(units.centre)))


@dataclass(frozen=True, init=False)
class Gaussian(Family):
    """`covariance` is "full", "tied", "diag" or "spherical". Results are always (K, d, d)."""

    covariance: Covariance

    name: ClassVar = "gaussian"
    dims: ClassVar = {"mean": ("feature",), "covariance": ("feature", "other_feature")}
    other_forms: ClassVar = {"covariance": ("sd", "cholesky")}
    kernels: ClassVar = Kernels(steps.log_density, steps.accumulate, steps.maximise, steps.score)
    continuous: ClassVar = True

    def __init__(self, covariance: Covariance | str = FULL) -> None:
        if not isinstance(covariance, Covariance) and covariance not in COVARIANCES:
            raise InputError(f"Unknown covariance {covariance!r}: use {', '.join(COVARIANCES)}.")
        structure = COVARIANCES[covariance] if isinstance(covariance, str) else covariance
        object.__setattr__(self, "covariance", structure)

    @property
    def options(self) -> dict[str, str]:
        return {"covariance": self.covariance.name}

    @property
    def settings(self) -> Array:
        structure = self.covariance
        return np.array([structure.shared, structure.correlated, structure.isotropic], float)

    def check(self, data: Observations) -> Observations:
        return data

    def units(self, data: Observations) -> Units:
        return whitening(data, self.covariance)

    def rows_needed(self, d: int, k: int) -> int:
        for_spread = d if self.covariance.correlated else 1
        return k + for_spread * (1 if self.covariance.shared else k)

    def encode(self, values: Array, units: Units) -> Array:
        return units.inverse @ np.subtract(values.T, units.centre[:, None], order="C")

    def views(self, values: Array, units: Units) -> list[Array]:
        whitened = self.encode(values, units)
        to_standardised = units.scale / np.linalg.norm(units.scale, axis=1)[:, None]
        return [to_standardised @ whitened, whitened]

    def check_parameters(self, parameters: Parameters) -> None:
        if not self.covariance.holds(parameters["covariance"]):
            raise InputError(
                f"These covariances aren't symmetric and {self.covariance.name}, as the model's "
                "are. Check them, or choose their structure with --covariance."
            )

    def _allowed(self, covariance: Array) -> Array:
        return self.covariance.constrain(covariance + covariance.mT) / 2

    def to_components(self, parameters: Parameters, units: Units) -> Array:
        whitener = np.linalg.inv(_whitened_root(self._allowed(parameters["covariance"]), units))
        d = len(units.centre)
        diagonal = whitener.reshape(-1, d * d)[:, :: d + 1]
        np.log(diagonal, out=diagonal)
        mean = (parameters["mean"] - units.centre) @ units.inverse.T
        return np.concatenate([mean, whitener[:, lower(d)]], axis=1)

    def to_parameters(self, components: Array, units: Units) -> Parameters:
        d = len(units.centre)
        root = units.scale @ np.linalg.inv(whiteners(components, d))
        mean = units.centre + components[..., :d] @ units.scale.T
        return {"mean": mean, "covariance": root @ root.mT}

    def slots(self, k: int, d: int) -> Indices:
        spread = self.covariance.slots(k, d)
        return np.hstack([np.arange(k * d).reshape(k, d), np.where(spread < 0, -1, spread + k * d)])

    def free_entries(self, k: int, d: int) -> dict[str, NDArray[np.bool_]]:
        slots = self.covariance.slots(k, d)
        labels, first = np.unique(slots, return_index=True)
        component, position = np.unravel_index(first[labels >= 0], slots.shape)
        i, j = np.tril_indices(d)
        covariance = np.zeros((k, d, d), bool)
        covariance[component, j[position], i[position]] = True
        return {"mean": np.ones((k, d), bool), "covariance": covariance}

    def draw(
        self, parameters: Parameters, labels: Indices, rng: np.random.Generator, like: Array | None
    ) -> Array:
        mean, roots = parameters["mean"], np.linalg.cholesky(parameters["covariance"])
        values = rng.standard_normal((len(labels), mean.shape[1]))
        for k, root in enumerate(roots):
            values[labels == k] = mean[k] + values[labels == k] @ root.T
        return values

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        from scipy import stats

        # From its root, SciPy doesn't take a covariance in very unlike units for a singular one.
        roots = map(stats.Covariance.from_cholesky, np.linalg.cholesky(parameters["covariance"]))
        components = zip(parameters["mean"], roots, strict=True)
        each = [stats.multivariate_normal.logpdf(values, mean, root) for mean, root in components]
        return np.reshape(each, (-1, len(values)))

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        sd = np.sqrt(parameters["covariance"].diagonal(0, 1, 2))
        return (values.T - parameters["mean"][..., None]) / sd[..., None]

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """By Hotelling's T², which allows for the error in a small component's estimates."""
        d, covariance = values.shape[1], parameters["covariance"]
        offsets = values.T - parameters["mean"][..., None]
        squared = ((np.linalg.inv(np.linalg.cholesky(covariance)) @ offsets) ** 2).sum(axis=1)
        pooled = np.full_like(sizes, sizes.sum()) if self.covariance.shared else sizes
        df = np.maximum(pooled - (d if self.covariance.correlated else 1), 1)
        scale = df / (d * pooled * (1 + 1 / sizes))
        return fdtrc(d, df[:, None], scale[:, None] * squared)

    def log_width(self, components: Array, d: int) -> float:
        """A mean's width goes as 1 / Wⱼⱼ, and that of each free entry below Wⱼⱼ as Wⱼⱼ."""
        log_diagonal = components[:, diagonal_entries(d)]
        distinct = log_diagonal[:1] if self.covariance.shared else log_diagonal
        entries_below = np.arange(d)[::-1] if self.covariance.correlated else np.zeros(d)
        return float((distinct @ entries_below).sum() - log_diagonal.sum())

    def spread_advice(self, wider: bool) -> str:
        return f"{self.covariance.name.capitalize()} covariances don't allow that: use full ones."

    def bounds(self, d: int) -> dict[str, tuple[ArrayLike, ArrayLike]]:
        return {"covariance": (np.where(np.eye(d), 0, -np.inf), np.inf)}

    def collapses_onto_ties(self, d: int) -> bool:
        return not self.covariance.shared and (d == 1 or not self.covariance.isotropic)

    def from_estimator(self, estimator: Any) -> Parameters | None:
        return forms.from_scikit_learn(estimator, self.covariance)

    def from_other_forms(self, given: Parameters, k: int, d: int) -> Parameters:
        return forms.with_covariance(given, k, d)

    def unscaled(self, parameters: Parameters, origin: Array, matrix: Array) -> Parameters:
        return forms.unscaled(parameters, origin, matrix, self.covariance)

    def other_objective(self, parameters: Parameters, estimator: Any) -> str:
        return forms.regulariser(estimator) or forms.simpler(parameters, self.covariance)

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        """Too few rows for a covariance; or, amid other rows, barely enough or a thin needle."""
        mean, covariance = parameters["mean"], parameters["covariance"]
        k, d = mean.shape
        least = 1 if self.covariance.shared else self.rows_needed(d, 1)
        spurious = sizes < least + 0.5
        if k == 1:
            return np.zeros(1, bool)
        for c in np.flatnonzero(~spurious & (sizes < FEW_ROWS * least)):
            others = np.arange(k) != c
            usual = np.average(covariance[others], axis=0, weights=sizes[others])
            width = np.linalg.eigvals(np.linalg.solve(usual, covariance[c])).real.min()
            offset = mean[others] - mean[c]
            distance = np.einsum("ki,kij,kj->k", offset, np.linalg.pinv(covariance[others]), offset)
            suspect = width < THIN**2 or sizes[c] < least + 1.5
            spurious[c] = suspect and distance.min() < chdtri(d, ISOLATED)
        return spurious

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """Catch a fixed ridge: at any optimum, the components' variance is within the data's."""
        within = parameters["weight"] @ parameters["covariance"].diagonal(0, 1, 2)
        excess = within / (self.units(data).scale ** 2).sum(axis=1)
        if excess.max() < 2:
            return []
        column = int(excess.argmax())
        message = (
            f"The estimate's variance in {data.columns[column]!r} is {excess[column]:,.0f} times "
            "that of all the data. A fixed ridge, such as scikit-learn's reg_covar, does this to "
            "data in small units. Standardise the columns, or set the ridge to 0."
        )
        return [Finding("different-model", message)]
