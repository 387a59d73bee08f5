"""What latent class analysis reports: the classes' sizes and entropy, G², and dependent pairs."""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, entr, rel_entr

from mixcheck.data import Array
from mixcheck.data.names import first_few
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.family import Finding
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import TINY, Rows

# Rows for each cell of the table of patterns: for G² to be given, and for its χ² p-value.
ROWS_FOR_G_SQUARED, ROWS_FOR_P_VALUE = 0.5, 5
CHANCE = 0.002  # that any pair is as far from independent as a dependent one
LEAST_EFFECT = 0.1  # Cohen's w. With enough rows, every pair fails a test
NUMBERS_AT_ONCE = 2_000_000
MOST_NAMED, MOST_SAVED = 5, 100  # pairs


class Pair(NamedTuple):
    """Two items' table, against what independence within each class expects."""

    first: str
    second: str
    chi_squared: float  # Pearson's: the bivariate residual
    df: int
    effect: float  # Cohen's w, beyond what chance gives: for yes/no items, a correlation
    dependent: bool  # whether it is both beyond chance and large enough to matter


class LatentClasses(NamedTuple):
    """Of a fit with items.

    Attributes
    ----------
    sizes : the rows that each class is expected to have made.
    entropy : 1 if every row's class is certain, and 0 if the rows say nothing of it.
    g_squared, df, p_value : the deviance from the table of answer patterns. None where that is too
        sparse, or where there are missing cells or columns of numbers, and so no such table.
    pairs : of items, the most dependent first.
    """

    sizes: Array
    entropy: float
    g_squared: float | None
    df: int | None
    p_value: float | None
    pairs: list[Pair]

    def summary(self) -> dict[str, Any]:
        """As `result.json` has it."""
        return self._asdict() | {"pairs": [pair._asdict() for pair in self.pairs[:MOST_SAVED]]}


def latent_classes(mixture: Mixture, theta: Unconstrained) -> LatentClasses:
    data, g_squared, df, p_value = mixture.data, None, None, None
    cells = math.prod(map(len, data.levels.values()))
    is_table = len(data.levels) == len(data.columns) and not data.missing_cells.any()
    if is_table and cells <= data.n_obs / ROWS_FOR_G_SQUARED:
        _, pattern = np.unique(mixture.rows.values, axis=0, return_inverse=True)
        tallies = np.bincount(pattern, mixture.rows.weights)  # long data aren't merged in full
        saturated = tallies @ np.log(tallies / data.n_obs)
        g_squared = max(0.0, float(2 * (saturated - mixture.log_likelihood(theta))))
        df = cells - 1 - mixture.n_parameters
        if df > 0 and cells <= data.n_obs / ROWS_FOR_P_VALUE:
            p_value = float(chdtrc(df, g_squared))
    sizes, pairs = theta.weight * data.n_obs, item_pairs(mixture, theta)
    return LatentClasses(sizes, _entropy(mixture, theta), g_squared, df, p_value, pairs)


def _in_pieces(mixture: Mixture, theta: Unconstrained) -> Iterator[tuple[Rows, Array]]:
    """Some of the rows at a time, with their responsibilities (rows, K)."""
    for piece in pieces(len(mixture.rows.values), NUMBERS_AT_ONCE // mixture.product.width):
        rows = mixture.rows.take(piece)
        yield rows, mixture.memberships(theta, rows.values).responsibilities


def _entropy(mixture: Mixture, theta: Unconstrained) -> float:
    """1 − Σ −γ log γ / (n log K) (Ramaswamy and others, 1993)."""
    if mixture.k == 1:
        return 1.0
    doubt = sum(
        rows.weights @ entr(gamma).sum(axis=1) for rows, gamma in _in_pieces(mixture, theta)
    )
    return float(1 - doubt / (mixture.data.n_obs * math.log(mixture.k)))


def item_pairs(mixture: Mixture, theta: Unconstrained) -> list[Pair]:
    """Each pair of items, on the rows that have both. The most dependent come first."""
    levels = mixture.data.levels_by_place
    columns, sizes = list(levels), [len(labels) for labels in levels.values()]
    if len(columns) < 2:
        return []
    observed, expected = _two_way_tables(mixture, theta, columns, sizes)
    starts = np.cumsum([0, *sizes[:-1]])

    def by_pair(cells: Array) -> Array:
        return np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1)

    n = by_pair(observed)
    pearson = by_pair((observed - expected) ** 2 / (expected + TINY))
    # Each of the two overstates a sparse table's misfit, in its own way.
    lesser = np.minimum(pearson, 2 * by_pair(rel_entr(observed, expected + TINY)))
    df = np.outer(np.subtract(sizes, 1), np.subtract(sizes, 1))
    effect = np.sqrt(np.maximum(lesser - df, 0) / (n + TINY))
    is_beyond_chance = chdtrc(df, lesser.clip(0)) < CHANCE / math.comb(len(columns), 2)
    dependent = is_beyond_chance & (effect > LEAST_EFFECT)

    names = [mixture.data.columns[column] for column in columns]
    pairs = [
        Pair(
            names[i],
            names[j],
            float(pearson[i, j]),
            int(df[i, j]),
            float(effect[i, j]),
            bool(dependent[i, j]),
        )
        for i, j in combinations(range(len(columns)), 2)
        if df[i, j] and n[i, j]
    ]
    return sorted(pairs, key=lambda p: (p.dependent, p.effect, p.chi_squared / p.df), reverse=True)


def _two_way_tables(
    mixture: Mixture, theta: Unconstrained, columns: list[int], sizes: list[int]
) -> tuple[Array, Array]:
    """The observed and the expected tables of all the pairs, each (levels, levels).

    Within a class, a cell expects its row's total times its column's, over the table's. Those are
    of the rows that have both items, since which ones do may depend on the answers.
    """
    item = np.repeat(np.arange(len(sizes)), sizes)  # of each level
    level = np.concatenate([np.arange(size) for size in sizes])
    observed = np.zeros((len(item), len(item)))
    margins = np.zeros((mixture.k, len(item), len(sizes)))  # a level, beside any answer to an item
    for rows, gamma in _in_pieces(mixture, theta):
        answers = rows.values[:, columns]
        gives, has = (answers[:, item] == level).astype(float), (~np.isnan(answers)).astype(float)
        counted = gives.T * rows.weights
        observed += counted @ gives
        for k in range(mixture.k):
            margins[k] += counted @ (gamma[:, k, None] * has)

    expected = np.zeros(observed.shape)
    for own in margins:
        totals = np.add.reduceat(own, np.flatnonzero(level == 0))
        expected += own[:, item] * own[:, item].T / (totals[item][:, item] + TINY)
    return observed, expected


def dependent_pairs(pairs: list[Pair], k: int) -> Iterator[Finding]:
    """The `poor-fit` of latent classes."""
    if not (failed := [pair for pair in pairs if pair.dependent]):
        return
    named = [
        f"{pair.first!r} and {pair.second!r} (χ² {pair.chi_squared:,.1f} on {pair.df} df)"
        for pair in failed
    ]
    yield Finding(
        "poor-fit",
        f"The classes don't make these items independent: {first_few(named, MOST_NAMED, '; ')}. "
        f"Try K={k + 1}. If two of them ask nearly the same thing, leave one out, or join them in "
        "one item.",
    )
