"""Wrong models are called misfits, sound ones aren't, and the advice works."""

import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from support import EVERY_FAMILY, OF_NUMBERS, REAL, codes, problem, random_rows

from mixcheck.compare import compare
from mixcheck.data import observe
from mixcheck.em import Binomial, Gaussian, Poisson, fit


def rng():
    return np.random.default_rng(0)


def an_arc():
    angle = np.linspace(0, np.pi, 1000)
    return np.c_[np.cos(angle), np.sin(angle)] + rng().normal(0, 0.06, (1000, 2))


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_three_groups_as_two_are_sent_to_three(family):
    X, _ = problem(family, k=3, n=600)
    two = compare(X, family, 2)
    assert two.verdict == "misfit"
    assert "Run compare with K=3" in dict(two.findings)["more-components"]
    assert compare(X, family, 3).verdict == "agree"


@pytest.mark.parametrize(
    ("X", "family", "k", "code"),
    [
        (rng().lognormal(size=1000), Gaussian(), 2, "one-population"),
        (an_arc(), Gaussian(), 3, "more-components"),
        (REAL / "quine.csv", Poisson(), 1, "poor-fit"),
        (REAL / "quine.csv", Poisson(), 2, "one-population"),
        (rng().standard_t(2, (1000, 3)), Gaussian(), 1, "outliers"),
        (np.r_[rng().normal(1, 1, 200), np.zeros(20)], Gaussian(), 1, "poor-fit"),
    ],
)
def test_a_wrong_model_is_a_misfit(X, family, k, code):
    checked = compare(X, family, k)
    assert checked.verdict == "misfit" and code in codes(checked)


def test_a_misfit_needs_no_healthy_sampler_but_yields_to_a_rejection():
    brief = compare(REAL / "quine.csv", Poisson(), 1, draws=20)
    assert brief.verdict == "misfit" and "sampler-unhealthy" in codes(brief)
    assert compare(REAL / "quine.csv", Poisson(), 1, estimate={"rate": [30]}).verdict == "disagree"


def test_the_statistic_of_a_poor_fit_is_the_datas():
    days = observe(REAL / "quine.csv").values
    message = dict(compare(days, Poisson(), 1).findings)["poor-fit"]
    quoted = float(re.search(r"is ([\d.]+) times", message)[1])
    assert quoted == approx(days.var() / days.mean(), rel=0.05)


def test_underdispersed_counts_are_sent_to_a_gaussian():
    X = rng().binomial(40, 0.6, 500)
    checked = compare(X, Poisson(), 1)
    assert codes(checked) == {"poor-fit"} and "as Gaussian" in checked.findings[0].message
    assert compare(X, Gaussian(), 1).verdict == "agree"


def test_correlated_columns_are_sent_to_full_covariances():
    X = rng().multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 300)
    message = dict(compare(X, Gaussian("diag"), 1).findings)["poor-fit"]
    assert "correlation 0.7" in message and "use full" in message
    assert compare(X, Gaussian(), 1).verdict == "agree"


def test_newcombs_two_outliers_are_named_and_the_rest_agree():
    data = observe(REAL / "newcomb.csv")
    checked = compare(data, Gaussian(), 1)
    assert checked.verdict == "misfit" and "lines 3, 55." in dict(checked.findings)["outliers"]
    assert compare(data.values[~np.isin(data.lines, [3, 55])], Gaussian(), 1).verdict == "agree"


def test_missing_value_codes_are_outliers_and_not_the_priors_doing():
    X = observe("faithful").values.copy()
    X[:300:30, 1] = -999
    checked = compare(X, Gaussian(), 2)
    assert "rows 0, 30, 60, 90, 120, 150, 180, 210, 240, 270." in dict(checked.findings)["outliers"]
    assert "prior-pull" not in codes(checked)


@pytest.mark.parametrize(("name", "k"), [("crabs", 4), ("diabetes", 3)])
@pytest.mark.parametrize("seed", range(2))
def test_real_data_that_suit_the_model_agree(name, k, seed):
    checked = compare(REAL / f"{name}.csv", Gaussian(), k, seed=seed)
    assert (checked.verdict, checked.findings) == ("agree", [])


def test_wine_fails_diagonal_covariances_for_a_true_reason():
    checked = compare(REAL / "wine.csv", Gaussian("diag"), 3)
    assert codes(checked) == {"more-components", "poor-fit"}


def test_a_flaw_that_takes_many_rows_to_see_is_no_misfit():
    X = stats.skewnorm(0.8).rvs(200_000, random_state=0)
    assert fit(X, Gaussian(), 2, starts=2, tol=0.01).bic < fit(X, Gaussian(), 1).bic - 50
    assert compare(X, Gaussian(), 1).verdict == "agree"


@pytest.mark.parametrize("family", OF_NUMBERS[2:], ids=repr)
def test_rounding_is_no_misfit(family):
    assert compare(problem(family, n=3000)[0].round(), family, 2).verdict == "agree"


@pytest.mark.parametrize("family", OF_NUMBERS, ids=repr)
def test_a_components_own_rows_have_standard_residuals_and_uniform_tails(family):
    _, truth = problem(family, k=1, d=3)
    X = random_rows(truth, 20_000, rng())
    residuals = family.residuals(truth, X)[0]
    assert residuals.mean(axis=1) == approx(0, abs=0.03)
    assert residuals.std(axis=1) == approx(1, abs=0.03)
    rare = (family.tail_probability(truth, np.array([1e9]), X) < 0.05).mean()
    assert rare == approx(0.05, abs=0.005) if family.continuous else 0.01 < rare < 0.055


def test_the_tails_allow_for_a_small_components_error():
    tails = []
    for rows in rng().normal(size=(4000, 9, 3)):
        fitted = {
            "mean": rows[1:].mean(axis=0)[None],
            "covariance": np.cov(rows[1:].T, bias=True)[None],
        }
        tails.append(Gaussian().tail_probability(fitted, np.array([8.0]), rows[:1]).item())
    assert stats.kstest(tails, "uniform").pvalue > 0.01


def test_count_tails_are_scipys():
    heads, events = np.array([[0.0, 9], [2, 9], [9, 9], [0, 0]]), np.array([[0.0], [3], [20]])
    for family, parameters, X, law in [
        (Binomial(), {"p": np.array([0.3])}, heads, stats.binom(heads[:, 1], 0.3)),
        (Poisson(), {"rate": np.array([4.0])}, events, stats.poisson(4)),
    ]:
        expected = np.minimum(2 * np.minimum(law.cdf(X[:, 0]), law.sf(X[:, 0] - 1)), 1)
        assert family.tail_probability(parameters, np.array([50.0]), X)[0] == approx(expected)
