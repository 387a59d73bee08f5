"""`sample`: draws from a mixture's posterior."""

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from mixcheck.data import InputError
from mixcheck.em import Family, Mixture
from mixcheck.em.inference.findings import unsettled
from mixcheck.models.datatree import to_datatree
from mixcheck.models.draws import Draws, given_settings
from mixcheck.models.families.named import PriorLike, prior_for
from mixcheck.models.modes import MAIN_MASS
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast, sampled_modes
from mixcheck.models.samplers.gibbs.sampler import draw_gibbs, is_conjugate
from mixcheck.models.samplers.pymc import draw_from_our_model

if TYPE_CHECKING:
    import xarray as xr

type Sampler = Callable[..., Draws]  # takes a Posterior, the name of the stage, and settings

SAMPLERS: dict[str, Sampler] = {"fast": draw_fast, "pymc": draw_from_our_model}


def sampler_named(name: str) -> Sampler:
    if str(name).lower() not in SAMPLERS:
        raise InputError(f"Unknown sampler {name!r}: use {' or '.join(SAMPLERS)}.")
    return SAMPLERS[name.lower()]


def may_use_gibbs(posterior: Posterior, draw: Sampler, given: dict[str, Any]) -> bool:
    """It is part of the fast sampler. A `target_accept` asks for NUTS."""
    return draw is draw_fast and "target_accept" not in given and is_conjugate(posterior)


def needs_gibbs(posterior: Posterior) -> bool:
    """A chart holds a covariance once for each order of its axes. NUTS may reach more of those
    copies in one mode than in another, and so misweigh the modes.
    """
    return posterior.mixture.product.has_charts and len(sampled_modes(posterior)) > 1


def draw_once(posterior: Posterior, draw: Sampler, given: dict[str, Any]) -> Draws:
    if may_use_gibbs(posterior, draw, given) and needs_gibbs(posterior):
        return draw_gibbs(posterior, **given)
    return draw(posterior, **given)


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
    """Sample the posterior of `build_model`'s model, once.

    It warns if draws diverge, or if modes may be missing or misweighed.

    Parameters
    ----------
    X, reading : the rows and how to read them, as in `mixcheck.data.observe`.
    family, k : the model, such as `Gaussian()` and 3.
    prior : a `Prior`, or a dict of the numbers to replace in the default one.
    held_weights : weights that are fixed, and not estimated.
    sampler : "fast", which runs on EM's compiled likelihood; or "pymc", for `pm.sample`.
    draws, tune, chains, target_accept : the sampler's settings. By default 4 × 1,000 draws.
    effort : multiplies the budgets of the search for modes, and of sampling.
    seed : the same one gives the same numbers.

    Returns
    -------
    An ArviZ DataTree, in the data's units. The labels are as the chains left them, which `compare`
    mends. The `modes` group lists the posterior's modes.
    """
    mixture, draw = Mixture.of(X, family, k, held_weights, **reading), sampler_named(sampler)
    posterior = Posterior(mixture, prior_for(family, prior), seed, effort)
    settings = given_settings(draws=draws, tune=tune, chains=chains, target_accept=target_accept)
    posterior.settings(**settings)  # refuses bad ones before any work
    drawn = draw_once(posterior, draw, settings)
    for doubt in _doubts(posterior, drawn):
        warnings.warn(doubt, RuntimeWarning, stacklevel=2)
    return to_datatree(posterior, drawn, [mode.top.theta for mode in posterior.modes])


def _doubts(posterior: Posterior, drawn: Draws) -> Iterator[str]:
    if diverged := drawn.statistics["diverging"].sum():
        advice = "Raise target_accept, or use `compare`, which does so by itself."
        yield f"{diverged:,} draws diverged. {advice}"
    if not posterior.known.settled:
        yield unsettled("mode", posterior.effort).message
    if posterior.known.passed_over is not None:
        yield (
            "The draws leave out a heavier mode, in which a component has too few rows for EM. "
            "`compare` names those rows."
        )
    if drawn.masses is None and posterior.modes[0].laplace_mass < MAIN_MASS:
        yield "The posterior has several modes, which PyMC can't weigh. The fast sampler can."
