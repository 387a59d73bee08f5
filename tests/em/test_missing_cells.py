"""Missing cells are summed out of the likelihood."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, stats
from scipy.special import logsumexp, softmax
from support import EVERY_FAMILY, GAUSSIANS, REAL, problem, with_gaps

from mixcheck.compare import load
from mixcheck.data import InputError
from mixcheck.em import Gaussian, Mixture, Poisson, fit
from mixcheck.em.inference.information import gradient

each_structure = pytest.mark.parametrize("family", GAUSSIANS, ids=repr)


def log_joint(X, parameters):
    """(rows, K), from SciPy's normal on the cells that each row has."""
    terms = np.tile(np.log(parameters["weight"]), (len(X), 1))
    for row, values in enumerate(X):
        if (seen := ~np.isnan(values)).any():
            for k, mean in enumerate(parameters["mean"]):
                covariance = parameters["covariance"][k][np.ix_(seen, seen)]
                terms[row, k] += stats.multivariate_normal.logpdf(
                    values[seen], mean[seen], covariance
                )
    return terms


@each_structure
@pytest.mark.parametrize("seed", range(3))
def test_the_likelihood_and_the_responsibilities_are_those_of_the_cells_seen(family, seed):
    X, truth = problem(family, k=3, d=4, n=300, seed=seed)
    X = with_gaps(X, 0.3, seed)
    mixture, expected = Mixture.of(X, family, 3), log_joint(X, truth)
    theta = mixture.unconstrain(truth)
    assert mixture.log_likelihood(theta) == approx(logsumexp(expected, axis=1).sum(), rel=1e-10)
    assert mixture.memberships(theta).responsibilities == approx(softmax(expected, 1), abs=1e-9)


@each_structure
def test_em_never_falls_and_no_optimiser_improves_on_it(family):
    X, truth = problem(family, d=3)
    result = fit(with_gaps(X, 0.2), family, 2, start=truth, accelerate=False)
    mixture = result.mixture
    assert (np.diff(result.history) > -1e-9).all()

    def loss(step):
        return -mixture.log_likelihood(mixture.moved(result.theta, step))

    best = optimize.minimize(loss, np.full(mixture.n_parameters, 0.01))
    assert -best.fun == approx(result.log_likelihood, abs=1e-5)


@each_structure
def test_the_gradient_is_the_likelihoods_slope(family):
    X, truth = problem(family, d=3)
    mixture = Mixture.of(with_gaps(X, 0.2), family, 2)
    theta, size = mixture.unconstrain(truth), 1e-5
    slopes = [
        mixture.log_likelihood(mixture.moved(theta, step))
        - mixture.log_likelihood(mixture.moved(theta, -step))
        for step in size * np.eye(mixture.n_parameters)
    ]
    expected = np.array(slopes) / (2 * size)
    assert gradient(mixture, mixture.problem, theta) == approx(expected, abs=1e-4)


def test_cells_missing_by_another_columns_value_give_andersons_closed_form():
    rng = np.random.default_rng(0)
    x, y = rng.multivariate_normal([0, 5], [[1, 0.8], [0.8, 1]], 400).T
    is_seen = x < 0.3
    line = stats.linregress(x[is_seen], y[is_seen])
    result = fit(np.column_stack([x, np.where(is_seen, y, np.nan)]), Gaussian(), 1)
    expected = [x.mean(), line.intercept + line.slope * x.mean()]
    assert result.parameters["mean"][0] == approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("covariance", "k", "expected"),
    [("full", 1, -2326.6974), ("full", 2, -2273.5146), ("diag", 2, -2301.4937)],
)
def test_airquality_uses_all_its_rows(covariance, k, expected):
    result = fit(REAL / "airquality.csv", Gaussian(covariance), k)
    assert result.log_likelihood == approx(expected, abs=1e-3)
    assert len(result.labels) == 153


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_a_row_with_nothing_seen_changes_nothing_and_gets_the_weights(family):
    X, _ = problem(family)
    whole, longer = fit(X, family, 2), fit(np.vstack([X, X[:1] * np.nan]), family, 2)
    assert (longer.log_likelihood, longer.bic) == approx((whole.log_likelihood, whole.bic))
    assert longer.responsibilities[-1] == approx(longer.parameters["weight"])


def test_columns_never_seen_together_are_refused_only_if_their_covariance_is_needed():
    X, _ = problem(Gaussian(), d=3)
    X[:100, 1] = X[100:, 2] = np.nan
    with pytest.raises(InputError, match=r"x1.*x2"):
        fit(X, Gaussian(), 2)
    assert fit(X, Gaussian("diag"), 2).converged


def test_a_column_of_a_few_stray_numbers_is_refused():
    X, _ = problem(Gaussian(), d=3)
    X[4:, 2] = np.nan
    with pytest.raises(InputError, match="8 values in each column, and 'x2' has 4"):
        fit(X, Gaussian(), 2)


def test_collinear_columns_are_named():
    X, _ = problem(Gaussian(), d=4)
    X[:, 3] = X[:, 0] + X[:, 1]
    with pytest.raises(InputError, match="Collinear columns 'x0', 'x1', 'x3'"):
        fit(with_gaps(X, 0.1), Gaussian(), 2)


def test_a_line_through_the_complete_rows_alone_is_no_reason_to_refuse():
    X, _ = problem(Gaussian(), d=3)
    X[:20, 1], X[20:, 2] = X[:20, 0], np.nan
    assert np.isfinite(fit(X, Gaussian(), 1).log_likelihood)


def test_collinear_columns_with_no_complete_row_give_a_degenerate_fit():
    X, _ = problem(Gaussian(), d=5)
    X[:, 1] = 2 * X[:, 0]
    X[:3, 0] = np.nan
    X[np.arange(len(X)), 2 + np.arange(len(X)) % 3] = np.nan
    assert fit(X, Gaussian(), 2).degenerate


def test_a_frequency_table_that_tallies_its_missing_answers_is_asked_about(tmp_path):
    (tmp_path / "table.csv").write_text("deaths,days\n0,162\n1,267\n2,271\n3,185\n4,111\nNA,5\n")
    with pytest.raises(InputError, match="--counts days"):
        fit(tmp_path / "table.csv", Gaussian(), 1)


def test_a_typo_is_not_a_missing_cell(tmp_path):
    (tmp_path / "counts.csv").write_text("events\n1\n2\nNA\n4\n5o\n6\n7\n")
    with pytest.raises(InputError, match="5o"):
        fit(tmp_path / "counts.csv", Poisson(), 1)


def test_a_saved_run_keeps_its_gaps(tmp_path):
    result = fit(REAL / "airquality.csv", Gaussian(), 2)
    opened = load(result.save(tmp_path / "run"))
    assert np.isnan(opened.data.values).sum() == 44
    assert opened.log_likelihood == approx(result.log_likelihood)
