"""Random data, each with a model that is plainly wrong for them. Each maker takes the rows, n."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from mixcheck.data import Array
from mixcheck.em import (
    Binomial,
    Categorical,
    Family,
    Gaussian,
    Mixed,
    Mixture,
    NegativeBinomial,
    Poisson,
    StudentT,
)

from benchmarks.problems.sound_problems import OTHER_STRUCTURES, WIDER_KINDS, well_posed_cell

FEWEST_ROWS, MOST_ROWS = 500, 5000

type Model = tuple[Array, Family, int]  # the rows, and the family and K to fit


def _one_component_short(rng: Generator, n: int, kind: str) -> Model:
    cell = replace(well_posed_cell(rng, kind), n=n)
    return cell.draw(int(rng.integers(2**32)))[0].data.values, cell.family, cell.k - 1


def _two_groups(noise: Array, rng: Generator) -> Array:
    """The noise, with about half of its rows moved well apart along the first column."""
    noise[:, 0] += rng.uniform(6, 10) * (rng.random(len(noise)) < rng.uniform(0.3, 0.7))
    return noise


def too_few_clusters(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, str(rng.choice(["full", "tied", "diag", "spherical"])))


def too_few_coins_or_rates(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, str(rng.choice(["binomial", "poisson"])))


def one_lognormal(rng: Generator, n: int) -> Model:
    rows = rng.lognormal(0, rng.uniform(0.6, 1.2), (n, rng.integers(1, 4)))
    return rows, Gaussian(), int(rng.integers(1, 3))


def an_arc(rng: Generator, n: int) -> Model:
    angle = rng.uniform(0, rng.uniform(1, 1.5) * np.pi, n)
    noise = rng.normal(0, rng.uniform(0.04, 0.1), (n, 2))
    return np.c_[np.cos(angle), np.sin(angle)] + noise, Gaussian(), int(rng.integers(1, 4))


def heavy_tails(rng: Generator, n: int) -> Model:
    df, d = rng.uniform(2, 4), rng.integers(1, 5)
    noise = rng.normal(size=(n, d)) / np.sqrt(rng.chisquare(df, (n, 1)) / df)
    return _two_groups(noise, rng), Gaussian(), 2


def a_few_wild_rows(rng: Generator, n: int) -> Model:
    rows = _two_groups(rng.normal(size=(n, rng.integers(1, 5))), rng)
    wild = max(2, round(n * rng.uniform(0.002, 0.02)))
    rows[:wild, -1] += rng.choice([-1, 1], wild) * rng.uniform(15, 40, wild)
    return rows, Gaussian(), 2


def a_spike_of_zeros(rng: Generator, n: int) -> Model:
    rows = _two_groups(rng.normal(3, 1, (n, rng.integers(1, 4))), rng)
    rows[rng.random(n) < rng.uniform(0.05, 0.3), -1] = 0
    return rows, Gaussian(), 2


def correlated_as_diagonal(rng: Generator, n: int) -> Model:
    correlation, d = rng.uniform(0.5, 0.9), rng.integers(2, 6)
    noise = rng.multivariate_normal(np.zeros(d), correlation + (1 - correlation) * np.eye(d), n)
    return _two_groups(noise, rng), Gaussian("diag"), 2


def unequal_spreads_as_tied(rng: Generator, n: int) -> Model:
    is_wide, ratio = rng.random((n, 1)) < rng.uniform(0.3, 0.7), rng.uniform(2, 4)
    rows = rng.normal(size=(n, rng.integers(1, 5)))
    return np.where(is_wide, ratio * (rows + 4), rows), Gaussian("tied"), 2


def overdispersed_counts(rng: Generator, n: int) -> Model:
    mean, shape = rng.uniform(5, 50), rng.uniform(0.7, 3)
    return rng.poisson(rng.gamma(shape, mean / shape, n)), Poisson(), int(rng.integers(1, 3))


def a_continuum_of_coins(rng: Generator, n: int) -> Model:
    trials, p = rng.integers(20, 100, n), rng.beta(*rng.uniform(1, 5, 2), n)
    return np.c_[rng.binomial(trials, p), trials], Binomial(), int(rng.integers(1, 3))


def underdispersed_counts(rng: Generator, n: int) -> Model:
    return rng.binomial(rng.integers(10, 60), rng.uniform(0.4, 0.8), n), Poisson(), 1


def too_few_classes(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, "categorical")


def too_few_mixed_groups(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, "mixed")


def _two_classes(rng: Generator, n: int, items: int) -> tuple[Array, Array]:
    """Each row's class, and its answers, of which 75 to 90% are those of its class."""
    is_second = rng.random((n, 1)) < rng.uniform(0.3, 0.7)
    return is_second, is_second ^ (rng.random((n, items)) < rng.uniform(0.1, 0.25, items))


