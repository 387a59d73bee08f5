"""The scikit-learn estimators, held to scikit-learn's own checks and to its GaussianMixture."""

import pickle
import runpy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from support import REAL

from mixcheck.compare.estimates import read_estimate
from mixcheck.data import EXAMPLES, InputError, bag_of_coins
from mixcheck.em import Gaussian, Mixture, estimators, fit
from mixcheck.em.estimators import (
    BinomialMixture,
    CategoricalMixture,
    GaussianMixture,
    PoissonMixture,
)

FAITHFUL = pd.read_csv(EXAMPLES["faithful"].path)
COINS = bag_of_coins(0, p=(0.2, 0.7), weight=(0.4, 0.6), rows=300).observations.values
EVENTS = np.random.default_rng(0).poisson(np.repeat([2, 15], 150))[:, None]
CASES = [(GaussianMixture, FAITHFUL.values), (BinomialMixture, COINS), (PoissonMixture, EVENTS)]

EXPECTED_FAILURES = {
    # scikit-learn skips this one unless SCIPY_ARRAY_API is set.
    "check_array_api_input": "Its columns are collinear: with no ridge, no maximum exists."
}


@estimator_checks.parametrize_with_checks(
    [GaussianMixture()], expected_failed_checks=lambda _: EXPECTED_FAILURES, xfail_strict=True
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_gaussian_equals_scikit_learns(covariance_type):
    shared = {"n_components": 2, "covariance_type": covariance_type, "random_state": 0}
    ours = GaussianMixture(**shared).fit(FAITHFUL)
    theirs = mixture.GaussianMixture(**shared, means_init=ours.means_, reg_covar=0, tol=1e-14)
    theirs.fit(FAITHFUL)
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-5, strict=True)
    for name in ("predict", "predict_proba", "score_samples", "score", "aic", "bic"):
        found, expected = (getattr(model, name)(FAITHFUL[:50]) for model in (ours, theirs))
        np.testing.assert_allclose(found, expected, atol=1e-4, strict=True)


def test_counts_score_as_in_scipy():
    coins, events = BinomialMixture(2).fit(COINS), PoissonMixture(2).fit(EVENTS)
    chances = stats.binom.pmf(COINS[:, :1], COINS[:, 1:], coins.p_) @ coins.weights_
    np.testing.assert_allclose(coins.score_samples(COINS), np.log(chances))
    chances = stats.poisson.pmf(EVENTS, events.rates_) @ events.weights_
    np.testing.assert_allclose(events.score_samples(EVENTS), np.log(chances))


@pytest.mark.parametrize(("estimator", "X"), CASES)
def test_methods_agree_with_the_fit(estimator, X):
    model = estimator(2, random_state=0)
    np.testing.assert_array_equal(model.fit_predict(X), model.result_.labels)
    assert (model.aic(X), model.bic(X)) == pytest.approx((model.result_.aic, model.result_.bic))


@pytest.mark.parametrize(("estimator", "X"), CASES)
def test_samples_are_like_the_data(estimator, X):
    with pytest.raises(NotFittedError):
        estimator().sample()
    model = estimator(2, random_state=0).fit(X)
    rows, labels = model.sample(20_000)
    np.testing.assert_allclose(rows.mean(axis=0), X.mean(axis=0), rtol=0.02)
    assert np.mean(model.predict(rows) == labels) > 0.98
    np.testing.assert_array_equal(model.sample(20_000).values, rows)


def test_random_state_is_the_seed():
    model = GaussianMixture(4, n_init=2, random_state=7).fit(FAITHFUL)
    expected = fit(FAITHFUL, Gaussian(), 4, starts=2, seed=7)
    np.testing.assert_array_equal(model.result_.history, expected.history)


def test_feature_names_are_kept_and_checked():
    estimator_checks.check_dataframe_column_names_consistency("GaussianMixture", GaussianMixture())
    assert GaussianMixture(2).fit(FAITHFUL).result_.data.columns == ("eruptions", "waiting")


def test_trials_may_come_first():
    frame = pd.DataFrame(COINS[:, ::-1], columns=["tosses", "heads"])
    named, plain = BinomialMixture(2).fit(frame), BinomialMixture(2).fit(COINS)
    assert named.score(frame) == pytest.approx(plain.score(COINS))
    assert named.sample(5, trials=1000).values[:, 0].tolist() == [1000] * 5


def test_impossible_rows_are_refused():
    with pytest.raises(InputError, match="Impossible counts in row 1"):
        BinomialMixture(2).fit(COINS).predict([[1, 5], [6, 5]])


def test_compare_reads_an_estimator():
    model = GaussianMixture(2).fit(FAITHFUL)
    given = read_estimate(model, Mixture.of(FAITHFUL, Gaussian(), 2))
    assert given.log_likelihood == pytest.approx(model.result_.log_likelihood)
    with pytest.raises(InputError, match="columns"):
        read_estimate(model, Mixture.of(FAITHFUL[["waiting", "eruptions"]], Gaussian(), 2))


