"""Verdicts, labels and studies with missing cells."""

import numpy as np
import pytest
from pytest import approx
from sklearn.mixture import GaussianMixture
from support import EVERY_FAMILY, REAL, codes, problem, with_gaps

from mixcheck.compare import compare, load, predict, select, study
from mixcheck.em import Gaussian


def missing_where_high(n=1500):
    """Two clusters. The second cell is missing wherever the first is high for its cluster."""
    rng = np.random.default_rng(0)
    noise = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], n)
    X = noise + rng.choice([0, 10], (n, 1))
    X[noise[:, 0] > 0, 1] = np.nan
    return X


@pytest.mark.parametrize("family", EVERY_FAMILY, ids=repr)
def test_a_sound_model_agrees(family):
    X, _ = problem(family, d=3, n=400)
    assert compare(with_gaps(X, 0.15), family, 2).verdict == "agree"


def test_cells_that_go_missing_by_anothers_value_neither_bias_the_fit_nor_fail_it():
    check = compare(missing_where_high(), Gaussian(), 2)
    assert check.verdict == "agree"
    assert check.em.parameters["mean"] == approx(np.array([[0, 0], [10, 10]]), abs=0.2)


def test_a_wrong_model_is_still_a_misfit():
    assert compare(missing_where_high(), Gaussian(), 1).verdict == "misfit"


def test_a_fit_of_the_complete_rows_is_told_how_to_be_checked():
    X = missing_where_high()
    theirs = GaussianMixture(2, tol=1e-9, random_state=0).fit(X[~np.isnan(X).any(axis=1)])
    check = compare(X, Gaussian(), 2, estimate=theirs)
    assert check.verdict == "disagree"
    assert "--drop-missing" in dict(check.findings)["not-converged"]
    assert "not-converged" not in codes(
        compare(X, Gaussian(), 2, estimate=theirs, drop_missing=True)
    )


def test_every_row_gets_a_class_from_a_saved_run(tmp_path):
    path = REAL / "airquality.csv"
    check = compare(path, Gaussian("diag"), 2, draws=200)
    labelled = predict(load(check.save(tmp_path / "run", report=False)), path)
    assert labelled["component"].tolist() == check.em.labels.tolist()
    assert labelled["posterior_probability_0"].notna().sum() == 153


def test_select_finds_the_true_k():
    X, _ = problem(Gaussian(), k=3, d=3, n=600)
    assert select(with_gaps(X, 0.2), Gaussian(), range(1, 6)).best_k == 3


def test_a_study_loses_precision_with_its_cells(tmp_path):
    spec = {"family": "poisson", "n": 400, "replicates": 2, "truth": {"rate": [5]}}
    whole = study(spec, tmp_path / "whole", workers=1)
    quarter = study(spec | {"missing": 0.75}, tmp_path / "quarter", workers=1)
    ratio = quarter.results["em_se"].mean() / whole.results["em_se"].mean()
    assert ratio == approx(2, rel=0.15)
