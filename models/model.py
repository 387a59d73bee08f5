"""The PyMC model: the same mixture as EM's, with the labels summed out."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import InputError
from mixcheck.em import Family, Mixture
from mixcheck.models.priors import PriorLike, prior_for

if TYPE_CHECKING:
    import pymc as pm

MOST_ROWS = 20_000_000


def coordinates(mixture: Mixture) -> dict[str, Any]:
    named = {
        dim: list(mixture.data.columns) for dims in mixture.family.dims.values() for dim in dims
    }
    return {"component": np.arange(mixture.k), **named}


def build_model(
    X: Any,
    family: Family,
    k: int,
    *,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    **reading: Any,
) -> "pm.Model":
    """An ordinary pm.Model, whose variables have EM's names and the data's units.

    Counted rows are repeated, so that `observed` has one entry an observation.
    """
    import pymc as pm

    mixture = Mixture.of(X, family, k, held_weights, **reading)
    chosen, data = prior_for(family, prior), mixture.data
    if data.n_obs > MOST_ROWS:
        raise InputError(f"A pm.Model holds at most {MOST_ROWS:,} rows. `sample` takes more.")
    rows = data.values if data.counts is None else data.values.repeat(data.counts.astype(int), 0)
    observed, constants = chosen.split(rows)

    with pm.Model(coords={**coordinates(mixture), "row": np.arange(len(rows))}) as model:
        if mixture.held_weights is None and k > 1:
            weight = pm.Dirichlet("weight", np.full(k, chosen.concentration), dims="component")
        else:
            fixed = np.ones(1) if mixture.held_weights is None else mixture.held_weights
            weight = pm.Deterministic("weight", pm.math.as_tensor(fixed), dims="component")
        given = {name: pm.Data(name, values, dims="row") for name, values in constants.items()}
        components = chosen.declare(mixture, given)
        dims = ("row", "column")[: observed.ndim]
        pm.Mixture("observed", w=weight, comp_dists=components, observed=observed, dims=dims)
    return model
