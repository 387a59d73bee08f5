"""Numbers that aren't measurements: ids, row numbers, frequencies and totals."""

import re

import numpy as np
import pandas as pd

from mixcheck.data.cells import holds_text, sample
from mixcheck.data.errors import InputError
from mixcheck.data.names import fold
from mixcheck.data.observations import Array, Observations

ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|idx|uid)|id[ _.-].*|index|row[ _.]?(names?|no|num|number)?|no\.?|nr\.?|#"
    r"|obs|subject|date|timestamp|unnamed: \d+|.*(编号|序号))|.*[a-z](Id|ID)"
)
FREQUENCY_NAMES = {"count", "counts", "freq", "freq.", "frequency", "frequencies", "频数", "频率"}
BINOMIAL_NAMES = {"successes", "trials", "heads", "tosses"}
TOTAL_LABEL = re.compile(r"(?i)((grand |sub)?totals?|sum|mean|average|合计|总计|平均值?)\W?")
SHORTEST_RUN = 3
LONG_RUN = 20  # too long to be chance, in whatever order and from whatever start
FEWEST_SUMMED_CELLS = 10  # fewer small counts can add up to the last one by chance


def is_id(column: pd.Series, values: Array) -> bool:
    """Whole numbers under a name like "id" or no name at all, or codes like 007."""
    name = str(column.name).strip()
    cells = sample(column) if holds_text(column) else []
    if all(map(str.isdecimal, cells)) and any(re.match(r"0\d", cell) for cell in cells):
        return True
    return bool(not name or ID_NAME.fullmatch(name)) and not np.any(values > np.floor(values))


def is_row_number(name: str, values: Array) -> bool:
    """Whole numbers that go up one at a time, or did so before the rows were sorted."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if fold(name) in BINOMIAL_NAMES or len(values) < SHORTEST_RUN:
        return False
    if not float(low).is_integer() or high != low + len(values) - 1:
        return False
    if len(values) < LONG_RUN and low not in (0, 1):
        return False
    if len(values) >= LONG_RUN and np.isfinite(values).all():
        values = np.sort(values)
    return bool(np.all((values == low + np.arange(len(values))) | np.isnan(values)))


def refuse_frequency_column(names: list[str]) -> None:
    for name in names:
        if fold(name) in FREQUENCY_NAMES and len(names) > 1:
            raise InputError(
                f"Column {name!r} may say how often each row occurred. If so, give --counts "
                f"{name}; if not, name the columns to fit with --columns."
            )


def refuse_labelled_total(frame: pd.DataFrame, data: Observations) -> None:
    """Refuse a first or nearly last row with a label like "Total" that no other row has."""
    rows = sorted({0, *range(len(frame))[-3:]})
    for _, column in frame.items():
        for row in rows if holds_text(column) else ():
            cell = column.iloc[row]
            if TOTAL_LABEL.fullmatch(str(cell).strip()) and (column == cell).sum() == 1:
                raise InputError(f"{cell!r} at {data.where(row)} marks a summary row. Delete it.")


def refuse_unlabelled_total(data: Observations) -> None:
    last = data.values[-1]
    above = data.values[:-1]
    with np.errstate(all="ignore"):  # infinities get their own message later
        is_sum = all(
            total != 0 and np.isfinite(total) and np.isclose(np.nansum(column), total, 1e-6, 0)
            for column, total in zip(above.T, last, strict=True)
        )
    if is_sum and np.count_nonzero(above) >= FEWEST_SUMMED_CELLS:
        raise InputError(
            f"The last row, {data.where(len(above))}, is the total of the rows above. "
            "Delete it, or move it up if it is an observation."
        )
