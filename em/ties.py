"""Spikes: far more rows on one exact value than rounding explains."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Observations

FEWEST_ROWS, LEAST_SHARE = 10, 0.02
LEAD = 4  # a spike has this many times the rows of any other value…
LARGE_SHARE = 0.15  # …or holds this share, and that many times those within a rounding step
SCREENED_ROWS = 10_000  # enough to show any spike


class Ties(NamedTuple):
    column: int
    value: float

    def describe(self, data: Observations) -> str:
        tied = data.values[:, self.column] == self.value
        rows = tied.sum() if data.counts is None else data.counts[tied].sum()
        return f"the {rows:,.0f} rows where {data.columns[self.column]!r} is exactly {self.value:g}"


def find_spike(data: Observations, columns: list[int]) -> Ties | None:
    """The first of these columns' commonest values that is a spike."""
    step = 1 + len(data.values) // SCREENED_ROWS if data.counts is None else 1
    for column in columns:
        values = data.values[::step, column]
        is_seen = ~np.isnan(values)
        distinct, position = np.unique(values[is_seen], return_inverse=True)
        counts = None if data.counts is None else data.counts[is_seen]
        tallies = np.bincount(position, counts).astype(float)
        if len(distinct) > 1 and _is_spike(distinct, tallies):
            return Ties(column, distinct[tallies.argmax()])
    return None


def _is_spike(distinct: Array, tallies: Array) -> bool:
    rows, commonest = tallies.max(), tallies.argmax()
    share = rows / tallies.sum()
    if rows < FEWEST_ROWS or share < LEAST_SHARE:
        return False
    if rows >= LEAD * np.delete(tallies, commonest).max():
        return True
    steps_away = abs(distinct - distinct[commonest]) / np.diff(distinct).min()
    beside = tallies[steps_away.round() == 1].sum()
    return bool(share >= LARGE_SHARE and rows >= LEAD * beside)
