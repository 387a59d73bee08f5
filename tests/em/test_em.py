import logging
import math
import pickle

import numba
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.mixture import GaussianMixture
from support import CASES, GAUSSIANS, codes, problem

from mixcheck.data import InputError
from mixcheck.em import Binomial, Gaussian, Poisson, bootstrap, fit, simulate
from mixcheck.em.engine.iterate import collapsed_components, is_finite
from mixcheck.em.engine.native import vectormath
from mixcheck.em.engine.native.threads import one_core
from mixcheck.em.engine.state import Unconstrained


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("family", GAUSSIANS, ids=repr)
@pytest.mark.parametrize("d", [1, 3, 9])
def test_plain_steps_are_scikit_learns(family, d):
    X, truth = problem(family, k=3, d=d, n=500)
    name, weight, mean = family.covariance.name, np.ones(3) / 3, truth["mean"] / 2 + 3
    precision = {"full": [np.eye(d)] * 3, "tied": np.eye(d), "diag": np.ones((3, d))}.get(
        name, np.ones(3)
    )
    start = {"mean": mean, "covariance": [25 * np.eye(d)] * 3}
    ours = fit(X, family, 3, start=start, max_iter=12, tol=0, accelerate=False)
    for steps in (1, 12):
        theirs = GaussianMixture(
            3, covariance_type=name, reg_covar=0, tol=0, max_iter=steps,
            weights_init=weight, means_init=mean, precisions_init=np.array(precision) / 25,
        ).fit(X)  # fmt: skip
        for parameter, values in family.from_estimator(theirs).items():
            assert ours.steps[steps][parameter] == approx(values, abs=1e-8)


@pytest.mark.parametrize("family", GAUSSIANS, ids=repr)
def test_units_change_nothing(family):
    X, _ = problem(family, k=3)
    scale = np.array([1e-9, 1e-9 if family.covariance.isotropic else 1e12])
    plain, scaled = fit(X, family, 3), fit((X + 1e4) * scale, family, 3)
    assert scaled.log_likelihood + len(X) * np.log(scale).sum() == approx(plain.log_likelihood)
    assert scaled.responsibilities == approx(plain.responsibilities, abs=1e-5)
    assert scaled.standard_errors["mean"] / scale == approx(plain.standard_errors["mean"], rel=1e-4)


def test_vectorised_exp_and_log_are_accurate():
    both = numba.njit(lambda x: (vectormath.exp(-x), vectormath.log(1 + x)))
    for x in np.random.default_rng(0).exponential(8, 2000):
        assert both(x) == approx((math.exp(-x), math.log(1 + x)), rel=2e-14, abs=0)
    assert both(0.0) == (1, 0) and both(1e300)[0] == 0


@pytest.mark.parametrize("width", [1, 2, 5, 40])
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_collapse_is_seen_in_any_entry(width, value):
    for k, i in np.ndindex(3, width):
        theta = Unconstrained(np.zeros(3), np.ones((3, width)))
        theta.components[k, i] = value
        assert not is_finite(theta)
        assert np.flatnonzero(collapsed_components(theta)).tolist() == [k]


def test_the_number_of_threads_changes_no_bit():
    X, _ = problem(Gaussian(), k=3, n=300_000)
    with one_core():
        alone = fit(X, Gaussian(), 3)
    assert (fit(X, Gaussian(), 3).history == alone.history).all()


def test_acceleration_needs_under_100_steps_where_plain_em_needs_thousands():
    start = {"weight": [0.3, 0.7], "rate": [1, 2.5]}
    fast, plain = (fit("deaths", Poisson(), 2, start=start, accelerate=a) for a in (True, False))
    assert fast.iterations < 100 < 1000 < plain.iterations
    assert fast.log_likelihood >= plain.log_likelihood


def test_a_tiny_cluster_in_long_data_is_found():
    rng = np.random.default_rng(0)
    X = np.vstack(
        [rng.normal(size=(100_000, 2)), rng.normal(6, 1, (100_000, 2)), rng.normal(-12, 1, (40, 2))]
    )
    assert fit(X, Gaussian(), 3).parameters["weight"][0] * len(X) == approx(40)


def test_a_tight_cluster_of_many_rows_is_no_needle():
    rng = np.random.default_rng(0)
    result = fit(np.concatenate([rng.normal(0, 1, 200), rng.normal(1, 1e-4, 50)]), Gaussian(), 2)
    assert result.findings == []
    assert np.sqrt(result.parameters["covariance"].min()) == approx(1e-4, rel=0.3)


def test_a_spike_of_ties_is_named_even_beside_a_proper_optimum():
    rng = np.random.default_rng(0)
    X = np.concatenate([rng.normal(0, 1, 300), rng.normal(8, 1, 300), np.zeros(100)])
    assert "100 rows where 'x0' is exactly 0" in fit(X, Gaussian(), 3).findings[0].message


