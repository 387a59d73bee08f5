"""The checks that all observations pass, whatever their source and family."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixcheck.data.errors import InputError
from mixcheck.data.names import listed
from mixcheck.data.observations import Array, Observations

MOST_COLUMNS = 200
LARGEST_COUNT = 2**53  # float64 holds every whole number up to here


def whole_number(name: str, value: Any, least: int) -> int:
    """An argument as an int, if it is one from `least`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)


def validate(data: Observations, *, drop_missing: bool) -> Observations:
    """Refuse what can't be fitted. Missing cells arrive as NaN, and stay so unless dropped."""
    if data.values.size == 0:
        raise InputError(f"There is nothing to fit: the data have shape {data.values.shape}.")
    if len(data.columns) > MOST_COLUMNS:
        raise InputError(
            f"{len(data.columns):,} columns are more than the limit of {MOST_COLUMNS}. Choose some "
            "with --columns, or transpose the data if each observation is a column."
        )
    has_finite_counts = data.counts is None or np.isfinite(data.counts).all()
    if not (math.isfinite(data.largest_magnitude) and has_finite_counts):
        data = _checked_gaps(data, drop_missing)
    if data.counts is not None:
        _check_counts(data, data.counts)
    return data


def _checked_gaps(data: Observations, drop_missing: bool) -> Observations:
    cells, names = data.values, data.columns
    if data.counts is not None:
        cells, names = np.column_stack([cells, data.counts]), (*names, "counts")

    def locate(faults: NDArray[np.bool_]) -> str:
        columns = [names[place] for place in np.flatnonzero(faults.any(axis=0))]
        return f"in {listed(columns)} at {data.where(np.flatnonzero(faults.any(axis=1)))}"

    if (infinite := np.isinf(cells)).any():
        raise InputError(f"Infinite values {locate(infinite)}. Correct or remove those rows.")
    missing = np.isnan(cells)
    if not drop_missing:
        if data.counts is not None and len(rows := np.flatnonzero(np.isnan(data.counts))):
            raise InputError(
                f"Missing counts at {data.where(rows)}. Fill them in, or drop those rows with "
                "--drop-missing."
            )
        return data
    kept = np.flatnonzero(~missing.any(axis=1))
    if len(kept) == 0:
        raise InputError(
            f"No row is complete: values are missing {locate(missing)}. "
            "Leave out --drop-missing, or choose fuller columns with --columns."
        )
    dropped = f"{len(cells) - len(kept):,} of {len(cells):,} rows"
    return replace(
        data,
        values=data.values[kept],
        counts=None if data.counts is None else data.counts[kept],
        lines=None if data.lines is None else data.lines[kept],
        notes=(*data.notes, f"Dropped {dropped} for missing values {locate(missing)}."),
        kept=kept if data.kept is None else data.kept[kept],
    )


def _check_counts(data: Observations, counts: Array) -> None:
    wrong = np.flatnonzero((counts < 0) | (counts > LARGEST_COUNT) | (counts != np.floor(counts)))
    if len(wrong):
        raise InputError(
            f"--counts must be whole numbers from 0 to 2^53, but are not at {data.where(wrong)} "
            f"(the first is {counts[wrong[0]]})."
        )
    if not counts.any():
        raise InputError("There is nothing to fit: every row's count is 0. Check --counts.")
