"""Rows from known parameters, and how well a fit recovers them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.em.family import Family, Indices, Parameters
from mixcheck.em.matching import match
from mixcheck.em.mixture import whole_number
from mixcheck.em.result import Fit
from mixcheck.em.tables import read_parameters, reorder

MOST_ROWS = 50_000_000

type Seed = int | np.random.SeedSequence | np.random.Generator


class Simulation(NamedTuple):
    values: Array
    labels: Indices


class Recovery(NamedTuple):
    """A fit on the truth's labels."""

    truth: Parameters
    estimate: Parameters
    order: Indices  # true component j is the fit's order[j]
    right_share: float  # of rows whose likeliest component is the one that made them


def simulate(
    family: Family,
    parameters: Mapping[str, ArrayLike],
    n: int,
    *,
    trials: ArrayLike | None = None,
    seed: Seed = 0,
) -> Simulation:
    """Draw n rows. Coins need `trials`: one number, or one for each row."""
    truth = read_parameters(parameters, family)
    like = None
    if whole_number("n", n, 1) > MOST_ROWS:
        raise InputError(f"Can't simulate {n:,} rows: the limit is {MOST_ROWS:,}.")
    if trials is not None:
        tosses = np.asarray(trials, float)
        if tosses.shape not in ((), (n,)) or not ((tosses >= 0) & (tosses % 1 == 0)).all():
            raise InputError(f"trials must be one whole number from 0, or {n} of them.")
        like = np.broadcast_to(tosses, n)[:, None]
    return draw_rows(family, truth, n, like, seed)


def draw_rows(
    family: Family, truth: Parameters, n: int, like: Array | None, seed: Seed
) -> Simulation:
    """`simulate` without its checks, for parameters that are known to be sound."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(truth["weight"]), size=n, p=truth["weight"])
    return Simulation(family.draw(truth, labels, rng, like), labels)


def replicate(result: Fit, seed: Seed) -> Array:
    """Data like the fit's own (as many rows, the same trials), drawn from its estimate."""
    data = result.data
    if data.n_obs > MOST_ROWS:
        raise InputError(f"Can't simulate {data.n_obs:,} rows: the limit is {MOST_ROWS:,}.")
    return draw_rows(result.family, result.parameters, data.n_obs, data.repeated(), seed).values


def recover(result: Fit, truth: Mapping[str, ArrayLike], labels: ArrayLike) -> Recovery:
    """Match a fit to the parameters and labels that made its data."""
    mixture = result.mixture
    known = read_parameters(truth, mixture.family, mixture.k, mixture.d)
    expected = mixture.evaluate(mixture.to_table(known))[0]
    every_swap = np.ones((mixture.k, mixture.k), bool)
    order, _ = match(expected, result.responsibilities, np.ones(len(expected)), every_swap)
    right = result.labels == order[np.asarray(labels)]
    return Recovery(known, reorder(result.parameters, order), order, float(right.mean()))
