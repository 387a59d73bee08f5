"""Which cells are numbers, which are missing, and which are text."""

import re
from contextlib import suppress
from numbers import Number
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mixcheck.data.observations import Array

MISSING = ("", "na", "n/a", "nan", "<na>", "null", "none", "-", "–", "—", ".", "?")
SHEET_ERRORS = ("#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?")
NUMBER = r"^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf|infinity))$"
GAPS = " '\u00a0\u202f\u2019"  # what groups thousands and can't be a decimal mark
ANY_NOTATION = (
    rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([.,{GAPS}]\d{{3}})+)(\.\d*|,\d+)?|\.\d+|(?i:inf|infinity))"
    r"([eE][-+−]?\d+)?$"
)
ROWS_SAMPLED = 1000
LONGEST_QUOTED = 40  # characters of a cell or a line, in a message


def is_number(cell: str) -> bool:
    """Whether the cell is a number with either decimal mark."""
    return re.match(ANY_NOTATION, cell.strip(), re.ASCII) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING + SHEET_ERRORS


def is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def holds_text(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.StringDtype | pd.CategoricalDtype) or column.dtype == object


def sample(column: pd.Series, kind: type = object) -> list[str]:
    """Cells of one kind from all over a column, leaving out the missing ones."""
    cells = column.iloc[:: 1 + len(column) // ROWS_SAMPLED].dropna().tolist()
    return [str(c).strip() for c in cells if isinstance(c, kind) and not is_missing(str(c))]


class Notation(NamedTuple):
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
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), unreadable
    if column.dtype == object and notation.decimal == ",":  # a number cell's point is no guess
        column = column.map(lambda c: str(c).replace(".", ",") if isinstance(c, Number) else c)
    values, start = np.empty(len(column)), 0
    for chunk in pa.chunked_array(column.astype("str")).chunks:  # an odd cell slows only its chunk
        rows = slice(start, start + len(chunk))
        values[rows], unreadable[rows] = _parse(chunk, notation)
        start = rows.stop
    return values, unreadable


def _parse(cells: pa.Array, notation: Notation) -> tuple[Array, NDArray[np.bool_] | bool]:
    with suppress(pa.ArrowInvalid):  # the quick way, which needs every cell to be a plain number
        plain = _with_point(pc.ascii_trim_whitespace(cells), notation)
        return np.asarray(plain.cast(pa.float64())), False
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells.fill_null("")), "−", "-")
    missing = pc.is_in(pc.ascii_lower(cells), pa.array(MISSING + SHEET_ERRORS))
    other_mark = "." if notation.decimal == "," else ","
    gap = f"[{GAPS}{other_mark if notation.grouped else ''}]"
    thousands = rf"^[-+]?[1-9]\d{{0,2}}({gap}\d{{3}})+([{notation.decimal}]\d*)?$"
    if (is_grouped := pc.match_substring_regex(cells, thousands)).true_count:
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, gap, ""), cells)
    cells = _with_point(cells, notation)
    readable = pc.match_substring_regex(cells, NUMBER)
    numbers = pc.if_else(readable, cells, None).cast(pa.float64())
    return np.asarray(numbers), ~np.asarray(pc.or_(readable, missing))


def _with_point(cells: pa.Array, notation: Notation) -> pa.Array:
    if notation.decimal == ".":
        return cells
    # Among decimal commas, a point must not pass for a decimal mark.
    return pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
