"""Bad estimates of a right model. Each is confirmed against the *oracle*: EM from the truth."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from mixcheck.compare.estimates import read_estimate
from mixcheck.data import InputError
from mixcheck.em import Fit, Gaussian, Parameters
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.gaussian.structures import VARIES
from mixcheck.em.fitting import fit_mixture

LEAST_LOSS = 1.0  # how far a fault's log-likelihood is below the oracle's
TRIES = 20  # to plant each fault


def _bad_start(oracle: Fit, rng: Generator) -> Unconstrained:
    """Two components in one cluster, and so none in another."""
    twice, never = rng.choice(oracle.k, 2, replace=False)
    order = np.arange(oracle.k)
    order[never] = twice
    return oracle.mixture.moved(
        oracle.theta.reordered(order), rng.normal(0, 0.1, oracle.n_parameters)
    )


def wrong_optimum(oracle: Fit, rng: Generator) -> Parameters | None:
    """A converged, proper optimum below the oracle's."""
    end = fit_mixture(oracle.mixture, _bad_start(oracle, rng))
    lower = end.log_likelihood < oracle.log_likelihood - LEAST_LOSS
    return end.parameters if lower and end.converged and not end.degenerate else None


def early_stop(oracle: Fit, rng: Generator) -> Parameters | None:
    """The hardest to catch: the last plain step that is still a fault, on the way to the oracle."""
    run = fit_mixture(oracle.mixture, _bad_start(oracle, rng), max_iter=300, accelerate=False)
    short = np.flatnonzero(run.history < oracle.log_likelihood - LEAST_LOSS)
    arrives = abs(run.log_likelihood - oracle.log_likelihood) < 0.01
    return run.steps[short[-1]] if arrives and len(short) else None


def collapsed_component(oracle: Fit, rng: Generator) -> Parameters | None:
    """It holds under 2 rows: a spike on one row if it has its own covariance, else no weight."""
    mixture, lost = oracle.mixture, rng.integers(oracle.k)
    rest = fit_mixture(mixture.with_k(oracle.k - 1), oracle.theta.without(lost))
    fault = {name: np.concatenate([v, v[:1]]) for name, v in rest.parameters.items()}
    fault["weight"][-1] = 1e-6
    if isinstance(mixture.family, Gaussian) and mixture.family.covariance.volume == VARIES:
        complete_rows = oracle.data.values[~np.isnan(oracle.data.values).any(axis=1)]
        fault["weight"][-1], fault["mean"][-1] = 1 / oracle.data.n_obs, rng.choice(complete_rows)
        fault["covariance"][-1] *= 1e-8
    fault["weight"] /= fault["weight"].sum()
    return fault if read_estimate(fault, mixture).responsibilities[:, -1].sum() < 2 else None


def moved_parameter(oracle: Fit, rng: Generator) -> Parameters | None:
    """One parameter, four of the oracle's standard errors away and still in its range."""
    mixture, fault = oracle.mixture, {name: v.copy() for name, v in oracle.parameters.items()}
    entries = [
        (name, tuple(i)) for name, free in mixture.entries.items() for i in np.argwhere(free)
    ]
    name, place = entries[rng.integers(len(entries))]
    values = fault[name]
    if np.isnan(oracle.standard_errors[name][place]):
        return None
    moved = values[place] + rng.choice([-4, 4]) * oracle.standard_errors[name][place]
    if name in ("weight", "probability"):  # the others make room
        values[place[:-1]] *= (1 - moved) / (1 - values[place])
        values[place] = moved
    else:  # with the entries that symmetry or the covariance structure ties to it
        values[np.isclose(values, values[place], rtol=1e-10, atol=0)] = moved
    try:
        loss = oracle.log_likelihood - read_estimate(fault, mixture).log_likelihood
    except InputError:
        return None
    return fault if loss > LEAST_LOSS else None


FAULTS = (wrong_optimum, early_stop, collapsed_component, moved_parameter)


def planted(oracle: Fit, rng: Generator) -> Iterator[tuple[str, Fit]]:
    """A fault of each kind that can be confirmed. Some problems have no wrong optimum."""
    for plant in FAULTS:
        if fault := next(filter(None, (plant(oracle, rng) for _ in range(TRIES))), None):
            yield plant.__name__.replace("_", " "), read_estimate(fault, oracle.mixture)
