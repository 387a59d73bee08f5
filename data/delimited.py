"""Tables from text: CSV, TSV and columns set apart by spaces."""

import csv
import re
from dataclasses import replace
from itertools import islice

import pyarrow as pa

from mixcheck.data.cells import is_number, is_word
from mixcheck.data.errors import InputError
from mixcheck.data.layout import LINES_INSPECTED, Layout, Rows, find_layout, to_table
from mixcheck.data.rows import COMMENT, read_rows
from mixcheck.data.table import FileOptions, Table

SEPARATORS = "\t;|, "  # those least likely to occur inside a cell come first
SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " "}
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d+)?")
LINE_END = re.compile(rb"\r\n|\r|\n|\Z")


def read_delimited(text: bytes, options: FileOptions, *, as_written: bool) -> Table:
    """`text` is UTF-8. Unless `as_written`, plain numbers may become floats, which is quicker."""
    header = options.get("header")
    end = _line_start(text, max(header or 0, 0) + LINES_INSPECTED)
    head = [line.decode() for line in text[:end].splitlines()]
    lines = ["" if COMMENT.match(line) and n != header else line for n, line in enumerate(head, 1)]
    separator = _separator([line for line in lines[header or 0 :] if line.strip()], options)
    rows = _split(lines, separator)
    if _has_row_names(lines, rows, separator):
        rows[0].insert(0, "")
    layout = find_layout(rows, header)
    if header is None and layout.names is None and layout.start:
        layout = _with_commented_header(layout, head[layout.start - 1], separator)

    if separator == " ":
        text = _single_spaced(text)
    keep_text = as_written or options.get("decimal") == ","
    cells, line_numbers = read_rows(
        pa.py_buffer(text)[_line_start(text, layout.start) : _last_line_end(text)],
        layout,
        separator,
        floats=[] if keep_text else _plain_columns(rows[layout.start :], layout.width),
        has_quotes=b'"' in text,
    )
    del text  # it is as large as the file
    frame = cells.to_pandas(split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    return to_table(frame, line_numbers, layout)


def _line_start(text: bytes, skipped: int) -> int:
    """The offset of the line that follows `skipped` others."""
    ends = islice(LINE_END.finditer(text), min(skipped, len(text)))
    return max((end.end() for end in ends), default=0)


def _last_line_end(text: bytes) -> int:
    """Where the trailing blank lines start, found without copying the text."""
    tail = text[-LINES_INSPECTED:]
    return len(text) - len(tail) + len(tail.rstrip(b"\r\n"))


def _plain_columns(rows: Rows, width: int) -> list[int]:
    """The columns of numbers with nothing to interpret, such as commas or leading zeros."""
    columns = list(zip(*(row for row in rows if len(row) == width), strict=True))
    if any("," in cell and is_number(cell) for column in columns for cell in column):
        return []
    return [place for place, cells in enumerate(columns) if all(map(PLAIN_NUMBER.fullmatch, cells))]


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
    body = lines[len(lines) // 2 :]
    if options.get("decimal") == "," and all(is_number(line) and " " not in line for line in body):
        return "\t"  # a single column, whose commas are not separators
    splits = {separator: _split(body, separator) for separator in SEPARATORS}
    for allow_words in (False, True):
        for separator, rows in splits.items():
            fitting = [row for row in rows if len(row) > 1 and any(map(is_number, row))]
            fitting = [row for row in fitting if allow_words or not any(map(is_word, row))]
            if len(fitting) > sum(map(bool, rows)) / 2:
                return separator
    return next((mark for mark in SEPARATORS.strip(" ") if body and mark in body[0]), "\t")


def _has_row_names(lines: list[str], rows: Rows, separator: str) -> bool:
    """Whether R wrote this: each row starts with a name, for which the header has no cell."""
    if len(rows) < 2 or not rows[0] or len(rows[1]) != len(rows[0]) + 1 or not rows[1][-1]:
        return False
    if not all(map(is_word, rows[0])) or not any(map(is_number, rows[1][1:])):
        return False
    labels = [row[0] for row in rows[1:] if row]
    counts_up = separator != "," and labels == [str(n + 1) for n in range(len(labels))]
    return counts_up or (lines[0].startswith('"') and lines[1].startswith('"'))


def _with_commented_header(layout: Layout, line: str, separator: str) -> Layout:
    """Take the names from a comment just above the rows, where NumPy writes them."""
    names = _split([line.lstrip("# ")], separator)[0]
    if line.startswith("#") and len(names) == layout.width and all(map(is_word, names)):
        return replace(layout, names=names, notes=layout.notes[:-1])
    return layout


def _single_spaced(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
