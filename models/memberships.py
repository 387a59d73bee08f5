"""The two fits' memberships, row by row."""

from typing import TYPE_CHECKING, Any

import numpy as np

from mixcheck.data import Array, Observations
from mixcheck.em import Mixture
from mixcheck.models.datatree import stored_draws

if TYPE_CHECKING:
    import xarray as xr

SURE = 0.8  # a row is in doubt below this posterior probability, or if the two fits differ on it
MOST_LISTED = 20
FEWEST_DRAWS, MOST_DRAWS, EVALUATIONS = 20, 1000, 10_000_000  # long data need few draws


def posterior_memberships(mixture: Mixture, idata: "xr.DataTree", values: Array) -> Array:
    """(rows, K): each row's posterior probability of each component."""
    draws = int(np.clip(EVALUATIONS // len(mixture.data.values), FEWEST_DRAWS, MOST_DRAWS))
    return mixture.memberships(stored_draws(mixture, idata, draws), values).responsibilities


def compare_memberships(data: Observations, em: Array, posterior: Array) -> dict[str, Any]:
    """From each fit's responsibilities (rows, K). Equal rows are listed once, by the first."""
    counts = np.ones(len(em)) if data.counts is None else data.counts
    em_label, posterior_label = em.argmax(axis=1), posterior.argmax(axis=1)
    sureness = posterior.max(axis=1)
    same = em_label == posterior_label
    doubtful = np.flatnonzero((~same | (sureness < SURE)) & (counts > 0))
    values = np.nan_to_num(data.values[doubtful], nan=np.inf)  # which, unlike NaN, equals itself
    _, first, kind = np.unique(values, axis=0, return_index=True, return_inverse=True)
    distinct, repeats = doubtful[first], np.bincount(kind, counts[doubtful])
    worst = np.lexsort([distinct, sureness[distinct], same[distinct]])[:MOST_LISTED]
    return {
        "same_label": float(counts @ same / counts.sum()),
        "n_doubtful": int(counts[doubtful].sum()),
        "doubtful": [
            {
                "row": int(row),
                "where": data.where(row),
                "count": int(count),
                "em_component": int(em_label[row]),
                "em_probability": float(em[row].max()),
                "posterior_component": int(posterior_label[row]),
                "posterior_probability": float(sureness[row]),
            }
            for row, count in zip(distinct[worst], repeats[worst], strict=True)
        ],
    }
