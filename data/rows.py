"""The rows of a text file, read in bulk, with the line on which each starts."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from mixcheck.data.cells import is_number
from mixcheck.data.errors import InputError
from mixcheck.data.layout import Layout

COMMENT = re.compile(r"#+( |$)|```|sep=.$")


def read_rows(
    body: pa.Buffer, layout: Layout, separator: str, *, floats: list[int], has_quotes: bool
) -> tuple[pa.Table, NDArray[np.int64]]:
    """Cells are text, but the columns in `floats` are numbers if the file is flawless."""
    as_text = {str(place): pa.large_string() for place in range(layout.width)}
    odd_rows: list[InvalidRow] = []

    def set_aside(row: InvalidRow) -> str:
        odd_rows.append(row)
        return "skip"

    def read(types: dict[str, pa.DataType], *, careful: bool) -> tuple[pa.Table, NDArray[np.int64]]:
        cells = read_csv(
            body,
            # pyarrow numbers the rows that it sets aside only when it reads on one thread.
            ReadOptions(column_names=list(types), use_threads=not careful),
            ParseOptions(
                delimiter=separator,
                ignore_empty_lines=False,
                newlines_in_values=has_quotes,
                invalid_row_handler=set_aside if careful else None,
            ),
            ConvertOptions(column_types=types, null_values=[], check_utf8=False),
        )
        return cells, _line_numbers(cells, odd_rows, layout, separator, has_quotes)

    if body.size == 0:
        return pa.schema(as_text).empty_table(), np.empty(0, dtype=np.int64)
    with suppress(pa.ArrowInvalid):
        return read(as_text | {str(place): pa.float64() for place in floats}, careful=False)
    return read(as_text, careful=True)


def _line_numbers(
    cells: pa.Table, odd_rows: list[InvalidRow], layout: Layout, separator: str, has_quotes: bool
) -> NDArray[np.int64]:
    """Each row's line. Rows of the wrong width are refused, unless they are blanks or comments."""
    odd = np.array([row.number - 1 for row in odd_rows], dtype=np.int64)
    lines = np.arange(layout.start + 1, layout.start + 1 + len(cells) + len(odd))
    tall_rows = np.empty(0, dtype=np.int64)
    texts = [column for column in cells.columns if column.type != pa.float64()]
    if has_quotes and texts:  # a quoted cell can span lines
        breaks = np.sum([pc.count_substring(column, "\n").to_numpy() for column in texts], axis=0)
        lines[1:] += np.insert(breaks, odd - np.arange(len(odd)), 0).cumsum()[:-1]
        tall_rows = np.flatnonzero(breaks)
    for row, line in zip(odd_rows, lines[odd], strict=True):
        if row.text.strip(separator + " \t") and not COMMENT.match(row.text):
            raise InputError(
                f"Line {line} should have {layout.width} cells but has {row.actual_columns}: "
                f"{row.text[:40]!r}. Correct it, or check --separator and --decimal."
            )
    lines = np.delete(lines, odd) if odd_rows else lines
    if len(tall_rows):
        _refuse_stray_quote(cells, tall_rows, lines, separator)
    return lines


def _refuse_stray_quote(
    cells: pa.Table, tall_rows: NDArray[np.int64], lines: NDArray[np.int64], separator: str
) -> None:
    """An unclosed quote makes one cell of the rows below it, which would vanish unnoticed."""
    for row, tall in zip(tall_rows, cells.take(tall_rows).to_pylist(), strict=True):
        below = [line for cell in tall.values() for line in str(cell).splitlines()[1:]]
        inner = [line.split(separator) for line in below]
        if any(len(parts) == len(tall) and any(map(is_number, parts)) for parts in inner):
            raise InputError(f"A quote at line {lines[row]} swallows the rows below. Close it.")
