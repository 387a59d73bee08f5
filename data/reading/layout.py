"""Where the table is in a file or sheet: titles, then perhaps a header, then rows."""

import re
from dataclasses import dataclass
from statistics import mode
from string import ascii_lowercase

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixcheck.data.errors import InputError
from mixcheck.data.names import fold, name_by_place
from mixcheck.data.reading.cells import holds_text, is_number, is_word
from mixcheck.data.reading.table import Table

LINES_INSPECTED = 200
AMPLE_ROWS = 20  # among so many, some of a row's answers will come again
NUMBER_LIKE = r"[-+−]?\.?\d"
UNIT = re.compile(r"\s*(\(.*[^\d.,].*\)|\[.*[^\d.,].*\])\s*")
NO_HEADER = "There is no header: the first row is data."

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
    columns = enumerate(zip(*(row for row in body if len(row) == width), strict=True))
    numeric = [p for p, c in columns if sum(map(is_number, c)) >= max(sum(map(is_word, c)), 1)]
    # What each line has where the rows have their numbers.
    cells = [_filled([row[place] for place in numeric if place < len(row)]) for row in rows]
    has_only_row_names = numeric == [0] and not filled[0][0].strip()
    if header is None and (has_only_row_names or not numeric):
        header = _header_over_words(rows, width)
    elif header is None:
        header = _guess_header(rows, cells, width)
    elif not 0 <= header <= len(rows) or (header and not _filled(rows[header - 1])):
        raise InputError(f"--header must be a line with column names, or 0 for none, not {header}.")

    start = header
    while numeric and start < len(rows) and _is_caption(rows[start], cells[start], width, header):
        if header and _is_answers(rows[start], rows[start + 1 :]):
            break
        start += 1
    # Notes are saved with a run, so they quote nothing that isn't fitted.
    skipped = [line for line, row in enumerate(rows[:start], 1) if _filled(row) and line != header]
    notes = tuple(f"Skipped line {line}, above the data." for line in skipped)
    if not header:
        return Layout(None, start, width, (*notes, NO_HEADER))
    names, below = rows[header - 1], [row for row in rows[start:] if len(row) == width]
    if _filled(names[width:]) or any(_filled(row[len(names) :]) for row in below):
        raise InputError(
            f"The header at line {header} has {len(names)} cells, but the rows below have {width}. "
            "Make them match, or check --header, --separator and --decimal."
        )
    return Layout((names + [""] * width)[:width], start, width, notes)


def to_table(frame: pd.DataFrame, lines: NDArray[np.int64], layout: Layout) -> Table:
    """Name the cells below the header, and drop empty rows and nameless empty columns."""
    empty = np.ones(len(frame), dtype=bool)
    for _, column in frame.items():
        if empty.any():
            empty &= _blank(column)
    notes, inner = layout.notes, lines[empty & (lines < lines.max(initial=0, where=~empty))]
    if len(inner):  # in a single column, these may be missing values
        notes = (*notes, f"Skipped empty rows: {len(inner):,}, starting at line {inner[0]}.")
    if empty.any():
        frame, lines = frame[~empty], lines[~empty]

    names = layout.names or [""] * layout.width
    used = [p for p, name in enumerate(names) if name.strip() or not _blank(frame.iloc[:, p]).all()]
    frame = frame.iloc[:, used].reset_index(drop=True)
    frame.columns = [names[place] if layout.names else name_by_place(place) for place in used]
    return Table(frame, lines, named=layout.names is not None, notes=notes)


def _blank(column: pd.Series) -> NDArray[np.bool_]:
    if not holds_text(column):
        return np.zeros(len(column), dtype=bool)
    return (column.astype("str").str.strip() == "").to_numpy()


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell.strip()]


def _is_caption(row: list[str], cells: list[str], width: int, header: int) -> bool:
    """Whether a line before the first row is surely no data: a blank, a title or the units."""
    if not header and len(row) != width:
        return not any(map(is_number, row[:1]))
    if not cells:
        return not header or not _filled(row)
    has_digits = any(re.match(r".*\d" if header else NUMBER_LIKE, cell) for cell in cells)
    return all(map(is_word, cells)) and (not has_digits or all(map(UNIT.fullmatch, cells)))


