"""`StudentT`, `NegativeBinomial`, `BetaBinomial` and exposures, beyond the family contract."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import integrate, stats
from scipy.special import logsumexp
from support import REAL, WIDER, codes, problem, scipy_log_likelihood, with_gaps

from mixcheck.compare import compare, load
from mixcheck.data import InputError
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Categorical,
    Gaussian,
    Mixed,
    Mixture,
    NegativeBinomial,
    Poisson,
    StudentT,
    fit,
    simulate,
)
from mixcheck.em.engine.steps import e_step
from mixcheck.em.inference.information import gradient
from mixcheck.em.simulation import completed

STRUCTURES = [StudentT(name) for name in ("full", "tied", "diag", "spherical")]


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("name", "family", "k", "log_likelihood", "parameters"),
    [
        ("quine", NegativeBinomial(), 1, -559.1335, {"rate": [16.4589], "dispersion": [0.9374]}),
        ("lirat", BetaBinomial(), 1, -123.3261, {"dispersion": [1 / (1 + 0.3103 + 0.3565)]}),
        ("sp500", StudentT(), 1, -3608.5237, {"df": [3.720]}),
        ("newcomb", StudentT(), 1, -215.3759, {"df": [2.131]}),
        ("insurance", Poisson(), 2, -232.0064, {"rate": [0.1181, 0.1842]}),
    ],
)
def test_published_figures(name, family, k, log_likelihood, parameters):
    exposure = "Holders" if name == "insurance" else None
    result = fit(REAL / f"{name}.csv", family, k, exposure=exposure)
    assert result.log_likelihood == approx(log_likelihood, abs=1e-4)
    for parameter, values in parameters.items():
        assert result.parameters[parameter] == approx(values, rel=5e-4)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(scale=st.floats(0, 5), wide=st.floats(-5, -0.1), family=st.sampled_from(WIDER))
def test_the_density_is_scipys_at_any_size_and_dispersion(scale, wide, family):
    size, dispersion = round(10**scale), 10**wide
    if family == BetaBinomial():
        truth, total = {"p": [0.3], "dispersion": [dispersion]}, 1 / dispersion - 1
        X = simulate(family, truth, 50, trials=size + 2).values
        expected = stats.betabinom.logpmf(*X.T, 0.3 * total, 0.7 * total)
    elif family == NegativeBinomial():
        truth = {"rate": [size], "dispersion": [10 * dispersion]}
        X = simulate(family, truth, 50).values
        expected = stats.nbinom.logpmf(X[:, 0], 0.1 / dispersion, 1 / (1 + 10 * dispersion * size))
    else:
        truth = {"mean": [0], "scale": [size**2], "df": 0.5 / dispersion}
        X = simulate(family, truth, 50).values
        expected = stats.t.logpdf(X[:, 0], 0.5 / dispersion, 0, size)
    assert fit(X, family, 1, start=truth, max_iter=0).log_density(X) == approx(expected, abs=2e-8)


@pytest.mark.parametrize("family", WIDER[:2], ids=repr)
@pytest.mark.parametrize("times", [1, 100])
def test_the_newton_step_has_the_true_hessian(family, times):
    X, truth = problem(family, k=1)
    mixture = Mixture.of(X * times, family, 1)
    theta = mixture.unconstrain(truth)
    (sums,) = e_step(mixture.problem, theta)[1].sums
    above, below = (mixture.moved(theta, step * np.eye(2)).each() for step in (1e-4, -1e-4))
    slope = partial(gradient, mixture, mixture.problem)
    expected = [(slope(a) - slope(b)) / 2e-4 for a, b in zip(above, below, strict=True)]
    assert sums[2:].reshape(2, 2) == approx(np.tril(expected), rel=1e-6)


NARROW = {
    "student-t": (rng().random((300, 2)), Gaussian(), "df", np.inf),
    "negative-binomial": (rng().binomial(40, 0.05, 300), Poisson(), "dispersion", 0),
    "beta-binomial": (
        np.c_[rng().hypergeometric(60, 90, 20, 300), [20] * 300],
        Binomial(),
        "dispersion",
        0,
    ),
}


@pytest.mark.parametrize("family", WIDER, ids=repr)
def test_no_excess_is_an_ordinary_boundary(family, tmp_path):
    X, plain, name, boundary = NARROW[family.name]
    check, usual = compare(X, family, 1), fit(X, plain, 1)
    result, location = check.em, family.location
    assert result.parameters[name] == [boundary] and result.converged
    assert result.log_likelihood == approx(usual.log_likelihood, abs=1e-8)
    assert result.standard_errors[location] == approx(usual.standard_errors[location], rel=1e-4)
    assert "boundary-estimate" in codes(check) and check.verdict != "disagree"

    check.save(tmp_path, report=False)
    json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
    assert load(tmp_path).em.parameters[name] == [boundary]
    assert compare(X, family, 1, estimate=tmp_path).verdict == check.verdict


def test_normal_clusters_agree_as_student_t():
    assert compare(problem(Gaussian(), n=1000)[0], StudentT(), 2).verdict == "agree"


@pytest.mark.parametrize("family", WIDER, ids=repr)
@pytest.mark.parametrize("accelerate", [False, True])
def test_a_start_on_the_boundary_leaves_it(family, accelerate):
    (X, truth), (_, _, name, boundary) = problem(family, n=500), NARROW[family.name]
    result = fit(X, family, 2, start=truth | {name: [boundary] * 2}, accelerate=accelerate)
    assert result.log_likelihood == approx(fit(X, family, 2).log_likelihood)


@pytest.mark.parametrize("family", STRUCTURES, ids=repr)
def test_student_t_with_missing_cells(family):
    X, truth = problem(family, d=3)
    X = with_gaps(X, 0.25)

    def log_likelihood(parameters):
        total = 0
        for is_seen in np.unique(~np.isnan(X), axis=0):
            if is_seen.any():
                rows = X[(np.isnan(X) != is_seen).all(axis=1)][:, is_seen]
                scale = parameters["scale"][:, is_seen][:, :, is_seen]
                seen = {"mean": parameters["mean"][:, is_seen], "scale": scale}
                total += scipy_log_likelihood(rows, parameters | seen)
        return total

    result = fit(X, family, 2, start=truth, accelerate=False)
    mixture, step = result.mixture, 1e-6 * rng().normal(size=result.n_parameters)
    assert np.diff(result.history).min() > -1e-9
    assert result.log_likelihood == approx(log_likelihood(result.parameters), rel=1e-10)
    assert abs(gradient(mixture, mixture.problem, result.theta)).max() < 1e-3
    theta = mixture.unconstrain(truth)
    above, below = (
        log_likelihood(mixture.constrain(mixture.moved(theta, s))) for s in (step, -step)
    )
    assert gradient(mixture, mixture.problem, theta) @ step == approx((above - below) / 2, rel=1e-5)


def test_a_missing_cell_is_drawn_from_its_conditional_t():
    X, truth = problem(StudentT(), k=1)
    mixture, joint = (
        Mixture.of(X, StudentT(), 1),
        stats.multivariate_t(*(truth[n][0] for n in ("mean", "scale", "df"))),
    )
    far = truth["mean"][0, 0] + 6
    drawn = completed(np.tile([far, np.nan], (2000, 1)), mixture, mixture.unconstrain(truth), rng())
    grid = np.linspace(-200, 200, 40_001)
    cdf = integrate.cumulative_trapezoid(joint.pdf(np.c_[np.full(len(grid), far), grid]), initial=0)
    assert stats.kstest(drawn[:, 1], lambda y: np.interp(y, grid, cdf / cdf[-1])).pvalue > 0.01


@pytest.mark.parametrize(("p", "dispersion"), [(0.3, 0.02), (0.1, 0.3), (0.5, 0.6), (0.9, 0)])
def test_the_beta_binomials_tails_are_never_too_thin(p, dispersion):
    heads, truth = np.arange(41), {"p": np.array([p]), "dispersion": np.array([dispersion])}
    each = BetaBinomial().distribution(*truth.values(), trials=40)
    chances = each.pmf(heads)
    exact = np.minimum(2 * np.minimum(chances.cumsum(), chances[::-1].cumsum()[::-1]), 1)
    (bound,) = BetaBinomial().tail_probability(truth, np.ones(1), np.c_[heads, [40] * 41])
    assert (bound > 0.999 * exact).all() and (bound < 2 * exact)[exact < 1e-6].all()


@pytest.mark.parametrize("family", [Poisson(), NegativeBinomial()], ids=repr)
def test_an_exposure_scales_each_rows_mean(family):
    exposure = rng().lognormal(size=400) * (np.arange(400) > 0)
    truth = {"weight": [0.4, 0.6], "rate": [2, 30], "dispersion": [0.2, 0.1]}
    truth = {name: truth[name] for name in ("weight", *family.parameters)}
    X = simulate(family, truth, 400, exposure=exposure).values
    check = compare(pd.DataFrame(with_gaps(X, 0.02), columns=["n", "t"]), family, 2, exposure="t")
    assert check.verdict == "agree"

    result = fit(X[:, 0], family, 2, exposure=exposure)
    mean, size = (
        exposure[1:, None] * result.parameters["rate"],
        1 / result.parameters.get("dispersion", 1),
    )
    each = stats.poisson(mean) if family == Poisson() else stats.nbinom(size, size / (size + mean))
    expected = logsumexp(each.logpmf(X[1:, :1]), b=result.parameters["weight"], axis=1)
    assert result.log_density(X[:, 0], exposure=exposure) == approx(
        np.append(0, expected), abs=1e-9
    )
    in_days = fit(X * [1, 365], family, 2, exposure="x1")
    assert in_days.parameters["rate"] * 365 == approx(result.parameters["rate"], rel=1e-4)
    assert (in_days.predict(X * [1, 365]) == result.labels).all()


@pytest.mark.parametrize(
    ("family", "options", "said"),
    [
        (Poisson(), {"exposure": [1, -2, 1]}, "exposure in row 1"),
        (Poisson(), {"exposure": [1, 1, 0]}, "exposure in row 2"),
        (Poisson(), {"exposure": [1, 1]}, "one for each of the 3 rows"),
        (Poisson(), {"exposure": [1, 1, 1], "trials": 9}, "not both"),
        (Gaussian(), {"exposure": [1, 1, 1]}, "no --exposure"),
        (StudentT(), {"start": {"mean": [0], "scale": [1], "df": 0}}, "above 0"),
    ],
)
def test_refusals(family, options, said):
    with pytest.raises(InputError, match=said):
        fit([0, 3, 5], family, 1, **options)


def test_single_tosses_cannot_tell_a_dispersion():
    assert "not-identifiable" in codes(fit([0, 1, 1, 0, 1], BetaBinomial(), 1, trials=1))


def test_they_mix_with_other_columns():
    family = Mixed({StudentT(): [0, 1], NegativeBinomial(): 2, Categorical(): 3})
    X, _ = problem(StudentT(), n=400)
    is_high = X[:, 0] > X[:, 0].mean()
    X = np.c_[
        X, rng().negative_binomial(3, 0.5 - 0.3 * is_high), rng().random(400) < 0.3 + 0.4 * is_high
    ]
    assert compare(with_gaps(X, 0.05), family, 2).verdict == "agree"
