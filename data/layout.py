"""Where the table is in a file or sheet: titles, then perhaps a header, then rows."""

import re
from dataclasses import dataclass
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from numpy.typing import NDArray

from mixcheck.data.cells import as_text, holds_text, is_missing, is_number, is_word
from mixcheck.data.errors import InputError
from mixcheck.data.table import Table, name_by_place

LINES_INSPECTED = 200

type Rows = list[list[str]]


@dataclass(frozen=True)
class Layout:
    names: list[str] | None  # None when there is no header
    start: int  # how many lines come before the rows
    width: int
    notes: tuple[str, ...]


def find_layout(rows: Rows, header: int | None) -> Layout:
    """Work out the layout from the first lines' cells. `header` is a line from 1, or 0 for none."""
    filled = [row for row in rows if _filled(row)]
    if not filled:
        raise InputError("There is nothing to fit: the file is empty.")
    body = filled[len(filled) // 3 :]
    width = mode(len(row) for row in reversed(body))
    numeric = _numeric_places([row for row in body if len(row) == width], width)
    if header is None:
        header = _guess_header(rows, numeric, width)
    elif not 0 <= header <= len(rows) or (header and not _filled(rows[header - 1])):
        raise InputError(f"--header must be a line with column names, or 0 for none, not {header}.")

    start = header
    while numeric and start < len(rows) and _is_caption(rows[start], numeric, width, header):
        start += 1
    notes = [
        f"Skipped line {line}, above the data: {' '.join(_filled(row))[:40]!r}."
        for line, row in enumerate(rows[:start], 1)
        if _filled(row) and line != header
    ]
    if not header:
        return Layout(None, start, width, (*notes, "There is no header: the first row is data."))
    return Layout(_names(rows, header, start, width), start, width, tuple(notes))


def to_table(frame: pd.DataFrame, lines: NDArray[np.int64], layout: Layout) -> Table:
    """Name the cells below the header, and drop empty rows and nameless empty columns."""
    notes = layout.notes
    empty = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        if empty.any():
            empty &= _blank(column)
    if empty.any():
        frame, all_lines, lines = frame[~empty], lines, lines[~empty]
        inner = all_lines[empty & (all_lines < lines.max(initial=0))]
        if len(inner):  # in a single column, these may be missing values
            count = f"{len(inner):,} empty row{'s' * (len(inner) > 1)}"
            notes = (*notes, f"Skipped {count}, starting at line {inner[0]}.")

    names = layout.names or [""] * layout.width
    used = [p for p, name in enumerate(names) if name.strip() or not _blank(frame.iloc[:, p]).all()]
    frame = frame.iloc[:, used].reset_index(drop=True)
    frame.columns = [names[place] if layout.names else name_by_place(place) for place in used]
    return Table(frame, lines, named=layout.names is not None, notes=notes)


def _blank(column: pd.Series) -> NDArray[np.bool_]:
    if not holds_text(column):
        return np.zeros(len(column), dtype=bool)
    cells = as_text(column)
    return pc.or_(pc.equal(pc.binary_length(cells), 0), pc.utf8_is_space(cells)).to_numpy()


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _numeric_places(rows: Rows, width: int) -> list[int]:
    numbers = [sum(is_number(row[place]) for row in rows) for place in range(width)]
    words = [sum(is_word(row[place]) for row in rows) for place in range(width)]
    return [place for place in range(width) if numbers[place] >= max(words[place], 1)]


def _cells_at(row: list[str], places: list[int]) -> list[str]:
    return [row[place] for place in places if place < len(row)]


def _is_caption(row: list[str], numeric: list[int], width: int, header: int) -> bool:
    """Whether a line before the first row is surely no data: a blank, a title or the units."""
    if not header and len(row) != width:
        return not any(map(is_number, row[:1]))
    cells = _filled(_cells_at(row, numeric))
    if not cells:
        return not header or not _filled(row)
    has_digits = any(re.match(r"[-+−]?\.?\d" if not header else r".*\d", cell) for cell in cells)
    return all(map(is_word, cells)) and (not has_digits or all(map(_is_unit, cells)))


def _is_unit(cell: str) -> bool:
    return re.fullmatch(r"\(.*[^\d.,].*\)|\[.*[^\d.,].*\]", cell.strip()) is not None


def _guess_header(rows: Rows, numeric: list[int], width: int) -> int:
    """The last line of words before the first line of numbers, or 0."""

    def is_data(row: list[str]) -> bool:
        cells = _cells_at(row, numeric)
        return len(row) == width and any(map(is_number, cells)) and not any(map(is_word, cells))

    def is_header(row: list[str], data_row: list[str]) -> bool:
        cells = _filled(_cells_at(row, numeric))
        is_title = len(_filled(row)) == 1 and row[0].strip() and len(_filled(data_row)) > 1
        words = [cell for cell in cells if is_word(cell) and not _is_unit(cell)]
        return bool(words) and not any(map(is_number, cells)) and not is_title

    first = next((index for index, row in enumerate(rows) if is_data(row)), None)
    if first is None:
        return next(line for line, row in enumerate(rows, 1) if _filled(row))
    headers = [line for line in range(1, first + 1) if is_header(rows[line - 1], rows[first])]
    if not headers:
        return _header_without_words(rows, first, width)
    line = headers[-1]
    if line - 1 in headers and len(rows[line - 2]) == len(rows[line - 1]):
        raise InputError(
            f"Line {line - 1} could hold the column names, or line {line}: {rows[line - 1][:3]}. "
            f"Choose with --header {line - 1} or --header {line}, or correct it if it is data."
        )
    if all(re.match(r"[-+−]?\.?\d", cell) for cell in _filled(_cells_at(rows[line - 1], numeric))):
        raise InputError(
            f"Line {line} could be column names or mistyped numbers: {rows[line - 1][:3]}. "
            f"Give --header {line}, or correct it."
        )
    return line


def _header_without_words(rows: Rows, first: int, width: int) -> int:
    """Catch the headers that look like something else: one bare name, 0 1 2, or years."""
    above = rows[first - 1] if first else []
    if width > 1 and len(above) == 1 and _filled(above):
        raise InputError(
            f"Line {first} has one cell, but the lines below have {width}. If it is a title, give "
            "--header 0; if it names one column, give --decimal or --separator."
        )
    row, below = rows[first], [row for row in rows[first + 1 :] if len(row) == width]
    places = [place for place, cell in enumerate(row) if is_number(cell)]
    labels = [row[place].strip() for place in places]
    if not all(map(str.isdecimal, labels)) or not below:
        return 0
    low = int(labels[0])
    if labels != [str(low + step) for step in range(len(labels))]:
        return 0
    if low == 0 and places[0] == 1 and not row[0] and below[0][0]:  # as pandas writes an array
        return first + 1
    cells = [cell for row in below for cell in _cells_at(row, places) if not is_missing(cell)]
    has_fractions = sum(not cell.strip().isdecimal() for cell in cells) > len(cells) / 2
    if has_fractions and (low == 0 or (len(labels) > 1 and (low == 1 or 1900 <= low <= 2100))):
        raise InputError(
            f"Line {first + 1} could be column names or data: {labels[:3]}. "
            f"Give --header {first + 1} for names, or --header 0 for data."
        )
    return 0


def _names(rows: Rows, header: int, start: int, width: int) -> list[str]:
    """The header's cells, one for each column of the rows."""
    names, below = rows[header - 1], [row for row in rows[start:] if len(row) == width]
    if not _filled(names[width:]) and not any(_filled(row[len(names) :]) for row in below):
        return (names + [""] * width)[:width]  # they differ only in trailing separators
    raise InputError(
        f"The header at line {header} has {len(names)} cells, but the rows below have {width}. "
        "Make them match, or check --header, --separator and --decimal."
    )
