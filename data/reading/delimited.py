"""Tables from text: CSV, TSV and columns set apart by spaces."""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from mixcheck.data.errors import InputError
from mixcheck.data.reading.cells import is_number, is_word
from mixcheck.data.reading.layout import (
    LINES_INSPECTED,
    NO_HEADER,
    Layout,
    Rows,
    find_layout,
    to_table,
)
from mixcheck.data.reading.rows import COMMENT, arrow_copy, read_cells, tidy
from mixcheck.data.reading.table import FileOptions, Table

SEPARATORS = "\t;|, "  # those least likely to occur inside a cell come first
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
LARGEST_DIGIT = 9
FEW_ROWS = 50  # among more, some decimals would start with a zero
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?")


def read_delimited(text: bytes, options: FileOptions, *, as_written: bool) -> Table:
    """`text` is UTF-8. Unless `as_written`, plain numbers may become floats, which is quicker."""
    header = options.get("header")
    inspected = max(header or 0, 0) + LINES_INSPECTED
    head = list(islice(io.TextIOWrapper(io.BytesIO(text), "utf-8"), inspected))
    lines = ["" if COMMENT.match(line) and n != header else line for n, line in enumerate(head, 1)]
    separator = _separator([line for line in lines[header or 0 :] if line.strip()], options)
    rows = _split(lines, separator)
    # Between commas, a cell too many may also be half of a number, unless R's quotes show.
    if _has_row_names(rows) and (separator != "," or lines[1].startswith('"')):
        rows[0].insert(0, "")
    layout = find_layout(rows, header)
    if header is None and layout.names is None and head[: layout.start]:
        layout = _named_by_comment(layout, head[layout.start - 1], separator)

    keep_text = as_written or options.get("decimal") == ","
    floats = [] if keep_text else _plain_columns(rows[layout.start :], layout.width)
    buffer = arrow_copy(_single_spaced(text) if separator == " " else text)
    del text  # it is as large as the file
    line_ends = np.count_nonzero(np.frombuffer(buffer, np.uint8) == ord("\n"))
    line_numbers = np.arange(layout.start, line_ends + 1) + 1
    cells = None
    if not re.search(f'{re.escape(separator)} +"', "".join(head)):  # Arrow would keep the quotes
        with suppress(pa.ArrowInvalid):
            cells = read_cells(buffer, layout, separator, floats)
    if cells is None or len(cells) != len(line_numbers):
        buffer, line_numbers = tidy(buffer, layout, separator)
        cells = read_cells(buffer, layout, separator, floats)
    del buffer
    frame = cells.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    is_settled = layout.names or options.get("separator") or options.get("decimal")
    in_doubt = not is_settled and _may_be_decimals(lines[layout.start :])
    return replace(to_table(frame, line_numbers, layout), may_be_decimals=in_doubt)


def _named_by_comment(layout: Layout, line_above: str, separator: str) -> Layout:
    """NumPy writes the columns' names as a comment."""
    [names] = _split([line_above.lstrip("# ")], separator)
    if line_above.startswith("#") and len(names) == layout.width and all(map(is_word, names)):
        notes = tuple(note for note in layout.notes if note != NO_HEADER)
        return replace(layout, names=names, notes=notes)
    return layout


def _may_be_decimals(lines: list[str]) -> bool:
    """Decimals show in a leading zero, but for one digit, one whole part, or a few rows."""
    filled = [line.strip() for line in lines if line.strip()]
    if not filled or not all(re.fullmatch(r"-?\d+,\d+", line) for line in filled):
        return False
    before, after = np.array([line.split(",") for line in filled], dtype=float).T
    are_few = len(filled) < FEW_ROWS and any(before > after)  # unless they are heads and tosses
    could_hide = are_few or after.max() <= LARGEST_DIGIT or np.ptp(before) == 0
    return bool(np.ptp(after) and (could_hide or re.search(r",0\d", "".join(lines))))


def _plain_columns(rows: Rows, width: int) -> list[int]:
    """The columns of numbers with nothing to interpret, such as commas or leading zeros."""
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    if any("," in cell and is_number(cell) for column in columns for cell in column):
        return []
    return [place for place, cells in enumerate(columns) if all(map(PLAIN_NUMBER.fullmatch, cells))]


def _split(lines: list[str], separator: str) -> Rows:
    """A list of cells for each line. A row that spans lines leaves the later ones empty."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    for row in reader:
        rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def _separator(lines: list[str], options: FileOptions) -> str:
    """The separator that cuts most lines into numbers alone; or else into some numbers, or every
    line into equally many cells.
    """
    if given := options.get("separator"):
        given = SEPARATOR_NAMES.get(given.lower(), given)
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise InputError(f"--separator must be one character, tab or space, not {given!r}.")
        return given
    body = lines[len(lines) // 2 :]
    if options.get("decimal") == "," and all(is_number(line) and " " not in line for line in body):
        return "\t"  # a single column, whose commas are not separators
    splits = {separator: _split(body, separator) for separator in SEPARATORS}
    for allow_words in (False, True):
        for separator, rows in splits.items():
            fitting = [row for row in rows if len(row) > 1 and any(map(is_number, row))]
            fitting = [row for row in fitting if allow_words or not any(map(is_word, row))]
            if len(fitting) > sum(map(bool, rows)) / 2:
                # Words such as "18 to 24" have spaces and numbers in them.
                may_be_in_words = separator == " " and allow_words
                return (_even_separator(lines) or separator) if may_be_in_words else separator
    in_a_row = (mark for mark in SEPARATORS.strip(" ") if body and mark in body[0])
    return _even_separator(lines) or next(in_a_row, "\t")


def _even_separator(lines: list[str]) -> str | None:
    for separator in SEPARATORS:
        widths = {len(row) for row in _split(lines, separator) if row}
        if len(widths) == 1 and min(widths) > 1:
            return separator
    return None


def _has_row_names(rows: Rows) -> bool:
    """Whether R wrote this: each row starts with a name, for which the header has no cell."""
    if len(rows) < 2 or not rows[0] or len(rows[1]) != len(rows[0]) + 1 or not rows[1][-1]:
        return False
    labels = [row[0] for row in rows[1:] if row]
    are_names = len(set(labels)) == len(labels) and all(n.isdecimal() or is_word(n) for n in labels)
    return are_names and all(map(is_word, rows[0])) and any(map(is_number, rows[1]))


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