def one_question_twice(rng: Generator, n: int) -> Model:
    _, answers = _two_classes(rng, n, int(rng.integers(6, 12)))
    is_copied = rng.random(n) < rng.uniform(0.6, 0.9)
    answers[is_copied, -1] = answers[is_copied, -2]
    return answers, Categorical(), 2


def a_continuous_trait(rng: Generator, n: int) -> Model:
    items = rng.integers(8, 16)
    log_odds = rng.uniform(1.5, 3, items) * (rng.normal(size=(n, 1)) - rng.normal(0, 0.7, items))
    return rng.random((n, items)) < expit(log_odds), Categorical(), int(rng.integers(1, 3))


def an_item_that_cuts_a_measurement(rng: Generator, n: int) -> Model:
    is_second, answers = _two_classes(rng, n, 4)
    noise = rng.normal(size=(n, 2))
    rows = np.c_[noise + is_second * [6, 0], answers, noise[:, 1] > 0]
    return rows, Mixed({Gaussian("diag"): [0, 1], Categorical(): range(2, 7)}), 2


def overdispersed_beside_items(rng: Generator, n: int) -> Model:
    counts, *_ = overdispersed_counts(rng, n)
    rows = np.c_[_two_classes(rng, n, 5)[1], counts]
    return rows, Mixed({Categorical(): range(5), Poisson(): 5}), 2


def too_few_wide_components(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, str(rng.choice(WIDER_KINDS)))


def an_arc_as_student_t(rng: Generator, n: int) -> Model:
    rows, _, k = an_arc(rng, n)
    return rows, StudentT(), k


def underdispersed_as_negative_binomial(rng: Generator, n: int) -> Model:
    return underdispersed_counts(rng, n)[0], NegativeBinomial(), 1


def too_few_structured_clusters(rng: Generator, n: int) -> Model:
    return _one_component_short(rng, n, str(rng.choice(OTHER_STRUCTURES)))


def unequal_spreads_as_equal_volumes(rng: Generator, n: int) -> Model:
    rows, _, k = unequal_spreads_as_tied(rng, n)
    return rows, Gaussian(str(rng.choice(["EVI", "EVE", "EEV", "EVV"]))), k


WRONG_STRUCTURES = (too_few_structured_clusters, unequal_spreads_as_equal_volumes)
WRONG_AND_WIDER = (
    too_few_wide_components,
    an_arc_as_student_t,
    underdispersed_as_negative_binomial,
)
WRONG_WITH_ITEMS = (
    too_few_classes,
    too_few_mixed_groups,
    one_question_twice,
    a_continuous_trait,
    an_item_that_cuts_a_measurement,
    overdispersed_beside_items,
)
WRONG_MODELS = (
    too_few_clusters,
    too_few_coins_or_rates,
    one_lognormal,
    an_arc,
    heavy_tails,
    a_few_wild_rows,
    a_spike_of_zeros,
    correlated_as_diagonal,
    unequal_spreads_as_tied,
    overdispersed_counts,
    a_continuum_of_coins,
    underdispersed_counts,
)


def wrong_model(make: Callable[[Generator, int], Model], rng: Generator) -> Mixture:
    n = round(np.exp(rng.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
    return Mixture.of(*make(rng, n))
