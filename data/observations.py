"""Validated rows, and where each came from."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixcheck.data.names import listed

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Levels = tuple[str, ...]  # an item's labels

MOST_ROWS_NAMED = 30


def has_gaps(values: Array) -> bool:
    """Whether any cell is missing. NaN reaches the minimum, which needs no temporary array."""
    return math.isnan(values.min())


@dataclass(frozen=True, eq=False)
class Observations:
    """Float64 rows with named columns, and NaN for a missing cell. `observe` makes them.

    Attributes
    ----------
    values, columns : the rows and their names: the responses, and then a column for each role.
    counts : how often each row occurred, in whole numbers. None means once.
    lines : each row's line in its file, from 1.
    source : the file's or example's name.
    notes : what was left out, and why.
    kept : each row's place in the input, if some were dropped.
    roles : what the columns that aren't responses are known to hold, such as "trials".
    failures : the column that was added to the successes to make the trials.
    counted_by : the column that the counts came from.
    levels : the labels of each column of categories. Its values are places among them, from 0.
    """

    values: Array
    columns: tuple[str, ...]
    counts: Array | None = None
    lines: NDArray[np.int64] | None = None
    source: str = ""
    notes: tuple[str, ...] = ()
    kept: NDArray[np.int64] | None = None
    roles: tuple[str, ...] = ()
    failures: str | None = None
    counted_by: str | None = None
    levels: dict[str, Levels] = field(default_factory=dict)

    @property
    def responses(self) -> tuple[str, ...]:
        """The names of the columns that a model takes for random."""
        return self.columns[: len(self.columns) - len(self.roles)]

    @property
    def levels_by_place(self) -> dict[int, Levels]:
        return {place: self.levels[n] for place, n in enumerate(self.columns) if n in self.levels}

    @property
    def occurs(self) -> NDArray[np.bool_]:
        """Which rows have a count above 0."""
        return np.ones(len(self.values), bool) if self.counts is None else self.counts > 0

    @property
    def n_obs(self) -> int:
        """The rows, each as often as it occurred."""
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @cached_property
    def has_gaps(self) -> bool:
        return has_gaps(self.values)

    @cached_property
    def largest_magnitude(self) -> float:
        """Of any cell, or NaN if one is missing. The extremes need no temporary array."""
        return max(-float(self.values.min()), float(self.values.max()))

    @cached_property
    def missing_cells(self) -> Indices:
        """In each column, with each row as often as it occurred."""
        if not self.has_gaps:
            return np.zeros(len(self.columns), np.intp)
        is_missing = np.isnan(self.values)
        if self.counts is None:
            return is_missing.sum(axis=0)
        return (self.counts @ is_missing).astype(np.intp)

    @property
    def fewest_seen(self) -> int:
        """The values in the emptiest column."""
        return self.n_obs - int(self.missing_cells.max()) if self.has_gaps else self.n_obs

    @property
    def account(self) -> tuple[str, ...]:
        """Sentences that say which columns were used, as what, and what was left out."""
        return f"Columns used: {', '.join(self.columns)}.", *self.remarks

    @property
    def remarks(self) -> tuple[str, ...]:
        """The columns' roles, the missing cells, and the notes."""
        sentences = []
        if "trials" in self.roles:
            successes, trials = map(repr, self.columns)
            trials = f"{successes} + {self.failures!r}" if self.failures else trials
            sentences.append(f"Read as {successes} successes out of {trials} trials.")
        if "exposure" in self.roles:
            events, exposure = self.columns
            sentences.append(f"Read as {events!r} events, with rates for one unit of {exposure!r}.")
        if self.counted_by:
            sentences.append(f"Column {self.counted_by!r} says how often each row occurred.")
        if missing := self.missing_cells.sum():
            names = [self.columns[place] for place in np.flatnonzero(self.missing_cells)]
            sentences.append(
                f"Missing cells: {missing:,} of {self.n_obs * len(self.columns):,}, in "
                f"{listed(names)}. They are summed out, and so assumed to be missing at random."
            )
        return *sentences, *self.notes

    def repeated(self) -> Array:
        """The values, with each row as often as it occurred."""
        if self.counts is None:
            return self.values
        return self.values.repeat(self.counts.astype(int), axis=0)

    def some_columns(self, places: slice | Indices, roles: tuple[str, ...]) -> "Observations":
        """The columns at these places, of which the last have the `roles`."""
        if isinstance(places, slice) and places == slice(None):
            return self
        names = tuple(np.array(self.columns, object)[places])
        values = self.values[:, places]
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return replace(self, values=values, columns=names, roles=roles, levels=levels)

    def not_counting(self, is_blank: NDArray[np.bool_]) -> "Observations":
        """With a count of 0 for rows that have nothing to fit. They keep their places."""
        if not len(rows := np.flatnonzero(is_blank & self.occurs)):
            return self
        counts = np.where(is_blank, 0.0, 1.0 if self.counts is None else self.counts)
        note = (
            f"Missing cells leave nothing to fit in {len(rows):,} of {len(counts):,} rows, at "
            f"{self.where(rows)}. They don't count, and so are assumed to be missing at random."
        )
        return replace(self, counts=counts, notes=(*self.notes, note))

    def snapshot(self) -> "Observations":
        """The same rows, which no later change to the caller's arrays can reach."""
        counts = None if self.counts is None else _read_only(self.counts)
        return replace(self, values=_read_only(self.values), counts=counts)

    def where(self, rows: ArrayLike) -> str:
        """Name rows as their owner knows them: "line 39" in a file, else "rows 3, 7" from 0."""
        rows = np.atleast_1d(rows)
        if self.lines is not None:
            noun, numbers = "line", self.lines[rows]
        else:
            noun, numbers = "row", rows if self.kept is None else self.kept[rows]
        named = ", ".join(map(str, numbers[:MOST_ROWS_NAMED]))
        more = f" and {len(rows) - MOST_ROWS_NAMED:,} more" if len(rows) > MOST_ROWS_NAMED else ""
        return f"{noun}s {named}{more}" if len(rows) > 1 else f"{noun} {named}"


def _read_only(array: Array) -> Array:
    if array.flags.writeable or not array.flags.owndata:
        array = array.copy()
        array.flags.writeable = False
    return array
