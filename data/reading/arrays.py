"""Observations from arrays. Every column is meant: nothing is guessed or left out."""

import sys
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data.errors import InputError
from mixcheck.data.names import Choice
from mixcheck.data.observations import Array, Observations


def as_floats(X: object, what: str) -> Array:
    """C-ordered float64, copied only if need be. Masked cells become NaN."""
    try:
        array = np.asarray(X)
    except ValueError:
        raise InputError(f"{what} have rows of different lengths. Make them equal.") from None
    if array.ndim == 0:
        raise InputError(f"{what} must be an array of numbers, not {type(X).__name__}.")
    if array.dtype.kind not in "biufOUS":
        raise InputError(f"{what} must be real numbers, not {array.dtype}.")
    try:
        floats = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must be real numbers: {error}.") from None
    if "numpy.ma" in sys.modules and isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, floats)
    return floats


def holds_words(X: object) -> bool:
    """Whether an array or a list has anything but numbers."""
    try:
        return np.asarray(X).dtype.kind in "OU" and np.ndim(X) in (1, 2)  # type: ignore[arg-type]
    except ValueError:  # its rows differ in length, which `as_floats` will say
        return False


def from_array(X: ArrayLike) -> Observations:
    values = as_floats(X, "The data")
    if values.ndim > 2:
        raise InputError(f"The data have shape {values.shape}. Reshape them to (rows, columns).")
    if values.ndim == 1:
        values = values[:, np.newaxis]
    return Observations(values, tuple([f"x{place}" for place in range(values.shape[1])]))


def pick_columns(data: Observations, choice: Choice) -> Observations:
    """The chosen columns, followed by those with a role."""
    places = [*choice.columns, *choice.roles.values()]
    names = tuple(choice.names[place] for place in places)
    if places == list(range(len(data.columns))) and not choice.roles:
        return replace(data, columns=names)
    values = data.values.take(places, axis=1)
    levels = {name: data.levels[name] for name in names if name in data.levels}
    return replace(data, values=values, columns=names, roles=(), failures=None, levels=levels)
