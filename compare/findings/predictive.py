"""`poor-fit`: a posterior predictive check of each component's shape.

With enough rows every model fails a test. So a statistic must first be far from what the best fit
implies, and only then is it asked whether the posterior's own simulations ever stray as far.

Missing cells are first drawn from the model. The cells that were seen needn't look like the model
by themselves: which ones go missing may depend on the others.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.data import Array
from mixcheck.em import Finding, Fit, Mixture
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.inference.latent_classes import dependent_pairs
from mixcheck.em.simulation import completed, rows_like
from mixcheck.em.streams import stream

CHECKED_ROWS = 5000
SIMULATED_ROWS, MOST_SIMULATIONS = 20_000, 100  # from the best fit, to learn what it implies
POSTERIOR_SIMULATIONS = 400
FEWEST_ROWS = 10  # a component of fewer has no shape to check

# How far each statistic may be from the model's before it matters.
TOLERATED = {"log variance": np.log(4 / 3), "correlation": 0.4, "skewness": 2.0, "kurtosis": 5.0}


class Shapes(NamedTuple):
    sizes: Array  # (K, 1, 1): each component's expected rows
    statistics: dict[str, Array]  # each (K, columns, 1), but the correlation (K, columns, columns)


def poor_fit(best: Fit, sampled: SampledPosterior) -> Iterator[Finding]:
    """Of our best fit, so that a bad estimate isn't blamed on the model."""
    if best.family.continuous and (spike := best.mixture.product.spike):
        yield Finding(
            "poor-fit",
            f"Data simulated from the model have nothing like {spike.describe(best.data)}, and "
            "rounding doesn't explain them. Fit the other rows alone, or leave the column out.",
        )
    elif not best.degenerate and len(best.data.levels) < best.mixture.d:
        yield from _wrong_shape(best, sampled)
    if best.latent_classes and not best.degenerate:
        yield from dependent_pairs(best.latent_classes.pairs, best.k)


def _wrong_shape(best: Fit, sampled: SampledPosterior) -> Iterator[Finding]:
    mixture, rng = best.mixture, stream(sampled.posterior.seed, "predictive check")
    theta, rows = sampled.aligned(best.theta), mixture.rows.sample(CHECKED_ROWS, rng)

    def simulated(under: Unconstrained, number: int) -> Array:
        like = np.tile(np.nan_to_num(rows), (number, 1))
        values = rows_like(like, mixture.family, mixture.constrain(under), rng)
        return values.reshape(number, *rows.shape)

    at_best = simulated(theta, min(SIMULATED_ROWS // len(rows), MOST_SIMULATIONS))
    observed, *replicas = _shapes(
        mixture, theta, np.array([completed(rows, mixture, theta, rng), *at_best])
    )
    expected = {name: np.mean([r.statistics[name] for r in replicas], axis=0) for name in TOLERATED}
    # An item's levels have no shape, and pairs of items have their own check.
    is_number = np.array([[name not in mixture.data.levels] for name in mixture.data.responses])

    def surprise(shapes: Shapes, name: str) -> Array:
        """The gap from what is expected, on a scale where large and small components are alike."""
        gap = abs(shapes.statistics[name] - expected[name])
        is_checked = is_number | is_number.T if name == "correlation" else is_number
        return np.where(
            is_checked & (observed.sizes >= FEWEST_ROWS), gap * np.sqrt(shapes.sizes), 0
        )

    suspects = {}
    for name, tolerated in TOLERATED.items():
        matters = abs(observed.statistics[name] - expected[name]) > tolerated
        if (size := np.where(matters, surprise(observed, name), 0)).any():
            suspects[name] = np.unravel_index(size.argmax(), size.shape)

    draws = sampled.draws.theta.reshaped(-1)
    for draw in draws.at(rng.integers(len(draws.log_weight), size=POSTERIOR_SIMULATIONS)).each():
        if not suspects:
            return
        both = np.array([completed(rows, mixture, draw, rng), *simulated(draw, 1)])
        real, replica = _shapes(mixture, draw, both)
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


@np.errstate(invalid="ignore", divide="ignore")
def _shapes(mixture: Mixture, theta: Unconstrained, data_sets: Array) -> list[Shapes]:
    """Of each of the data sets (sets, rows, columns): the moments of each component's residuals,
    in which a row counts by its responsibility.
    """
    n_sets, n_rows, n_columns = data_sets.shape
    pooled = data_sets.reshape(-1, n_columns)
    # Each becomes (sets, K, responses or 1, rows).
    residuals = mixture.family.residuals(mixture.constrain(theta), pooled)
    residuals = residuals.reshape(theta.k, -1, n_sets, n_rows).transpose(2, 0, 1, 3)
    gamma = mixture.memberships(theta, pooled).responsibilities
    gamma = gamma.reshape(n_sets, n_rows, theta.k, 1).transpose(0, 2, 3, 1).copy()

    counts = np.where(np.isfinite(residuals[:, :, :1]), gamma, 0)
    sizes = counts.sum(axis=-1, keepdims=True)
    residuals = np.where(counts > 0, residuals, 0)
    weighted, squares = residuals * (counts / sizes), residuals**2
    variance = (weighted * residuals).sum(axis=-1, keepdims=True)
    statistics = {
        "log variance": np.log(variance),
        "correlation": weighted @ residuals.mT / np.sqrt(variance * variance.mT),
        "skewness": (weighted * squares).sum(axis=-1, keepdims=True) / variance**1.5,
        "kurtosis": (weighted * residuals * squares).sum(axis=-1, keepdims=True) / variance**2,
    }
    finite = {name: np.nan_to_num(each, posinf=0, neginf=0) for name, each in statistics.items()}
    return [Shapes(sizes[i], {name: finite[name][i] for name in finite}) for i in range(n_sets)]


def _message(mixture: Mixture, name: str, place: tuple, observed: float, expected: float) -> str:
    component, first, second = place
    column, other = (repr(mixture.data.columns[i]) for i in (first, second))
    part = mixture.family.part_with(first)
    if name == "log variance":
        gap = f"the variance of {column} is {np.exp(observed - expected):.3g} times the model's"
        advice = part.family.spread_advice(wider=observed > expected)
    elif name == "correlation":
        gap = (
            f"{column} and {other} have correlation {observed:.1f}, not the model's {expected:z.1f}"
        )
        advice = "Columns of different families are taken for independent: raise K, or drop one."
        if part == mixture.family.part_with(second):
            advice = part.family.spread_advice(wider=True)
    else:
        gap = f"the {name} of {column} is {observed:.1f}, not the model's {expected:z.1f}"
        advice = "Look for odd values in that column, transform it if it is skewed, or raise K."
    return (
        f"In component {component}, {gap}. Of {POSTERIOR_SIMULATIONS} data sets simulated "
        f"from the posterior, none strays as far. {advice}"
    )
