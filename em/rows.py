"""Fewer rows that stand for the data: equal ones merged, or a weighted sample."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.data.observations import has_gaps
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.streams import stream

ALWAYS_MERGED = 10_000  # rows
FEW_REPEATS = 0.95  # the share of rows that are distinct, above which merging doesn't pay
TINY = 1e-300


class Rows(NamedTuple):
    values: Array  # (rows, columns), in the user's units
    counts: Array | None

    @property
    def weights(self) -> Array:
        return np.ones(len(self.values)) if self.counts is None else self.counts

    def sample(self, most: int, rng: np.random.Generator) -> Array:
        """One row an observation, in a random order: all of them, or `most` of them."""
        running_total = self.weights.cumsum()
        n_obs = int(running_total[-1])
        chosen = rng.choice(n_obs, min(n_obs, most), replace=False)
        return self.values[running_total.searchsorted(chosen, side="right")]

    def take(self, which: Any) -> "Rows":
        return Rows(self.values[which], None if self.counts is None else self.counts[which])


def merge_equal(rows: Rows, may_have_gaps: bool = True) -> Rows:
    """Sort the rows, so that their order can't matter, and count the equal ones.

    Rows that lack the same cells come together, so that kernels can share the work on them. A long
    table with few repeats is otherwise left as it is: sorting it would cost more than the fit.
    """
    patterns = list(np.packbits(np.isnan(rows.values), axis=1).T) if may_have_gaps else []
    if _has_few_repeats(rows):
        if rows.counts is None and not may_have_gaps:
            return rows
        order = np.lexsort(patterns) if may_have_gaps else np.arange(len(rows.values))
        return rows.take(order[rows.weights[order] > 0])

    order = np.lexsort([*map(_sort_key, rows.values.T[::-1]), *patterns])
    values = rows.values.take(order, axis=0)
    first = np.zeros(len(values), bool)
    first[0] = True
    for column in values.T:
        if may_have_gaps:
            column = np.nan_to_num(column, nan=np.inf)  # which, unlike NaN, equals itself
        first[1:] |= column[1:] != column[:-1]
    if rows.counts is None and first.all():
        return Rows(values, None)
    starts = np.flatnonzero(first)
    counts = np.add.reduceat(rows.weights[order], starts)
    return Rows(values[starts[counts > 0]], counts[counts > 0])


def _has_few_repeats(rows: Rows) -> bool:
    if len(rows.values) <= ALWAYS_MERGED or (rows.counts is not None and rows.counts.max() > 1):
        return False
    sample = rows.values[:: len(rows.values) // ALWAYS_MERGED + 1]
    return len(merge_equal(Rows(sample, None), has_gaps(sample)).values) > FEW_REPEATS * len(sample)


def _sort_key(column: Array) -> np.ndarray:
    """NumPy sorts 16-bit integers by radix, ten times faster than floats."""
    if len(column) > ALWAYS_MERGED:
        small = np.fmin(column, 2**16 - 1).clip(0).astype(np.uint16)
        if (small == column).all():
            return small
    return column


def subsample(rows: Rows, view_of: Callable[[Array], Array], size: int, seed: int) -> Rows:
    """About `size` rows, counted up to stand for all. Half are chosen for lying far out, so that
    small clusters and outliers are seen (a lightweight coreset: Bachem, Lucic and Krause, 2018).
    """
    if len(rows.values) <= 2 * size:
        return rows
    rng = stream(seed, "subsample")
    values, counts = [], []
    for piece in pieces(len(rows.values)):
        part = rows.take(piece)
        view, weights = view_of(part.values), part.weights
        far = weights * ((view - view.mean(axis=1, keepdims=True)) ** 2).sum(axis=0) + TINY
        wanted = size * len(weights) / len(rows.values)
        chance = np.minimum(wanted / 2 * (weights / weights.sum() + far / far.sum()), 1)
        kept = np.flatnonzero(rng.random(len(chance)) < chance)
        values.append(part.values[kept])
        counts.append(weights[kept] / chance[kept])
    return Rows(np.concatenate(values), np.concatenate(counts))
