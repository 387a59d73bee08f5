"""The search for optima and modes, and what counts as degenerate."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support import CASES, GAUSSIANS, REAL, codes, problem

from mixcheck.compare import compare, load, select
from mixcheck.compare.baseline import Baseline
from mixcheck.compare.checking import check
from mixcheck.compare.estimates import read_estimate
from mixcheck.data import InputError, observe
from mixcheck.em import Binomial, Gaussian, Mixture, Poisson, fit, simulate
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.inference.information import information
from mixcheck.em.search.moves import Moves
from mixcheck.models import prior_for, sample
from mixcheck.models.modes import PosteriorOptimum
from mixcheck.models.posterior import Posterior

WINE = observe(REAL / "wine.csv").values


def posterior_of(X, family, k, seed=0):
    return Posterior(Mixture.of(X, family, k), prior_for(family), seed)


def logged_counts():
    """Many exact zeros beside finely spaced values: a chain could collapse onto them."""
    rng = np.random.default_rng(0)
    return np.log1p(np.r_[rng.geometric(0.45, 400) - 1, rng.lognormal(5.2, 0.5, 200).round()])


@pytest.mark.parametrize(
    ("name", "covariance", "k", "best_known"),
    [
        ("wine", "full", 3, -2768.93),
        ("wine", "diag", 3, -3294.308),
        ("crabs", "full", 4, -1223.693),
        ("diabetes", "full", 3, -2303.492),
    ],
)
def test_any_seed_and_column_order_finds_the_best_optimum_known(name, covariance, k, best_known):
    X = observe(REAL / f"{name}.csv").values
    for seed, columns in enumerate([X, X[:, ::-1], np.roll(X, 1, axis=1)]):
        result = fit(columns, Gaussian(covariance), k, seed=seed)
        assert result.log_likelihood == approx(best_known, abs=0.005)
        assert result.findings == []


@pytest.mark.parametrize("seed", range(3))
def test_nine_uneven_clusters_end_no_lower_than_from_the_truth(seed):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(9, 2, 2)) * 2 ** rng.uniform(-1.5, 1, (9, 1, 1))
    truth = {
        "weight": rng.dirichlet([3] * 9),
        "mean": rng.uniform(-12, 12, (9, 2)),
        "covariance": roots @ roots.mT + 0.1 * np.eye(2),
    }
    X = simulate(Gaussian(), truth, 1000, seed=rng).values
    oracle = fit(X, Gaussian(), 9, start=truth)
    assert fit(X, Gaussian(), 9, seed=seed).log_likelihood > oracle.log_likelihood - 1e-3


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(k=st.integers(2, 6), n=st.integers(2, 60), seed=st.integers(0, 999))
def test_a_move_labels_every_row(k, n, seed):
    rng = np.random.default_rng(seed)
    responsibilities = rng.dirichlet([10 ** rng.uniform(-3, 1)] * k, n)
    moves = Moves(responsibilities, rng.integers(1, 5, n) * 1.0, [rng.normal(size=(2, n))])
    for move in (moves.merge_and_split, moves.deal_again, moves.temper):
        labels = move(rng)
        assert labels.shape == (n,) and set(labels) <= set(range(k))


def test_a_budget_that_ends_first_is_reported_and_the_advice_settles_it(tmp_path):
    short = fit(WINE, Gaussian(), 3, effort=1e-4)
    assert codes(short) == {"unsettled-search"} and "0.001 (--effort)" in short.findings[0].message
    again = load(short.save(tmp_path))
    assert (again.settled, again.effort, again.findings) == (False, 1e-4, short.findings)
    assert fit(WINE, Gaussian(), 3).settled and fit(WINE, Gaussian(), 3, starts=1).settled


@pytest.mark.parametrize("effort", [0, -1, 1e9, float("nan"), "more"])
def test_a_bad_effort_is_refused(effort):
    for call in (fit, compare, select, sample):
        with pytest.raises(InputError, match="effort"):
            call("faithful", Gaussian(), 2, effort=effort)


def test_an_unsettled_search_allows_neither_agree_nor_disagree():
    wild = {"weight": [0.1, 0.1, 0.8], "p": [0.9, 0.01, 0.1]}
    for estimate in (None, wild):
        checked = compare("coins", Binomial(), 3, estimate=estimate, effort=1e-9)
        assert checked.verdict == "inconclusive" and "unsettled-search" in codes(checked)
    with pytest.warns(RuntimeWarning, match="used up its budget"):
        sample("coins", Binomial(), 3, effort=1e-9, draws=20)


def test_wines_heaviest_mode_is_found_though_it_isnt_the_highest():
    heaviest = []
    for seed in range(3):
        optima = posterior_of(WINE, Gaussian(), 3, seed).known.optima
        heaviest.append(max(optima, key=lambda optimum: optimum.log_mass))
        assert heaviest[-1].log_posterior < max(optimum.log_posterior for optimum in optima) - 5
    assert np.ptp([optimum.log_mass for optimum in heaviest]) < 0.05


@pytest.mark.parametrize("family", GAUSSIANS, ids=repr)
def test_a_components_width_follows_the_fisher_information(family):
    """Against the numerical Hessian, on data that differ only in their spread."""
    X, gaps = problem(family, k=1, d=3)[0], []
    mixture = Mixture.of(X, family, 1)
    for stretch in ([1, 1, 1], [0.1, 2, 5], [3, 0.5, 0.2]):
        stretched = mixture.with_data(observe(X * stretch))
        theta = fit_mixture(stretched).theta
        log_width = -np.linalg.slogdet(information(stretched, stretched.problem, theta))[1] / 2
        gaps.append(log_width - family.log_width(theta.components, 3))
    assert np.ptp(gaps) < 1e-4


def test_an_estimate_reveals_an_optimum_and_a_mode_that_both_searches_missed():
    best = fit(CASES / "parallel-bands.csv", Gaussian(), 3)
    mixture, posterior = best.mixture, posterior_of(best.data, Gaussian(), 3)
    lower = next(o for o in best.optima if o.log_likelihood < best.log_likelihood - 100)
    optimum = PosteriorOptimum.near(lower.theta, mixture, posterior.problem)
    blind = replace(posterior, revealed=replace(posterior.known, optima=[optimum]))
    baseline = replace(
        Baseline.of(posterior), own=fit_mixture(mixture, lower.theta), posterior=blind
    )

    checked = check(baseline, read_estimate(best, mixture))
    assert (checked.verdict, checked.findings) == ("agree", [])
    assert checked.em.optima[0].log_likelihood == approx(best.log_likelihood)


def test_the_posterior_doesnt_collapse_onto_ties():
    for seed in range(3):
        checked = compare(logged_counts(), Gaussian(), 2, seed=seed)
        assert checked.verdict == "misfit" and checked.table["z"].abs().max() < 1
        assert "is exactly 0." in dict(checked.findings)["degenerate-component"]
        assert "prior-pull" not in codes(checked)


def test_a_cluster_too_small_for_em_is_named_and_rejects_nothing():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 1, (100, 6)), rng.normal(5, 1, (100, 6)), rng.normal(-7, 1, (5, 6))]
    checked = compare(X, Gaussian(), 3, draws=300)
    assert checked.verdict not in ("agree", "disagree")
    assert "200, 201, 202, 203, 204" in dict(checked.findings)["degenerate-component"]


def test_held_weights_give_a_mode_for_each_component_that_can_take_them():
    X = np.array([[heads, 200] for heads in (38, 42, 40, 100, 102, 99, 158, 161, 162)], float)
    for seed in range(3):
        modes = sample(X, Binomial(), 3, held_weights=[0.3, 0.3, 0.4], seed=seed)["modes"]
        assert modes["mass"].values == approx([1 / 3] * 3, abs=0.02)


@pytest.mark.parametrize(
    ("X", "family", "k"),
    [
        (np.append(np.random.default_rng(0).poisson(3, 200), 400), Poisson(), 2),
        (CASES / "far-outlier.csv", Gaussian(), 2),
        (CASES / "tied-values.csv", Gaussian(), 2),
        ("watermelon", Gaussian(), 3),
        ("iris", Gaussian(), 4),
    ],
)
def test_degenerate_means_one_thing_before_and_after_saving(X, family, k, tmp_path):
    result = fit(X, family, k)
    again = load(result.save(tmp_path))
    flags = [optimum.degenerate for optimum in result.optima]
    assert any(flags) and [optimum.degenerate for optimum in again.optima] == flags
    assert result.degenerate == again.degenerate == flags[0]
    assert result.degenerate == ("degenerate-component" in codes(result))
    assert again.findings == result.findings


def test_select_says_when_it_picks_the_top_of_its_range(tmp_path):
    short, ample = (select(problem(Poisson(), k=3)[0], Poisson(), top) for top in (2, 4))
    assert "K up to 4" in dict(short.findings)["top-of-range"] and "top-of-range" in repr(short)
    assert short.to_dict()["findings"][0]["code"] == "top-of-range"
    assert load(short.save(tmp_path, report=False)).findings == short.findings
    assert (ample.best_k, ample.findings) == (3, [])
