"""Validated rows, and where each came from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[np.float64]

MOST_ROWS_NAMED = 30


@dataclass(frozen=True, eq=False)
class Observations:
    """Finite float64 rows with named columns. `observe` makes them from anything else."""

    values: Array  # (rows, columns)
    columns: tuple[str, ...]
    counts: Array | None = None  # how often each row occurred, in whole numbers; None means once
    lines: NDArray[np.int64] | None = None  # each row's line in its file, from 1
    source: str = ""  # the file's or example's name
    notes: tuple[str, ...] = ()  # what was left out, and why
    kept: NDArray[np.int64] | None = None  # each row's place in the input, if some were dropped
    has_trials: bool = False  # whether the columns are known to be successes, then trials
    failures: str | None = None  # the column that was added to the successes to make the trials
    counted_by: str | None = None  # the column that the counts came from

    @property
    def n_obs(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def account(self) -> tuple[str, ...]:
        """Sentences that say which columns were used, as what, and what was left out."""
        return f"Columns used: {', '.join(self.columns)}.", *self.remarks

    @property
    def remarks(self) -> tuple[str, ...]:
        """The columns' roles, and the notes."""
        roles = []
        if self.has_trials:
            successes, trials = map(repr, self.columns)
            trials = f"{successes} + {self.failures!r}" if self.failures else trials
            roles.append(f"Read as {successes} successes out of {trials} trials.")
        if self.counted_by:
            roles.append(f"Column {self.counted_by!r} says how often each row occurred.")
        return *roles, *self.notes

    def repeated(self) -> Array:
        """The values, with each row as often as it occurred."""
        return (
            self.values if self.counts is None else self.values.repeat(self.counts.astype(int), 0)
        )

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
        return f"{noun}{'s' * (len(rows) > 1)} {named}{more}"


def _read_only(array: Array) -> Array:
    if array.flags.writeable or not array.flags.owndata:
        array = array.copy()
        array.flags.writeable = False
    return array
