"""Independent answers and seeded data that several test files use."""

import json
from itertools import product
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

from mixcheck.em import Binomial, Categorical, Gaussian, Mixed, Poisson

CASES = Path(__file__).parent / "cases"
REAL = Path(__file__).parent / "real"
EXPECTED = json.loads((CASES / "expected.json").read_text())
GAUSSIANS = [Gaussian(name) for name in ("full", "tied", "diag", "spherical")]
OF_NUMBERS = [Binomial(), Poisson(), *GAUSSIANS]
# These two have their own columns, whatever d is asked for.
ITEMS = Categorical([range(size) for size in (2, 3, 4, 2, 3, 4, 3, 3, 3, 2, 2, 3)])
MIXED = Mixed({Gaussian(): [0, 1], Categorical([range(2), range(3)]): [2, 3], Poisson(): [4, 5]})
EVERY_FAMILY = [*OF_NUMBERS, ITEMS, MIXED]


def codes(result):
    return {finding.code for finding in result.findings}


def scipy_log_densities(X, parameters):
    """(rows, K): log of weight × density."""
    if "rate_x4" in parameters:
        each = sum(scipy_log_densities(X[:, at], own) for at, own in _parts(parameters))
    elif "probability" in parameters:
        p = parameters["probability"]
        with np.errstate(divide="ignore"):
            each = np.log(p[:, range(X.shape[1]), X.astype(int)]).sum(axis=2).T
    elif "p" in parameters:
        each = stats.binom.logpmf(X[:, :1], X[:, 1:], parameters["p"])
    elif "rate" in parameters:
        each = stats.poisson.logpmf(X, parameters["rate"])
    else:
        pairs = zip(parameters["mean"], parameters["covariance"], strict=True)
        each = np.column_stack([stats.multivariate_normal(m, c).logpdf(X) for m, c in pairs])
    return each + np.log(parameters["weight"])


def _parts(parameters):
    """MIXED's columns and parameters, with weights of 1."""
    ones = {"weight": np.ones(len(parameters["weight"]))}
    yield slice(0, 2), ones | {name: parameters[name] for name in ("mean", "covariance")}
    yield slice(2, 4), ones | {"probability": parameters["probability"]}
    yield slice(4, 5), ones | {"rate": parameters["rate_x4"]}
    yield slice(5, 6), ones | {"rate": parameters["rate_x5"]}


def scipy_log_likelihood(X, parameters):
    return logsumexp(scipy_log_densities(X, parameters), axis=1).sum()


def random_parameters(family, k, d, rng):
    """Well-separated components."""
    weight, place = rng.dirichlet([8] * k), np.arange(k) + rng.uniform(0.4, 0.6, k)
    if family.name == "binomial":
        return {"weight": weight, "p": place / k}
    if family.name == "poisson":
        return {"weight": weight, "rate": (3 * place) ** 2}
    if family.name == "categorical":
        probability = np.zeros((k, len(family.levels), max(map(len, family.levels))))
        for item, size in enumerate(map(len, family.levels)):
            odds = rng.uniform(0.9, 1.1, (k, size))
            odds[range(k), (np.arange(k) + rng.integers(size)) % size] += 5
            probability[:, item, :size] = odds / odds.sum(axis=1, keepdims=True)
        probability[:, 0, :2] = np.c_[place / k, 1 - place / k]  # which orders the components
        return {"weight": weight, "probability": probability}
    if family.name == "mixed":
        gaussian, items = (random_parameters(p.family, k, 2, rng) for p in family.parts[:2])
        return gaussian | items | {"rate_x4": 2 * place + 1, "rate_x5": rng.uniform(2, 9, k)}
    roots = np.eye(d) + 0.25 * rng.normal(size=(k, d, d))
    covariance = family.covariance.constrain(roots @ roots.mT + 0.2 * np.eye(d))
    if family.covariance.shared:
        covariance[:] = covariance[0]
    mean = rng.normal(size=(k, d))
    mean[:, 0] = 7 * place
    return {"weight": weight, "mean": mean, "covariance": covariance}


def random_rows(parameters, n, rng):
    labels = rng.choice(len(parameters["weight"]), n, p=parameters["weight"])
    if "rate_x4" in parameters:
        return np.hstack([_rows_of(own, labels, rng) for _, own in _parts(parameters)])
    return _rows_of(parameters, labels, rng)


def _rows_of(parameters, labels, rng):
    n = len(labels)
    if "probability" in parameters:
        return rng.multinomial(1, parameters["probability"][labels]).argmax(axis=2) * 1.0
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
