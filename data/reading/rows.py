"""The rows of a text file, read in bulk, with the line on which each starts."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from mixcheck.data.errors import InputError
from mixcheck.data.reading.cells import LONGEST_QUOTED, is_number
from mixcheck.data.reading.layout import LINES_INSPECTED, Layout

COMMENT = re.compile(r"#+( |$)|```|sep=.$")


def arrow_copy(text: bytes) -> pa.Buffer:
    """The text less its last line ends. Arrow's threads would abort the process if they let go of
    Python's memory while it is exiting.
    """
    tail = text[-LINES_INSPECTED:]
    size = len(text) - len(tail) + len(tail.rstrip(b"\r\n"))
    buffer = pa.allocate_buffer(size)
    pa.FixedSizeBufferWriter(buffer).write(memoryview(text)[:size])
    return buffer


def read_cells(text: pa.Buffer, layout: Layout, separator: str, floats: list[int]) -> pa.Table:
    """Cells are text, but the columns in `floats` are numbers if none of them has a flaw."""
    as_text = {str(place): pa.large_string() for place in range(layout.width)}
    reading = ReadOptions(column_names=list(as_text), skip_rows=layout.start)
    parsing = ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True)
    with suppress(pa.ArrowInvalid):
        types = as_text | {str(place): pa.float64() for place in floats}
        return read_csv(text, reading, parsing, ConvertOptions(column_types=types, null_values=[]))
    return read_csv(text, reading, parsing, ConvertOptions(column_types=as_text))


def tidy(text: pa.Buffer, layout: Layout, separator: str) -> tuple[pa.Buffer, NDArray[np.int64]]:
    """The text without its comments and the spaces before its quotes; and each row's line."""
    source = io.TextIOWrapper(pa.BufferReader(text), "utf-8", newline="")
    below = islice(source, layout.start, None)
    reader = csv.reader(below, delimiter=separator, skipinitialspace=True)
    tidied = io.TextIOWrapper(sink := pa.BufferOutputStream(), "utf-8", newline="")
    tidied.write("\n" * layout.start)
    writer = csv.writer(tidied, delimiter=separator)
    lines, line = [], layout.start + 1
    try:
        for row in reader:
            if layout.start + reader.line_num > line and _holds_rows(row, layout, separator):
                raise csv.Error  # as the reader does itself, once the cell is very long
            if len(row) == layout.width:
                writer.writerow(row)
                lines.append(line)
            elif "".join(row).strip() and not COMMENT.match(separator.join(row)):
                raise InputError(
                    f"Line {line} should have {layout.width} cells but has {len(row)}: "
                    f"{separator.join(row)[:LONGEST_QUOTED]!r}. Correct it, or check --separator "
                    "and --decimal."
                )
            line = layout.start + reader.line_num + 1
    except csv.Error:
        raise InputError(f"A quote at line {line} swallows the rows below. Close it.") from None
    tidied.flush()
    return sink.getvalue(), np.array(lines, dtype=np.int64)


def _holds_rows(row: list[str], layout: Layout, separator: str) -> bool:
    """An unclosed quote makes one cell of the rows below it, which would vanish unnoticed."""
    inner = [line.split(separator) for cell in row for line in cell.splitlines()[1:]]
    return any(len(parts) == layout.width and any(map(is_number, parts)) for parts in inner)
