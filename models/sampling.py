"""`sample`, and draws as an ArviZ DataTree."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array
from mixcheck.em import Family, Mixture
from mixcheck.em.findings import unsettled
from mixcheck.models.model import coordinates
from mixcheck.models.posterior import CHAINS, DRAWS, TARGET_ACCEPT, TUNE, Draws, Posterior
from mixcheck.models.priors import PriorLike, prior_for

if TYPE_CHECKING:
    import xarray as xr


def sample(
    X: Any,
    family: Family,
    k: int,
    *,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    draws: int = DRAWS,
    tune: int = TUNE,
    chains: int = CHAINS,
    target_accept: float = TARGET_ACCEPT,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> "xr.DataTree":
    """Sample the posterior of `build_model`'s model with nutpie, in the data's units.

    The labels are as the chains left them; `compare` relabels them. The `modes` group lists the
    posterior's modes with their masses, and `effort` multiplies the budget of the search for them.
    """
    mixture = Mixture.of(X, family, k, held_weights, **reading)
    posterior = Posterior(mixture, prior_for(family, prior), seed, effort)
    drawn = posterior.draw(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    if diverged := drawn.statistics["diverging"].sum():
        advice = "Raise target_accept, or use `compare`, which does so by itself."
        warnings.warn(f"{diverged:,} draws diverged. {advice}", RuntimeWarning, stacklevel=2)
    if not posterior.survey.settled:
        warnings.warn(unsettled("mode", effort).message, RuntimeWarning, stacklevel=2)
    if posterior.survey.passed_over is not None:
        message = (
            "The draws leave out a heavier mode, in which a component has too few rows for EM. "
            "`compare` names those rows."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return to_datatree(posterior, drawn, np.array([mode.top.table for mode in posterior.modes]))


def to_datatree(posterior: Posterior, draws: Draws, mode_tables: Array) -> "xr.DataTree":
    import xarray as xr

    mixture, modes = posterior.mixture, posterior.modes
    chains, length = draws.tables.shape[:2]
    coords = {"chain": np.arange(chains), "draw": np.arange(length), "mode": np.arange(len(modes))}
    coords |= coordinates(mixture)

    def group(variables: Mapping[str, tuple[tuple[str, ...], Any]], **attrs: Any) -> "xr.Dataset":
        used = {dim for dims, _ in variables.values() for dim in dims}
        return xr.Dataset(variables, {dim: coords[dim] for dim in coords if dim in used}, attrs)

    def parameters(tables: Array, *leading: str) -> dict[str, tuple[tuple[str, ...], Any]]:
        return {
            name: ((*leading, "component", *mixture.family.dims.get(name, ())), values)
            for name, values in mixture.to_parameters(tables).items()
        }

    observed, constants = posterior.prior.split(mixture.data.values)
    if mixture.data.counts is not None:
        constants["count"] = mixture.data.counts
    by_mode = {
        "mass": np.pad(draws.masses, (0, len(modes) - len(draws.masses)), constant_values=np.nan),
        "laplace_mass": [mode.laplace_mass for mode in modes],
        "log_posterior": [mode.top.log_posterior + mixture.log_jacobian for mode in modes],
    }
    statistics = {name: (("chain", "draw"), values) for name, values in draws.statistics.items()}
    groups = {
        "posterior": group(parameters(draws.tables, "chain", "draw"), inference_library="nutpie"),
        "sample_stats": group(statistics, **draws.settings),
        "observed_data": group({"observed": (("row", "column")[: observed.ndim], observed)}),
        "constant_data": group({name: (("row",), values) for name, values in constants.items()}),
        "modes": group(
            parameters(mode_tables, "mode") | {n: (("mode",), v) for n, v in by_mode.items()}
        ),
    }
    return xr.DataTree.from_dict({name: dataset for name, dataset in groups.items() if dataset})
