"""Tables from text: CSV, TSV and columns set apart by spaces."""

import csv
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from mixcheck.data.cells import is_number, is_word
from mixcheck.data.errors import InputError
from mixcheck.data.layout import LINES_INSPECTED, Layout, Rows, find_layout, to_table
from mixcheck.data.table import FileOptions, Table

SEPARATORS = "\t;|, "  # those least likely to occur inside a cell come first
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
COMMENT = re.compile(r"#+( |$)|```|sep=.$")


def read_delimited(text: bytes, options: FileOptions) -> Table:
    """`text` is UTF-8, and its lines end in a line feed."""
    header = options.get("header")
    head = _first_lines(text, (header or 0) + LINES_INSPECTED)
    lines = ["" if COMMENT.match(line) and n != header else line for n, line in enumerate(head, 1)]
    separator = _separator([line for line in lines[header or 0 :] if line.strip()], options)
    layout = find_layout(_split(lines, separator), header)
    if header is None and layout.names is None and layout.start:
        layout = _with_commented_header(layout, head[layout.start - 1], separator)

    if separator == " ":
        text = _single_spaced(text)
    cells, line_numbers = _read_cells(text, separator, layout)
    return to_table(cells.to_pandas(), line_numbers, layout)


def _line_start(text: bytes, skipped: int) -> int:
    """The offset of the line that follows `skipped` others."""
    offset = 0
    for _ in range(min(skipped, len(text))):
        offset = text.find(b"\n", offset) + 1 or len(text)
    return offset


def _first_lines(text: bytes, count: int) -> list[str]:
    return text[: _line_start(text, count)].decode().removesuffix("\n").split("\n")


def _split(lines: list[str], separator: str) -> Rows:
    """A list of cells for each line. A row that spans lines leaves the later ones empty."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip(" ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: Rows = []
    for row in reader:
        rows += [row] + [[]] * (reader.line_num - len(rows) - 1)
    return rows


def _separator(lines: list[str], options: FileOptions) -> str:
    """The separator that cuts most lines into numbers alone, or else into some numbers."""
    if given := options.get("separator"):
        given = SEPARATOR_NAMES.get(given.lower(), given)
        if len(given) != 1 or not given.isascii() or given in '"\r\n\0':
            raise InputError(f"--separator must be one character, tab or space, not {given!r}.")
        return given
    body = lines[len(lines) // 3 :]
    if options.get("decimal") == "," and all(map(is_number, body)):
        return "\t"  # a single column, whose commas are not separators
    splits = {separator: _split(body, separator) for separator in SEPARATORS}
    for enough in (all, any):
        for separator, rows in splits.items():
            fitting = sum(len(row) > 1 and enough(map(is_number, row)) for row in rows)
            if fitting > sum(map(bool, rows)) / 2:
                return separator
    return next((mark for mark in SEPARATORS.strip(" ") if body and mark in body[0]), "\t")


def _with_commented_header(layout: Layout, line: str, separator: str) -> Layout:
    """Take the names from a comment just above the rows, where NumPy writes them."""
    names = _split([line.lstrip("# ")], separator)[0]
    if line.startswith("#") and len(names) == layout.width and all(map(is_word, names)):
        return replace(layout, names=names, notes=layout.notes[:-1])
    return layout


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _read_cells(text: bytes, separator: str, layout: Layout) -> tuple[pa.Table, NDArray[np.int64]]:
    """Every cell below the header as text, and the line on which each row starts."""
    schema = pa.schema({str(place): pa.large_string() for place in range(layout.width)})
    body = pa.py_buffer(text)[_line_start(text, layout.start) :]
    if body.size == 0:
        return schema.empty_table(), np.empty(0, dtype=np.int64)
    has_quotes = b'"' in text
    odd_rows: list[InvalidRow] = []

    def set_aside(row: InvalidRow) -> str:
        odd_rows.append(row)
        return "skip"

    # pyarrow numbers the rows that it sets aside only when it reads on one thread.
    cells = read_csv(
        body,
        ReadOptions(column_names=schema.names, use_threads=False),
        ParseOptions(
            delimiter=separator,
            ignore_empty_lines=False,
            newlines_in_values=has_quotes,
            invalid_row_handler=set_aside,
        ),
        ConvertOptions(column_types=schema, check_utf8=False),
    )
    return cells, _line_numbers(cells, odd_rows, layout, separator, has_quotes)


def _line_numbers(
    cells: pa.Table, odd_rows: list[InvalidRow], layout: Layout, separator: str, has_quotes: bool
) -> NDArray[np.int64]:
    """Each row's line. Rows of the wrong width are refused, unless they are blanks or comments."""
    odd = np.array([row.number - 1 for row in odd_rows], dtype=np.int64)
    lines = np.arange(layout.start + 1, layout.start + 1 + len(cells) + len(odd))
    breaks = 0
    if has_quotes:  # a quoted cell can span lines
        breaks = sum(pc.count_substring(column, "\n").to_numpy() for column in cells.columns)
        lines[1:] += np.insert(breaks, odd - np.arange(len(odd)), 0).cumsum()[:-1]
    for row, line in zip(odd_rows, lines[odd], strict=True):
        if row.text.strip(separator + " \t") and not COMMENT.match(row.text):
            raise InputError(
                f"Line {line} should have {layout.width} cells but has {row.actual_columns}: "
                f"{row.text[:40]!r}. Correct it, or check --separator and --decimal."
            )
    lines = np.delete(lines, odd) if odd_rows else lines
    if has_quotes:
        _refuse_stray_quote(cells, np.flatnonzero(breaks), lines, separator)
    return lines


def _refuse_stray_quote(
    cells: pa.Table, tall_rows: NDArray[np.int64], lines: NDArray[np.int64], separator: str
) -> None:
    """An unclosed quote makes one cell of the rows below it, which would vanish unnoticed."""
    for row, tall in zip(tall_rows, cells.take(tall_rows).to_pylist(), strict=True):
        inner = [line.split(separator) for cell in tall.values() for line in cell.split("\n")[1:]]
        if any(len(parts) == len(tall) and any(map(is_number, parts)) for parts in inner):
            raise InputError(f"A quote at line {lines[row]} swallows the rows below. Close it.")
