"""Independent answers and seeded data that several test files use."""

import json
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

from mixcheck.em import Binomial, Gaussian, Poisson

CASES = Path(__file__).parent / "cases"
REAL = Path(__file__).parent / "real"
EXPECTED = json.loads((CASES / "expected.json").read_text())
GAUSSIANS = [Gaussian(name) for name in ("full", "tied", "diag", "spherical")]
EVERY_FAMILY = [Binomial(), Poisson(), *GAUSSIANS]


def codes(result):
    return {finding.code for finding in result.findings}


def scipy_log_densities(X, parameters):
    """(rows, K): log of weight × density."""
    if "p" in parameters:
        each = stats.binom.logpmf(X[:, :1], X[:, 1:], parameters["p"])
    elif "rate" in parameters:
        each = stats.poisson.logpmf(X, parameters["rate"])
    else:
        pairs = zip(parameters["mean"], parameters["covariance"], strict=True)
        each = np.column_stack([stats.multivariate_normal(m, c).logpdf(X) for m, c in pairs])
    return each + np.log(parameters["weight"])


def scipy_log_likelihood(X, parameters):
    return logsumexp(scipy_log_densities(X, parameters), axis=1).sum()


def random_parameters(family, k, d, rng):
    """Well-separated components."""
    weight, place = rng.dirichlet([8] * k), np.arange(k) + rng.uniform(0.4, 0.6, k)
    if family.name == "binomial":
        return {"weight": weight, "p": place / k}
    if family.name == "poisson":
        return {"weight": weight, "rate": (3 * place) ** 2}
    roots = np.eye(d) + 0.25 * rng.normal(size=(k, d, d))
    covariance = family.covariance.constrain(roots @ roots.mT + 0.2 * np.eye(d))
    if family.covariance.shared:
        covariance[:] = covariance[0]
    mean = rng.normal(size=(k, d))
    mean[:, 0] = 7 * place
    return {"weight": weight, "mean": mean, "covariance": covariance}


def random_rows(parameters, n, rng):
    labels = rng.choice(len(parameters["weight"]), n, p=parameters["weight"])
    if "p" in parameters:
        trials = rng.integers(30, 60, n)
        return np.column_stack([rng.binomial(trials, parameters["p"][labels]), trials]) * 1.0
    if "rate" in parameters:
        return rng.poisson(parameters["rate"][labels])[:, None] * 1.0
    noise = rng.normal(size=(n, parameters["mean"].shape[1], 1))
    return (
        parameters["mean"][labels]
        + (np.linalg.cholesky(parameters["covariance"])[labels] @ noise)[..., 0]
    )


def problem(family, k=2, d=2, n=200, seed=0):
    """(rows, the parameters that made them)"""
    rng = np.random.default_rng(seed)
    parameters = random_parameters(family, k, d, rng)
    return random_rows(parameters, n, rng), parameters


def enumerate_coins(X, k, held_weights=None):
    """The exact posterior under flat priors: each allocation's chance, and its Beta parameters."""
    inside = np.array(list(product(range(k), repeat=len(X))))[..., None] == np.arange(k)
    alpha, beta = 1 + X[:, 0] @ inside, 1 + (X[:, 1] - X[:, 0]) @ inside
    sizes = inside.sum(axis=1)
    prior = gammaln(sizes + 1) if held_weights is None else sizes * np.log(held_weights)
    return softmax((betaln(alpha, beta) + prior).sum(axis=1)), alpha, beta


def with_gaps(X, share, seed=0):
    """With this share of the cells missing, completely at random."""
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)
