"""Independent answers and seeded data that several test files use."""

import json
from itertools import product
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats
from pytest import approx
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, softmax

from mixcheck.em import (
    STRUCTURES,
    BetaBinomial,
    Binomial,
    Categorical,
    Gaussian,
    Mixed,
    NegativeBinomial,
    Poisson,
    StudentT,
)

CASES = Path(__file__).parent / "cases"
REAL = Path(__file__).parent / "real"
EXPECTED = json.loads((CASES / "expected.json").read_text())
GAUSSIANS = [Gaussian(name) for name in ("full", "tied", "diag", "spherical")]
OF_NUMBERS = [Binomial(), Poisson(), *GAUSSIANS]
# These two have their own columns, whatever d is asked for.
ITEMS = Categorical([range(size) for size in (2, 3, 4, 2, 3, 4, 3, 3, 3, 2, 2, 3)])
MIXED = Mixed({Gaussian(): [0, 1], Categorical([range(2), range(3)]): [2, 3], Poisson(): [4, 5]})
WIDER = [BetaBinomial(), NegativeBinomial(), StudentT()]
OTHER_STRUCTURES = [Gaussian(code) for code in STRUCTURES if Gaussian(code) not in GAUSSIANS]
EVERY_FAMILY = [*OF_NUMBERS, *WIDER, ITEMS, MIXED]
# Two coins for three kinds of row: the middle kind can join either, and no chain could cross.
THREE_KINDS = np.array([[h, 200] for h in (38, 42, 40, 100, 102, 99, 158, 161, 162)], float)


def assert_mean(draws, exact):
    draws = np.asarray(draws, float)
    assert draws.mean() == approx(exact, abs=4 * array_stats.mcse(draws))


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
    elif "df" in parameters:
        triples = zip(parameters["mean"], parameters["scale"], parameters["df"], strict=True)
        each = np.column_stack([_student_t(X, *triple) for triple in triples])
    elif "dispersion" in parameters:
        each = _overdispersed(X, parameters)
    elif "p" in parameters:
        each = stats.binom.logpmf(X[:, :1], X[:, 1:], parameters["p"])
    elif "rate" in parameters:
        each = stats.poisson.logpmf(X, parameters["rate"])
    else:
        pairs = zip(parameters["mean"], parameters["covariance"], strict=True)
        each = np.column_stack([stats.multivariate_normal(m, c).logpdf(X) for m, c in pairs])
    return each + np.log(parameters["weight"])


def _log_rising(n, x):
    """log Γ(1/x + n) − log Γ(1/x) + n log x, term by term, so that it holds at x = 0 too."""
    terms = np.log1p(np.arange(n.max())[:, None] * x)
    return np.vstack([0 * x, terms.cumsum(axis=0)])[n.astype(int)]


def _overdispersed(X, parameters):
    dispersion = parameters["dispersion"].clip(1e-300)
    if "rate" in parameters:
        rate = parameters["rate"]
        mixing = rate - (X + 1 / dispersion) * np.log1p(dispersion * rate)
        return stats.poisson.logpmf(X, rate) + _log_rising(X[:, 0], dispersion) + mixing
    (heads, trials), p, theta = X.T, parameters["p"], dispersion / (1 - dispersion)
    wider = _log_rising(heads, theta / p) + _log_rising(trials - heads, theta / (1 - p))
    return stats.binom.logpmf(X[:, :1], X[:, 1:], p) + wider - _log_rising(trials, theta)


def _student_t(X, mean, scale, df):
    if df < 1000:
        return stats.multivariate_t.logpdf(X, mean, scale, df)
    # SciPy's constant loses its digits here, and Stirling's series has them all.
    d, peak = len(mean), stats.multivariate_normal.logpdf(mean, mean, scale)
    squared = 2 * (peak - stats.multivariate_normal.logpdf(X, mean, scale))
    inverse = max(1 / df, 1e-300)
    constant = d % 2 * (inverse**3 / 24 - inverse / 4)
    constant += np.log1p(np.arange(d % 2, d, 2) * inverse).sum()
    return peak + constant - (1 / inverse + d) / 2 * np.log1p(squared * inverse)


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
    if family.name == "beta-binomial":
        return {"weight": weight, "p": place / k, "dispersion": rng.uniform(0.05, 0.06, k) / k**1.3}
    if family.name == "negative-binomial":
        return {
            "weight": weight,
            "rate": 9.0 ** (place + 1) / k**2,
            "dispersion": rng.uniform(0.05, 0.1, k),
        }
    if family.name == "student-t":
        weight, mean, scale = random_parameters(Gaussian(family.covariance), k, d, rng).values()
        return {
            "weight": weight,
            "mean": 2 * mean,
            "scale": scale,
            "df": np.full(k, rng.uniform(3, 5)),
        }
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
    elif family.covariance.is_decomposed:
        covariance = _with_equal_parts(
            covariance * 2 ** place[:, None, None] / k, family.covariance
        )
    mean = rng.normal(size=(k, d))
    mean[:, 0] = 7 * place
    return {"weight": weight, "mean": mean, "covariance": covariance}


def _with_equal_parts(covariance, structure):
    """With the first one's volume, shape or orientation in all."""
    lengths, axes = np.linalg.eigh(covariance)
    if not structure.correlated:
        lengths, axes = covariance.diagonal(0, 1, 2), np.eye(len(axes[0]))[None]
    elif structure.orientation == "E":  # each has its longest axis in another place
        lengths = np.array([np.roll(own, c) for c, own in enumerate(lengths)])
    volume = stats.gmean(lengths, axis=1, keepdims=True)
    parts = zip((volume, lengths / volume, axes), structure.code, strict=True)
    volume, shape, axes = (part[:1] if letter == "E" else part for part, letter in parts)
    return axes * (volume * shape)[:, None] @ axes.mT


def random_rows(parameters, n, rng):
    labels = rng.choice(len(parameters["weight"]), n, p=parameters["weight"])
    if "rate_x4" in parameters:
        return np.hstack([_rows_of(own, labels, rng) for _, own in _parts(parameters)])
    return _rows_of(parameters, labels, rng)


def _rows_of(parameters, labels, rng):
    n = len(labels)
    if "probability" in parameters:
        return rng.multinomial(1, parameters["probability"][labels]).argmax(axis=2) * 1.0
    if "dispersion" in parameters:  # each row has a p, or a rate, of its own
        size, every = 1 / parameters["dispersion"][labels], np.arange(n)
        if "rate" in parameters:
            return _rows_of(
                {"rate": rng.gamma(size, parameters["rate"][labels] / size)}, every, rng
            )
        p = parameters["p"][labels]
        return _rows_of({"p": rng.beta(p * (size - 1), (1 - p) * (size - 1))}, every, rng)
    if "df" in parameters:
        df, mean = parameters["df"][0], parameters["mean"]
        noise = _rows_of({"mean": 0 * mean, "covariance": parameters["scale"]}, labels, rng)
        return mean[labels] + noise / np.sqrt(rng.chisquare(df, (n, 1)) / df)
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
