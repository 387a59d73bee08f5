"""The PyMC model: the same mixture as EM's, with the labels summed out."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import InputError
from mixcheck.em import Family, Mixture
from mixcheck.models.prior import Prior
from mixcheck.models.priors import PriorLike, prior_for

if TYPE_CHECKING:
    import pymc as pm

MOST_ROWS = 20_000_000


def coordinates(mixture: Mixture) -> dict[str, Any]:
    """The dims avoid `component`, `column` and `row`, which ArviZ keeps for its plots."""
    named = {
        dim: list(mixture.data.columns) for dims in mixture.family.dims.values() for dim in dims
    }
    return {"cluster": np.arange(mixture.k), **named}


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
    return model_of(Mixture.of(X, family, k, held_weights, **reading), prior_for(family, prior))


def model_of(mixture: Mixture, prior: Prior) -> "pm.Model":
    import pymc as pm

    if mixture.data.n_obs > MOST_ROWS:
        raise InputError(f"A pm.Model holds at most {MOST_ROWS:,} rows. `sample` takes more.")
    observed, constants = prior.split(mixture.data.repeated())

    with pm.Model(coords={**coordinates(mixture), "obs": np.arange(len(observed))}) as model:
        if mixture.held_weights is None and mixture.k > 1:
            weight = pm.Dirichlet("weight", np.full(mixture.k, prior.concentration), dims="cluster")
        else:
            fixed = np.ones(1) if mixture.held_weights is None else mixture.held_weights
            weight = pm.Deterministic("weight", pm.math.as_tensor(fixed), dims="cluster")
        given = {name: pm.Data(name, values, dims="obs") for name, values in constants.items()}
        components = prior.declare(mixture, given)
        dims = ("obs", "feature")[: observed.ndim]
        floats = observed.astype(float)  # PyMC would cut integers to 32 bits
        pm.Mixture("observed", w=weight, comp_dists=components, observed=floats, dims=dims)
    return model
