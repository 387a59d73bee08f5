"""Cut points, against SciPy's roots, closed forms and enumeration."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.optimize import brentq

from mixcheck.compare import compare, load
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Gaussian,
    Mixed,
    Mixture,
    NegativeBinomial,
    Poisson,
    StudentT,
)
from mixcheck.em.inference.cut_points import cut_points

pytestmark = pytest.mark.filterwarnings("error")

SPREAD = np.linspace(-10, 10, 50)
COUNTS = np.arange(61)


def normals(weight, mean, sd):
    """Any leading axes are draws."""
    weight, mean, sd = np.broadcast_arrays(*(np.array(x, float) for x in (weight, mean, sd)))
    return {"weight": weight, "mean": mean[..., None], "covariance": sd[..., None, None] ** 2}


def cuts_of(parameters, draws=None, values=SPREAD):
    return cut_points(Mixture.of(values, Gaussian(), len(parameters["weight"])), parameters, draws)


def root(weight, each, low, high, pair=(0, 1)):
    def log_odds(x):
        first, second = (np.log(weight) + each.logpdf(x))[list(pair)]
        return first - second

    return brentq(log_odds, low, high, xtol=1e-14)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (1e-9, 0), (1e3, 1e9)])
def test_one_crossing_in_any_units(unit, origin):
    weight, mean, sd = [0.3, 0.7], np.array([-2, 3]), np.array([1, 1.2])
    parameters = normals(weight, origin + unit * mean, unit * sd)
    (cut,) = cuts_of(parameters, values=origin + unit * SPREAD).cuts
    assert (cut.below, cut.above) == (0, 1)
    assert (cut.em - origin) / unit == approx(root(weight, stats.norm(mean, sd), -2, 3), abs=1e-8)


@pytest.mark.parametrize("width", [1, 1e-4])
def test_a_narrow_component_amid_a_wide_one_has_two(width):
    weight, each = [0.5, 0.5], stats.norm([0, 0.77], [4, width])
    first, second = cuts_of(normals(weight, each.mean(), each.std())).cuts
    assert (first.below, first.above, second.below, second.above) == (0, 1, 1, 0)
    assert [first.em, second.em] == approx([root(weight, each, end, 0.77) for end in (-10, 10)])


def test_a_component_that_is_outweighed_everywhere_has_none():
    found = cuts_of(normals([0.95, 0.05], [0, 0.5], [2, 1]))
    assert (found.cuts, found.never_likeliest) == ([], [1])


def test_a_crossing_under_a_third_component_is_no_cut():
    found = cuts_of(normals([0.49, 0.02, 0.49], [-1, 0, 1], 1))
    assert [(cut.below, cut.above, cut.em) for cut in found.cuts] == [(0, 2, approx(0, abs=1e-9))]
    assert found.never_likeliest == [1]


def test_a_component_that_wins_only_within_one_step_of_the_grid_is_found():
    weight, each = np.array([1, 1.001 * np.exp(-0.5), 1]), stats.norm([-0.93, 0.07, 1.07], 1)
    found = cuts_of(normals(weight / weight.sum(), [-0.93, 0.07, 1.07], 1))
    expected = [root(weight, each, -1, 1, pair) for pair in ((0, 1), (1, 2))]
    assert [cut.em for cut in found.cuts] == approx(expected)


def test_heavy_tails():
    parameters = normals([0.4, 0.6], [-3, 2], 1.5) | {"df": np.array([3.0, 3.0])}
    parameters["scale"] = parameters.pop("covariance")
    (cut,) = cut_points(Mixture.of(SPREAD, StudentT(), 2), parameters).cuts
    assert cut.em == approx(root([0.4, 0.6], stats.t(3, [-3, 2], 1.5), -3, 2))


def test_mixed_columns_of_which_there_is_one():
    mixture = Mixture.of(SPREAD, Mixed({Gaussian(): 0}), 2)
    assert cut_points(mixture, normals(0.5, [1, 3], 1)).cuts[0].em == approx(2)


@pytest.mark.parametrize(
    ("family", "reading", "own", "each"),
    [
        (Poisson(), {}, {"rate": [3, 20]}, stats.poisson([3, 20])),
        (Binomial(), {"trials": 60}, {"p": [0.2, 0.7]}, stats.binom(60, [0.2, 0.7])),
        (
            NegativeBinomial(),
            {},
            {"rate": [20, 20], "dispersion": [1, 0.01]},
            stats.nbinom([1, 100], [1 / 21, 1 / 1.2]),
        ),
        (
            BetaBinomial(),
            {"trials": 60},
            {"p": [0.5, 0.5], "dispersion": [1 / 3, 1 / 41]},
            stats.betabinom(60, [1, 20], [1, 20]),
        ),
    ],
)
def test_counts_are_cut_halfway_between_two(family, reading, own, each):
    mixture = Mixture.of(COUNTS, family, 2, **reading)
    found = cut_points(mixture, mixture.read(own | {"weight": [0.4, 0.6]}))
    labels = ([0.4, 0.6] * each.pmf(COUNTS[:, None])).argmax(axis=1)
    expected = (np.flatnonzero(np.diff(labels)) + 0.5).tolist()
    assert [cut.em for cut in found.cuts] == expected != []


def test_large_counts():
    rates = np.array([1e6, 1.01e6])
    mixture = Mixture.of(np.linspace(9e5, 11e5, 21), Poisson(), 2)
    (cut,) = cut_points(mixture, mixture.read({"rate": rates})).cuts
    assert cut.em == np.floor(np.diff(rates) / np.diff(np.log(rates)))[0] + 0.5


def test_unequal_trials_are_cut_at_their_median():
    mixture = Mixture.of([[0, 0], [0, 0], [1, 10], [18, 21], [9, 100]], Binomial(), 2)
    found = cut_points(mixture, mixture.read({"p": [0.1, 0.9]}))
    assert (found.given, found.cuts[0].em) == ({"trials": 21}, 10.5)


def test_an_interval_is_of_the_draws_that_have_the_cut():
    rng = np.random.default_rng(0)
    means = np.column_stack([rng.normal(-2, 0.5, 300), np.full(300, 2)])
    having, lacking = normals(0.5, means, 1), normals([[0.99, 0.01]] * 100, 0, [2, 1])
    draws = {name: np.concatenate([having[name], lacking[name]]) for name in having}
    (cut,) = cuts_of(normals(0.5, [-2, 2], 1), draws).cuts
    expected = np.quantile(means.mean(axis=1), [0.025, 0.5, 0.975], method="inverted_cdf")
    assert [cut.lower, cut.median, cut.upper] == approx(expected)
    assert cut.share_of_draws == 0.75

    (unseen,) = cuts_of(normals(0.5, [-2, 2], 1), lacking).cuts
    assert unseen.share_of_draws == 0 and np.isnan(unseen.lower)
    (only_theirs,) = cuts_of(normals([0.99, 0.01], 0, [2, 1]), draws).cuts
    assert np.isnan(only_theirs.em) and only_theirs.median == approx(cut.median)


def test_an_interval_may_reach_past_the_data():
    middles = np.linspace(8, 12, 201)
    draws = normals(0.5, middles[:, None] + [-1, 1], 1)
    (cut,) = cuts_of(normals(0.5, [8, 10], 1), draws).cuts
    assert (cut.upper, cut.share_of_draws) == (approx(11.9), 1)


def test_the_json_has_the_roots_of_the_posteriors_draws(tmp_path):
    check = compare("faithful", Gaussian(), 2, columns=["waiting"], draws=200)
    folder = check.save(tmp_path, report=False)
    record = json.loads((folder / "result.json").read_text())["cut_points"]
    drawn = [check.idata["posterior"][name].values.reshape(-1, 2) for name in check.em.parameters]
    roots = [
        root(weight, stats.norm(mean, variance**0.5), *mean)
        for weight, mean, variance in zip(*drawn, strict=True)
    ]
    (cut,) = record["cuts"]
    expected = np.quantile(roots, [0.025, 0.975], method="inverted_cdf")
    assert [cut["lower"], cut["upper"]] == approx(expected, abs=1e-8)
    sides = [[cut["em"] - 1e-6], [cut["em"] + 1e-6]]
    assert check.em.predict(sides).tolist() == [cut["below"], cut["above"]]
    assert record["column"] == "waiting"
    assert load(folder).cut_points.cuts[0] == approx(check.cut_points.cuts[0])


def test_runs_of_the_first_release_have_them_where_they_apply():
    saved = Path(__file__).parents[1] / "saved"
    assert load(saved / "format-1").to_dict()["cut_points"] is None
    counts = load(saved / "format-1-counts")
    assert counts.cut_points.cuts[0].lower <= counts.cut_points.cuts[0].upper
