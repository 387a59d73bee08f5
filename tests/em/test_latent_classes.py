"""`Categorical` and `Mixed`, against published figures, enumeration and StepMix."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import logsumexp
from stepmix import StepMix
from support import ITEMS, MIXED, REAL, codes, problem, scipy_log_densities, with_gaps

from mixcheck.compare import load, predict
from mixcheck.data import InputError, observe
from mixcheck.em import Binomial, Categorical, Gaussian, Mixed, Poisson, bootstrap, fit, simulate


@cache
def fitted(name, k):
    return fit(REAL / f"{name}.csv", Categorical(), k, counts="Freq" if name == "whiskey" else None)


@pytest.mark.parametrize(
    ("name", "k", "log_likelihood", "n_parameters", "g_squared"),
    [
        ("carcinoma", 2, -317.2568, 15, 62.365),
        ("carcinoma", 3, -293.7050, 23, 15.262),
        ("gss82", 3, -2754.5454, 20, 21.892),
        ("whiskey", 3, -13170.713, 65, None),
    ],
)
def test_published_figures(name, k, log_likelihood, n_parameters, g_squared):
    result = fitted(name, k)
    assert result.log_likelihood == approx(log_likelihood, abs=1e-3)
    assert result.n_parameters == n_parameters
    assert result.latent_classes.g_squared == approx(g_squared, abs=1e-3)
    assert (result.latent_classes.p_value is not None) == (name == "gss82")


def test_profiles_have_their_labels():
    result = fitted("gss82", 3)
    assert result.parameters["weight"] == approx([0.6208, 0.2070, 0.1723], abs=1e-4)
    assert result.profiles().loc[("PURPOSE", "Waste of time"), 2] == approx(0.6327, abs=1e-4)
    assert result.profiles().groupby("item").sum().to_numpy() == approx(1)
    assert result.summary().loc["probability[0, UNDERSTA, Good]", "em"] == 1


@pytest.mark.parametrize("family", [ITEMS, MIXED], ids=repr)
def test_missing_answers_are_summed_over_their_levels(family):
    X, truth = problem(family, k=3, n=60)
    items = list(family.levels_by_place)
    X[:, items] = with_gaps(X[:, items], 0.2)
    result, expected = fit(X, family, 3, start=truth, max_iter=0), []
    for row in X:
        choices = [
            range(len(family.levels_by_place[place])) if np.isnan(cell) else [cell]
            for place, cell in enumerate(row)
        ]
        expected.append(logsumexp(scipy_log_densities(np.array([*product(*choices)]), truth)))
    assert result.log_density(X) == approx(expected)
    assert result.log_likelihood == approx(sum(expected))


def test_every_pattern_adds_up_to_one_and_is_simulated_as_often():
    result = fitted("gss82", 3)
    patterns = pd.DataFrame(product(*result.data.levels.values()), columns=result.data.columns)
    chance = np.exp(result.log_density(patterns))
    assert chance.sum() == approx(1)
    rows = pd.DataFrame(simulate(result.family, result.parameters, 50_000).values)
    assert stats.chisquare(rows.value_counts().sort_index(), 50_000 * chance).pvalue > 0.01


@pytest.mark.parametrize("accelerate", [False, True])
def test_em_ends_where_stepmix_does(accelerate):
    X = with_gaps(problem(ITEMS, k=3, n=500)[0], 0.1)
    theirs = StepMix(3, measurement="categorical_nan", n_init=3, random_state=0, progress_bar=0)
    ours = fit(X, Categorical(), 3, accelerate=accelerate)
    assert ours.log_likelihood == approx(theirs.fit(X).score(X) * len(X), abs=1e-4)
    assert ours.latent_classes.entropy == approx(theirs.relative_entropy(X), abs=1e-3)


def test_values_on_the_boundary_leave_the_others_their_errors():
    result = fitted("carcinoma", 3)
    table = result.summary()
    is_certain = table["em"].isin([0, 1])
    assert is_certain.sum() == 20 and (table["em_se"].isna() == is_certain).all()
    replicated = bootstrap(result, 300).standard_errors[~is_certain]
    assert table["em_se"][~is_certain].to_numpy() == approx(replicated, rel=0.25)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
def test_it_changes_nothing_which_level_is_last(order):
    usual = fitted("gss82", 3)
    levels = [[labels[i] for i in order if i < len(labels)] for labels in usual.family.levels]
    other = fit(REAL / "gss82.csv", Categorical(levels), 3)
    other = other.reordered((-other.parameters["weight"]).argsort())
    for errors in (False, True):
        ours, theirs = (each.profiles(errors).sort_index().to_numpy() for each in (other, usual))
        assert ours == approx(theirs, abs=2e-4, nan_ok=True)


def test_a_start_with_a_false_zero_leaves_it():
    X, truth = problem(ITEMS, n=500)
    start = {name: values.copy() for name, values in truth.items()}
    start["probability"][0, 3, :2] = 0, 1
    best = fit(X, ITEMS, 2).log_likelihood
    for accelerate in (False, True):
        assert fit(X, ITEMS, 2, start=start, accelerate=accelerate).log_likelihood == approx(best)


@pytest.mark.parametrize(
    ("sizes", "k", "said"),
    [
        ((2, 2, 2), 2, None),
        ((2, 2, 2), 3, "11 parameters, and the table of these items can identify only 7"),
        ((2, 2, 2, 2), 3, "14 parameters, and the table of these items can identify only 13"),
        ((5, 5), 2, "lower K to 1"),
        ((2,) * 5, 5, None),
    ],
)
def test_it_says_what_the_table_cannot_identify(sizes, k, said):
    result = fit(np.random.default_rng(0).integers(sizes, size=(400, len(sizes))), Categorical(), k)
    if said:
        assert said in dict(result.findings)["not-identifiable"]
        assert result.summary()["em_se"].isna().all()
    else:
        assert "not-identifiable" not in codes(result)


def test_a_pairs_residual_is_pearsons_against_the_models_table():
    result = fitted("gss82", 2)
    (pair, *_), frame = result.latent_classes.pairs, pd.read_csv(REAL / "gss82.csv")
    first, second = (result.profiles().loc[item].to_numpy() for item in pair[:2])
    expected = first * result.latent_classes.sizes @ second.T
    observed = pd.crosstab(frame[pair.first], frame[pair.second]).to_numpy()
    assert pair.chi_squared == approx(stats.chisquare(observed, expected, axis=None)[0], rel=1e-4)
    assert "'UNDERSTA' and 'COOPERAT'" in dict(result.findings)["poor-fit"]
    assert "poor-fit" not in codes(fitted("gss82", 3))  # as it advises


def test_answers_that_go_missing_by_another_make_no_pair_dependent():
    X, _ = problem(ITEMS, n=5000)
    X[(X[:, 1] == 0) & (np.arange(5000) % 5 > 0), 2] = np.nan
    assert "poor-fit" not in codes(fit(X, ITEMS, 2))


def test_an_item_of_one_level_changes_nothing():
    frame = pd.read_csv(REAL / "carcinoma.csv")
    longer, usual = fit(frame.assign(H="yes"), Categorical(), 2), fitted("carcinoma", 2)
    assert longer.summary().to_numpy() == approx(usual.summary().to_numpy(), abs=1e-5, nan_ok=True)
    with pytest.raises(InputError, match="same answers"):
        fit(frame.head(3), Categorical(), 1)


def test_a_level_of_one_row_is_pointed_out():
    frame = pd.read_csv(REAL / "gss82.csv")
    frame.loc[7, "UNDERSTA"] = "Godo"
    assert "'Godo' in 'UNDERSTA' at row 7" in fit(frame, Categorical(), 1).data.notes[0]


def test_predict_matches_levels_by_label_and_names_a_new_one():
    result, frame = fitted("gss82", 3), pd.read_csv(REAL / "gss82.csv")
    some = frame.tail(1).iloc[:, ::-1].map(str.upper)
    assert result.predict_proba(some) == approx(result.responsibilities[-1:])
    with pytest.raises(InputError, match="'PURPOSE' has the level 'Fun' at row 0"):
        predict(result, some.assign(PURPOSE="Fun"))
    coded = fitted("carcinoma", 3)
    assert coded.predict_proba(pd.DataFrame([["2.0"] * 7], columns=[*"ABCDEFG"])).argmax() == 0


def test_a_models_own_levels_are_never_taken_for_missing():
    tests = pd.DataFrame([["+", "N/A"], ["-", "yes"], ["-", "N/A"], ["-", "yes"]], columns=[*"ab"])
    result = fit(tests, Categorical([["-", "+"], ["yes", "N/A"]]), 1)
    assert result.log_density(tests.iloc[[2]]) == approx(np.log(3 / 4 * 2 / 4))


@pytest.mark.parametrize("family", [ITEMS, MIXED], ids=repr)
def test_a_saved_fit_opens_whole(family, tmp_path):
    result = fit(with_gaps(problem(family)[0], 0.1), family, 2)
    again = load(result.save(tmp_path))
    assert again.family == result.family and again.data.account == result.data.account
    assert again.responsibilities == approx(result.responsibilities)


def test_mixed_columns_are_found_by_name_in_any_order():
    X, _ = problem(MIXED)
    frame = pd.DataFrame(X, columns=["age", "bmi", "q1", "q2", "visits", "sick/days"])
    frame["q1"] = frame["q1"].map({0: "no", 1: "yes"})
    families = {Poisson(): ["visits", "sick/days"], Gaussian(): ["bmi", "AGE"]}
    result = fit(frame, Mixed(families | {Categorical(): ["q2", "q1"]}), 2)
    assert result.log_likelihood == approx(fit(X, MIXED, 2).log_likelihood)
    assert {"rate_sick_days[1]", "mean[0, age]", "probability[1, q1, yes]"} < set(
        result.mixture.names
    )
    assert (result.predict(frame.iloc[:, ::-1]) == result.labels).all()


def test_diagonal_gaussians_in_two_parts_are_one():
    X = with_gaps(problem(Gaussian("diag"), d=3)[0], 0.1)
    parts = fit(X, Mixed([(Gaussian("diag"), [0, 1]), (Gaussian(), [2])]), 2)
    whole = fit(X, Gaussian("diag"), 2)
    assert (parts.log_likelihood, parts.bic) == approx((whole.log_likelihood, whole.bic))


def test_ties_in_items_and_counts_are_no_spike():
    X, _ = problem(MIXED, n=500)
    X[:450, 2:] = 0
    assert "degenerate-component" not in codes(fit(X, MIXED, 2))


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Mixed({Gaussian(): ["a"], Poisson(): ["a"]}), "named twice"),
        (lambda: Mixed({"gaussian": ["a"]}), "takes families"),
        (lambda: Mixed({Binomial(): ["a"]}), "needs its trials"),
        (lambda: Categorical([["yes", "Yes "]]), "different levels"),
        (lambda: Categorical(["yes", "no"]), "for each item"),
        (lambda: fit("faithful", Mixed({Poisson(): "eruptions"}), 2), "Impossible counts"),
        (lambda: fit(fitted("gss82", 2).data, Gaussian(), 2), "holds categories"),
        (lambda: simulate(Categorical(), {"probability": [[[0.5, 0.6]]]}, 5), "add up to 1"),
    ],
)
def test_refusals(make, said):
    with pytest.raises(InputError, match=said):
        make()


def test_a_coded_class_among_measurements_gets_a_note():
    iris = pd.DataFrame(observe("iris").values, columns=[*"abcd"])
    (note,) = fit(iris.assign(species=np.arange(150) // 50 + 1), Gaussian("diag"), 2).data.notes
    assert "'species'" in note and "--categorical" in note and "--columns" in note
    assert fit("faithful", Gaussian(), 2).data.notes == ()
