"""A second way to pair fitted components with true ones, which shows where the first is in doubt.

A replicate pairs them by the rows that they hold. If a fit is one large component and a sliver,
that goes by size: a sliver at p = 0.83 is paired with the rarer coin, though its p is 0.425.
Pairing by the parameters alone lowers that error, and raises the others. Neither is right, since
such a fit hasn't found the true components, so a study reports both.
"""

import numpy as np
import pandas as pd

from mixcheck.compare.studies.replicate import COLUMNS_OF, Cell
from mixcheck.compare.studies.spec import Spec
from mixcheck.compare.studies.tables import CELL, by_replicate
from mixcheck.data import Array, Indices
from mixcheck.em.search.matching import assign

CLEARLY_NEARER = 1 - 1e-6  # so that two equal components aren't exchanged over a rounding error


def paired_by_parameters(spec: Spec, results: pd.DataFrame) -> pd.DataFrame:
    """The results, with each component set against the true one whose parameters are nearest."""
    tables = []
    for cell, (_, rows) in zip(spec.cells, results.groupby(CELL, sort=False), strict=True):
        changed = {}
        for method, columns in COLUMNS_OF.items():
            places = _places_to_read(cell, rows, method)
            for column in columns:
                values = np.take_along_axis(by_replicate(rows, column), places, axis=1)
                changed[column] = values.ravel()
        tables.append(rows.assign(**changed))
    return pd.concat(tables)


def _places_to_read(cell: Cell, rows: pd.DataFrame, method: str) -> Indices:
    """(replicates, parameters): where each parameter's estimate stands before the new pairing."""
    estimates = by_replicate(rows, method)
    replicates, parameters = estimates.shape
    places = np.tile(np.arange(parameters), (replicates, 1))
    if cell.k > 1:
        orders = _nearest_orders(_distances(cell, rows, estimates))
        for own in cell.own_places.values():
            places[:, own] = own[orders]
    return places


def _distances(cell: Cell, rows: pd.DataFrame, estimates: Array) -> Array:
    """(replicates, true K, fitted K): squared, over all but the weights, in typical SDs."""
    own = np.hstack([places for name, places in cell.own_places.items() if name != "weight"])
    truth = np.array(list(cell.true_values.values()))[own]
    typical_sd = rows.groupby("parameter", sort=False)["posterior_sd"].median().to_numpy()
    unit = typical_sd[own].mean(axis=0)
    gaps = (estimates[:, None, own] - truth[:, None]) / np.where(unit > 0, unit, np.nan)
    return np.sum(gaps**2, axis=-1, where=np.isfinite(gaps))  # a failed replicate's are NaN


def _nearest_orders(distances: Array) -> Indices:
    """(replicates, K): the fitted component that is paired with each true one."""
    k = distances.shape[-1]
    orders = assign(distances, allowed=np.ones((k, k), bool))
    as_they_are = np.trace(distances, axis1=1, axis2=2)
    nearest = np.take_along_axis(distances, orders[..., None], axis=2).sum(axis=(1, 2))
    is_nearer = nearest < CLEARLY_NEARER * as_they_are
    return np.where(is_nearer[:, None], orders, np.arange(k))