def test_an_unconverged_fit_warns():
    with pytest.warns(ConvergenceWarning, match="still climbing"):
        assert not GaussianMixture(3, max_iter=2, random_state=0).fit(FAITHFUL).converged_


def test_a_degenerate_fit_warns():
    with pytest.warns(ConvergenceWarning, match="Component 1 rests on row 272"):
        GaussianMixture(2, random_state=0).fit(np.vstack([FAITHFUL, [1e4, 1e5]]))


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_grid_search_over_a_pipeline(n_jobs):
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0))
    grid = {"gaussianmixture__n_components": [1, 2]}
    search = GridSearchCV(pipeline, grid, cv=3, n_jobs=n_jobs, error_score="raise").fit(FAITHFUL)
    assert search.best_params_ == {"gaussianmixture__n_components": 2}
    assert np.bincount(search.predict(FAITHFUL)).tolist() == [97, 175]


def test_a_pickle_works_in_another_process():
    model = GaussianMixture(2).fit(FAITHFUL)
    script = (
        "import pickle, sys; model, X = pickle.load(sys.stdin.buffer); "
        # Standard errors run the kernels through the fit's own rows, which predicting doesn't.
        "pickle.dump((model.predict_proba(X), model.result_.standard_errors), sys.stdout.buffer)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps((model, FAITHFUL))
    )
    probabilities, errors = pickle.loads(output)
    np.testing.assert_allclose(probabilities, model.predict_proba(FAITHFUL))
    np.testing.assert_allclose(errors["mean"], model.result_.standard_errors["mean"])


def test_without_scikit_learn_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[sklearn\]"'):
        runpy.run_path(estimators.__file__)


@pytest.mark.parametrize(("estimator", "X"), CASES)
def test_a_pickle_has_no_training_rows(estimator, X):
    model = estimator(2, random_state=0).fit(X)
    labels, content = model.result_.labels, pickle.dumps(model)
    values = model.result_.data.values
    for rows in (values[:4], values[:4, 0], model.result_.responsibilities[:2]):
        assert rows.tobytes() not in content
    assert len(pickle.dumps(estimator(2, random_state=0).fit(np.tile(X, (20, 1))))) < 2 * len(
        content
    )
    again = pickle.loads(pickle.dumps(pickle.loads(content)))
    np.testing.assert_array_equal(again.predict(X), labels)
    np.testing.assert_array_equal(again.sample(5).values, model.sample(5).values)
    assert (again.bic(X), repr(again.result_)) == (model.bic(X), repr(model.result_))
    pd.testing.assert_frame_equal(again.result_.summary(), model.result_.summary())
    with pytest.raises(InputError, match="no training rows"):
        again.result_.labels.sum()


def test_latent_classes_take_words_gaps_and_cross_validation():
    frame = pd.read_csv(REAL / "gss82.csv")
    model = CategoricalMixture(3, random_state=0).fit(frame)
    assert model.score(frame) * len(frame) == pytest.approx(-2754.5454, abs=1e-4)
    assert model.categories_[2] == ["Fair/Poor", "Good"]
    assert [p.shape for p in model.probabilities_] == [(3, 3), (3, 2), (3, 2), (3, 3)]
    assert model.predict_proba(frame.head(1).mask(frame.notna())) == pytest.approx(
        model.weights_[None]
    )
    assert set(model.sample(200).values[:, 2]) == {"Fair/Poor", "Good"}
    assert (pickle.loads(pickle.dumps(model)).predict(frame) == model.predict(frame)).all()

    folds = KFold(3, shuffle=True, random_state=0)
    every_level = CategoricalMixture(categories=model.categories_, random_state=0)
    search = GridSearchCV(every_level, {"n_components": [1, 2]}, cv=folds).fit(frame)
    assert search.best_params_ == {"n_components": 2}


def test_the_wider_families_and_an_exposure():
    returns, litters, claims = (
        pd.read_csv(REAL / f"{n}.csv") for n in ("sp500", "lirat", "insurance")
    )
    assert estimators.StudentTMixture().fit(returns).df_ == pytest.approx(3.720, abs=1e-3)
    coins = estimators.BetaBinomialMixture().fit(litters)
    assert coins.dispersions_ == pytest.approx([1 / (1 + 0.3103 + 0.3565)], abs=1e-4)
    assert coins.sample(5).values.shape == (5, 2)

    backwards = claims.iloc[:, ::-1]
    rates = PoissonMixture(2, exposure="Holders", random_state=0).fit(backwards)
    assert rates.score(backwards) * len(claims) == pytest.approx(-232.0064, abs=1e-4)
    assert (rates.sample(5, exposure=900).values[:, 0] == 900).all()
    wider = estimators.NegativeBinomialMixture(exposure="x1").fit(claims.to_numpy())
    assert wider.dispersions_ > 0 and pickle.loads(pickle.dumps(wider)).predict([[9, 70]]) == [0]
