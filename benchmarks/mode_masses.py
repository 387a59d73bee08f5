"""Hold the galaxies' mode masses to a long tempered run that shares no code with the sampler.

    python -m benchmarks.mode_masses

Parallel tempering with random-walk Metropolis moves, in plain NumPy, on the posterior as
docs/statistics.md states it. Draws of both samplers are then sorted by the mode that MAP-EM reaches
from them.
"""

import numpy as np
from scipy.special import logsumexp

from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.data import Array
from mixcheck.em import Gaussian, Mixture
from mixcheck.em.engine.loop import run_em
from mixcheck.em.engine.state import Unconstrained
from mixcheck.models import GaussianPrior
from mixcheck.models.datatree import stored_draws
from mixcheck.models.posterior import Posterior

K, LADDERS, SWEEPS, THIN = 3, 48, 30_000, 100
HEATS = np.geomspace(1, 0.03, 8)[:, None]  # the powers of the likelihood


def log_terms(state: Array, x: Array, floor: float) -> tuple[Array, Array]:
    """Log prior and log-likelihood of (..., 3, K): log Gamma weights, means, log precisions."""
    log_gamma, mean, log_precision = np.moveaxis(state, -2, 0)
    precision = np.exp(log_precision)
    prior = (4 * log_gamma - np.exp(log_gamma) - mean**2 / 8).sum(axis=-1)
    prior += (1.5 * log_precision - floor * precision / 2).sum(axis=-1)
    prior -= (1 + 3 * K) / 2 * np.log(K**2 + precision.sum(axis=-1))
    height = log_gamma - logsumexp(log_gamma, axis=-1, keepdims=True) + log_precision / 2
    each = np.exp(height[..., None] - precision[..., None] * (x - mean[..., None]) ** 2 / 2)
    return prior, np.log(each.sum(axis=-2) + 1e-300).sum(axis=-1)


def tempered_draws(x: Array, rng: np.random.Generator) -> Array:
    """(kept sweeps, ladders, 3, K) from the coldest rung, after a third is thrown away."""
    floor = np.diff(np.unique(x)).min() ** 2
    state = rng.normal(size=(len(HEATS), LADDERS, 3, K))
    prior, fit = log_terms(state, x, floor)
    kept = []
    for sweep in range(SWEEPS):
        size = np.exp(rng.uniform(-3.5, 0.5, (*fit.shape, 3, 1)))
        trial = state.copy()
        trial[..., sweep % K] += (size * rng.normal(size=size.shape))[..., 0]
        trial_prior, trial_fit = log_terms(trial, x, floor)
        moves = np.log(rng.random(fit.shape)) < trial_prior - prior + HEATS * (trial_fit - fit)
        state[moves], prior[moves], fit[moves] = trial[moves], trial_prior[moves], trial_fit[moves]
        for cold in range(sweep % 2, len(HEATS) - 1, 2):
            gain = (HEATS[cold] - HEATS[cold + 1]) * (fit[cold + 1] - fit[cold])
            swap = np.log(rng.random(LADDERS)) < gain
            for values in (state, prior, fit):
                values[cold, swap], values[cold + 1, swap] = (
                    values[cold + 1, swap],
                    values[cold, swap],
                )
        if sweep >= SWEEPS // 3 and sweep % THIN == 0:
            kept.append(state[0].copy())
    return np.array(kept)


def basins(posterior: Posterior, draws: Unconstrained) -> Array:
    """(draws, modes): whether MAP-EM takes each draw to each mode."""
    ends = [
        run_em(posterior.problem, theta, tol=1e-6, accelerate=False).objective
        for theta in draws.each()
    ]
    tops = [
        np.array([optimum.log_posterior for optimum in mode.optima]) for mode in posterior.modes
    ]
    return np.array([[abs(end - top).min() < 0.01 for top in tops] for end in ends])


def main() -> None:
    mixture = Mixture.of("galaxies", Gaussian(), K)
    posterior = Posterior(mixture, GaussianPrior(), seed=0)
    sampled = sample_until_healthy(posterior)
    ours = basins(posterior, stored_draws(mixture, sampled.idata, 8000)).mean(axis=0)

    x = mixture.data.values[:, 0]
    drawn = tempered_draws((x - x.mean()) / x.std(), np.random.default_rng(0))
    log_gamma, mean, log_precision = np.moveaxis(drawn, -2, 0)
    theta = Unconstrained.normalised(log_gamma, np.stack([mean, log_precision / 2], axis=-1))
    inside = basins(posterior, theta).reshape(len(drawn), LADDERS, -1)
    by_ladder = inside.mean(axis=0)
    tempered, error = by_ladder.mean(axis=0), by_ladder.std(axis=0, ddof=1) / np.sqrt(LADDERS)

    print("| Mode | Laplace | Reported | Our draws, by basin | Tempered run, by basin |")
    print("|---|---|---|---|---|")
    for m, mode in enumerate(posterior.modes):
        masses = f"{mode.laplace_mass:.3f} | {sampled.masses[m]:.3f} | {ours[m]:.3f}"
        print(f"| {m} | {masses} | {tempered[m]:.3f} ± {error[m]:.3f} |")
    print(f"\n{sampled.health}, after {sampled.draws.settings}")


if __name__ == "__main__":
    main()
