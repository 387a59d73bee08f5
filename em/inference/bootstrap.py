"""The parametric bootstrap: of an estimate, and of the likelihood ratio between two K."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Observations
from mixcheck.data.progress import progress, silence
from mixcheck.data.validation import whole_number
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.families.family import EMPTY
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.inference.information import standard_deviation
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Fit
from mixcheck.em.search.coreset import Coreset
from mixcheck.em.simulation import replicate
from mixcheck.em.streams import stream

REFIT_TOLERANCE = 1e-6
TEST_STARTS, TEST_TOLERANCE = 20, 1e-4  # for each fit in the likelihood-ratio test
SAME_GAIN = 1e-3  # in log-likelihood


class Bootstrap(NamedTuple):
    """Refits of simulated data.

    Attributes
    ----------
    names : the parameters, as the rows of `Fit.summary`.
    estimates : (proper replicates, parameters), on the original's labels.
    failed : how many replicates ended degenerate.
    """

    names: list[str]
    estimates: Array
    failed: int

    @property
    def standard_errors(self) -> Array:
        """One for each of the `names`."""
        if len(self.estimates) < 2:
            return np.full(len(self.names), np.nan)
        return standard_deviation(self.estimates, axis=0)

    @property
    def interval(self) -> Array:
        """(2, parameters): the central 95%."""
        if len(self.estimates) < 2:
            return np.full((2, len(self.names)), np.nan)
        with np.errstate(invalid="ignore"):  # NaN is between two infinite df, or just below one
            return np.nan_to_num(
                np.quantile(self.estimates, [0.025, 0.975], axis=0), nan=np.inf, posinf=np.inf
            )


def _replicates[R](result: Fit, measure: Callable[[Mixture], R], number: int, seed: int) -> list[R]:
    def one(rng: np.random.Generator) -> R:
        values, like = replicate(result, rng), result.data
        data = Observations(values, like.columns, roles=like.roles, levels=like.levels)
        return measure(result.mixture.with_data(data))

    streams = stream(seed, "bootstrap").spawn(whole_number("replicates", number, 2))
    measured = []
    with progress(f"Bootstrapping K={result.k}", number) as update, silence():
        for value in spread(one, streams):
            measured.append(value)
            update(len(measured))
    return measured


def _has_emptied(result: Fit) -> bool:
    """A component with no rows could be anywhere."""
    return bool(result.parameters["weight"].min() * result.data.n_obs < EMPTY)


def bootstrap(result: Fit, replicates: int = 200, seed: int = 0) -> Bootstrap:
    """Simulate from an estimate and refit from it, again and again.

    Parameters
    ----------
    result : the fit.
    replicates : how many data sets to simulate, each with as many rows as the fit's.
    seed : the same one gives the same numbers.

    Returns
    -------
    The refits, with their `standard_errors` and central 95% `interval`.
    """
    mixture = result.mixture
    coreset = Coreset.around(mixture, result.theta)

    def refit(simulated: Mixture) -> Array | None:
        again = fit_mixture(simulated, result.theta, tol=REFIT_TOLERANCE)
        if again.ruled_out or _has_emptied(again):
            return None
        return mixture.flatten(mixture.constrain(coreset.aligned(result.theta, again.theta)))

    proper = [row for row in _replicates(result, refit, replicates, seed) if row is not None]
    estimates = np.reshape(proper, (len(proper), len(mixture.names)))
    return Bootstrap(mixture.names, estimates, replicates - len(proper))


def likelihood_ratio_p(smaller: Fit, larger: Fit, replicates: int = 199, seed: int = 0) -> float:
    """How often data from the smaller model favour the larger one as much as the real data do.

    The real data get the same search as each replicate: a better one would bias the test.
    """

    def search(mixture: Mixture) -> Fit:
        starts = 1 if mixture.k == 1 else TEST_STARTS
        return fit_mixture(mixture, starts=starts, tol=TEST_TOLERANCE, seed=seed)

    def gain(mixture: Mixture) -> float:
        null, rich = search(mixture.with_k(smaller.k)), search(mixture.with_k(larger.k))
        return 0.0 if rich.ruled_out else max(0.0, rich.log_likelihood - null.log_likelihood)

    simulated = np.array(_replicates(smaller, gain, replicates, seed))
    return float((1 + (simulated >= gain(smaller.mixture) - SAME_GAIN).sum()) / (1 + replicates))
