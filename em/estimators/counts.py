"""The estimators for successes out of trials, and for events."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Family,
    NegativeBinomial,
    Poisson,
    Simulation,
)
from mixcheck.em.engine.loop import MAX_ITER
from mixcheck.em.estimators.base import MixtureEstimator, RandomState


class BinomialMixture(MixtureEstimator):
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

    def _family(self) -> Family:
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
        values, labels = self._simulate(n_samples, trials=trials)
        successes, tosses = values.T
        successes_name, trials_name = data.columns
        columns = {successes_name: successes, trials_name: tosses}
        if data.failures:
            columns = {successes_name: successes, data.failures: tosses - successes}
        as_given = getattr(self, "feature_names_in_", sorted(columns))  # successes may come last
        return Simulation(np.column_stack([columns[name] for name in as_given]), labels)


class BetaBinomialMixture(BinomialMixture):
    """As `BinomialMixture`, with each coin's dispersion in `dispersions_`."""

    def _family(self) -> Family:
        return BetaBinomial()

    def _keep_components(self) -> None:
        super()._keep_components()
        self.dispersions_ = self.result_.parameters["dispersion"]


class PoissonMixture(MixtureEstimator):
    """Counts of events: X has one column. Each component's rate is in `rates_`.

    X may have a second column, which `exposure` names: "x1" in an array. The other arguments and
    attributes are as in `GaussianMixture`.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        exposure: str | None = None,
        tol: float | None = None,
        max_iter: int = MAX_ITER,
        n_init: int | None = None,
        random_state: RandomState = None,
    ) -> None:
        super().__init__(
            n_components, tol=tol, max_iter=max_iter, n_init=n_init, random_state=random_state
        )
        self.exposure = exposure

    def _family(self) -> Family:
        return Poisson()

    def _reading(self) -> dict[str, Any]:
        return {"exposure": self.exposure}

    def _keep_components(self) -> None:
        self.rates_ = self.result_.parameters["rate"]

    def sample(self, n_samples: int = 1, exposure: ArrayLike = 1) -> Simulation:
        """New rows, and the component that made each. A fit with no exposure ignores it."""
        if self.exposure is None:
            return self._simulate(n_samples)
        values, labels = self._simulate(n_samples, exposure=exposure)
        columns = dict(zip(self.result_.data.columns, values.T, strict=True))
        as_given = getattr(self, "feature_names_in_", sorted(columns))  # the events may come last
        return Simulation(np.column_stack([columns[name] for name in as_given]), labels)


class NegativeBinomialMixture(PoissonMixture):
    """As `PoissonMixture`, with each component's dispersion in `dispersions_`."""

    def _family(self) -> Family:
        return NegativeBinomial()

    def _keep_components(self) -> None:
        super()._keep_components()
        self.dispersions_ = self.result_.parameters["dispersion"]