def _guess_header(rows: Rows, cells: Rows, width: int) -> int:
    """The last line of words before the first line of numbers, or 0."""
    candidates = []
    for line, (row, measured) in enumerate(zip(rows, cells, strict=True), 1):
        words, has_number = list(filter(is_word, measured)), any(map(is_number, measured))
        if has_number and not words and len(row) == width:
            break
        if not has_number and not all(map(UNIT.fullmatch, words)):
            candidates.append(line)
    else:
        return next(line for line, row in enumerate(rows, 1) if _filled(row))
    if len(_filled(row)) > 1:  # then a lone cell at the left is a title
        candidates = [n for n in candidates if _filled(rows[n - 1][1:])]
    if not candidates:
        return _header_without_words(rows, cells, line)
    header = candidates[-1]
    if header - 1 in candidates and len(rows[header - 2]) == len(rows[header - 1]):
        raise _doubt(rows, header, otherwise=header - 1)
    if all(re.match(NUMBER_LIKE, cell) for cell in cells[header - 1]):
        raise _doubt(rows, header, otherwise=0)
    return header


def _header_over_words(rows: Rows, width: int) -> int:
    """Where no column holds numbers: the first full line, unless its words come again below."""
    lines = [line for line, row in enumerate(rows, 1) if _filled(row)]
    first, *later = [line for line in lines if len(_filled(rows[line - 1])) > width / 2] or lines
    if _is_answers(rows[first - 1], rows[first:]):
        if ascii_lowercase.startswith("".join(map(fold, rows[first - 1]))) and width > 2:
            raise _doubt(rows, first, otherwise=0)  # items a, b, c, or such answers
        if first == lines[0]:
            return 0
        return max(line for line in lines if line < first)
    if len(later) >= AMPLE_ROWS and width > 1:
        second, third = (_share_repeated(rows[line - 1], rows[line:]) for line in later[:2])
        if second == 0 and third == 1:  # as where each question stands under its name
            raise _doubt(rows, later[0], otherwise=first)
    return first


def _share_repeated(row: list[str], below: Rows) -> float:
    """Of a line's filled cells, those that come again in their columns."""
    cells = {place: fold(cell) for place, cell in enumerate(row) if cell.strip()}
    repeats = [
        any(fold(other[place]) == cell for other in below if place < len(other))
        for place, cell in cells.items()
    ]
    return sum(repeats) / max(len(repeats), 1)


def _is_answers(row: list[str], below: Rows) -> bool:
    return _share_repeated(row, below) > 1 / 2


def _header_without_words(rows: Rows, cells: Rows, line: int) -> int:
    """Catch the headers that look like something else: one bare name, 0 1 2, or years."""
    row, above = rows[line - 1], rows[line - 2] if line > 1 else []
    if len(row) > len(above) == len(_filled(above)) == 1:
        raise InputError(
            f"Line {line - 1} has one cell, but the lines below have {len(row)}. If it is a title, "
            "give --header 0; if it names one column, give --decimal or --separator."
        )
    labels = [cell.strip() for cell in cells[line - 1]]
    below = [cell.strip() for measured in cells[line:] for cell in measured if is_number(cell)]
    low = int(labels[0]) if labels[0].isdecimal() else 0
    if below and labels == [str(low + step) for step in range(len(labels))]:
        if row[:2] == ["", "0"] and any(rows[line][:1]):  # as pandas writes an array
            return line
        if sum(map(str.isdecimal, below)) < len(below) / 2 and (low == 0 or len(labels) > 1):
            raise _doubt(rows, line, otherwise=0)
    return 0


def _doubt(rows: Rows, line: int, otherwise: int) -> InputError:
    return InputError(
        f"Line {line} could be column names, or units, or data, perhaps mistyped. If line {line} "
        f"has the names {rows[line - 1][:3]}, give --header {line}; if not, --header {otherwise}."
    )
