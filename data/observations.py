"""Validated rows, and where each came from."""

from dataclasses import dataclass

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

    @property
    def n_obs(self) -> int:
        return len(self.values) if self.counts is None else int(self.counts.sum())

    @property
    def account(self) -> tuple[str, ...]:
        """Sentences that say which columns were used, and what was left out."""
        return f"Columns used: {', '.join(self.columns)}.", *self.notes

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
