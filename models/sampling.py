"""`sample`, and draws as an ArviZ DataTree."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.em import Family, Mixture
from mixcheck.em.findings import unsettled
from mixcheck.models.draws import Draws
from mixcheck.models.model import MOST_ROWS, coordinates
from mixcheck.models.modes import MAIN_MASS
from mixcheck.models.posterior import Posterior
from mixcheck.models.prior import Prior
from mixcheck.models.priors import PriorLike, prior_for
from mixcheck.models.pymc_sampler import draw_from_our_model

if TYPE_CHECKING:
    import xarray as xr

type Sampler = Callable[..., Draws]  # takes a Posterior, the name of the stage, and settings
type Variables = Mapping[str, tuple[tuple[str, ...], Any]]  # the dims and values of each

SAMPLERS: dict[str, Any] = {"fast": Posterior.draw, "pymc": draw_from_our_model}
NUMBERED_DIMS = ("chain", "draw", "mode")


def sampler_named(name: str) -> Sampler:
    if str(name).lower() not in SAMPLERS:
        raise InputError(f"Unknown sampler {name!r}: use {' or '.join(SAMPLERS)}.")
    return SAMPLERS[name.lower()]


def given_settings(**settings: Any) -> dict[str, Any]:
    """Those that aren't left to the sampler."""
    return {name: value for name, value in settings.items() if value is not None}


def sample(
    X: Any,
    family: Family,
    k: int,
    *,
    prior: PriorLike = None,
    held_weights: ArrayLike | None = None,
    sampler: str = "fast",
    draws: int | None = None,
    tune: int | None = None,
    chains: int | None = None,
    target_accept: float | None = None,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> "xr.DataTree":
    """Sample the posterior of `build_model`'s model once, in the data's units.

    The labels are as the chains left them; `compare` relabels them, and describes the arguments.
    The `modes` group lists the posterior's modes.
    """
    mixture, draw = Mixture.of(X, family, k, held_weights, **reading), sampler_named(sampler)
    posterior = Posterior(mixture, prior_for(family, prior), seed, effort)
    settings = given_settings(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    posterior.settings(**settings)  # refuses bad ones before any work
    drawn = draw(posterior, **settings)
    for doubt in _doubts(posterior, drawn):
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return to_datatree(posterior, drawn, np.array([mode.top.table for mode in posterior.modes]))


def _doubts(posterior: Posterior, drawn: Draws) -> Iterator[str]:
    if diverged := drawn.statistics["diverging"].sum():
        advice = "Raise target_accept, or use `compare`, which does so by itself."
        yield f"{diverged:,} draws diverged. {advice}"
    if not posterior.survey.settled:
        yield unsettled("mode", posterior.effort).message
    if posterior.survey.passed_over is not None:
        yield (
            "The draws leave out a heavier mode, in which a component has too few rows for EM. "
            "`compare` names those rows."
        )
    if drawn.masses is None and posterior.modes[0].laplace_mass < MAIN_MASS:
        yield "The posterior has several modes, which PyMC can't weigh. The fast sampler can."


def to_datatree(posterior: Posterior, draws: Draws, mode_tables: Array) -> "xr.DataTree":
    import xarray as xr

    mixture, modes = posterior.mixture, posterior.modes

    def parameters(tables: Array, *leading: str) -> Variables:
        return {
            name: ((*leading, "cluster", *mixture.family.dims.get(name, ())), values)
            for name, values in mixture.to_parameters(tables).items()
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
        "posterior": _group(mixture, parameters(draws.tables, "chain", "draw")),
        "sample_stats": _group(mixture, statistics),
        **data_groups(mixture, posterior.prior),
        "modes": _group(mixture, {**parameters(mode_tables, "mode"), **about_modes}),
    }
    groups["posterior"].attrs["sampler"] = draws.sampler
    groups["sample_stats"].attrs = given_settings(**draws.settings)
    return xr.DataTree.from_dict(groups)


def data_groups(mixture: Mixture, prior: Prior) -> dict[str, "xr.Dataset"]:
    """One entry an observation, as in the PyMC model. ArviZ would ignore a variable of counts."""
    if mixture.data.counts is not None and mixture.data.n_obs > MOST_ROWS:
        return {}
    observed, constants = prior.split(mixture.data.repeated())
    groups: dict[str, Variables] = {
        "observed_data": {"observed": (("obs", "feature")[: observed.ndim], observed)},
        "constant_data": {name: (("obs",), values) for name, values in constants.items()},
    }
    return {name: _group(mixture, variables) for name, variables in groups.items() if variables}


def _group(mixture: Mixture, variables: Variables) -> "xr.Dataset":
    import xarray as xr

    group = xr.Dataset(variables)
    numbered = {dim: np.arange(group.sizes[dim]) for dim in NUMBERED_DIMS if dim in group.dims}
    named = {dim: labels for dim, labels in coordinates(mixture).items() if dim in group.dims}
    return group.assign_coords(numbered | named)
