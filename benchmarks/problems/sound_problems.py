"""Random problems whose model is right.

A problem is *well-posed* if, by its truth alone, each component expects at least 40 rows and 10 for
each of its parameters, and the true parameters give at least 90% of each component's rows back to
it. It *overlaps* if they give 75 to 90% of all the rows back. Neither rule looks at a fit.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.compare.studies.replicate import Cell
from mixcheck.data import Array
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Categorical,
    Gaussian,
    Mixed,
    Mixture,
    NegativeBinomial,
    Poisson,
    StudentT,
)
from mixcheck.em.families.gaussian.structures import COVARIANCES, STRUCTURES
from mixcheck.em.families.parameters import FIXED, Units
from mixcheck.models import prior_for

KINDS = ("binomial", "poisson", *COVARIANCES)
KINDS_WITH_ITEMS = ("categorical", "mixed")
WIDER_KINDS = ("beta-binomial", "negative-binomial", "student-t")
OTHER_STRUCTURES = tuple(
    code for code, own in STRUCTURES.items() if own not in COVARIANCES.values()
)
AT_THE_BOUNDARY = 0.2  # the chance of a dispersion of 0, or an infinite df
NEVER = 0.02  # a level with a lower chance than this gets none at all
LEAST_ROWS, ROWS_A_PARAMETER, LEAST_RECALL = 40, 10, 0.9
LEAST_RECOVERED = 0.75
FEWEST_ROWS, MOST_ROWS = 100, 100_000
FINEST_STEP, COARSEST_STEP = 0.1, 1.0  # of rounding, in the narrowest component's SDs


class Problem(NamedTuple):
    mixture: Mixture
    group: str


def random_cell(rng: Generator, k: int, kind: str) -> Cell:
    """A truth that may or may not be well-posed. `kind` is a family or a covariance structure."""
    family: Any
    truth, trials = {"weight": rng.dirichlet(np.full(k, 5))}, None
    if kind == "binomial":
        family, trials = Binomial(), int(10 ** rng.uniform(1, 2.3))
        truth["p"] = rng.uniform(0.03, 0.97, k)
    elif kind == "poisson":
        family, truth["rate"] = Poisson(), 10 ** rng.uniform(-0.3, 2.5, k)
    elif kind == "beta-binomial":
        family, trials = BetaBinomial(), int(10 ** rng.uniform(1.3, 2.3))
        truth |= {"p": rng.uniform(0.03, 0.97, k), "dispersion": _dispersions(rng, k, most=0.1)}
    elif kind == "negative-binomial":
        family, truth["rate"] = NegativeBinomial(), 10 ** rng.uniform(-0.3, 3, k)
        truth["dispersion"] = _dispersions(rng, k, most=0.5)
    elif kind == "student-t":
        normal = random_cell(rng, k, str(rng.choice(list(COVARIANCES))))
        family = StudentT(normal.family.options["covariance"])
        truth |= {"mean": normal.parameters["mean"], "scale": normal.parameters["covariance"]}
        df = np.inf if rng.random() < AT_THE_BOUNDARY else 2 ** rng.uniform(1, 4)
        truth["df"] = np.full(k, df)
    elif kind == "categorical":
        family, truth["probability"] = _random_items(rng, k, int(rng.integers(5, 11)))
    elif kind == "mixed":
        items, truth["probability"] = _random_items(rng, k, int(rng.integers(1, 5)))
        measured = random_cell(rng, k, str(rng.choice(list(COVARIANCES))))
        truth = measured.parameters | truth | {"rate": 10 ** rng.uniform(-0.3, 1.3, k)}
        *columns, count = range(truth["mean"].shape[1] + len(items.levels) + 1)
        first_item = truth["mean"].shape[1]
        family = Mixed(
            {measured.family: columns[:first_item], items: columns[first_item:], Poisson(): count}
        )
    else:
        family, d = Gaussian(kind), int(rng.integers(1, 6))
        roots = rng.normal(size=(k, d, d + 3)) * 2 ** rng.uniform(-1, 1, (k, 1, 1))
        spread = (roots @ roots.mT / (d + 3))[: 1 if family.covariance.shared else k]
        covariance = np.broadcast_to(family.covariance.constrain(spread), (k, d, d))
        if family.covariance.is_decomposed:  # the nearest that it allows
            matrices, units = family.parameters["covariance"], Units.identity(d)
            covariance = matrices.constrain(matrices.unconstrain(covariance, units), units)
        unit = np.ones(d) * 10 ** rng.uniform(-4, 4, 1 if family.covariance.depends_on_units else d)
        mean = rng.normal(size=(k, d)) * rng.uniform(1, 6) + rng.uniform(-100, 100, d)
        truth |= {"mean": mean * unit, "covariance": covariance * np.outer(unit, unit)}
    return Cell(kind, truth, 5000, family, prior_for(family), trials=trials)


def _dispersions(rng: Generator, k: int, most: float) -> Array:
    return most * 10 ** rng.uniform(-1.5, 0, k) * (rng.random(k) > AT_THE_BOUNDARY)


def _random_items(rng: Generator, k: int, d: int) -> tuple[Categorical, Array]:
    """With 2 to 4 levels each. Probabilities of 0 are common."""
    sizes, concentration = rng.integers(2, 5, d), rng.uniform(0.3, 1.5)
    probability = np.zeros((k, d, sizes.max()))
    for item, size in enumerate(sizes):
        probability[:, item, :size] = rng.dirichlet(np.full(size, concentration), k)
    probability[probability < NEVER] = 0
    probability /= probability.sum(axis=2, keepdims=True)
    return Categorical([range(size) for size in sizes]), probability


def _recall(cell: Cell, rng: Generator) -> Array:
    """The share of each component's rows that the true parameters give back to it."""
    mixture, labels = cell.draw(int(rng.integers(2**32)))
    memberships = mixture.memberships(mixture.unconstrain(cell.parameters))
    given = memberships.responsibilities.argmax(axis=1)
    made = np.bincount(labels, minlength=cell.k)
    return np.bincount(labels, given == labels, cell.k) / made.clip(1)


