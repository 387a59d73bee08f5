"""Units in which the data have mean 0 and unit spread, so that no fit depends on the user's."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from mixcheck.data import Array, InputError, Observations
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.families.gaussian.structures import Covariance
from mixcheck.em.families.parameters import Units

COLLINEAR = 1e-11  # the least eigenvalue that the columns' correlation matrix may have
LARGEST_VARIANCE = 1e200
MOST_UNLIKE = 1e9  # the ratio of two columns' SDs, past which angles between them lose their digits
INVOLVED = 1e-4  # a column's least part in a direction of no spread, for it to be named
# One row dwarfs the rest if it has this share of a column's sum of squares, and this many times the
# median row's.
DWARFING_SHARE, DWARFING_TIMES = 0.99, 1e6


def whitening(data: Observations, structure: Covariance) -> Units:
    """Whiten as far as the structure survives: diag only rescales, and spherical all alike."""
    centre, covariance = _moments_with_gaps(data) if data.has_gaps else _moments(data)
    variance = covariance.diagonal()
    if not all(1 / LARGEST_VARIANCE < each < LARGEST_VARIANCE for each in variance.tolist()):
        _refuse_flat_or_vast(data, variance)
    if data.has_gaps and structure.correlated:
        _check_not_collinear_where_seen(data)
    # LAPACK directly, since NumPy's wrappers would be a twentieth of a tiny fit.
    scale, has_failed = lapack.dpotrf(structure.constrain(covariance), lower=True)
    if has_failed:
        _check_not_collinear(data, covariance)
        raise np.linalg.LinAlgError("The columns' covariance isn't positive definite.")
    inverse, _ = lapack.dtrtri(scale, lower=True)
    # The variance inflation factors add up to at least 1 / the correlations' least eigenvalue.
    if structure.correlated and not np.vdot(inverse, inverse * variance) < 1 / COLLINEAR:
        _check_not_collinear(data, covariance)
    if structure.rotates and variance.max() > MOST_UNLIKE**2 * variance.min():
        raise InputError(
            f"The {structure.name} structure depends on the columns' units, and the spread of "
            f"{data.columns[variance.argmax()]!r} is over {MOST_UNLIKE:.0e} times that of "
            f"{data.columns[variance.argmin()]!r}. Rescale them."
        )
    return Units(centre, np.ascontiguousarray(scale), np.ascontiguousarray(inverse))


@np.errstate(over="ignore", invalid="ignore")
def _moments(data: Observations) -> tuple[Array, Array]:
    """Mean and covariance, piece by piece, about a real row: a constant column gives exactly 0."""
    origin = data.values[0 if data.counts is None else data.counts.argmax()]
    first, second = np.zeros(len(origin)), np.zeros((len(origin), len(origin)))
    for piece in pieces(len(data.values)):
        delta = np.subtract(data.values[piece].T, origin[:, None], order="C")
        weighted = delta if data.counts is None else delta * data.counts[piece]
        first += weighted.sum(axis=1)
        second += weighted @ delta.T
    shift = first / data.n_obs
    return origin + shift, second / data.n_obs - shift[:, None] * shift


def _moments_with_gaps(data: Observations) -> tuple[Array, Array]:
    """Each column's own mean and variance. The correlations are those with the means filled in,
    which are too weak, but do belong to a covariance matrix.
    """
    values = data.values[data.occurs]
    weights = np.ones(len(values)) if data.counts is None else data.counts[data.occurs]
    origin = np.fmin.reduce(values)  # so that a constant column gives exactly 0
    seen = data.n_obs - data.missing_cells
    mean = origin + weights @ np.nan_to_num(values - origin) / seen
    filled = np.where(np.isnan(values), mean, values)
    centre, covariance = _moments(Observations(filled, data.columns, weights))
    stretch = np.sqrt(data.n_obs / seen)
    return centre, covariance * stretch * stretch[:, None]


def _names(data: Observations, chosen: np.ndarray) -> str:
    return ", ".join(repr(data.columns[i]) for i in np.flatnonzero(chosen))


def _refuse_flat_or_vast(data: Observations, variance: Array) -> None:
    seen = data.values[data.occurs]
    if (constant := np.fmin.reduce(seen) == np.fmax.reduce(seen)).any():
        raise InputError(
            f"Constant column {_names(data, constant)}: a Gaussian needs spread. "
            "Choose the others with --columns."
        )
    extreme = ~((variance > 1 / LARGEST_VARIANCE) & (variance < LARGEST_VARIANCE))
    raise InputError(
        f"The spread of column {_names(data, extreme)} is outside 1e-100 to 1e100. Rescale it."
    )


def _collinear(covariance: Array) -> NDArray[np.bool_]:
    """Which columns have a part in a direction of no spread."""
    sd = np.sqrt(covariance.diagonal())
    eigenvalues, directions = np.linalg.eigh(covariance / sd / sd[:, None])
    return (abs(directions[:, eigenvalues < COLLINEAR]) > INVOLVED).any(axis=1)


def _check_not_collinear_where_seen(data: Observations) -> None:
    """Narrow the suspects down until they are collinear in every row that has them all."""
    suspects = np.arange(len(data.columns))
    while len(suspects):
        own = data.some_columns(suspects, roles=())
        rows = np.flatnonzero(~np.isnan(own.values).any(axis=1) & data.occurs)
        if len(rows) <= len(suspects):  # so few rows are always collinear
            return
        lines = None if data.lines is None else data.lines[rows]
        seen = Observations(own.values[rows], own.columns, lines=lines, kept=rows)
        _, covariance = _moments(seen)
        is_suspect = covariance.diagonal() > 0
        if is_suspect.all():
            is_suspect = _collinear(covariance)
        if is_suspect.all():
            _check_not_collinear(seen, covariance)
        suspects = suspects[is_suspect]


def _check_not_collinear(data: Observations, covariance: Array) -> None:
    if (involved := _collinear(covariance)).any():
        _refuse_dwarfing_row(data, int(involved.argmax()), covariance)
        raise InputError(
            f"Collinear columns {_names(data, involved)}: one follows from the others. "
            "Leave one out with --columns, or use --covariance diag."
        )


def _refuse_dwarfing_row(data: Observations, column: int, covariance: Array) -> None:
    """One row far enough out makes all the others look like a line."""
    squares = np.nan_to_num(data.values[:, column] - np.nanmedian(data.values[:, column])) ** 2
    total = data.n_obs * covariance[column, column]
    if squares.max() > max(DWARFING_SHARE * total, DWARFING_TIMES * np.median(squares)):
        raise InputError(
            f"The values in {data.where(squares.argmax())} are so far out that the columns look "
            "collinear. Correct that row, or leave it out."
        )
