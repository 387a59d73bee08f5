"""A table's cells as the levels of an item."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixcheck.data.levels import in_order, level_key, number_label
from mixcheck.data.names import fold
from mixcheck.data.reading.cells import Notation, is_missing, to_numbers
from mixcheck.data.reading.measurements import FREQUENCY_NAMES, ID_NAME, Column, in_doubt_of_counts

USUAL_LEVELS = 20  # a column with more is an item only if the user names it
FEW_ROWS = 10  # among more, an item's answers mostly repeat
TALLY_NAMES = {*FREQUENCY_NAMES, "n", "total"}


def read_item(name: str, cells: pd.Series, notation: Notation, answers: Sequence[str]) -> Column:
    """With its `levels` if it has words. Numbers stay numbers until the missing codes are out."""
    unreadable = np.zeros(len(cells), bool)
    if cells.dtype.kind in "iuf":
        return Column(name, cells, cells.to_numpy(np.float64, na_value=np.nan), unreadable)
    which, distinct = pd.factorize(cells)  # −1 where there is no cell
    labels = _labels(pd.Series(distinct, dtype=object), notation, answers)

    spellings: dict[float | str, Counter[str]] = defaultdict(Counter)
    for label, rows in zip(labels, np.bincount(which[which >= 0]).tolist(), strict=True):
        if label is not None:
            spellings[level_key(label)][label] += rows
    usual = {key: max(sorted(seen), key=seen.__getitem__) for key, seen in spellings.items()}
    are_numbers = all(isinstance(k, float) and usual[k] == number_label(k) for k in usual)
    levels = None if are_numbers else in_order(usual.values())

    value_of = {level_key(label): place for place, label in enumerate(levels or ())}
    keys = [np.nan if label is None else level_key(label) for label in labels]
    values = np.array([*(value_of.get(key, key) for key in keys), np.nan], float)[which]
    return Column(name, cells, values, unreadable, levels)


def _labels(distinct: pd.Series, notation: Notation, answers: Sequence[str]) -> list[str | None]:
    """For each different cell, its label, or None if it is missing."""
    texts = [" ".join(str(cell).split()) for cell in distinct]
    numbers, _ = to_numbers(distinct, notation)
    not_missing = {"none", *map(fold, answers), *(["-"] if "+" in texts else [])}
    labels: list[str | None] = []
    for text, number in zip(texts, numbers, strict=True):
        if np.isfinite(number) and not re.match(r"0\d", text):
            labels.append(number_label(number))
        else:
            labels.append(None if is_missing(text) and fold(text) not in not_missing else text)
    return labels


def items(columns: list[Column], left_out: list[str], *, counted: bool) -> list[Column]:
    """The columns to fit when the user names none. Adds why each other one is `left_out`."""
    tallies = [c.name for c in columns if c.levels is None and fold(c.name) in TALLY_NAMES]
    if tallies and not counted and len(columns) > 1:
        raise in_doubt_of_counts(tallies[0], otherwise="--columns")
    chosen = []
    for column in columns:
        seen = column.values[~np.isnan(column.values)]
        distinct, heading = len(np.unique(seen)), str(column.cells.name).strip()
        seldom_repeats = len(seen) > FEW_ROWS and distinct > len(seen) / 2 and not counted
        is_named_like_id = ID_NAME.fullmatch(heading or "id") is not None
        if not distinct:
            left_out.append(f"column {column.name!r}, which is empty")
        elif is_named_like_id and (column.levels is None or distinct == len(seen)):
            left_out.append(f"column {column.name!r}, which looks like an id or a label")
        elif distinct > USUAL_LEVELS or seldom_repeats:
            left_out.append(f"column {column.name!r}, which has too many values to be an item")
        else:
            chosen.append(column)
    return chosen
