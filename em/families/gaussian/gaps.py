"""Gaussian rows with missing cells: preparing them for `gap_kernels`, and NumPy's side of them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices, InputError, Observations
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.families.gaussian import gap_kernels
from mixcheck.em.families.gaussian.structures import Covariance
from mixcheck.em.families.parameters import Units

NUMBERS_AT_ONCE = 2_000_000  # in the covariances of a piece of rows, each with its own


def settings(structure: Covariance, units: Units) -> gap_kernels.GapSettings:
    directions = (units.inverse * units.sd).T
    return gap_kernels.GapSettings(structure.compiled(units.d), directions)


def encode(values: Array, units: Units) -> Array:
    """As `gap_kernels.GappyRows`."""
    is_missing = np.isnan(values)
    z = units.inverse @ np.where(is_missing, 0, values - units.centre).T
    changes = np.flatnonzero((is_missing[1:] != is_missing[:-1]).any(axis=1)) + 1
    rows, ends = np.arange(len(values)), np.append(changes, len(values))
    run = ends[ends.searchsorted(rows, side="right")] - rows
    return np.vstack([z, is_missing.T, is_missing @ np.log(units.sd), run])


def check_pairs(data: Observations) -> None:
    """Nothing in the data tells the covariance of two columns that no row has both of."""
    is_seen = (~np.isnan(data.values[data.occurs])).astype(np.float32)
    if len(pairs := np.argwhere(is_seen.T @ is_seen == 0)):
        first, second = (data.columns[place] for place in pairs[0])
        raise InputError(
            f"No row has both {first!r} and {second!r}, so their covariance is unknown. Leave one "
            "out with --columns, or use --covariance diag."
        )


def by_pattern(values: Array) -> Iterator[tuple[NDArray[np.bool_], Indices]]:
    """Each set of columns that some rows have, with those rows. It is never the empty set."""
    patterns, number = np.unique(~np.isnan(values), axis=0, return_inverse=True)
    for place, is_seen in enumerate(patterns):
        if is_seen.any():
            yield is_seen, np.flatnonzero(number == place)


def solve_seen(covariance: Array, offsets: Array) -> Array:
    """For each row of offsets (rows, d): Σ⁻¹ · offset over its own cells, and 0 where it is NaN."""
    d, solved = len(covariance), np.empty(offsets.shape)
    for piece in pieces(len(offsets), NUMBERS_AT_ONCE // d**2 + 1):
        is_seen = ~np.isnan(offsets[piece])
        own = np.where(is_seen[:, :, None] & is_seen[:, None], covariance, np.eye(d))
        solved[piece] = np.linalg.solve(own, np.nan_to_num(offsets[piece])[..., None])[..., 0]
    return solved
