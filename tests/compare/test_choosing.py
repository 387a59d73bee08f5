"""From a file to a checked model, and checking the model that an estimate brings."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.mixture import GaussianMixture
from support import MIXED, REAL, codes, problem

from mixcheck.compare import compare, load, select
from mixcheck.data import InputError, observe
from mixcheck.em import STRUCTURES, Gaussian, Poisson, StudentT, fit
from mixcheck.report.pages.command import command

MCLUST = Path(__file__).parents[1] / "mclust"
IRIS = observe("iris")


@pytest.mark.parametrize(("name", "mclusts_bic"), [("wine", 6849.39), ("crabs", 2842.30)])
def test_the_choice_is_no_worse_than_mclusts(name, mclusts_bic):
    selection = select(REAL / f"{name}.csv", Gaussian(), 9, covariance="all")
    assert selection.best.bic < mclusts_bic + 0.01
    assert [family.covariance.code for family in selection.families] == list(STRUCTURES)


@pytest.mark.parametrize("code", ["EII", "VEI", "EVV", "VVE", "VEV"])
def test_bic_finds_the_true_structure(code):
    X, _ = problem(Gaussian(code), k=3, d=3, n=3000)
    selection = select(X, Gaussian(), 4, covariance="all")
    assert (selection.best.family, selection.best_k) == (Gaussian(code), 3)


def test_close_models_are_named_and_a_plain_select_mentions_the_rest():
    selection = select(IRIS, Gaussian(), 4, covariance="all")
    assert selection.too_close.index.tolist() == [("gaussian (VEV)", 3)]
    assert "Too close to call" in repr(selection) and "--covariance all" not in repr(selection)
    assert "--covariance all" in repr(select(IRIS, Gaussian(), 2))


def test_one_model_under_many_names_isnt_close_to_itself():
    X = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 300)
    selection = select(X, Gaussian(), 2, covariance="all")
    assert selection.chosen == "gaussian (EEE), K=1" and selection.too_close.empty


def test_structures_that_the_columns_dont_allow_are_left_out_with_a_note():
    X = np.c_[IRIS.values, IRIS.values.sum(axis=1)]
    selection = select(X, Gaussian(), 2, covariance="all")
    assert len(selection.families) == 6 and "Collinear" in selection.best.data.notes[-1]


def test_with_no_k_compare_chooses_checks_and_saves_both(tmp_path, monkeypatch):
    X, _ = problem(Gaussian("VEV"), k=2, d=3, n=500)
    checked = compare(X, Gaussian())
    assert (checked.em.family, checked.em.k, checked.verdict) == (Gaussian("VEV"), 2, "agree")
    saved = load(checked.save(tmp_path))
    assert saved.selection.table.equals(checked.selection.table)
    assert saved.rivals.equals(checked.rivals) and saved.table.equals(checked.table)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Which model, and how many components?" in page and "Agree: the posterior" in page

    monkeypatch.chdir(tmp_path)
    again = {}
    exec(command(saved), again)
    assert again["run"].em.bic == approx(checked.em.bic)


@pytest.mark.parametrize(
    ("family", "tried"), [(Gaussian("full"), 1), (Poisson(), 1), (StudentT(), 14), (MIXED, 14)]
)
def test_only_a_structure_that_wasnt_named_is_chosen(family, tried):
    checked = compare(problem(family, n=300)[0], family, draws=50)
    assert (len(checked.selection.families), checked.em.k) == (tried, 2)


def test_a_model_that_couldnt_be_checked_isnt_chosen(monkeypatch):
    monkeypatch.setattr("mixcheck.models.posterior.MOST_PARAMETERS", 20)
    checked = compare(IRIS, Gaussian(), draws=50)
    assert checked.selection.table["n_parameters"].max() <= 20
    assert "too large to check" in checked.em.data.notes[-1]


def test_mclusts_file_brings_its_k_and_structure():
    checked = compare(IRIS, Gaussian(), estimate=MCLUST / "iris.rds")
    assert (checked.em.family, checked.em.k, checked.verdict) == (Gaussian("VEV"), 2, "agree")
    assert checked.em.bic == approx(561.7285, abs=1e-3)  # as R prints it

    waiting = compare("faithful", Gaussian(), estimate=MCLUST / "waiting.rds", columns=["waiting"])
    assert (waiting.em.family, waiting.em.k, waiting.verdict) == (Gaussian("tied"), 2, "agree")
    one = compare(IRIS.values, Gaussian(), estimate=MCLUST / "one.rds", draws=100)
    assert one.em.log_likelihood == approx(fit(IRIS, Gaussian(), 1).log_likelihood)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("scaled", "same units"), ("prior", "under a prior"), ("vve", "short of the optimum")],
)
def test_an_mclust_fit_of_another_objective_is_told_so(name, cause):
    checked = compare(IRIS, Gaussian(), estimate=MCLUST / f"{name}.rds", draws=100)
    assert cause in dict(checked.findings)["different-model"]
    assert "not-converged" not in codes(checked)


def test_a_file_that_is_no_such_fit_is_refused(tmp_path):
    whole = (MCLUST / "iris.rds").read_bytes()
    for name, content in {"cut": whole[:500], "empty": b"", "text": gzip.compress(b"a,b")}.items():
        (tmp_path / f"{name}.rds").write_bytes(content)
        with pytest.raises(InputError, match="as R's data"):
            compare(IRIS, Gaussian(), estimate=tmp_path / f"{name}.rds")
    for name, cause in {"table": "no Mclust fit", "noise": "noise", "absent": "Can't read"}.items():
        with pytest.raises(InputError, match=cause):
            compare(IRIS, Gaussian(), estimate=MCLUST / f"{name}.rds")
    with pytest.raises(InputError, match="same order"):
        compare(IRIS, Gaussian(), estimate=MCLUST / "iris.rds", columns=IRIS.columns[::-1])


@pytest.mark.parametrize("k", [None, 2])
def test_scikit_learns_estimator_brings_its_k_and_structure(k):
    X = observe("faithful").values
    theirs = GaussianMixture(2, covariance_type="tied", random_state=0).fit(X)
    checked = compare(X, Gaussian(), k, estimate=theirs)
    assert (checked.em.family, checked.em.k) == (Gaussian("tied"), 2) and checked.em.converged
    with pytest.raises(InputError, match="tied"):
        compare(X, Gaussian("full"), k, estimate=theirs)


def test_a_fit_that_is_checked_as_a_wider_structure_is_told_its_own():
    ours = fit(IRIS, Gaussian("VEV"), 2)
    assert compare(IRIS, Gaussian(), estimate=ours).verdict == "agree"
    as_full = compare(IRIS, Gaussian("full"), estimate=ours, draws=100)
    assert "--covariance VEV" in dict(as_full.findings)["different-model"]
