"""Items: columns of categories. A cell holds the place of its level, and the labels lie beside."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mixcheck.data.errors import InputError
from mixcheck.data.names import fold, listed
from mixcheck.data.observations import Array, Levels, Observations

MOST_LEVELS = 100
PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII)


def level_key(label: str) -> float | str:
    """What makes two labels one level: 1 is 1.0, and "Yes " is "yes"."""
    folded = fold(unicodedata.normalize("NFKC", label))  # é can be typed in two ways
    return float(folded) if PLAIN_NUMBER.fullmatch(folded) else folded


def number_label(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")  # adding 0 turns −0 into 0


def in_order(labels: Iterable[str]) -> Levels:
    """Numbers by size, and then words by the alphabet."""
    keys = {label: level_key(label) for label in labels}
    return tuple(sorted(keys, key=lambda label: (isinstance(keys[label], str), keys[label])))


def with_levels(data: Observations, items: Sequence[str]) -> Observations:
    """Give these columns the levels that occur in them, whether they hold numbers or words."""
    if not items:
        return data
    by_column, levels, occurs = data.values.T.copy(), dict(data.levels), data.occurs
    for name in items:
        cells = by_column[data.columns.index(name)]
        distinct = np.unique(cells[occurs & ~np.isnan(cells)])
        if len(distinct) > MOST_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(distinct):,} different values, and an item can have "
                f"{MOST_LEVELS} levels. Group them, or leave it out with --columns."
            )
        if name in levels:
            levels[name] = tuple(levels[name][int(place)] for place in distinct)
        else:
            levels[name] = tuple(map(number_label, distinct))
        if data.counts is not None:  # a level that only rows of no count have is none
            cells[~np.isin(cells, distinct)] = np.nan
        if not np.array_equal(distinct, np.arange(len(distinct))):
            cells[:] = np.where(np.isnan(cells), np.nan, distinct.searchsorted(cells))
    return replace(data, values=by_column.T.copy(), levels=levels)


def recoded(data: Observations, known: Mapping[str, Levels]) -> Observations:
    """The same cells, as places among a model's levels. A level that it lacks is refused."""
    if all(data.levels[name] == levels for name, levels in known.items()):
        return data
    values = data.values.copy()
    for name, levels in known.items():
        column = data.columns.index(name)
        places = {level_key(label): place for place, label in enumerate(levels)}
        for old, label in enumerate(data.levels[name]):
            rows = np.flatnonzero(data.values[:, column] == old)
            if len(rows) and level_key(label) not in places:
                raise InputError(
                    f"Column {name!r} has the level {label!r} at {data.where(rows)}, but the model "
                    f"knows only {listed(levels)}. Correct it, or sum it out with --missing."
                )
            values[rows, column] = places.get(level_key(label), np.nan)
    return replace(data, values=values, levels={**data.levels, **known})


def labelled(values: Array, levels: Mapping[int, Levels]) -> np.ndarray:
    """Rows with the labels in the columns at these places: numbers, unless some label is a word."""
    if not levels:
        return values
    keys = {column: list(map(level_key, labels)) for column, labels in levels.items()}
    has_words = any(isinstance(key, str) for own in keys.values() for key in own)
    cells = values.astype(object if has_words else float)
    for column, labels in levels.items():
        is_seen = ~np.isnan(values[:, column])
        shown = np.array(labels if has_words else keys[column], cells.dtype)
        cells[is_seen, column] = shown[values[is_seen, column].astype(int)]
    return cells
