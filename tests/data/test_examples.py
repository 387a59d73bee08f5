"""The data sets that ship, and the simulated bag of coins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mixcheck.data import EXAMPLES, InputError, bag_of_coins, observe, read_table

SHAPES = {
    "coins": (3000, ("successes", "trials")),
    "watermelon": (30, ("density", "sugar")),
    "two-coins": (5, ("successes", "trials")),
    "saxony": (6115, ("successes", "trials")),
    "deaths": (1096, ("deaths",)),
    "faithful": (272, ("eruptions", "waiting")),
    "iris": (150, ("sepal_length", "sepal_width", "petal_length", "petal_width")),
    "galaxies": (82, ("velocity",)),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_loads_whole_by_name(name):
    data = observe(name)
    assert (data.n_obs, data.columns) == SHAPES[name]
    assert (data.source, data.notes) == (name, ())
    assert len(read_table(name).frame) == len(data.values)


def test_a_file_wins_over_an_example_but_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "deaths").write_text("x\n1.5\n2.5\n")
    (tmp_path / "iris").mkdir()
    assert observe("deaths").columns == ("x",)
    assert observe("iris").n_obs == 150


def test_an_unknown_name_lists_the_examples():
    with pytest.raises(InputError, match=r"'melon'.*watermelon"):
        observe("melon")


def test_the_coins_example_exposes_its_truth():
    bag = EXAMPLES["coins"].bag
    assert_array_equal(bag.observations.values, observe("coins").values)
    assert_allclose(bag.truth["p"], [0.25, 0.5, 0.75])
    assert EXAMPLES["iris"].bag is None


@pytest.mark.parametrize("given", [{}, {"p": (0.9, 0.1), "weight": (3, 1)}])
def test_tosses_follow_the_truth(given):
    bag = bag_of_coins(1, rows=30_000, **given)
    heads, tosses = bag.observations.values.T
    assert np.all(np.diff(bag.truth["p"]) > 0)
    assert_allclose(np.bincount(bag.labels) / 30_000, bag.truth["weight"], atol=0.01)
    rates = np.bincount(bag.labels, heads) / np.bincount(bag.labels, tosses)
    assert_allclose(rates, bag.truth["p"], atol=0.01)
    assert tosses.mean() == pytest.approx(50, abs=0.2)


def test_weights_stay_with_their_coins():
    assert_allclose(bag_of_coins(0, p=(0.9, 0.1), weight=(3, 1)).truth["weight"], [0.25, 0.75])


@pytest.mark.parametrize(
    "given", [{"p": (0.5, 2)}, {"p": (0.5,), "weight": (1, 1)}, {"weight": (-1, 2)}, {"rows": 0}]
)
def test_an_impossible_bag_is_refused(given):
    with pytest.raises(InputError):
        bag_of_coins(0, **given)
