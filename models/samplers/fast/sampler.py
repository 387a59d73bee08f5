"""Draws from a posterior by the fast sampler."""

from typing import Any

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em import Mixture
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.streams import stream
from mixcheck.models.draws import Draws
from mixcheck.models.families.prior import log_jacobian
from mixcheck.models.modes import LEAST_MASS, Mode
from mixcheck.models.posterior import OVERHEAD, Posterior
from mixcheck.models.samplers.fast.allocation import MOST_ALLOCATED
from mixcheck.models.samplers.fast.nuts import run_nuts
from mixcheck.models.samplers.fast.target import unwarp
from mixcheck.models.samplers.fast.warp import warp

MOST_MODES = 6  # that are sampled
DEEPEST = 10  # doublings of a path, as is usual
# With this many rows a parameter, one whitened mode is nearly a standard normal. nutpie can then
# follow that part exactly, and a quarter turn gives a new draw; a half turn would only mirror it.
NEARLY_NORMAL_ROWS = 20
NEARLY_NORMAL: dict[str, Any] = {"exact_normal_trajectory": True, "max_step_size": 1.5}
KEPT_STATISTICS = ("diverging", "energy", "step_size", "depth", "n_steps", "mean_tree_accept")


def sampled_modes(posterior: Posterior) -> list[Mode]:
    most = MOST_MODES if posterior.mixture.k <= MOST_ALLOCATED else 1
    return [mode for mode in posterior.modes[:most] if mode.laplace_mass >= LEAST_MASS]


def draw_fast(posterior: Posterior, stage: str = "Sampling the posterior", **given: Any) -> Draws:
    """Sample once, with any of the posterior's `settings` given."""
    mixture, settings = posterior.mixture, posterior.settings(**given)
    depth = DEEPEST
    if "draws" not in given:
        depth, settings["draws"] = _affordable(posterior, settings)
    draws, chains = settings["draws"], settings["chains"]
    rng = stream(posterior.seed, f"{draws} draws at {settings['target_accept']}")
    target = warp(mixture, posterior.problem, sampled_modes(posterior))
    is_ample = mixture.data.n_obs >= NEARLY_NORMAL_ROWS * mixture.n_parameters
    integrator = NEARLY_NORMAL if is_ample and not target.is_allocated else {}
    z, chance, stats = run_nuts(
        target, stage, seed=int(rng.integers(2**62)), maxdepth=depth, **settings | integrator
    )

    mode = draw_modes(chance, rng)
    theta, log_prior, log_rest = unwarp(target, mode, z)
    log_term = stats["logp"].ravel() + np.log(chance[np.arange(len(z)), mode])
    statistics = {
        **{name: stats[name] for name in KEPT_STATISTICS},
        "reached_max_treedepth": stats["maxdepth_reached"],
        **heights(mixture, theta, log_term - log_prior - log_rest, log_prior),
        "mode": mode,
    }
    statistics = {name: values.reshape(chains, draws) for name, values in statistics.items()}
    return Draws(theta.reshaped(chains, draws), statistics, settings, "fast", chance.mean(axis=0))


def step_work(mixture: Mixture, modes: int, settings: dict[str, Any]) -> float:
    """The multiplications in one step of NUTS for every draw."""
    passes = settings["chains"] * (settings["tune"] + settings["draws"]) * modes
    return passes * (mixture.pass_work + OVERHEAD)


def _affordable(posterior: Posterior, settings: dict[str, Any]) -> tuple[int, int]:
    """The depth and the draws that the budget allows. A path takes under 2 ** depth steps."""
    budget, modes = posterior.budget, len(sampled_modes(posterior))
    steps = posterior.allowed_work / step_work(posterior.mixture, modes, settings)
    depth = int(np.clip(np.log2(steps), budget.depth, DEEPEST))
    tune, usual = settings["tune"], settings["draws"]
    draws = int((tune + usual) * steps / 2**depth) - tune
    return depth, min(max(draws, budget.draws), usual)


def draw_modes(chance: Array, rng: np.random.Generator) -> Indices:
    """Give each point to a mode, by its chances (..., modes)."""
    uniform = rng.random((*chance.shape[:-1], 1))
    return (chance.cumsum(axis=-1)[..., :-1] < uniform).sum(axis=-1)


def heights(
    mixture: Mixture, theta: Unconstrained, log_likelihood: Array, log_prior: Array
) -> dict[str, Array]:
    """The draws' statistics, from those two as the kernels give them."""
    in_users_units = log_likelihood + mixture.log_jacobian
    return {
        "lp": in_users_units + log_prior,
        "total_log_likelihood": in_users_units,
        "total_log_prior": log_prior - log_jacobian(mixture, theta),
    }
