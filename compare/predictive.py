"""`poor-fit`: a posterior predictive check of each component's shape.

With enough rows every model fails a test. So a statistic must first be far from what the best fit
implies, and only then is it asked whether the posterior's own simulations ever stray as far.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.compare.reference import Reference
from mixcheck.data import Array
from mixcheck.em import Finding, Fit, Mixture
from mixcheck.em.simulation import draw_rows
from mixcheck.em.streams import stream
from mixcheck.em.ties import find_spike

CHECKED_ROWS = 5000
SIMULATED_ROWS, MOST_SIMULATIONS = 20_000, 100  # from the best fit, to learn what it implies
POSTERIOR_SIMULATIONS = 400
FEWEST_ROWS = 10  # a component of fewer has no shape to check

# How far each statistic may be from the model's before it matters.
TOLERATED = {"log variance": np.log(4 / 3), "correlation": 0.4, "skewness": 2.0, "kurtosis": 5.0}


class Shapes(NamedTuple):
    sizes: Array  # (K, 1, 1): each component's expected rows
    statistics: dict[str, Array]  # each (K, columns, 1), but the correlation (K, columns, columns)


def poor_fit(best: Fit, reference: Reference) -> Iterator[Finding]:
    """Of our best fit, so that a bad estimate isn't blamed on the model."""
    if best.family.continuous and (spike := find_spike(best.data)):
        yield Finding(
            "poor-fit",
            f"Data simulated from the model have nothing like {spike.describe(best.data)}, and "
            "rounding doesn't explain them. Fit the other rows alone, or leave the column out.",
        )
    elif not best.degenerate:
        yield from _wrong_shape(best, reference)


def _wrong_shape(best: Fit, reference: Reference) -> Iterator[Finding]:
    mixture, rng = best.mixture, stream(reference.posterior.seed, "predictive check")
    table, rows = reference.aligned(best.table), _some_rows(mixture, rng)
    observed = _shapes(mixture, table, rows)
    simulated = [
        _shapes(mixture, table, _simulate(mixture, table, rows, rng)).statistics
        for _ in range(min(SIMULATED_ROWS // len(rows), MOST_SIMULATIONS))
    ]
    expected = {name: np.mean([s[name] for s in simulated], axis=0) for name in TOLERATED}

    def surprise(shapes: Shapes, name: str) -> Array:
        """The gap from what is expected, on a scale where large and small components are alike."""
        gap = abs(shapes.statistics[name] - expected[name])
        return np.where(observed.sizes >= FEWEST_ROWS, gap * np.sqrt(shapes.sizes), 0)

    suspects = {}
    for name, tolerated in TOLERATED.items():
        matters = abs(observed.statistics[name] - expected[name]) > tolerated
        if (size := surprise(observed, name) * matters).any():
            suspects[name] = np.unravel_index(size.argmax(), size.shape)

    draws = reference.draws.tables.reshape(-1, *table.shape)
    for draw in draws[rng.integers(len(draws), size=POSTERIOR_SIMULATIONS)]:
        if not suspects:
            return
        real = _shapes(mixture, draw, rows)
        replica = _shapes(mixture, draw, _simulate(mixture, draw, rows, rng))
        # The replica's worst place is the yardstick, since the suspect was the data's worst.
        suspects = {
            name: place
            for name, place in suspects.items()
            if surprise(real, name)[place] > surprise(replica, name).max()
        }
    if suspects:
        name, place = next(iter(suspects.items()))
        values = float(observed.statistics[name][place]), float(expected[name][place])
        yield Finding("poor-fit", _message(mixture, name, place, *values))


def _some_rows(mixture: Mixture, rng: Generator) -> Array:
    """One row an observation: all of them, or a random sample."""
    rows, n_obs = mixture.rows, mixture.data.n_obs
    chosen = rng.choice(n_obs, min(n_obs, CHECKED_ROWS), replace=False)
    return rows.values[rows.weights.cumsum().searchsorted(chosen, side="right")]


def _simulate(mixture: Mixture, table: Array, like: Array, rng: Generator) -> Array:
    parameters = mixture.to_parameters(table)
    return draw_rows(mixture.family, parameters, len(like), like, rng).values


@np.errstate(invalid="ignore", divide="ignore")
def _shapes(mixture: Mixture, table: Array, rows: Array) -> Shapes:
    """The moments of each component's residuals, in which a row counts by its responsibility."""
    residuals = mixture.family.residuals(mixture.to_parameters(table), rows)  # (K, columns, rows)
    counts = mixture.evaluate(table, rows)[0].T[:, None] * np.isfinite(residuals[:, :1])
    sizes = counts.sum(axis=2, keepdims=True)
    residuals = np.where(counts > 0, residuals, 0)
    weighted, squares = residuals * counts / sizes, residuals**2
    variance = (weighted * residuals).sum(axis=2, keepdims=True)
    statistics = {
        "log variance": np.log(variance),
        "correlation": weighted @ residuals.mT / np.sqrt(variance * variance.mT),
        "skewness": (weighted * squares).sum(axis=2, keepdims=True) / variance**1.5,
        "kurtosis": (weighted * residuals * squares).sum(axis=2, keepdims=True) / variance**2,
    }
    return Shapes(sizes, {n: np.nan_to_num(s, posinf=0, neginf=0) for n, s in statistics.items()})


def _message(mixture: Mixture, name: str, place: tuple, observed: float, expected: float) -> str:
    component, first, second = place
    column, other = (repr(mixture.data.columns[i]) for i in (first, second))
    if name == "log variance":
        gap = f"the variance of {column} is {np.exp(observed - expected):.3g} times the model's"
        advice = mixture.family.spread_advice(wider=observed > expected)
    elif name == "correlation":
        gap = (
            f"{column} and {other} have correlation {observed:.1f}, not the model's {expected:z.1f}"
        )
        advice = mixture.family.spread_advice(wider=True)
    else:
        gap = f"the {name} of {column} is {observed:.1f}, not the model's {expected:z.1f}"
        advice = "Look for odd values in that column, transform it if it is skewed, or raise K."
    return (
        f"In component {component}, {gap}. Of {POSTERIOR_SIMULATIONS} data sets simulated "
        f"from the posterior, none strays as far. {advice}"
    )
