"""Observations from a table: which columns to fit, and their cells as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixcheck.data import roles
from mixcheck.data.cells import Notation, guess_notation, holds_text, is_number, sample, to_numbers
from mixcheck.data.errors import InputError
from mixcheck.data.names import check_counts_apart, find, listed, select
from mixcheck.data.observations import Array, Observations
from mixcheck.data.table import Table
from mixcheck.data.validation import check_width

LONGEST_CELL_QUOTED = 40


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: pd.Series
    values: Array  # NaN where there is no number
    unreadable: NDArray[np.bool_]  # the cells that are neither numbers nor missing


def from_table(
    table: Table, columns: Sequence[str] | None, counts: str | None, *, counted: bool
) -> Observations:
    """`counts` names the column of row counts. `counted` also covers counts given as an array."""
    if table.frame.empty:
        raise InputError(f"There is nothing to fit: {table.source or 'the table'} has no rows.")
    names = table.names
    numbered = not table.named and table.lines is not None
    counts_place = None if counts is None else find(counts, names, numbered=numbered)
    if columns is None:
        places = {place: name for place, name in enumerate(names) if place != counts_place}
    else:
        places = select(columns, names, named=table.named, numbered=numbered)
    check_counts_apart(counts_place, places)

    data = Observations(np.empty((len(table.frame), 0)), (), None, table.lines, table.source)
    roles.refuse_labelled_total(table.frame, data)
    notation = _notation(table, list(places))
    if columns is None:
        chosen, left_out = _measurements(table, places, notation, counted)
    else:
        check_width(len(places))
        chosen, left_out = [_read(table, *column, notation) for column in places.items()], []
    for column in chosen:
        _refuse_unreadable(column, table, data)
    if counts_place is not None:
        frequencies = _read(table, counts_place, names[counts_place], notation)
        _refuse_unreadable(frequencies, table, data)
        data = replace(data, counts=frequencies.values)

    values = np.empty((len(table.frame), len(chosen)))
    np.stack([column.values for column in chosen], axis=1, out=values)
    notes = (*table.notes, *(f"Left out {why}." for why in left_out))
    data = replace(data, values=values, columns=tuple(c.name for c in chosen), notes=notes)
    if table.lines is not None and not counted:
        roles.refuse_unlabelled_total(data)
    return data


def _notation(table: Table, places: list[int]) -> Notation:
    if table.decimal:
        return Notation(table.decimal, grouped=True)
    columns = (table.frame.iloc[:, place] for place in places)
    cells = [cell for column in columns if holds_text(column) for cell in sample(column)]
    return guess_notation(cells)


def _read(table: Table, place: int, name: str, notation: Notation) -> Column:
    cells = table.frame.iloc[:, place]
    return Column(name, cells, *to_numbers(cells, notation))


def _measurements(
    table: Table, places: dict[int, str], notation: Notation, counted: bool
) -> tuple[list[Column], list[str]]:
    """The columns to fit when the user names none, and why each other one is left out."""
    numeric, left_out = [], []
    for place, name in places.items():
        if text := _text_in(table.frame.iloc[:, place]):
            left_out.append(f"column {name!r}, which holds text such as {_quoted(text)}")
            continue
        column = _read(table, place, name, notation)
        if np.isnan(column.values).all() and not sample(column.cells):
            left_out.append(f"column {name!r}, which holds no numbers")
        elif roles.is_id(column.cells, column.values):
            left_out.append(f"column {name!r}, which looks like an id or a label")
        else:
            numeric.append(column)
    if not counted:
        roles.refuse_frequency_column([column.name for column in numeric])

    # A frequency table's values go up one at a time too, but then no other column varies.
    runs = [column for column in numeric if roles.is_row_number(column.name, column.values)]
    chosen = [column for column in numeric if column not in runs]
    if len(places) == 1 or (counted and not any(map(_varies, chosen))):
        chosen, runs = numeric, []
    left_out += [f"column {column.name!r}, which looks like a row number" for column in runs]

    if not chosen:
        why = f"left out {'; '.join(left_out[:3])}" if left_out else "there are only counts"
        raise InputError(f"No column is left to fit: {why}. Name some with --columns.")
    check_width(len(chosen))
    names = [column.name for column in chosen]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Several columns are named {listed(repeated)}. Rename all but one.")
    return chosen, left_out


def _text_in(cells: pd.Series) -> str | None:
    """An example of the text that fills most of a column. Fewer words than that are typos."""
    if cells.dtype.kind in "iuf":
        return None
    filled = sample(cells)
    words = [cell for cell in filled if not is_number(cell)]
    return words[0] if len(words) > len(filled) / 2 else None


def _varies(column: Column) -> bool:
    return bool(np.fmin.reduce(column.values) < np.fmax.reduce(column.values))


def _refuse_unreadable(column: Column, table: Table, data: Observations) -> None:
    rows = np.flatnonzero(column.unreadable)
    if len(rows) == 0:
        return
    cell = str(column.cells.iloc[rows[0]])
    others = f", like {len(rows) - 1:,} more below it" if len(rows) > 1 else ""
    cure = "Correct it, or choose other columns with --columns."
    if is_number(cell) and table.decimal is None:
        cure = "Correct it, or give the decimal mark with --decimal '.' or --decimal ','."
    elif rows[0] == 0 and not table.named and table.lines is not None:
        cure = f"Correct it, or give --header {table.lines[0]} if that line names the columns."
    raise InputError(
        f"Can't read {_quoted(cell)} in column {column.name!r} at {data.where(rows[0])} "
        f"as a number{others}. {cure}"
    )


def _quoted(cell: str) -> str:
    return repr(cell if len(cell) <= LONGEST_CELL_QUOTED else cell[:LONGEST_CELL_QUOTED] + "…")
