"""PSIS-LOO by ArviZ, a few rows at a time."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.progress import progress
from mixcheck.em import Mixture
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.rows import Rows
from mixcheck.models.datatree import stored_draws, stored_mode

if TYPE_CHECKING:
    import xarray as xr

MOST_DRAWS, ROWS_AT_ONCE = 4000, 128
SUBSAMPLE = 1500  # rows; data with over twice as many distinct ones are subsampled
GOOD_PARETO_K = 0.7
CONSTANT = 1e-12  # a row whose log-density varies less says nothing, as with 0 of 0 tosses
TOO_FEW = "There are too few distinct draws to reweight. Raise draws."
SHORT_TAIL = ("n_draws_tail must be", "All tail values are the same", "Number of tail draws")


class Loo(NamedTuple):
    elpd: float
    se: float
    p_loo: float  # the effective number of parameters
    rows: Rows  # the distinct rows that were left out in turn
    pointwise: Array  # their elpd
    pareto_k: Array  # infinite where it couldn't be estimated

    @property
    def pareto_warnings(self) -> int:
        """The rows whose own estimate can't be trusted."""
        return round(float(self.rows.weights @ (self.pareto_k > GOOD_PARETO_K)))


class TooFewDraws(InputError):
    """Pareto smoothing needs a tail of distinct draws, which a short or stuck run lacks."""


@contextmanager
def smoothing() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Number of tail draws")
            yield
    except (ValueError, UserWarning) as error:
        if not str(error).startswith(SHORT_TAIL):
            raise
        raise TooFewDraws(TOO_FEW) from None


@smoothing()
def loo(mixture: Mixture, idata: "xr.DataTree") -> Loo:
    """Leave-one-out predictive accuracy, from `sample`'s or `compare`'s draws.

    On long data, a subsample measures how far each row's elpd is from its log-density under the
    main mode, and that corrects the mode's log-likelihood (Magnusson and others, 2020).
    """
    from arviz_stats.base import array_stats

    draws = stored_draws(mixture, idata, MOST_DRAWS)
    rows = mixture.product.subsample(SUBSAMPLE, seed=0)
    pointwise, pareto_k, p_loo = np.zeros((3, len(rows.values)))
    with progress("Leaving out each row in turn", len(rows.values)) as update:
        for piece in pieces(len(rows.values), ROWS_AT_ONCE):
            drawn = mixture.product.memberships_by_draw(draws, rows.values[piece]).log_density
            pointwise[piece], varies = drawn.mean(axis=0), np.ptp(drawn, axis=0) > CONSTANT
            if varies.any():
                at = piece.start + np.flatnonzero(varies)
                pointwise[at], pareto_k[at], p_loo[at] = array_stats.loo(drawn.T[varies, None])
                if np.isnan(pareto_k[at]).all():  # how ArviZ 1.4 tells of flat tails
                    raise TooFewDraws(TOO_FEW)
            update(piece.stop)

    mode = stored_mode(mixture, idata)
    correction = pointwise - mixture.memberships(mode, rows.values).log_density
    elpd = mixture.log_likelihood(mode) + rows.weights @ correction
    return Loo(
        float(elpd),
        total_se(pointwise, rows),
        float(rows.weights @ p_loo),
        rows,
        pointwise,
        np.nan_to_num(pareto_k, nan=np.inf, posinf=np.inf),
    )


def total_se(pointwise: Array, rows: Rows) -> float:
    """The standard error of a sum over all the rows."""
    centred = pointwise - np.average(pointwise, weights=rows.weights)
    return float(np.sqrt(rows.weights @ centred**2))
