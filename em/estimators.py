"""`fit` as scikit-learn estimators, for pipelines and cross-validation."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, Indices, InputError, Observations, observe
from mixcheck.data.observations import Levels
from mixcheck.em import (
    Binomial,
    Categorical,
    Family,
    Fit,
    Gaussian,
    Poisson,
    Simulation,
    fit,
    simulate,
)
from mixcheck.em.engine.loop import MAX_ITER
from mixcheck.em.engine.memberships import Memberships
from mixcheck.em.estimate import Estimate
from mixcheck.em.families.gaussian.parameters import whiteners
from mixcheck.em.result import Recorded

try:
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'The estimators need scikit-learn. In a clone of mixcheck: pip install ".[sklearn]"',
        name=error.name,
    ) from error

__all__ = ["BinomialMixture", "CategoricalMixture", "GaussianMixture", "PoissonMixture"]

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


class _Mixture(DensityMixin, BaseEstimator, ABC):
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
        data = observe(values, missing="none", categorical=takes_words)
        names = tuple(getattr(self, "feature_names_in_", data.columns))
        levels = {names[place]: labels for place, labels in data.levels_by_place.items()}
        return observe(replace(data, columns=names, levels=levels), **self._reading())

    def _evaluate(self, X: ArrayLike) -> Memberships:
        """scikit-learn has already matched the columns."""
        check_is_fitted(self, "result_")
        result, data = self.result_, self._observe(X)
        if data.columns == result.data.columns:  # the fit has settled what these hold
            data = replace(data, roles=result.data.roles)
        return result.mixture.memberships(result.theta, result.family.resolve(data).values)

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
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """(rows, K): the probability that each row came from each component."""
        return self._evaluate(X).responsibilities

    def score_samples(self, X: ArrayLike) -> Array:
        """Each row's log-density."""
        return self._evaluate(X).log_density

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

    def _simulate(self, n: int, trials: ArrayLike | None = None) -> Simulation:
        check_is_fitted(self, "result_")
        result = self.result_
        return simulate(result.family, result.parameters, n, trials=trials, seed=self._seed())


class GaussianMixture(_Mixture):
    """Like scikit-learn's, but from many starts, to a tight tolerance, and with no `reg_covar`.

    Parameters
    ----------
    n_components : K.
    covariance_type : "full", "tied", "diag" or "spherical".
    tol : the gain in total log-likelihood, not the mean, at which to stop. None follows the data.
    max_iter : the most steps from one start.
    n_init : exactly this many starts. None searches until the best optimum keeps being found.
    random_state : a whole number gives what `fit` gives with that seed.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : as in scikit-learn.
    converged_, n_iter_, lower_bound_ : likewise.
    result_ : the `Fit`, which loses its rows when the estimator is pickled.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.covariance_type = covariance_type

    def _family(self) -> Gaussian:
        return Gaussian(self.covariance_type)

    def _keep_components(self) -> None:
        covariance = self.result_.parameters["covariance"]
        # As in scikit-learn, U is upper triangular, and the precision is U Uᵀ.
        declared = self.result_.mixture.product.declared["covariance"]
        whitener = whiteners(self.result_.theta.components[:, declared.span], declared.units.d)
        root = np.triu((whitener @ declared.units.inverse).mT)
        self.covariances_ = self._compact(covariance)
        self.precisions_cholesky_ = self._compact(root)
        self.precisions_ = self._compact(root @ root.mT)
        self.means_ = self.result_.parameters["mean"]

    def _compact(self, matrices: Array) -> Array:
        """(K, d, d) in scikit-learn's shape for this structure."""
        structure = self._family().covariance
        if not structure.correlated:
            matrices = matrices.diagonal(0, 1, 2).copy()
        if structure.isotropic:
            matrices = matrices[:, 0]
        return matrices[0] if structure.shared else matrices


class BinomialMixture(_Mixture):
    """Coins: X has two columns, successes and trials. Each coin's chance of success is in `p_`.

    Where the columns' names leave it open, `trials` or `failures` names the one that isn't the
    successes. The other arguments and attributes are as in `GaussianMixture`.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        trials: str | None = None,
        failures: str | None = None,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.trials = trials
        self.failures = failures

    def _family(self) -> Binomial:
        return Binomial()

    def _reading(self) -> dict[str, Any]:
        return {"trials": self.trials, "failures": self.failures}

    def _keep_components(self) -> None:
        self.p_ = self.result_.parameters["p"]
        given = self.result_.family.split(self.result_.data.repeated()).given
        self._trials_seen = np.unique_counts(given["trials"])

    def sample(self, n_samples: int = 1, trials: ArrayLike | None = None) -> Simulation:
        """New rows, and the coin that made each. By default, trials are drawn from the data's."""
        check_is_fitted(self, "result_")
        data = self.result_.data
        if trials is None:
            seen, rng = self._trials_seen, check_random_state(self.random_state)
            trials = rng.choice(seen.values, n_samples, p=seen.counts / seen.counts.sum())
        values, labels = self._simulate(n_samples, trials)
        successes, tosses = values.T
        successes_name, trials_name = data.columns
        columns = {successes_name: successes, trials_name: tosses}
        if data.failures:
            columns = {successes_name: successes, data.failures: tosses - successes}
        as_given = getattr(self, "feature_names_in_", sorted(columns))  # successes may come last
        return Simulation(np.column_stack([columns[name] for name in as_given]), labels)


class PoissonMixture(_Mixture):
    """Counts of events: X has one column. Each component's mean is in `rates_`.

    The arguments and the other attributes are as in `GaussianMixture`.
    """

    def _family(self) -> Poisson:
        return Poisson()

    def _keep_components(self) -> None:
        self.rates_ = self.result_.parameters["rate"]


class CategoricalMixture(_Mixture):
    """Latent classes: each column of X is an item, whose levels are words or codes.

    The arguments and the other attributes are as in `GaussianMixture`.

    Parameters
    ----------
    categories : for each item, its levels in order. By default, those that occur. In
        cross-validation, give them all, since a level that the fit hasn't seen is refused.

    Attributes
    ----------
    categories_ : each item's labels.
    probabilities_ : for each item, an array (K, levels).
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        categories: Any = None,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.categories = categories

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _family(self) -> Categorical:
        return Categorical(() if self.categories is None else self.categories)

    def _keep_components(self) -> None:
        family, parameters = self.result_.family, self.result_.parameters
        self.categories_ = [list(labels) for labels in family.levels_by_place.values()]
        self.probabilities_ = list(family.level_probabilities(parameters).values())
