"""Files in, tables out. The extension chooses the format, and anything unknown is text."""

import csv
import sys
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle

from mixcheck.data.errors import InputError
from mixcheck.data.examples import EXAMPLES
from mixcheck.data.names import fold, listed
from mixcheck.data.reading.cells import is_number
from mixcheck.data.reading.delimited import read_delimited
from mixcheck.data.reading.layout import LINES_INSPECTED, find_layout, to_table
from mixcheck.data.reading.table import FileOptions, Table, refuse_options

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
# A header's few letters can't tell one code page from another, so there is only Excel's usual one.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
CODE_PAGE_NOTE = "Read as cp1252. If its letters look wrong, give --encoding, such as gb18030."


def read_file(path: Path, options: FileOptions, *, as_written: bool) -> Table:
    """Read a file, or standard input if the path is "-"."""
    decimal = options.get("decimal")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    is_piped, file = str(path) == "-", path.expanduser().absolute()
    if not is_piped and not file.exists():
        raise InputError(
            f"No file or example is named {str(path)!r}. The examples are {', '.join(EXAMPLES)}."
        )
    try:
        if path.suffix.lower() in WORKBOOKS:
            table = _workbook(file, options)
        elif path.suffix.lower() in PARQUET:
            table = _parquet(file, options)
        else:
            table = _text(sys.stdin.buffer if is_piped else file, options, as_written=as_written)
    except (OSError, csv.Error, pa.ArrowException) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")
        raise InputError(f"Can't read {str(path)!r}: {cause}.") from None
    return replace(table, source="stdin" if is_piped else path.name, decimal=decimal)


def _text(source: Path | BinaryIO, options: FileOptions, *, as_written: bool) -> Table:
    refuse_options(options, "a text file", ("header", "separator", "decimal", "encoding"))
    notes: list[str] = []
    # The text has no name here, so that the reader can free it.
    table = read_delimited(_utf8(source, options, notes), options, as_written=as_written)
    return replace(table, notes=(*notes, *table.notes))


def _utf8(source: Path | BinaryIO, options: FileOptions, notes: list[str]) -> bytes:
    """Adds to the `notes` if the encoding is a guess."""
    try:
        with get_handle(source, "rb", compression="infer", is_text=False) as opened:
            content = opened.handle.read()
    except Exception as error:  # each kind of compression has errors of its own
        raise OSError(getattr(error, "strerror", None) or error) from None
    if (encoding := options.get("encoding")) is None:
        if content.isascii() and b"\0" not in content:
            return content  # spares a large file two copies
        found = chardet.detect(content, max_bytes=len(content), include_encodings=ENCODINGS)
        if (encoding := found["encoding"]) is None:
            raise OSError(f"it is a binary file ({found['mime_type']}). Save its table as CSV")
        if encoding == "Windows-1252":
            notes.append(CODE_PAGE_NOTE)
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError):
        raise OSError(f"it is not {encoding} text. Name its --encoding, such as gb18030") from None


def _parquet(file: Path, options: FileOptions) -> Table:
    refuse_options(options, "a Parquet file", allowed=("decimal",))
    with pa.OSFile(str(file)) as opened:  # Arrow's threads must hold nothing of Python's
        frame = pd.read_parquet(opened)
    return Table(frame.reset_index([n for n in frame.index.names if n and n not in frame.columns]))


def _workbook(file: Path, options: FileOptions) -> Table:
    refuse_options(options, "a workbook", allowed=("header", "decimal", "sheet"))
    try:
        from python_calamine import CalamineError
    except ImportError:
        raise InputError(
            'Reading Excel needs an extra: run pip install ".[excel]" in a clone of mixcheck, '
            "or save the sheet as CSV."
        ) from None
    try:
        sheets = pd.read_excel(  # as objects, so that a number cell stays a number
            file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise OSError(f"{error}. Save it again") from None

    names, header = list(sheets), options.get("header")
    heads = {n: sheets[n].head((header or 0) + LINES_INSPECTED).map(str).to_numpy() for n in names}
    if (wanted := options.get("sheet")) is not None:
        matches = [name for name in names if fold(name) == fold(wanted)]
    else:
        matches = [name for name in names if any(map(is_number, heads[name].flat))] or names
    if len(matches) != 1:
        raise InputError(f"Which sheet holds the data? Choose among {listed(names)} with --sheet.")
    [name] = matches
    cells, layout = sheets[name], find_layout(heads[name].tolist(), header)
    if len(names) > 1:
        layout = replace(layout, notes=(f"Read sheet {names.index(name) + 1}.", *layout.notes))
    return to_table(cells.iloc[layout.start :], np.arange(layout.start, len(cells)) + 1, layout)