def _fewest_rows(cell: Cell) -> float:
    mixture, _ = cell.draw(0)
    n_parameters = len(set(mixture.free.components[0]) - {FIXED})
    each = max(LEAST_ROWS, ROWS_A_PARAMETER * n_parameters)
    return each / cell.parameters["weight"].min()


def well_posed_cell(rng: Generator, kind: str) -> Cell:
    """With 2 to 5 components, and 1 to 8 times the fewest rows that the rule allows."""
    k = int(rng.integers(2, 6))
    while True:
        cell = random_cell(rng, k, kind)
        if _recall(cell, rng).min() >= LEAST_RECALL:
            return replace(cell, n=int(np.ceil(_fewest_rows(cell) * 2 ** rng.uniform(0, 3))))


def overlapping_cell(rng: Generator, kind: str) -> Cell:
    """With 2 to 4 components."""
    k = int(rng.integers(2, 5))
    while True:
        cell = random_cell(rng, k, kind)
        if LEAST_RECOVERED <= _recall(cell, rng) @ cell.parameters["weight"] < LEAST_RECALL:
            return cell


def varied_problem(rng: Generator, kind: str, overlapping: bool) -> Problem:
    """Of any size. Half of the Gaussian ones are rounded."""
    cell = overlapping_cell(rng, kind) if overlapping else well_posed_cell(rng, kind)
    n = round(np.exp(rng.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
    group = "well-posed" if n >= _fewest_rows(cell) else "well apart, but few rows"
    if overlapping:
        group = "overlapping"
    mixture, _ = replace(cell, n=n).draw(int(rng.integers(2**32)))
    if not isinstance(cell.family, Gaussian) or rng.random() < 0.5:
        return Problem(mixture, group)
    narrowest = np.sqrt(cell.parameters["covariance"].diagonal(0, 1, 2).min(axis=0))
    step = narrowest * rng.uniform(FINEST_STEP, COARSEST_STEP)
    rounded = np.rint(mixture.data.values / step) * step
    return Problem(Mixture.of(rounded, cell.family, cell.k), f"{group}, rounded")
