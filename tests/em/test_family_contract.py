"""What every family must do."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import minimize
from scipy.special import softmax
from support import (
    EVERY_FAMILY,
    OTHER_STRUCTURES,
    problem,
    random_parameters,
    scipy_log_densities,
    scipy_log_likelihood,
)

from mixcheck.em import Mixture, StudentT, fit, simulate
from mixcheck.em.given import reorder
from mixcheck.em.inference.information import gradient

STRUCTURED = [StudentT(name) for name in ("tied", "diag", "spherical", "VVE")] + OTHER_STRUCTURES
pytestmark = pytest.mark.parametrize("family", [*EVERY_FAMILY, *STRUCTURED], ids=repr)


def any_problem(test):
    shapes = given(
        k=st.integers(1, 4), d=st.integers(1, 7), n=st.integers(60, 600), seed=st.integers(0, 999)
    )
    return settings(max_examples=15, deadline=None, derandomize=True, database=None)(shapes(test))


def assert_same(a, b, **tolerance):
    for name in a:
        assert a[name] == approx(b[name], **tolerance), name


@any_problem
def test_the_likelihood_is_scipys_and_never_falls(family, k, d, n, seed):
    X, _ = problem(family, k, d, n, seed)
    start = random_parameters(family, k, d, np.random.default_rng(seed + 1))
    for accelerate in (True, False):
        result = fit(X, family, k, start=start, accelerate=accelerate, max_iter=60)
        assert result.history[0] == approx(scipy_log_likelihood(X, start), rel=1e-11)
        assert np.diff(result.history).min() > -1e-9
    if not result.degenerate:
        assert result.log_likelihood == approx(
            scipy_log_likelihood(X, result.parameters), rel=1e-11
        )
        expected = softmax(scipy_log_densities(X, result.parameters), axis=1)
        assert result.responsibilities == approx(expected, abs=1e-10)


@any_problem
def test_the_gradient_is_the_likelihoods(family, k, d, n, seed):
    X, truth = problem(family, k, d, n, seed)
    mixture = Mixture.of(X, family, k)
    theta, step = (
        mixture.unconstrain(truth),
        1e-5 * np.random.default_rng(seed).normal(size=mixture.n_parameters),
    )
    heights = [
        scipy_log_likelihood(X, mixture.constrain(mixture.moved(theta, times * step)))
        for times in (-2, -1, 1, 2)
    ]
    expected = np.dot([1, -8, 8, -1], np.subtract(heights, heights[0])) / 12  # to fourth order
    found = gradient(mixture, mixture.problem, theta) @ step
    assert found == approx(expected, rel=1e-5, abs=1e-10)


@any_problem
def test_label_order_changes_nothing(family, k, d, n, seed):
    X, truth = problem(family, k, d, n, seed)
    order = np.roll(np.arange(k), 1)
    a, b = (
        fit(X, family, k, start=s, max_iter=3, accelerate=False)
        for s in (truth, reorder(truth, order))
    )
    assert_same(reorder(a.parameters, order), b.parameters, rel=1e-8, abs=1e-10)


def test_counts_equal_repeated_rows_in_any_order(family):
    X, _ = problem(family, k=3)
    rng = np.random.default_rng(1)
    counts = rng.integers(0, 4, len(X))
    counted, repeated = (
        fit(X, family, 3, counts=counts),
        fit(rng.permutation(X.repeat(counts, 0)), family, 3),
    )
    assert (counted.bic, counted.icl) == approx((repeated.bic, repeated.icl))
    assert_same(counted.parameters, repeated.parameters, rel=1e-5)
    assert_same(counted.standard_errors, repeated.standard_errors, rel=1e-4, abs=1e-9, nan_ok=True)


def test_no_optimiser_improves_on_em(family):
    X, truth = problem(family)
    result = fit(X, family, 2)
    mixture, theta = result.mixture, result.mixture.unconstrain(truth)

    def loss(step):
        return -scipy_log_likelihood(X, mixture.constrain(mixture.moved(theta, step)))

    best = minimize(loss, np.zeros(result.n_parameters))
    assert result.log_likelihood == approx(-best.fun, abs=1e-6)


def test_standard_errors_are_those_of_the_natural_parameters_hessian(family):
    X, _ = problem(family, n=400)
    result = fit(X, family, 2)
    mixture = result.mixture
    # Linear in the free natural parameters: each direction is one theta step, linearised.
    # A decomposed structure's matrices lie on no line, so there the steps stay in theta.
    small = mixture.constrain(mixture.moved(result.theta, 1e-7 * np.eye(result.n_parameters)))
    directions = {name: (small[name] - result.parameters[name]) / 1e-7 for name in small}

    def height(step):
        moved = {n: v + np.tensordot(step, directions[n], 1) for n, v in result.parameters.items()}
        if len(mixture.product.charts):
            moved = mixture.constrain(mixture.moved(result.theta, step))
        return scipy_log_likelihood(X, moved | {"weight": moved["weight"] / moved["weight"].sum()})

    steps = 1e-3 * np.eye(result.n_parameters)
    hessian = [
        [height(a + b) - height(a - b) - height(b - a) + height(-a - b) for a in steps]
        for b in steps
    ]
    jacobian = mixture.flatten(directions).T
    expected = np.sqrt(np.diag(jacobian @ np.linalg.inv(np.array(hessian) / -4e-6) @ jacobian.T))
    assert result.summary()["em_se"].to_numpy() == approx(expected, rel=1e-3)


def test_a_large_simulation_is_recovered(family):
    truth = random_parameters(family, 3, 2, np.random.default_rng(2))
    X, labels = simulate(family, truth, 40_000, trials=40 if family.roles else None)
    result = fit(X, family, 3)
    table = result.summary()
    assert (abs(table["em"] - result.mixture.flatten(truth)) < 4 * table["em_se"]).all()
    assert (result.predict(X) == labels).mean() > 0.9
    assert result.log_likelihood == approx(scipy_log_likelihood(X, result.parameters), rel=1e-11)


def test_held_weights_stay_held_and_find_their_components(family):
    X, truth = problem(family, k=3, n=2000)
    held = truth["weight"][[2, 0, 1]]
    result = fit(X, family, 3, held_weights=held)
    assert result.parameters["weight"] == approx(held)
    assert result.n_parameters == fit(X, family, 3).n_parameters - 2
    assert result.log_likelihood >= scipy_log_likelihood(X, truth)