def test_a_lone_count_is_no_cluster():
    X = np.append(np.random.default_rng(0).poisson(3, 200), 400)
    assert "row 200, far from" in fit(X, Poisson(), 2).findings[0].message


def test_equal_components_are_not_identifiable():
    result = fit("saxony", Binomial(), 2, start={"p": [0.5, 0.5]})
    assert codes(result) == {"not-identifiable"}
    assert result.summary()["em_se"].isna().all()


def test_no_standard_error_at_a_boundary():
    errors = fit(CASES / "boundary.csv", Binomial(), 3).standard_errors["p"]
    assert np.isnan(errors).tolist() == [True, False, True]


def test_extra_zeros_put_a_rate_on_its_boundary():
    result = fit(
        np.concatenate([np.zeros(60), np.random.default_rng(0).poisson(30, 100)]), Poisson(), 2
    )
    assert result.parameters["rate"][0] == 0 and codes(result) == {"boundary-estimate"}


def test_stopping_early_is_reported_and_every_step_is_logged(caplog):
    with caplog.at_level(logging.INFO, "mixcheck.em"):
        result = fit("deaths", Poisson(), 2, max_iter=3)
    assert codes(result) == {"not-converged"}
    assert [record.args[1] for record in caplog.records] == result.history.tolist()


def test_the_bootstrap_agrees_with_the_observed_information():
    result = fit("faithful", Gaussian("tied"), 2)
    refits = bootstrap(result, 400)
    assert refits.failed == 0
    assert refits.standard_errors == approx(result.summary()["em_se"].to_numpy(), rel=0.2)


def test_new_rows_are_matched_by_name():
    frame = pd.DataFrame(problem(Gaussian())[0], columns=["a", "b"])
    result = fit(frame, Gaussian(), 2)
    assert (result.predict(frame[["b", "a"]].assign(note="x")) == result.labels).all()
    assert (fit(frame.to_numpy(), Gaussian(), 2).predict(frame) == result.labels).all()


def test_trials_may_come_first():
    frame = pd.DataFrame(problem(Binomial())[0], columns=["heads", "tosses"])
    assert fit(frame[["tosses", "heads"]], Binomial(), 2).bic == fit(frame, Binomial(), 2).bic


def test_a_pickle_holds_no_kernel_addresses():
    result = pickle.loads(pickle.dumps(fit("faithful", Gaussian(), 2)))
    assert "problem" not in vars(result.mixture.product)
    assert result.mixture.log_likelihood(result.theta) == approx(result.log_likelihood)


ROWS = problem(Gaussian())[0]
EYES = [np.eye(2)] * 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: fit(ROWS, Gaussian(), 0), "whole number from 1"),
        (lambda: fit(ROWS, Gaussian(), 51), "at most 50"),
        (lambda: fit(ROWS, "gaussian", 2), "such as Gaussian"),
        (lambda: fit(ROWS[:7], Gaussian(), 3), "Use K=2 or less"),
        (
            lambda: fit(np.c_[ROWS, ROWS[:, 0] * 2 + 1], Gaussian(), 2),
            "Collinear columns 'x0', 'x2'",
        ),
        (lambda: fit(np.r_[ROWS, [[1e9, 1e9]]], Gaussian(), 2), "row 200 are so far out"),
        (lambda: fit(ROWS * 1e200, Gaussian(), 2), "Rescale"),
        (lambda: fit(ROWS, Gaussian(), 2, held_weights=[0.5, 0.6]), "add up to 1"),
        (lambda: fit(ROWS, Gaussian(), 2, start={"means": ROWS[:2]}), "parameters are"),
        (lambda: fit(ROWS, Gaussian(), 2, start={"mean": ROWS[:3], "covariance": EYES}), "shape"),
        (
            lambda: fit(
                ROWS, Gaussian(), 2, start={"mean": ROWS[:2], "covariance": -np.array(EYES)}
            ),
            "definite",
        ),
        (lambda: fit([[3, 2], [1, 2], [0.5, 2]], Binomial(), 1), "rows 0, 2"),
        (lambda: fit([[0, 0], [0, 0]], Binomial(), 1), "0 trials"),
        (lambda: fit(pd.DataFrame({"heads": [1, 2], "tails": [5, 9]}), Binomial(), 1), "failures"),
        (lambda: fit([1, -2, 3], Poisson(), 1), "row 1"),
        (lambda: simulate(Binomial(), {"p": [0.5]}, 10), "needs trials"),
        (lambda: Gaussian("round"), "full, tied, diag, spherical"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
