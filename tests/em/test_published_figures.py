"""Figures from the literature, each recomputed with SciPy, mclust or flexmix."""

from itertools import combinations

import numpy as np
import pytest
from pytest import approx
from support import CASES, EXPECTED, codes

from mixcheck.data import InputError, bag_of_coins, observe
from mixcheck.em import Binomial, Gaussian, Poisson, family_named, fit, recover

MELONS = observe("watermelon").values
TEXTBOOK = {"mean": MELONS[[5, 21, 26]], "covariance": [0.1 * np.eye(2)] * 3}
PLAIN = {"tol": 0, "accelerate": False}


@pytest.mark.parametrize(
    ("name", "family", "k", "log_likelihood"),
    [
        ("saxony", Binomial(), 2, -12492.40622),
        ("deaths", Poisson(), 2, -1989.94586),
        ("faithful", Gaussian(), 2, -1130.26396),
        ("faithful", Gaussian("tied"), 2, -1140.18676),
        ("faithful", Gaussian("diag"), 2, -1147.80635),
        ("faithful", Gaussian("spherical"), 2, -1709.52928),
        ("iris", Gaussian(), 3, -180.18548),
        ("galaxies", Gaussian(), 3, -769.61516),
    ],
)
def test_every_seed_finds_the_best_proper_optimum(name, family, k, log_likelihood):
    for seed in range(5):
        result = fit(name, family, k, seed=seed)
        assert result.log_likelihood == approx(log_likelihood, abs=1e-5)
        assert result.findings == []


def test_saxony_and_deaths_parameters():
    boys, deaths = fit("saxony", Binomial(), 2).parameters, fit("deaths", Poisson(), 2).parameters
    assert [boys["weight"][0], *boys["p"]] == approx([0.72005, 0.48143, 0.61640], abs=2e-5)
    assert [deaths["weight"][0], *deaths["rate"]] == approx([0.35989, 1.25609, 2.66340], abs=2e-5)


def test_galaxies_keep_their_three_row_component():
    assert (fit("galaxies", Gaussian(), 3).labels == 2).sum() == 3


def test_watermelon_textbook_steps():
    start = fit(MELONS, Gaussian(), 3, start=TEXTBOOK, max_iter=0)
    assert start.responsibilities[0] == approx([0.2188, 0.4044, 0.3769], abs=5e-5)
    step = fit(MELONS, Gaussian(), 3, start=TEXTBOOK, max_iter=1, **PLAIN).parameters
    rows = np.column_stack(
        [step["weight"], step["mean"], step["covariance"][:, [0, 0, 1], [0, 1, 1]]]
    )
    published = [
        [0.3610, 0.4909, 0.2510, 0.0253, 0.0041, 0.0159],
        [0.3233, 0.5712, 0.2813, 0.0226, 0.0037, 0.0174],
        [0.3157, 0.5335, 0.2950, 0.0243, 0.0047, 0.0164],
    ]
    assert rows == approx(np.array(published), abs=5e-5)


@pytest.mark.parametrize("accelerate", [True, False])
def test_watermelon_converges_from_the_textbook_start(accelerate):
    result = fit(MELONS, Gaussian(), 3, start=TEXTBOOK, accelerate=accelerate)
    assert result.log_likelihood == approx(41.60200, abs=1e-5)
    assert result.parameters["weight"] == approx([0.3871, 0.4398, 0.1731], abs=1e-4)


def test_the_classic_watermelon_program_can_end_on_a_needle_and_ours_never_does():
    ends = {}
    for rows in combinations(MELONS, 3):
        end = fit(MELONS, Gaussian(), 3, start=TEXTBOOK | {"mean": rows}, max_iter=200, **PLAIN)
        ends[round(end.log_likelihood, 2)] = end
    assert ends[48.05].degenerate and not ends[41.60].degenerate
    result = fit(MELONS, Gaussian(), 3, starts=300)
    assert not result.degenerate and sum(optimum.starts for optimum in result.optima) == 300
    assert max(optimum.log_likelihood for optimum in result.optima) > result.log_likelihood >= 41.6


def test_two_coins():
    start = {"p": [0.6, 0.5]}
    held = fit(
        "two-coins", Binomial(), 2, start=start, held_weights=[0.5, 0.5], max_iter=10, **PLAIN
    )
    assert held.steps[1]["p"] == approx([0.7130, 0.5813], abs=5e-5)
    assert held.parameters["p"] == approx([0.7967, 0.5197], abs=5e-5)
    assert (len(held.steps), held.iterations, held.n_parameters) == (11, 10, 2)
    free = fit("two-coins", Binomial(), 2, start=start).parameters
    assert [*free["p"], free["weight"][0]] == approx([0.7934, 0.5139, 0.5228], abs=5e-5)


def test_the_classic_bag_is_recovered_through_a_three_cycle():
    bag = bag_of_coins(1, p=(0.2, 0.5, 0.8), weight=(0.2, 0.3, 0.5))
    result = fit(
        bag.observations, Binomial(), 3, start={"p": [0.5, 0.75, 0.25]}, max_iter=30, **PLAIN
    )
    recovery = recover(result, bag.truth, bag.labels)
    assert recovery.order.tolist() == [2, 0, 1]  # its inverse is [1, 2, 0]
    assert recovery.estimate["p"] == approx(bag.truth["p"], abs=0.01)
    assert recovery.estimate["weight"] == approx(bag.truth["weight"], abs=0.03)
    assert recovery.right_share == (np.array([1, 2, 0])[result.labels] == bag.labels).mean() > 0.95


@pytest.mark.parametrize("name", EXPECTED)
def test_files_that_break_other_tools(name):
    case = EXPECTED[name]
    arguments = (CASES / name, family_named(case["family"]), case["k"])
    if refusal := case.get("refuse"):
        with pytest.raises(InputError) as error:
            fit(*arguments)
        assert ", ".join(map(str, refusal.get("lines") or refusal["columns"])) in str(error.value)
        return
    if dropped := case.get("log_likelihood_with_drop_missing"):
        assert fit(*arguments, drop_missing=True).log_likelihood == approx(dropped, abs=1e-3)
    result = fit(*arguments, counts=case.get("counts"))
    assert codes(result) == ({case["finding"]} if "finding" in case else set())
    if "log_likelihood" in case:
        assert result.log_likelihood == approx(case["log_likelihood"], abs=1e-3)
    for parameter in {"weight", "p", "mean"} & set(case):
        spread = np.ptp(case[parameter]) if parameter == "mean" else 1
        assert result.parameters[parameter] == approx(np.array(case[parameter]), abs=1e-3 * spread)


def test_the_outlier_is_named():
    assert "line 39," in fit(CASES / "far-outlier.csv", Gaussian(), 2).findings[0].message


@pytest.mark.parametrize(
    ("source", "dtype"), [("galaxies", "int32"), (CASES / "float32-offset.csv", "float32")]
)
def test_every_dtype_gives_one_answer(source, dtype):
    X = observe(source).values
    assert fit(X.astype(dtype), Gaussian(), 2).log_likelihood == approx(
        fit(X, Gaussian(), 2).log_likelihood
    )
