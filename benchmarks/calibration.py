"""Simulation-based calibration of each family's posterior (Talts and others, 2018).

    python -m benchmarks.calibration [--simulations N] [--seed S] [--missing SHARE] [FAMILY ...]

Draw parameters from the PyMC model's prior, data from them, and then sample the posterior.
If that is right, the truth's rank among the draws is uniform, for any quantity that ignores labels.
The prior's units are fixed beforehand, since a prior that followed the data couldn't be drawn from.
"""

import argparse
from dataclasses import replace

import numpy as np
import pymc as pm
from scipy.stats import chisquare

from mixcheck.compare.studies.workers import open_pool, run_all
from mixcheck.data import Array, silence
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Categorical,
    Family,
    Gaussian,
    Mixed,
    Mixture,
    NegativeBinomial,
    Parameters,
    Poisson,
    StudentT,
    simulate,
)
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.gaussian.structures import COVARIANCES
from mixcheck.models import build_model, prior_for
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast

from benchmarks.problems.missing_cells import with_missing

ROWS, TRIALS, KEPT, BINS = 80, 20, 99, 10
PRIORS = {"poisson": {"scale": 10}, "gaussian": {"floor": 0}}
PRIORS |= {"negative-binomial": PRIORS["poisson"], "student-t": PRIORS["gaussian"]}
PRIORS["mixed"] = {"poisson.scale": 10, "gaussian.floor": 0}
ITEMS = Categorical([range(size) for size in (2, 3, 6, 2, 4)])
MIXED = Mixed({Gaussian(): [0, 1], Categorical(ITEMS.levels[:2]): [2, 3], Poisson(): 4})
MODELS = [(Binomial(), 3), (Poisson(), 3), *((Gaussian(name), 2) for name in COVARIANCES)]
MODELS += [(ITEMS, 2), (MIXED, 2), (BetaBinomial(), 2), (NegativeBinomial(), 2), (StudentT(), 2)]
SEEDS_APART = 6  # a model's seed is its place in the list, plus so many for each of --seed


def template(family: Family) -> Array:
    """Rows that only set the prior's units."""
    if isinstance(family, Mixed):
        return np.hstack([template(part.family) for part in family.parts])
    if isinstance(family, Categorical):
        return np.zeros((ROWS, len(family.levels)))
    if isinstance(family, Gaussian | StudentT):
        return np.random.default_rng(0).normal(size=(ROWS, 2)) @ [[1, 3], [0, 5]]
    return np.tile([1.0, TRIALS] if family.roles else [1.0], (ROWS, 1))


def quantities(mixture: Mixture, theta: Unconstrained) -> dict[str, float]:
    weight, location = theta.weight, theta.components[:, 0]
    last = theta.components[
        :, -2 if isinstance(mixture.family, Categorical) else -1
    ]  # then it is 0
    return {
        "log-likelihood": mixture.log_likelihood(theta),
        "largest weight": weight.max(),
        "least location": location.min(),
        "range of locations": np.ptp(location),
        "mean of the last parameter": weight @ last,
    }


def ranks(family: Family, truth: Parameters, seed: int, missing: float) -> dict[str, int]:
    fixed = Mixture.of(template(family), family, len(truth["weight"]))
    trials = TRIALS if family.roles else None
    values = simulate(family, truth, ROWS, trials=trials, seed=seed).values
    values = with_missing(values, family, missing, np.random.default_rng([seed, *b"missing"]))
    values = values[~family.is_blank(values)]
    mixture = fixed.with_data(replace(fixed.data, values=values))
    with silence():
        posterior = Posterior(mixture, prior_for(family, PRIORS.get(family.name)), seed)
        draws = list(draw_fast(posterior).theta.each())
    drawn = [quantities(mixture, theta) for theta in draws[:: len(draws) // KEPT][:KEPT]]
    true = quantities(mixture, mixture.unconstrain(truth))
    return {name: sum(draw[name] < value for draw in drawn) for name, value in true.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--missing", type=float, default=0.0, help="the share of cells")
    parser.add_argument("families", nargs="*", metavar="FAMILY", help="by default, all")
    options = parser.parse_args()
    has_heading = False
    for number, (family, k) in enumerate(MODELS):
        if options.families and family.name not in options.families:
            continue
        model = build_model(template(family), family, k, prior=PRIORS.get(family.name))
        names, seed = ["weight", *family.dims], options.seed * SEEDS_APART + number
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
        if not has_heading:
            has_heading = True
            print(f"| Model | {' | '.join(found[0])} |\n|---|{'---|' * len(found[0])}")
        bins = np.array([list(row.values()) for row in found]).T * BINS // (KEPT + 1)
        p = [f"{chisquare(np.bincount(b, minlength=BINS)).pvalue:.3f}" for b in bins]
        print(
            f"| {family.title}, K={k} | {' | '.join(p)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
