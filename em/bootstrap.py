"""The parametric bootstrap: of an estimate, and of the likelihood ratio between two K."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Observations
from mixcheck.data.progress import progress, silence
from mixcheck.em.family import EMPTY
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.information import standard_deviation
from mixcheck.em.mixture import Mixture, whole_number
from mixcheck.em.probe import Probe
from mixcheck.em.result import Fit
from mixcheck.em.simulation import replicate
from mixcheck.em.streams import stream
from mixcheck.em.threads import spread

TEST_STARTS = 20  # for each fit in the likelihood-ratio test


class Bootstrap(NamedTuple):
    """Refits of simulated data, with a column for each of `names`."""

    names: list[str]
    estimates: Array  # (proper replicates, parameters), on the original's labels
    failed: int  # replicates that ended degenerate

    @property
    def standard_errors(self) -> Array:
        if len(self.estimates) < 2:
            return np.full(len(self.names), np.nan)
        return standard_deviation(self.estimates, axis=0)

    @property
    def interval(self) -> Array:
        """(2, parameters): the central 95%."""
        if len(self.estimates) < 2:
            return np.full((2, len(self.names)), np.nan)
        return np.quantile(self.estimates, [0.025, 0.975], axis=0)


def _replicates[R](result: Fit, measure: Callable[[Mixture], R], number: int, seed: int) -> list[R]:
    def one(rng: np.random.Generator) -> R:
        data = Observations(replicate(result, rng), result.data.columns)
        return measure(replace(result.mixture, data=data))  # the same units keep tables comparable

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
    """Simulate from the estimate and refit from it, again and again."""
    mixture = result.mixture
    probe = Probe.around(mixture, result.table)

    def refit(simulated: Mixture) -> Array | None:
        again = fit_mixture(simulated, result.table, tol=1e-6)
        return (
            None
            if again.ruled_out or _has_emptied(again)
            else probe.aligned(result.table, again.table)
        )

    proper = [t for t in _replicates(result, refit, replicates, seed) if t is not None]
    tables = np.array(proper).reshape(-1, *result.table.shape)
    estimates = mixture.flatten(mixture.to_parameters(tables))
    return Bootstrap(mixture.names, estimates, replicates - len(proper))


def likelihood_ratio_p(smaller: Fit, larger: Fit, replicates: int = 199, seed: int = 0) -> float:
    """How often data from the smaller model favour the larger one as much as the real data do.

    The real data get the same search as each replicate: a better one would bias the test.
    """

    def gain(mixture: Mixture) -> float:
        null, rich = (
            fit_mixture(mixture.with_k(k), starts=1 if k == 1 else TEST_STARTS, tol=1e-4, seed=seed)
            for k in (smaller.k, larger.k)
        )
        return 0.0 if rich.ruled_out else max(0.0, rich.log_likelihood - null.log_likelihood)

    simulated = np.array(_replicates(smaller, gain, replicates, seed))
    return float((1 + (simulated >= gain(smaller.mixture) - 1e-3).sum()) / (1 + replicates))
