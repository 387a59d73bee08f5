"""Files in, tables out. The extension chooses the format, and anything unknown is text."""

import csv
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from mixcheck.data.cells import is_number
from mixcheck.data.delimited import read_delimited
from mixcheck.data.errors import InputError
from mixcheck.data.examples import EXAMPLES
from mixcheck.data.layout import LINES_INSPECTED, find_layout, to_table
from mixcheck.data.names import fold, listed
from mixcheck.data.table import FileOptions, Table, refuse_options

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
TEXT_OPTIONS = ("header", "separator", "decimal", "encoding")


def read_file(path: Path, options: FileOptions, *, as_written: bool) -> Table:
    """Read a file, or standard input if the path is "-"."""
    decimal = options.get("decimal")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    is_piped = str(path) == "-"
    try:
        with nullcontext(sys.stdin.buffer) if is_piped else path.expanduser().open("rb") as file:
            if path.suffix.lower() in WORKBOOKS:
                table = _workbook(file, options)
            elif path.suffix.lower() in PARQUET:
                table = _parquet(file, options)
            else:
                refuse_options(options, "a text file", allowed=TEXT_OPTIONS)
                table = read_delimited(_utf8(file, options), options, as_written=as_written)
    except FileNotFoundError:
        raise InputError(
            f"No file or example is named {str(path)!r}. The examples are {', '.join(EXAMPLES)}."
        ) from None
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Can't read {str(path)!r}: {_one_line(error)}.") from None
    return replace(table, source="stdin" if is_piped else path.name, decimal=decimal)


def _one_line(error: Exception) -> str:
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")


def _utf8(file: BinaryIO, options: FileOptions) -> bytes:
    content, encoding = file.read(), options.get("encoding")
    if encoding is None and content.isascii():
        return content  # spares two copies of a large file
    try:
        return content.decode(encoding or "utf-8").removeprefix("\ufeff").encode()
    except UnicodeError:
        raise InputError(
            f"The file is not {encoding or 'UTF-8'} text. Name its encoding with --encoding, "
            "such as cp1252, gb18030 or utf-16."
        ) from None
    except LookupError:
        raise InputError(f"--encoding {encoding!r} is unknown. Try cp1252 or utf-16.") from None


def _parquet(file: BinaryIO, options: FileOptions) -> Table:
    refuse_options(options, "a Parquet file", allowed=("decimal",))
    frame = pd.read_parquet(file)
    return Table(frame.reset_index() if any(frame.index.names) else frame)


def _workbook(file: BinaryIO, options: FileOptions) -> Table:
    refuse_options(options, "a workbook", allowed=("header", "decimal", "sheet"))
    try:
        from python_calamine import CalamineError
    except ImportError:
        raise InputError(
            'Reading Excel needs an extra: run pip install ".[excel]" in a clone of mixcheck, '
            "or save the sheet as CSV."
        ) from None
    try:
        sheets = pd.read_excel(
            file, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"Can't read the workbook: {_one_line(error)}. Save it again.") from None

    name = _choose_sheet(sheets, options.get("sheet"))
    cells = sheets[name].astype("str").fillna("")
    header = options.get("header")
    layout = find_layout(cells.head((header or 0) + LINES_INSPECTED).to_numpy().tolist(), header)
    if len(sheets) > 1:
        layout = replace(layout, notes=(f"Read sheet {name!r}.", *layout.notes))
    return to_table(cells.iloc[layout.start :], np.arange(layout.start, len(cells)) + 1, layout)


def _choose_sheet(sheets: dict[str, pd.DataFrame], wanted: str | None) -> str:
    """The sheet that was asked for, or else the only one with numbers."""
    if wanted is not None:
        matches = [name for name in sheets if fold(name) == fold(wanted)]
        problem = f"No sheet is named {wanted!r}"
    else:
        heads = {name: cells.head(LINES_INSPECTED).to_numpy() for name, cells in sheets.items()}
        matches = [name for name in sheets if any(is_number(str(c)) for c in heads[name].flat)]
        matches = matches or list(sheets)
        problem = "Several sheets could hold the data"
    if len(matches) != 1:
        raise InputError(f"{problem}. Choose among {listed(list(sheets))} with --sheet.")
    return matches[0]
