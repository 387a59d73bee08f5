"""The fast sampler against PyMC's and against Gibbs's, and the kernel against SciPy."""

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from markupsafe import Markup
from pytest import approx
from scipy import stats
from scipy.special import softmax
from support import EVERY_FAMILY, THREE_KINDS, codes, problem, scipy_log_likelihood

from mixcheck.compare import KernelError, compare, load
from mixcheck.compare.draws.two_samplers import compare_samplers
from mixcheck.data import InputError, observe
from mixcheck.em import Binomial, Gaussian, Poisson
from mixcheck.models import build_model, sample
from mixcheck.report import render
from mixcheck.report.pages.command import command


def spread(check):
    """Each parameter's posterior SD; for df, which has none, that of its inverse."""
    mixture, draws = check.em.mixture, check.idata["posterior"]
    values = mixture.flatten({name: draws[name].values for name in draws})
    return mixture.comparable(values).std(axis=(0, 1))


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_pymc_and_the_fast_sampler_draw_from_one_posterior(family):
    X = problem(family, n=60)[0].round(1)
    # Long chains, since the SD of a dispersion's long tail takes many draws to know.
    fast, by_pymc = (compare(X, family, 2, sampler=name, draws=4000) for name in ("fast", "pymc"))
    assert (fast.posterior["sampler"], by_pymc.posterior["sampler"]) == ("fast", "pymc")
    assert fast.verdict == by_pymc.verdict == "agree"
    table = compare_samplers(family, fast.idata, by_pymc.idata)
    assert len(table) >= 5 and table["matches"].all()
    assert spread(by_pymc) == approx(spread(fast), rel=0.12)


@pytest.mark.parametrize("family", [Gaussian("VVE"), Gaussian("VEV")], ids=repr)
def test_a_posterior_of_rotations_is_its_pymc_models(family):
    """The two have unlike coordinates, so no density can show it. Few rows let the prior matter."""
    X = problem(family, d=3, n=40)[0].round(1)
    fast, by_pymc = (compare(X, family, 2, sampler=name, draws=1000) for name in ("fast", "pymc"))
    gap = fast.table["mean"] - by_pymc.table["mean"]
    errors = [check.table["sd"] / np.sqrt(check.table["ess_bulk"]) for check in (fast, by_pymc)]
    assert (abs(gap) < 4 * np.hypot(*errors)).all() and by_pymc.table["ess_bulk"].min() > 400
    assert spread(by_pymc) == approx(spread(fast), rel=0.15)


@pytest.mark.parametrize("sampler", ["fast", "pymc"])
def test_sampling_starts_where_the_slope_at_the_top_is_exactly_zero(sampler):
    fair = [[4, 10], [5, 10], [6, 10]]
    p = sample(fair, Binomial(), 1, sampler=sampler)["posterior"]["p"].values
    exact = stats.beta(16, 16)
    assert (p.mean(), p.std()) == approx((exact.mean(), exact.std()), rel=0.1)


def test_the_comparison_of_samplers_sees_another_prior():
    X, _ = problem(Binomial(), n=20)
    usual, other = (sample(X, Binomial(), 2, prior={"alpha": alpha}) for alpha in (1, 6))
    assert not compare_samplers(Binomial(), usual, other)["matches"].all()


