"""`fit` as scikit-learn estimators, for pipelines and cross-validation."""

import warnings
from abc import ABC, abstractmethod
from copy import deepcopy
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError, Observations, observe
from mixcheck.em import Binomial, Family, Fit, Gaussian, Poisson, fit, simulate
from mixcheck.em.covariances import whiteners
from mixcheck.em.family import Indices
from mixcheck.em.loop import MAX_ITER
from mixcheck.em.simulation import Simulation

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

__all__ = ["BinomialMixture", "GaussianMixture", "PoissonMixture"]

type RandomState = int | np.random.RandomState | None


class _WithoutRows(Observations):
    """Stands in for the training rows in a pickled estimator."""

    def __init__(self, data: Observations) -> None:
        described = {field.name: getattr(data, field.name) for field in fields(data)}
        vars(self).update(described, counts=None, lines=None, kept=None, size=data.n_obs)
        del vars(self)["values"]

    def __getattr__(self, name: str) -> Any:
        if name == "values":
            raise InputError("A pickled estimator keeps no training rows. Fit it again for those.")
        raise AttributeError(name)

    @property
    def n_obs(self) -> int:
        return self.size


def _without_rows(result: Fit) -> Fit:
    """A copy that keeps what sums the rows up, and nothing that belongs to one of them."""
    if isinstance(result.data, _WithoutRows):
        return result
    summaries = ["findings", "degenerate", "icl"]
    for name in [*summaries, "standard_errors"] if result.errors_are_cheap else summaries:
        getattr(result, name)  # works it out and keeps it, while there are rows
    for optimum in result.optima:
        _ = optimum.degenerate
    bare = deepcopy(result, {id(result.data): _WithoutRows(result.data)})
    vars(bare).pop("responsibilities", None)
    return bare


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
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _observe(self, X: ArrayLike, *, fitting: bool = False) -> Observations:
        values = validate_data(
            self, X, dtype=np.float64, reset=fitting, ensure_min_samples=2 if fitting else 1
        )
        data = observe(values, missing="none")
        names = tuple(getattr(self, "feature_names_in_", data.columns))
        return observe(replace(data, columns=names), **self._reading())

    def _evaluate(self, X: ArrayLike) -> tuple[Array, Array]:
        """Responsibilities and log-densities. scikit-learn has already matched the columns."""
        check_is_fitted(self, "result_")
        result, data = self.result_, self._observe(X)
        if data.columns == result.data.columns:  # the fit has settled what these hold
            data = replace(data, has_trials=result.data.has_trials)
        return result.mixture.evaluate(result.table, result.family.check(data).values)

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
        return self.fit(X).predict(X)

    def predict(self, X: ArrayLike) -> Indices:
        """Each row's likeliest component."""
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        """(rows, K): the probability that each row came from each component."""
        return self._evaluate(X)[0]

    def score_samples(self, X: ArrayLike) -> Array:
        """Each row's log-density."""
        return self._evaluate(X)[1]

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

    `tol` is a gain in the total log-likelihood, not the mean. With `tol` or `n_init` at None, it
    follows the size of the data. Fitted: `weights_`, `means_`, `covariances_`, `precisions_`,
    `precisions_cholesky_`, `converged_`,
    `n_iter_`, `lower_bound_`, and the `Fit` as `result_`, which loses its rows when pickled.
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
        whitener = whiteners(self.result_.table[:, :-1], self.result_.mixture.d)
        root = np.triu((whitener @ self.result_.mixture.units.inverse).mT)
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
        self._trials_seen = np.unique_counts(self.result_.data.values[:, 1])

    def sample(self, n_samples: int = 1, trials: ArrayLike | None = None) -> Simulation:
        """New rows, and the coin that made each. By default, trials are drawn from the data's."""
        check_is_fitted(self, "result_")
        data = self.result_.data
        if trials is None:
            seen, rng = self._trials_seen, check_random_state(self.random_state)
            trials = rng.choice(seen.values, n_samples, p=seen.counts / seen.counts.sum())
        values, labels = self._simulate(n_samples, trials)
        names = list(data.columns)
        if data.failures:
            names[1], values[:, 1] = data.failures, values[:, 1] - values[:, 0]
        as_given = getattr(self, "feature_names_in_", sorted(names))  # successes may come last
        return Simulation(values[:, [names.index(name) for name in as_given]], labels)


class PoissonMixture(_Mixture):
    """Counts of events: X has one column. Each component's mean is in `rates_`.

    The arguments and the other attributes are as in `GaussianMixture`.
    """

    def _family(self) -> Poisson:
        return Poisson()

    def _keep_components(self) -> None:
        self.rates_ = self.result_.parameters["rate"]
