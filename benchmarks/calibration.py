"""Simulation-based calibration of each family's posterior (Talts and others, 2018).

    python -m benchmarks.calibration [--simulations N] [--seed S] [--missing SHARE]

Draw parameters from the PyMC model's prior, data from them, and then sample the posterior.
If that is right, the truth's rank among the draws is uniform, for any quantity that ignores labels.
The prior's units are fixed beforehand, since a prior that followed the data couldn't be drawn from.
"""

import argparse

import numpy as np
import pymc as pm
from scipy.stats import chisquare

from mixcheck.compare.studies.workers import open_pool, run_all
from mixcheck.data import Array, Observations, silence
from mixcheck.em import Binomial, Family, Gaussian, Mixture, Parameters, Poisson, simulate
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.gaussian.structures import COVARIANCES
from mixcheck.models import build_model, prior_for
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast

from benchmarks.missing_cells import with_missing

ROWS, TRIALS, KEPT, BINS = 80, 20, 99, 10
PRIORS = {"binomial": {}, "poisson": {"scale": 10}, "gaussian": {"floor": 0}}
MODELS = [(Binomial(), 3), (Poisson(), 3), *((Gaussian(name), 2) for name in COVARIANCES)]


def template(family: Family) -> Array:
    """Rows that only set the prior's units."""
    if isinstance(family, Gaussian):
        return np.random.default_rng(0).normal(size=(ROWS, 2)) @ [[1, 3], [0, 5]]
    return np.tile([1.0, TRIALS] if isinstance(family, Binomial) else [1.0], (ROWS, 1))


def quantities(mixture: Mixture, theta: Unconstrained) -> dict[str, float]:
    weight, location = theta.weight, theta.components[:, 0]
    return {
        "log-likelihood": mixture.log_likelihood(theta),
        "largest weight": weight.max(),
        "least location": location.min(),
        "range of locations": np.ptp(location),
        "mean of the last parameter": weight @ theta.components[:, -1],
    }


def ranks(family: Family, truth: Parameters, seed: int, missing: float) -> dict[str, int]:
    fixed = Mixture.of(template(family), family, len(truth["weight"]))
    trials = TRIALS if isinstance(family, Binomial) else None
    values = simulate(family, truth, ROWS, trials=trials, seed=seed).values
    values = with_missing(values, family, missing, np.random.default_rng([seed, *b"missing"]))
    values = values[~family.is_blank(values)]
    mixture = fixed.with_data(Observations(values, fixed.data.columns, roles=family.roles))
    with silence():
        posterior = Posterior(mixture, prior_for(family, PRIORS[family.name]), seed)
        draws = list(draw_fast(posterior).theta.each())
    drawn = [quantities(mixture, theta) for theta in draws[:: len(draws) // KEPT][:KEPT]]
    true = quantities(mixture, mixture.unconstrain(truth))
    return {name: sum(draw[name] < value for draw in drawn) for name, value in true.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--missing", type=float, default=0.0, help="the share of cells")
    options = parser.parse_args()
    for number, (family, k) in enumerate(MODELS):
        model = build_model(template(family), family, k, prior=PRIORS[family.name])
        names, seed = ["weight", *family.dims], options.seed * len(MODELS) + number
        drawn = pm.draw([model[n] for n in names], options.simulations, seed, mode="FAST_COMPILE")
        jobs = [
            (
                family,
                dict(zip(names, truth, strict=True)),
                seed * options.simulations + i,
                options.missing,
            )
            for i, truth in enumerate(zip(*drawn, strict=True))
        ]
        with open_pool(None, None) as pool:
            found = list(run_all(pool, ranks, jobs))
        if number == 0:
            print(f"| Model | {' | '.join(found[0])} |\n|---|{'---|' * len(found[0])}")
        bins = np.array([list(row.values()) for row in found]).T * BINS // (KEPT + 1)
        p = [f"{chisquare(np.bincount(b, minlength=BINS)).pvalue:.3f}" for b in bins]
        print(
            f"| {' '.join([family.name, *family.options.values()])}, K={k} | {' | '.join(p)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
