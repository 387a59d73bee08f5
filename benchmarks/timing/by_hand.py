"""What a PyMC user would write without mixcheck: an EM fit, a pm.Mixture, and a summary.

python -m benchmarks.timing.by_hand FILE.csv gaussian|binomial K
"""

import json
import sys
from functools import partial
from typing import Any

import arviz as az
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from scipy import special, stats
from threadpoolctl import threadpool_limits

TUNE, DRAWS = 400, 1000  # nutpie's defaults


def gaussian_model(X: np.ndarray, k: int, heavy_tails: bool = False) -> pm.Model:
    d, spread = X.shape[1], X.std(axis=0)
    with pm.Model() as model:
        weight = pm.Dirichlet("weight", np.full(k, 4.0))
        mean = pm.Normal("location", X.mean(axis=0), 2 * spread, shape=(k, d))
        df = pm.InverseGamma("df", 2, 6) if heavy_tails else None
        shaped = partial(pm.MvStudentT.dist, df) if heavy_tails else pm.MvNormal.dist
        components = []
        for c in range(k):
            sd = pm.HalfNormal.dist(spread)
            root, _, _ = pm.LKJCholeskyCov(f"root{c}", n=d, eta=2, sd_dist=sd, store_in_trace=False)
            components.append(shaped(mu=mean[c], chol=root))
        pm.Mixture("rows", weight, components, observed=X)
    return model


def coin_model(X: np.ndarray, k: int) -> pm.Model:
    successes, trials = X.T.astype(int)
    with pm.Model() as model:
        weight = pm.Dirichlet("weight", np.ones(k))
        p = pm.Beta("location", 1, 1, shape=k)
        pm.Mixture("rows", weight, pm.Binomial.dist(trials[:, None], p), observed=successes)
    return model


def class_model(X: np.ndarray, k: int) -> pm.Model:
    items, levels = X.shape[1], int(X.max()) + 1
    indicators = np.eye(levels)[X.astype(int)].reshape(len(X), -1)
    with pm.Model() as model:
        weight = pm.Dirichlet("weight", np.ones(k))
        p = pm.Dirichlet("location", np.ones(levels), shape=(k, items, levels))
        by_class = pm.math.log(weight) + indicators @ pm.math.log(p).reshape((k, -1)).T
        pm.Potential("rows", pm.math.logsumexp(by_class, axis=1).sum())
    return model


def wide_coin_model(X: np.ndarray, k: int) -> pm.Model:
    successes, trials = X.T.astype(int)
    with pm.Model() as model:
        weight = pm.Dirichlet("weight", np.ones(k))
        p, total = pm.Beta("location", 1, 1, shape=k), 1 / pm.Beta("dispersion", 1, 2, shape=k) - 1
        coins = pm.BetaBinomial.dist(alpha=p * total, beta=(1 - p) * total, n=trials[:, None])
        pm.Mixture("rows", weight, coins, observed=successes)
    return model


def wide_event_model(X: np.ndarray, k: int) -> pm.Model:
    with pm.Model() as model:
        weight = pm.Dirichlet("weight", np.ones(k))
        rate = pm.Exponential("location", scale=X.max(), shape=k)
        dispersion = pm.Exponential("dispersion", scale=2, shape=k)
        counts = pm.NegativeBinomial.dist(mu=rate, alpha=1 / dispersion)
        pm.Mixture("rows", weight, counts, observed=X[:, 0].astype(int))
    return model


MODELS = {
    "gaussian": gaussian_model,
    "student-t": partial(gaussian_model, heavy_tails=True),
    "binomial": coin_model,
    "beta-binomial": wide_coin_model,
    "negative-binomial": wide_event_model,
    "categorical": class_model,
}


def compiled_model(X: np.ndarray, family: str, location: np.ndarray) -> Any:
    """Every chain starts with its components at `location`, so none is trapped or relabelled."""
    model = MODELS[family](X, len(location))
    return nutpie.compile_pymc_model(
        model, initial_points={"location": location}, jitter_rvs={model["weight"]}
    )


def run_chains(model: Any, **settings: Any) -> Any:
    with threadpool_limits(1):  # the chains fill the cores, and BLAS threads would fight them
        return nutpie.sample(model, seed=0, progress_bar=False, **settings)


def gaussian_em(X: np.ndarray, k: int) -> np.ndarray:
    from sklearn.mixture import GaussianMixture  # the coins shouldn't wait for this import

    means = GaussianMixture(k, random_state=0).fit(X).means_
    return means[means[:, 0].argsort()]


def coin_em(X: np.ndarray, k: int) -> np.ndarray:
    successes, trials = X.T
    weight, p, before = np.full(k, 1 / k), np.arange(1, k + 1) / (k + 1), -np.inf
    while True:
        joint = np.log(weight) + stats.binom.logpmf(successes[:, None], trials[:, None], p)
        log_likelihood = special.logsumexp(joint, axis=1).sum()
        if log_likelihood - before < 1e-6:
            return p
        shares, before = special.softmax(joint, axis=1), log_likelihood
        weight, p = shares.mean(axis=0), successes @ shares / (trials @ shares)


def main(path: str, family: str, k: str) -> None:
    X = pd.read_csv(path).to_numpy(float)
    location = {"gaussian": gaussian_em, "binomial": coin_em}[family](X, int(k))
    model = compiled_model(X, family, location)
    trace = run_chains(model, tune=TUNE, draws=DRAWS, chains=4)
    summary = az.summary(trace, round_to="none")
    print(json.dumps(summary.reset_index(names="parameter").to_dict("records")))


if __name__ == "__main__":
    main(*sys.argv[1:])
