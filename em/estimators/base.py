"""What all the estimators share."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from mixcheck.data import Array, Indices, InputError, Observations, observe
from mixcheck.data.observations import Levels
from mixcheck.em import (
    Family,
    Fit,
    Simulation,
    fit,
    simulate,
)
from mixcheck.em.engine.loop import MAX_ITER
from mixcheck.em.estimate import Estimate
from mixcheck.em.result import Recorded

type RandomState = int | np.random.RandomState | None

LARGEST_SEED = 2**31 - 1


@dataclass(frozen=True)
class _NoRows:
    """Stands in for the training rows in a pickled estimator, and only describes them."""

    columns: tuple[str, ...]
    responses: tuple[str, ...]
    roles: tuple[str, ...]
    failures: str | None
    n_obs: int
    account: tuple[str, ...]
    levels: dict[str, Levels]

    @property
    def values(self) -> NoReturn:
        raise InputError("A pickled estimator keeps no training rows. Fit it again for those.")


def _without_rows(result: Fit) -> Fit:
    """A copy that keeps what sums the rows up, and nothing that belongs to one of them."""
    data = result.data
    if isinstance(data, _NoRows):
        return result
    described = _NoRows(
        data.columns,
        data.responses,
        data.roles,
        data.failures,
        data.n_obs,
        data.account,
        data.levels,
    )
    mixture = result.mixture.with_data(cast(Observations, described))
    errors = result.standard_errors if result.errors_are_cheap else None
    optima = [
        replace(optimum, estimate=Estimate(mixture, optimum.theta), recorded=optimum.degenerate)
        for optimum in result.optima
    ]
    return replace(
        result,
        estimate=Estimate(mixture, result.theta),
        optima=tuple(optima),
        recorded=Recorded(result.degenerate, result.findings, result.icl, errors),
    )


class MixtureEstimator(DensityMixin, BaseEstimator, ABC):
    def __init__(
        self,
        n_components: int = 1,
        *,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "result_" in state:
            state["result_"] = _without_rows(state["result_"])
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @abstractmethod
    def _family(self) -> Family: ...

    def _reading(self) -> dict[str, Any]:
        """The options for `observe`."""
        return {}

    @abstractmethod
    def _keep_components(self) -> None:
        """Set the family's own fitted attributes from `result_`."""

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)  # so that it gives what `fit(seed=…)` gives
        return int(check_random_state(self.random_state).randint(LARGEST_SEED))

    def _observe(self, X: ArrayLike, *, fitting: bool = False) -> Observations:
        takes_words = self.__sklearn_tags__().input_tags.string
        values = validate_data(
            self,
            X,
            dtype=None if takes_words else np.float64,
            reset=fitting,
            ensure_all_finite=False if takes_words else "allow-nan",
            ensure_min_samples=2 if fitting else 1,
        )
        family = self._family() if fitting else self.result_.family
        data = observe(values, **family.reading({"missing": "none"}))
        names = tuple(getattr(self, "feature_names_in_", data.columns))
        levels = {names[place]: labels for place, labels in data.levels_by_place.items()}
        return observe(replace(data, columns=names, levels=levels), **self._reading())

    def _new_rows(self, X: ArrayLike) -> Array:
        """scikit-learn has already matched the columns."""
        check_is_fitted(self, "result_")
        result, data = self.result_, self._observe(X)
        if data.columns == result.data.columns:  # the fit has settled what these hold
            data = replace(data, roles=result.data.roles)
        return result.family.resolve(data).values

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Fit by EM. A degenerate, unconverged or unsettled fit gives a `ConvergenceWarning`."""
        self.result_ = fit(
            self._observe(X, fitting=True),
            self._family(),
            self.n_components,
            starts=self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            seed=self._seed(),
        )
        self.weights_ = self.result_.parameters["weight"]
        self.converged_ = self.result_.converged
        self.n_iter_ = self.result_.iterations
        self.lower_bound_ = self.result_.log_likelihood / self.result_.data.n_obs
        self._keep_components()
        if self.result_.degenerate or not (self.converged_ and self.result_.settled):
            message = " ".join(finding.message for finding in self.result_.findings)
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None) -> Indices:
        """Fit, and return each row's likeliest component."""
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's likeliest component."""
        values = self._new_rows(X)
        return self.result_.mixture.likeliest(self.result_.theta, values)

    def predict_proba(self, X: ArrayLike) -> Array:
        """(rows, K): the probability that each row came from each component."""
        values = self._new_rows(X)
        return self.result_.mixture.memberships(self.result_.theta, values).responsibilities

    def score_samples(self, X: ArrayLike) -> Array:
        """Each row's log-density."""
        values = self._new_rows(X)
        return self.result_.mixture.log_density(self.result_.theta, values)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean log-density of the rows."""
        return float(self.score_samples(X).mean())

    def aic(self, X: ArrayLike) -> float:
        """Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self.result_.n_parameters)

    def bic(self, X: ArrayLike) -> float:
        """Lower is better."""
        scores = self.score_samples(X)
        return float(-2 * scores.sum() + np.log(len(scores)) * self.result_.n_parameters)

    def sample(self, n_samples: int = 1) -> Simulation:
        """New rows, and the component that made each."""
        return self._simulate(n_samples)

    def _simulate(self, n: int, **given: Any) -> Simulation:
        check_is_fitted(self, "result_")
        result = self.result_
        return simulate(result.family, result.parameters, n, seed=self._seed(), **given)
