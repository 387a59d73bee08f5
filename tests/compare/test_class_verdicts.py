"""Verdicts on latent classes and mixed columns."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from pytest import approx
from scipy.special import gammaln, softmax
from stepmix import StepMix
from support import ITEMS, MIXED, REAL, codes, problem, with_gaps

from mixcheck.compare import compare, load, select
from mixcheck.data import InputError
from mixcheck.em import Categorical, Gaussian, Mixed, Poisson, fit
from mixcheck.models import prior_for, sample

QUICK = {"draws": 100, "chains": 2}
TINY = np.array(
    [[0, 0, 1], [0, 1, 0], [0, 0, np.nan], [1, 2, 4], [1, 2, 3], [1, np.nan, 2], [1, 1, 4]]
)


@pytest.mark.parametrize("has_count", [False, True])
def test_the_posterior_of_a_tiny_table_is_the_sum_over_its_allocations(has_count):
    """Given each row's class, all is conjugate. The means of products ignore the labels."""
    inside = np.array(list(product(range(2), repeat=len(TINY))))[:, None] == np.arange(2)[:, None]
    sizes = inside.sum(axis=2)
    log_chance, means = gammaln(1 + sizes), []
    for answers, levels in zip(TINY.T, (2, 3, 5), strict=True):
        alpha = min(1, 4 / levels) + inside @ (answers[:, None] == np.arange(levels)).astype(float)
        shape = 1 + inside @ np.nan_to_num(answers)
        if has_count and levels == 5:
            rate = 1 / 4 + (inside & np.isfinite(answers)).sum(axis=2)
            log_chance += gammaln(shape) - shape * np.log(rate)
            means.append(shape / rate)
        else:
            log_chance += gammaln(alpha).sum(axis=2) - gammaln(alpha.sum(axis=2))
            means.append(alpha[..., 0] / alpha.sum(axis=2))
    weight = (1 + sizes) / (2 + len(TINY))
    expected = softmax(log_chance.sum(axis=1)) @ (weight * np.prod(means, axis=0)).sum(axis=1)

    family = Mixed({Categorical(): [0, 1], Poisson(): 2}) if has_count else Categorical()
    draws = sample(TINY, family, 2, draws=10_000, target_accept=0.97)["posterior"]
    drawn = draws["weight"].values * draws["probability"].values[..., 0].prod(axis=3)
    drawn = (drawn * draws["rate"].values if has_count else drawn).sum(axis=2)
    assert drawn.mean() == approx(expected, abs=4 * array_stats.mcse(drawn))
    assert array_stats.mcse(drawn) < 0.01 * expected


def test_probabilities_at_zero_and_one_do_not_spoil_the_verdict():
    check = compare(REAL / "carcinoma.csv", Categorical(), 3)
    assert check.verdict == "agree" and "boundary-estimate" in codes(check)


def test_an_optimum_on_the_boundary_of_a_long_tail_is_not_rejected():
    check = compare(REAL / "gss82.csv", Categorical(), 3)
    assert check.table.loc["probability[0, UNDERSTA, Good]", "z"] > 3.5
    assert check.verdict == "inconclusive" and "rival-optima" in codes(check)


def test_too_few_classes_are_to_blame_for_a_posterior_that_merges_others():
    check = compare(REAL / "whiskey.csv", Categorical(), 3, counts="Freq")
    assert check.verdict == "misfit" and {"more-components", "several-modes"} < codes(check)


def test_many_levels_do_not_outweigh_a_class_that_gives_only_one():
    X, _ = problem(ITEMS, n=400)
    labels = fit(X, ITEMS, 2).labels
    X = np.c_[X, np.where(labels, 0, np.arange(400) % 18)]
    assert compare(X, Categorical(), 2).verdict == "agree"


def test_one_question_asked_twice_is_named_and_can_be_left_out():
    frame = pd.DataFrame(problem(ITEMS, n=800)[0]).add_prefix("q")
    twice = compare(frame.assign(again=frame["q4"]), Categorical(), 2)
    assert twice.verdict == "misfit" and "'q4' and 'again'" in dict(twice.findings)["poor-fit"]
    assert compare(frame, Categorical(), 2).verdict == "agree"


