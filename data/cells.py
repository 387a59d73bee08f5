"""Which cells are numbers, which are missing, and which are text."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mixcheck.data.observations import Array

MISSING = ("", "na", "n/a", "nan", "#n/a", "<na>", "null", "none", "-", "–", "—", ".", "?")
NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
GAPS = " '\u00a0\u202f\u2019"  # what groups thousands and can't be a decimal mark
ANY_NOTATION = (
    rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([.,{GAPS}]\d{{3}})+)(\.\d*|,\d+)?|\.\d+|(?i:inf|infinity))"
    r"([eE][-+−]?\d+)?$"
)
ROWS_SAMPLED = 1000


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return re.match(ANY_NOTATION, cell.strip(), re.ASCII) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def holds_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype) or column.dtype == object


def as_text(column: pd.Series) -> pa.ChunkedArray:
    return pa.chunked_array(column.astype("str"))


def sample(column: pd.Series) -> list[str]:
    """Cells from all over a column, leaving out the missing ones."""
    cells = column.iloc[:: 1 + len(column) // ROWS_SAMPLED].dropna().tolist()
    return [str(cell).strip() for cell in cells if not is_missing(str(cell))]


@dataclass(frozen=True)
class Notation:
    decimal: str
    grouped: bool  # whether the other mark may be read as grouping thousands


def guess_notation(cells: list[str]) -> Notation:
    """The commoner decimal mark. 1,234 could be either, so it is no evidence for the comma."""
    numbers = [cell for cell in cells if is_number(cell)]
    points = [cell for cell in numbers if cell.rfind(".") > cell.rfind(",")]
    commas = [
        cell
        for cell in numbers
        if cell.rfind(",") > cell.rfind(".") and not re.fullmatch(r"\D?[1-9]\d{0,2}(,\d{3})+", cell)
    ]
    if len(commas) > len(points):
        return Notation(",", grouped=any("." in cell for cell in commas))
    return Notation(".", grouped=any("," in cell for cell in points) and not commas)


def to_numbers(column: pd.Series, notation: Notation) -> tuple[Array, NDArray[np.bool_]]:
    """The column as floats, NaN where there is no number; and which of those cells hold text."""
    unreadable = np.zeros(len(column), dtype=bool)
    if column.dtype == np.float64:
        return column.to_numpy(), unreadable
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), unreadable
    values = np.empty(len(column))
    start = 0
    for chunk in as_text(column).chunks:  # in pieces, so one odd cell slows only its own piece
        rows = slice(start, start + len(chunk))
        values[rows], unreadable[rows] = _parse(chunk, notation)
        start = rows.stop
    return values, unreadable


def _parse(cells: pa.Array, notation: Notation) -> tuple[Array, NDArray[np.bool_] | bool]:
    with suppress(pa.ArrowInvalid):  # the quick way, which needs every cell to be a plain number
        return _floats(_with_point(pc.ascii_trim_whitespace(cells), notation)), False
    cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING))
    cells = _with_point(_ungrouped(pc.replace_substring(cells, "−", "-"), notation), notation)
    readable = pc.match_substring_regex(cells, NUMBER)
    unreadable = ~pc.or_(readable, missing).to_numpy(zero_copy_only=False)
    return _floats(pc.if_else(readable, cells, None)), unreadable


def _floats(cells: pa.Array) -> Array:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _with_point(cells: pa.Array, notation: Notation) -> pa.Array:
    if notation.decimal == ".":
        return cells
    # Among decimal commas, a point must not pass for a decimal mark.
    return pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")


def _ungrouped(cells: pa.Array, notation: Notation) -> pa.Array:
    other_mark = "." if notation.decimal == "," else ","
    gap = f"[{GAPS}{other_mark if notation.grouped else ''}]"
    thousands = rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{notation.decimal}]\d*)?$"
    is_grouped = pc.match_substring_regex(cells, thousands)
    if not is_grouped.true_count:
        return cells
    return pc.if_else(is_grouped, pc.replace_substring_regex(cells, gap, ""), cells)
