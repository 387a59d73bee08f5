"""Observations from a table: which columns to fit, and their cells as numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixcheck.data.errors import InputError
from mixcheck.data.names import Wanted, choose, fold, listed
from mixcheck.data.observations import Observations
from mixcheck.data.reading.cells import (
    LONGEST_QUOTED,
    Notation,
    guess_notation,
    holds_text,
    is_number,
    sample,
    to_numbers,
)
from mixcheck.data.reading.items import items, read_item
from mixcheck.data.reading.measurements import (
    Column,
    measurements,
    refuse_labelled_total,
    refuse_unlabelled_total,
)
from mixcheck.data.reading.table import Table

MOST_REASONS = 3  # for leaving columns out, in a message


def from_table(
    table: Table, wanted: Wanted, missing: list[str], *, counted: bool
) -> tuple[Observations, list[str]]:
    """The columns to fit, followed by those with a role; and the names of the items among them.

    `counted` rows have their counts.
    """
    if table.frame.empty:
        raise InputError(f"There is nothing to fit: {table.source or 'the table'} has no rows.")
    is_headerless = not table.named and table.lines is not None
    choice = choose(wanted, table.names, named=table.named, numbered=is_headerless)
    data = Observations(np.empty((len(table.frame), 0)), (), None, table.lines, table.source)
    refuse_labelled_total(table.frame, data)
    places = [*choice.columns, *choice.roles.values()]
    cells = {place: _blanked(table.frame.iloc[:, place], missing) for place in places}
    texts = [cell for column in cells.values() for cell in sample(column, str)]
    notation = Notation(table.decimal, grouped=True) if table.decimal else guess_notation(texts)

    def read(place: int) -> Column:
        if place in choice.items:
            return read_item(choice.names[place], cells[place], notation, wanted.answers)
        return Column(choice.names[place], cells[place], *to_numbers(cells[place], notation))

    optional = [place for place in choice.columns if place not in choice.certain]
    text = [place for place in optional if place not in choice.items and _is_text(cells[place])]
    left_out = [f"column {choice.names[place]!r}, which holds text" for place in text]
    columns = {place: read(place) for place in choice.columns if place not in text}
    chosen = list(columns.values())
    if not wanted.columns:
        if table.may_be_decimals and not wanted.roles and not choice.items:
            raise InputError(
                "Each line could be one number with a decimal comma, or two whole numbers. "
                "Give --decimal ',' for one column, or --separator ',' for two."
            )
        certain = [columns[place] for place in choice.certain if place in columns]
        others = [column for column in chosen if column not in certain]
        if wanted.others_are_items:
            kept = items(others, left_out, counted=counted)
        else:
            kept = measurements(others, left_out, counted=counted, beside=certain)
        chosen = [column for column in chosen if column in certain + kept]
    if not chosen:
        raise _nothing_left(left_out, has_text=bool(text))
    item_names = [columns[place].name for place in choice.items if columns.get(place) in chosen]
    chosen += map(read, choice.roles.values())
    names = [column.name for column in chosen]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Several columns are named {listed(repeated)}. Rename all but one.")
    for column in chosen:
        _refuse_unreadable(column, table, data)

    data = replace(
        data,
        values=np.column_stack([column.values for column in chosen]),
        columns=tuple(names),
        notes=(*table.notes, *(f"Left out {why}." for why in left_out)),
        levels={column.name: column.levels for column in chosen if column.levels is not None},
    )
    if table.lines is not None and not counted and not item_names:
        refuse_unlabelled_total(data)
    return data, item_names


def _nothing_left(left_out: list[str], *, has_text: bool) -> InputError:
    why = f"left out {'; '.join(left_out[:MOST_REASONS])}" if left_out else "each has another role"
    other_way = ", or fit words with --family categorical" if has_text else ""
    return InputError(f"No column is left to fit: {why}. Name some with --columns{other_way}.")


def _blanked(cells: pd.Series, missing: list[str]) -> pd.Series:
    if not (missing and holds_text(cells)):
        return cells
    folded = cells.astype("str").str.replace(r"\s+", " ", regex=True).str.strip().str.casefold()
    return cells.mask(folded.isin(list(map(fold, missing))))


def _is_text(cells: pd.Series) -> bool:
    """Whether words fill most of a column. Fewer words than that are typos."""
    filled = [] if cells.dtype.kind in "iuf" else sample(cells)
    return sum(map(is_number, filled)) < len(filled) / 2


def _refuse_unreadable(column: Column, table: Table, data: Observations) -> None:
    rows = np.flatnonzero(column.unreadable)
    if len(rows) == 0:
        return
    cell = str(column.cells.iloc[rows[0]])
    others = f", like {len(rows) - 1:,} more below it" if len(rows) > 1 else ""
    cure = "declare it with --missing, or choose other columns with --columns"
    if is_number(cell) and table.decimal is None:
        cure = "or give the decimal mark with --decimal '.' or --decimal ','"
    elif rows[0] == 0 and not table.named and table.lines is not None:
        cure = f"or give --header {table.lines[0]} if that line names the columns"
    raise InputError(
        f"Can't read {cell[:LONGEST_QUOTED]!r} in column {column.name!r} at "
        f"{data.where(rows[0])} as a number{others}. Correct it, {cure}."
    )
