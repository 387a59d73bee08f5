"""Numbers that aren't measurements: ids, row numbers, frequencies and totals."""

import re
from dataclasses import dataclass
from itertools import permutations
from shlex import quote

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixcheck.data.errors import InputError
from mixcheck.data.names import fold
from mixcheck.data.observations import Array, Levels, Observations
from mixcheck.data.reading.cells import holds_text, sample

ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|uid)|id[ _.-].*|index|row[ _.]?(names?|no|num|number)?|no\.?|nr\.?|#"
    r"|obs|subject|date|timestamp|unnamed: \d+|.*(编号|序号))|.*[a-z](Id|ID)"
)
MAYBE_ID_NAME = re.compile(r"(?i)(?!.*(ac|lip|o|hum|flu|sol|liqu|pa)id$).*id")
FREQUENCY_NAMES = {"count", "counts", "freq", "freq.", "frequency", "frequencies", "频数", "频率"}
BINOMIAL_NAMES = {"successes", "trials", "heads", "tosses"}
TOTAL_LABEL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|合计|总计|平均值?)\W?")
SHORTEST_RUN = 3
LONG_RUN = 20  # too long to be chance, in whatever order and from whatever start
EVEN = 0.9  # the least step of a grid, as a share of the usual one: rounding makes them differ
FOOTER_ROWS = 3  # at the end of a table, among which a total may stand
ROUNDING = 1e-6  # of a total, relatively
FEWEST_SUMMED_CELLS = 10  # fewer small counts can add up to the last one by chance


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pd.Series
    values: Array  # NaN where there is no number
    unreadable: NDArray[np.bool_]  # the cells that are neither numbers nor missing
    levels: Levels | None = None  # of an item of words, whose values are places among these

    @property
    def is_whole(self) -> bool:
        return not np.any(self.values > np.floor(self.values))

    @property
    def varies(self) -> bool:
        return bool(np.fmin.reduce(self.values) < np.fmax.reduce(self.values))

    @property
    def has_leading_zeros(self) -> bool:
        cells = sample(self.cells, str)
        return all(map(str.isdecimal, cells)) and any(re.match(r"0\d", cell) for cell in cells)


def measurements(
    columns: list[Column], left_out: list[str], *, counted: bool, beside: list[Column]
) -> list[Column]:
    """The columns to fit `beside` those that were named. Adds why each other is `left_out`."""
    numeric = []
    for column in columns:
        heading = str(column.cells.name).strip()
        if np.isnan(column.values).all() and not column.unreadable.any():
            left_out.append(f"column {column.name!r}, which holds no numbers")
        elif column.has_leading_zeros or (ID_NAME.fullmatch(heading or "id") and column.is_whole):
            left_out.append(f"column {column.name!r}, which looks like an id or a label")
        else:
            numeric.append(column)
    if not counted:
        _ask_about_frequencies(numeric, beside)
    runs = [column for column in numeric if _is_row_number(column)]
    chosen = [column for column in numeric if column not in runs]
    # A frequency table's values go up one at a time too, but then no other column varies.
    is_alone = len(columns) == 1 and not left_out and not beside
    if is_alone or (counted and not any(column.varies for column in chosen + beside)):
        return numeric
    left_out += [f"column {column.name!r}, which looks like a row number" for column in runs]
    if len(chosen) > 1:
        _ask_about_ids(chosen)
    return chosen


def _ask_about_ids(columns: list[Column]) -> None:
    """About whole numbers under a name like "userid", or in sorted blocks before measurements."""
    first, whole = columns[0], [column for column in columns if column.is_whole]
    suspects = [column for column in whole if MAYBE_ID_NAME.fullmatch(column.name)]
    if first in whole and whole != columns and len(first.values) >= LONG_RUN and first.varies:
        suspects += [first] if np.diff(first.values).min() >= 0 else []
    if suspects:
        others = ",".join(column.name for column in columns if column not in suspects)
        raise InputError(
            f"Column {suspects[0].name!r} may be an id or a group. If so, leave it out with "
            f"--columns {quote(others)}; if not, name it there too."
        )


def _is_row_number(column: Column) -> bool:
    """Whole numbers that go up one at a time, or did so before the rows were sorted."""
    values, low = column.values, np.fmin.reduce(column.values)
    if fold(column.name) in BINOMIAL_NAMES or np.fmax.reduce(values) != low + len(values) - 1:
        return False
    if len(values) >= LONG_RUN and np.isfinite(values).all():
        values = np.sort(values)
    is_run = np.all((values == np.floor(low) + np.arange(len(values))) | np.isnan(values))
    return bool(is_run) and len(values) >= (SHORTEST_RUN if low in (0, 1) else LONG_RUN)


def _ask_about_frequencies(columns: list[Column], beside: list[Column]) -> None:
    """About a column named like frequencies, or whole numbers beside evenly spaced values."""
    suspects = [column.name for column in columns if fold(column.name) in FREQUENCY_NAMES]
    varying = [column for column in columns if column.varies]
    if len(varying) == 2 and not any(fold(column.name) in BINOMIAL_NAMES for column in varying):
        for bins, tallies in permutations(varying):
            if tallies.is_whole and not np.any(tallies.values < 0) and _is_grid(bins.values):
                suspects.append(tallies.name)
    if suspects and len(columns + beside) > 1:
        raise in_doubt_of_counts(suspects[0], otherwise="--columns, or for binomial data --trials")


def in_doubt_of_counts(name: str, otherwise: str) -> InputError:
    return InputError(
        f"Column {name!r} may say how often each row occurred. If so, give --counts "
        f"{quote(name)}; if not, give {otherwise}."
    )


def _is_grid(values: Array) -> bool:
    """Whether the values are distinct and mostly one step apart; and in order, if they are few."""
    values = values[~np.isnan(values)]  # a table may tally its missing answers too
    steps = np.diff(np.sort(values) if len(values) >= LONG_RUN else values)
    steps *= np.sign(steps[0])
    return len(values) >= SHORTEST_RUN and bool(0 < steps.min() > EVEN * np.median(steps))


def refuse_labelled_total(frame: pd.DataFrame, data: Observations) -> None:
    """Refuse a first or nearly last row with a label like "Total" that no other row has."""
    rows = sorted({0, *range(len(frame))[-FOOTER_ROWS:]})
    for _, column in frame.items():
        if not holds_text(column):
            continue
        for row in rows:
            cell = column.iloc[row]
            if TOTAL_LABEL.fullmatch(str(cell).strip()) and (column == cell).sum() == 1:
                raise InputError(f"{cell!r} at {data.where(row)} marks a summary row. Delete it.")


def refuse_unlabelled_total(data: Observations) -> None:
    above, last = data.values[:-1], data.values[-1]
    with np.errstate(all="ignore"):  # infinities get their own message later
        sums = zip(map(np.nansum, above.T), last, strict=True)
        is_sum = all(abs(added / total - 1) < ROUNDING for added, total in sums)
    if is_sum and np.count_nonzero(above) >= FEWEST_SUMMED_CELLS:
        raise InputError(
            f"The last row, {data.where(len(above))}, is the total of the rows above. "
            "Delete it, or move it up if it is an observation."
        )