def gibbs(X, k, sweeps, rng):
    """Data augmentation under the default prior for full covariances, as the docs state it."""
    (n, d), centre = X.shape, X.mean(axis=0)
    root = np.linalg.cholesky(np.cov(X.T, bias=True))
    whiten, identity = np.linalg.inv(root), np.eye(d)
    z, df = (X - centre) @ whiten.T, d + 2
    floor = whiten @ np.diag([np.diff(np.unique(c)).min() ** 2 for c in X.T]) @ whiten.T
    labels, precision = z[:, 0].argsort().argsort() * k // n, np.array([identity] * k)
    mean, draws = np.zeros((k, d)), {"weight": [], "mean": [], "covariance": []}
    for _ in range(sweeps):
        given = np.linalg.inv(d * k ** (2 / d) * identity + precision.sum(axis=0))
        scale = stats.wishart.rvs(d + k * df, given, random_state=rng)
        weight = rng.dirichlet(4 + np.bincount(labels, minlength=k))
        for c in range(k):
            rows = z[labels == c]
            spread = np.linalg.inv(len(rows) * precision[c] + identity / 4)
            mean[c] = rng.multivariate_normal(spread @ precision[c] @ rows.sum(axis=0), spread)
            scatter = np.linalg.inv(scale + floor + (rows - mean[c]).T @ (rows - mean[c]))
            precision[c] = stats.wishart.rvs(df + len(rows), scatter, random_state=rng)
        offsets = z[:, None] - mean
        distances = np.einsum("nki,kij,nkj->nk", offsets, precision, offsets)
        chances = softmax(np.log(weight) + (np.linalg.slogdet(precision)[1] - distances) / 2, 1)
        labels = (chances.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
        draws["weight"].append(weight)
        draws["mean"].append(centre + mean @ root.T)
        draws["covariance"].append(root @ np.linalg.inv(precision) @ root.T)
    return {name: np.array(values[200:]) for name, values in draws.items()}


@pytest.mark.parametrize(("name", "k"), [("faithful", 2), ("watermelon", 3)])
def test_a_gaussian_posterior_matches_an_independent_gibbs_sampler(name, k):
    X = observe(name).values
    draws = gibbs(X, k, 8200, np.random.default_rng(0))
    each = (dict(zip(draws, one, strict=True)) for one in zip(*draws.values(), strict=True))
    heights = [scipy_log_likelihood(X, parameters) for parameters in each]
    theirs = {
        "posterior": {name: values[None] for name, values in draws.items()},
        "sample_stats": {"total_log_likelihood": np.array([heights])},
    }
    table = compare_samplers(Gaussian(), compare(X, Gaussian(), k).idata, theirs)
    assert len(table) == 7 and table["matches"].all()


def test_pymc_says_that_it_cant_weigh_modes(tmp_path):
    checked = compare(THREE_KINDS, Binomial(), 2, sampler="pymc")
    assert checked.verdict not in ("agree", "disagree")
    assert "can't weigh modes" in dict(checked.findings)["several-modes"]
    assert checked.modes["mass"].isna().all() and checked.modes["sampled"].tolist() == [True, False]
    again = load(checked.save(tmp_path))
    assert again.posterior == checked.posterior and "sampler='pymc'" in command(again)
    assert "pm.sample on the PyMC model" in (tmp_path / "report.html").read_text()
    with pytest.warns(RuntimeWarning, match="can't weigh"):
        sample(THREE_KINDS, Binomial(), 2, sampler="pymc", draws=50)


@pytest.mark.parametrize("sampler", ["fast", "pymc"])
def test_a_fault_in_the_kernel_is_an_error_and_never_a_verdict(sampler, monkeypatch):
    encode = Binomial.encode
    monkeypatch.setattr(Binomial, "encode", lambda *a: encode(*a) * [[1], [1.001], [1]])
    with pytest.raises(KernelError, match="differs from SciPy's"):
        compare("coins", Binomial(), 3, sampler=sampler)


def coin_model(X, p_prior=lambda: pm.Beta("theta", 1, 1, shape=2)):
    with pm.Model() as model:
        coins = pm.Binomial.dist(X[:, 1:], p_prior())
        pm.Mixture("heads", pm.Dirichlet("w", np.ones(2)), coins, observed=X[:, 0])
    return model


COINS, NAMES = problem(Binomial())[0], {"weight": "w", "p": "theta"}


def test_a_model_by_hand_gets_the_verdict_and_fakes_nothing(tmp_path, monkeypatch):
    checked = compare(COINS, Binomial(), 2, model=coin_model(COINS), names=NAMES)
    ours = compare(COINS, Binomial(), 2).table
    assert (checked.verdict, checked.posterior["sampler"]) == ("agree", "pymc")
    assert (abs(checked.table["mean"] - ours["mean"]) < 0.1 * ours["sd"]).all()
    assert checked.prior is None and checked.table[["map", "prior_shift"]].isna().all(axis=None)
    assert "no MAP" in repr(checked) and "no MAP" in Markup(render(checked)).striptags()

    monkeypatch.chdir(checked.save(tmp_path, report=False))
    again = {}
    exec(command(load(".")), again)
    assert again["run"].table["mean"].to_numpy() == approx(checked.table["mean"].to_numpy())


def test_a_prior_that_tells_the_components_apart_gets_them_in_its_own_order():
    model = coin_model(COINS, lambda: pm.Beta("theta", [30, 10], [10, 30]))
    checked = compare(COINS, Binomial(), 2, model=model, names=NAMES)
    assert checked.verdict == "agree"
    assert (checked.idata["sample_stats"]["sampler_label"].values == [1, 0]).all()


def test_an_added_term_counts():
    with build_model(COINS, Binomial(), 2) as model:
        pm.Potential("belief", -1e4 * ((model["p"] - 0.5) ** 2).sum())
    checked = compare(COINS, Binomial(), 2, model=model)
    assert checked.verdict == "disagree" and "prior-pull" in codes(checked)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (lambda: {"model": coin_model(COINS[1:]), "names": NAMES}, "isn't that of this mixture"),
        (lambda: {"model": coin_model(COINS)}, "no variable 'weight'.*'theta', 'w'"),
        (lambda: {"model": build_model(COINS, Binomial(), 3)}, "shape"),
        (lambda: {"model": "mine"}, "must be a pm.Model"),
        (lambda: {"model": pm.Model(), "sampler": "fast"}, "Only PyMC"),
        (lambda: {"model": pm.Model(), "prior": {"alpha": 2}}, "own prior"),
        (lambda: {"idata": xr.DataTree(), "draws": 100}, "finished draws"),
        (lambda: {"names": NAMES}, "idata, or of a model"),
        (lambda: {"sampler": "stan"}, "fast or pymc"),
    ],
)
def test_what_cant_be_sampled_as_asked_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        compare(COINS, Binomial(), 2, **options())


def test_a_model_keeps_counts_above_32_bits():
    counts = np.array([3e9, 4e9, 1e12])
    for X, family in [(counts, Poisson()), (np.c_[counts, counts], Binomial())]:
        model = build_model(X, family, 1)
        assert model.rvs_to_values[model["observed"]].eval().tolist() == counts.tolist()