def test_an_item_that_follows_a_measurement_is_a_poor_fit():
    X, _ = problem(MIXED, k=1, n=500)
    X[:, 2] = X[:, 1] > np.median(X[:, 1])
    message = dict(compare(X, MIXED, 1).findings)["poor-fit"]
    assert "'x1' and 'x2' have correlation 0.8" in message and "different families" in message


def test_select_gives_entropy_and_g_squared():
    selection = select(REAL / "carcinoma.csv", Categorical(), 4)
    assert selection.best_k == 3
    assert selection.table["g_squared"].tolist()[1:] == approx([62.365, 15.262, 6.423], abs=2e-3)
    assert selection.table["entropy"].between(0.8, 1).all()


@pytest.mark.parametrize("family", [ITEMS, MIXED], ids=repr)
def test_a_saved_run_has_its_labels_and_its_draws_can_be_given(family, tmp_path):
    X = with_gaps(problem(family, n=300)[0], 0.05)
    compare(X, family, 2, prior={"alpha": 2}).save(tmp_path, report=False)
    saved = load(tmp_path)
    assert saved.prior == prior_for(family, {"alpha": 2})
    assert saved.idata["constant_data"]["level_label"].values[0, :3].tolist() == ["0", "1", ""]
    assert compare(X, family, 2, idata=saved.idata, estimate=tmp_path).verdict == "agree"


def test_a_mixed_priors_numbers_are_named_by_family():
    assert prior_for(MIXED, {"shape": 3}).numbers["poisson.shape"] == 3
    with pytest.raises(InputError, match=r"gaussian\.scale, poisson\.scale"):
        prior_for(MIXED, {"scale": 3})


def test_an_estimate_of_other_levels_is_refused():
    other = fit(REAL / "carcinoma.csv", Categorical([[2, 1]] * 7), 2)
    with pytest.raises(InputError, match="levels of 'A'"):
        compare(REAL / "carcinoma.csv", Categorical(), 2, estimate=other)


def stepmix(X, measurement, k=2, **options):
    return StepMix(k, measurement=measurement, random_state=0, progress_bar=0, **options).fit(X)


@pytest.mark.parametrize(("measurement", "lowest"), [("binary", 0), ("categorical", 1)])
def test_stepmixs_classes(measurement, lowest):
    frame = pd.read_csv(REAL / "carcinoma.csv") - 1 + lowest
    theirs = stepmix(frame, measurement, 3, n_init=5)
    check = compare(frame, Categorical(), 3, estimate=theirs)
    assert check.verdict == "agree"
    assert check.em.log_likelihood == approx(theirs.score(frame) * len(frame))
    with pytest.raises(InputError, match="coded data"):
        compare(frame.map(lambda code: "abc"[code]), Categorical(), 3, estimate=theirs)
    with pytest.raises(InputError, match="same order"):
        compare(frame.iloc[:, ::-1], Categorical(), 3, estimate=theirs)


def test_a_stepmix_that_stopped_early_does_not_agree():
    X, _ = problem(ITEMS, k=3, n=1000)
    with pytest.warns(match="did not converge"):
        theirs = stepmix(X, "categorical", 3, max_iter=3)
    assert compare(X, Categorical(), 3, estimate=theirs).verdict == "disagree"


@pytest.mark.parametrize("structure", ["full", "tied", "diag", "spherical", "diag_nan"])
def test_stepmixs_mixed_columns(structure):
    X = with_gaps(problem(MIXED, n=300)[0][:, :4], 0.1 if "nan" in structure else 0)
    nested = {
        "measured": {"model": f"gaussian_{structure}", "n_columns": 2},
        "yes or no": {"model": "binary_nan", "n_columns": 1},
        "item": {"model": "categorical_nan", "n_columns": 1},
    }
    family = Mixed({Gaussian(structure.removesuffix("_nan")): [0, 1], Categorical(): [2, 3]})
    theirs = stepmix(X, nested)
    check = compare(X, family, 2, estimate=theirs, **QUICK)
    assert check.em.log_likelihood == approx(theirs.score(X) * len(X))
    with pytest.raises(InputError, match="isn't this gaussian"):
        compare(X, Gaussian("diag"), 2, estimate=theirs)
