"""What the options `counts`, `trials`, `failures` and `exposure` do to observations."""

from dataclasses import replace
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data.errors import InputError
from mixcheck.data.names import fold, listed
from mixcheck.data.observations import Array, Observations
from mixcheck.data.reading.arrays import as_floats
from mixcheck.data.validation import LARGEST_COUNT


def with_counts(data: Observations, counts: ArrayLike) -> Observations:
    return replace(data, counts=_one_a_row(data, counts, "The counts"))


def _one_a_row(data: Observations, given: ArrayLike, what: str) -> Array:
    values = as_floats(given, what)
    if values.shape != (len(data.values),):
        raise InputError(
            f"{what} have shape {values.shape}. Give one for each of the {len(data.values):,} rows."
        )
    return values


def with_exposure(data: Observations, given: ArrayLike | None) -> Observations:
    """Unless it is given, the exposure is the last column."""
    if given is not None:
        values = np.column_stack([data.values, _one_a_row(data, given, "The exposures")])
        data = replace(data, values=values, columns=(*data.columns, "exposure"))
    if len(events := data.columns[:-1]) != 1:
        raise InputError(
            f"--exposure goes with one column of events, not [{listed(events)}]. "
            "Choose it with --columns."
        )
    return replace(data, roles=("exposure",))


def with_last_column_as_counts(data: Observations) -> Observations:
    *names, counts = data.columns
    values, frequencies = data.values[:, :-1].copy(), data.values[:, -1].copy()
    return replace(data, values=values, columns=tuple(names), counts=frequencies, counted_by=counts)


def with_constant_trials(data: Observations, trials: object) -> Observations:
    """Append them as a column."""
    if not (isinstance(trials, Real) and 1 <= float(trials) <= LARGEST_COUNT and trials % 1 == 0):
        given = trials if isinstance(trials, Real) else type(trials).__name__
        raise InputError(f"--trials must be a column or one whole number from 1, not {given}.")
    if "trials" in map(fold, data.columns):
        raise InputError(
            "The data already have a column 'trials'. "
            "Leave out --trials, or name only the successes in --columns."
        )
    values = np.column_stack([data.values, np.full(len(data.values), float(trials))])
    return replace(data, values=values, columns=(*data.columns, "trials"))


def as_successes_and_trials(data: Observations, *, from_failures: bool) -> Observations:
    """The last column holds the trials, or the failures."""
    *successes, last = data.columns
    if len(successes) != 1:
        raise InputError(
            f"--trials and --failures go with one column of successes, not [{listed(successes)}]. "
            "Choose it with --columns."
        )
    if not from_failures:
        return replace(data, roles=("trials",), failures=None)
    values, columns = data.values.cumsum(axis=1), (*successes, "trials")
    return replace(data, values=values, columns=columns, roles=("trials",), failures=last)
