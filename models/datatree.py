"""Draws as an ArviZ DataTree, and back."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from mixcheck.em import Mixture
from mixcheck.em.engine.state import Unconstrained
from mixcheck.models.draws import Draws, evenly_spaced, given_settings
from mixcheck.models.model import MOST_ROWS, coordinates, observed_data
from mixcheck.models.posterior import Posterior

if TYPE_CHECKING:
    import xarray as xr

type Variables = Mapping[str, tuple[tuple[str, ...], Any]]  # the dims and values of each

NUMBERED_DIMS = ("chain", "draw", "mode")


def to_datatree(posterior: Posterior, draws: Draws, tops: list[Unconstrained]) -> "xr.DataTree":
    """`tops` are those of the posterior's modes, on the labels that they should be shown in."""
    import xarray as xr

    mixture, modes = posterior.mixture, posterior.modes

    def parameters(theta: Unconstrained, *leading: str) -> Variables:
        return {
            name: ((*leading, "cluster", *mixture.family.dims.get(name, ())), values)
            for name, values in mixture.constrain(theta).items()
        }

    masses = np.full(len(modes), np.nan)
    if draws.masses is not None:
        masses[: len(draws.masses)] = draws.masses
    by_mode = {
        "mass": masses,
        "laplace_mass": [mode.laplace_mass for mode in modes],
        "log_posterior": [mode.top.log_posterior + mixture.log_jacobian for mode in modes],
    }
    about_modes = {name: (("mode",), values) for name, values in by_mode.items()}
    statistics = {name: (("chain", "draw"), values) for name, values in draws.statistics.items()}
    groups = {
        "posterior": _group(mixture, parameters(draws.theta, "chain", "draw")),
        "sample_stats": _group(mixture, statistics),
        **data_groups(mixture),
        "modes": _group(mixture, {**parameters(Unconstrained.stack(tops), "mode"), **about_modes}),
    }
    groups["posterior"].attrs["sampler"] = draws.sampler
    groups["sample_stats"].attrs = given_settings(**draws.settings)
    return xr.DataTree.from_dict(groups)


def data_groups(mixture: Mixture) -> dict[str, "xr.Dataset"]:
    """One entry an observation, as in the PyMC model. ArviZ would ignore a variable of counts."""
    if mixture.data.counts is not None and mixture.data.n_obs > MOST_ROWS:
        return {}
    observed = observed_data(mixture)
    groups: dict[str, dict[str, Any]] = {
        "observed_data": {"observed": (observed.dims, observed.responses)},
        "constant_data": {role: (("obs",), values) for role, values in observed.given.items()},
    }
    for name, parameter in mixture.product.declared.items():
        if parameter.columns[0] in mixture.data.levels:
            dims = _, level = mixture.family.dims[name]
            groups["constant_data"][f"{level}_label"] = dims, _padded(mixture, parameter.columns)
    return {name: _group(mixture, variables) for name, variables in groups.items() if variables}


def _padded(mixture: Mixture, items: tuple[str, ...]) -> np.ndarray:
    """(items, most levels): the labels, with "" after an item's last."""
    levels = [mixture.data.levels[item] for item in items]
    return np.array(list(zip_longest(*levels, fillvalue="")), object).T


def _group(mixture: Mixture, variables: Variables) -> "xr.Dataset":
    import xarray as xr

    group = xr.Dataset(variables)
    numbered = {dim: np.arange(group.sizes[dim]) for dim in NUMBERED_DIMS if dim in group.dims}
    named = {dim: labels for dim, labels in coordinates(mixture).items() if dim in group.dims}
    return group.assign_coords(numbered | named)


def stored_draws(mixture: Mixture, idata: "xr.DataTree", most: int) -> Unconstrained:
    """Up to `most` evenly spaced draws, along one axis."""
    posterior = idata["posterior"]
    total = posterior.sizes["chain"] * posterior.sizes["draw"]
    chosen, parameters = evenly_spaced(total, most), {}
    for name in ("weight", *mixture.family.dims):
        values = np.asarray(posterior[name])
        parameters[name] = values.reshape(total, *values.shape[2:])[chosen]
    return mixture.unconstrain(parameters)


def stored_mode(mixture: Mixture, idata: "xr.DataTree") -> Unconstrained:
    """The top of the heaviest mode."""
    heaviest = idata["modes"].isel(mode=0)
    names = ("weight", *mixture.family.dims)
    return mixture.unconstrain({name: np.asarray(heaviest[name]) for name in names})
