"""Rows as the kernels want them: equal rows merged, then cut into blocks that fit the cache."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.family import Family, Units
from mixcheck.em.streams import stream

BLOCK = 256  # rows
LANES = 16  # a vectorised loop takes this many rows at a time
PIECE = 128 * BLOCK  # rows that NumPy handles at once, so that no temporary is large
ALWAYS_MERGED = 10_000  # rows


class Rows(NamedTuple):
    values: Array  # (rows, columns), in the user's units
    counts: Array | None

    @property
    def weights(self) -> Array:
        return np.ones(len(self.values)) if self.counts is None else self.counts


def pieces(rows: int, size: int = PIECE) -> list[slice]:
    return [slice(start, start + size) for start in range(0, rows, size)]


def merge_equal(rows: Rows) -> Rows:
    """Sort the rows, so that their order can't matter, and count the equal ones.

    A long table with few repeats is left as it is: sorting it would cost more than the fit.
    """
    if len(rows.values) > ALWAYS_MERGED and rows.counts is None:
        probe = rows.values[:: len(rows.values) // ALWAYS_MERGED + 1]
        if len(merge_equal(Rows(probe, None)).values) > 0.95 * len(probe):
            return rows
    order = np.lexsort([_sort_key(column) for column in rows.values.T[::-1]])
    values = rows.values.take(order, axis=0)
    first = np.zeros(len(values), bool)
    first[0] = True
    for column in values.T:
        first[1:] |= column[1:] != column[:-1]
    if rows.counts is None and first.all():
        return Rows(values, None)
    starts = np.flatnonzero(first)
    counts = np.add.reduceat(rows.weights[order], starts)
    return Rows(values[starts[counts > 0]], counts[counts > 0])


def _sort_key(column: Array) -> np.ndarray:
    """NumPy sorts 16-bit integers by radix, ten times faster than floats."""
    if len(column) > ALWAYS_MERGED:
        small = column.clip(0, 2**16 - 1).astype(np.uint16)
        if (small == column).all():
            return small
    return column


def to_blocks(rows: Rows, family: Family, units: Units) -> tuple[Array, Array]:
    """Encoded rows (blocks, columns, width) and counts (blocks, width). Padding has count 0."""
    n = len(rows.values)
    n_blocks = -(-n // BLOCK)
    width = -(-n // (n_blocks * LANES)) * LANES
    counts = np.zeros(n_blocks * width)
    counts[:n] = 1 if rows.counts is None else rows.counts
    last = family.encode(rows.values[-1:], units)
    blocks = np.empty((n_blocks, len(last), width))
    blocks[-1] = last
    whole = n // width
    for piece in pieces(whole, PIECE // BLOCK):
        into = blocks[:whole][piece]
        encoded = family.encode(rows.values[piece.start * width :][: len(into) * width], units)
        into[:] = encoded.reshape(len(last), -1, width).swapaxes(0, 1)
    if whole < n_blocks:
        blocks[whole, :, : n - whole * width] = family.encode(rows.values[whole * width :], units)
    return blocks, counts.reshape(n_blocks, width)


def subsample(rows: Rows, family: Family, units: Units, size: int, seed: int) -> Rows:
    """About `size` rows, counted up to stand for all. Half are chosen for lying far out, so that
    small clusters and outliers are seen (a lightweight coreset: Bachem, Lucic and Krause, 2018).
    """
    if len(rows.values) <= 2 * size:
        return rows
    rng = stream(seed, "subsample")
    values, counts = [], []
    for piece in pieces(len(rows.values)):
        part = Rows(rows.values[piece], None if rows.counts is None else rows.counts[piece])
        view, weights = family.views(part.values, units)[-1], part.weights
        far = weights * ((view - view.mean(axis=1, keepdims=True)) ** 2).sum(axis=0) + 1e-300
        wanted = size * len(weights) / len(rows.values)
        chance = np.minimum(wanted / 2 * (weights / weights.sum() + far / far.sum()), 1)
        kept = np.flatnonzero(rng.random(len(chance)) < chance)
        values.append(part.values[kept])
        counts.append(weights[kept] / chance[kept])
    return Rows(np.concatenate(values), np.concatenate(counts))
