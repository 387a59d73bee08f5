"""Observations from arrays, DataFrames and other observations."""

import subprocess
import sys
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

from mixcheck.data import InputError, observe, read_table, silence
from mixcheck.data.progress import announce

ROWS = np.array([[1.5, 7.0], [0.5, 9.0], [4.0, 2.0]])


def test_a_float64_array_is_not_copied():
    data = observe(ROWS)
    assert data.values is ROWS
    assert data.columns == ("x0", "x1")
    assert observe(data) is data


def test_arrays_do_not_import_pandas():
    code = "import sys, mixcheck.data as d; d.observe([1, 2]); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(max_dims=2),
        elements={"allow_nan": False, "allow_infinity": False},
    )
)
def test_every_numeric_dtype_and_order_gives_float64_rows(array):
    values = observe(np.asfortranarray(array)).values
    assert values.dtype == np.float64 and values.flags.c_contiguous
    assert_array_equal(values, array.astype(float).reshape(len(array), -1))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2], [3]], {}, "different lengths"),
        (np.ones((2, 2, 2)), {}, "Reshape"),
        ([], {}, "nothing to fit"),
        (np.ones((3, 0)), {}, "nothing to fit"),
        (pd.DataFrame(), {}, "nothing to fit"),
        ([1j, 2], {}, "complex"),
        (["a", "b"], {}, "real numbers"),
        ({"x": [1, 2]}, {}, "not dict"),
        (np.ones((2, 201)), {}, "limit of 200"),
        ([1, 2, 3], {"counts": [1, np.nan, 1]}, "Missing counts.*row 1"),
        ([1, -np.inf, np.nan], {"drop_missing": True}, "Infinite.*row 1"),
        ([np.nan], {"drop_missing": True}, "No row is complete"),
        (ROWS, {"counts": [1, 2]}, "each of the 3 rows"),
        (ROWS, {"counts": [1, -2, 0.5]}, "rows 1, 2"),
        (ROWS, {"counts": [0, 0, 0]}, "count is 0"),
        (ROWS, {"counts": "x1", "columns": ["x1"]}, "both"),
        (ROWS, {"columns": ["y"]}, "No column is named 'y'"),
        (ROWS, {"columns": ["x0", "X0"]}, "twice"),
        (ROWS, {"columns": []}, "empty"),
        (ROWS, {"trials": 2.5}, "--trials"),
        (ROWS, {"decimal": ","}, "--decimal doesn't apply"),
        ("two-coins", {"trials": 10}, "already have a column 'trials'"),
        (pd.DataFrame({"x": [1.5, "2..5", 3]}), {}, r"'2\.\.5' in column 'x' at row 1"),
        (pd.DataFrame(ROWS, columns=["x", "x"]), {}, "named 'x'"),
    ],
)
def test_bad_input_is_refused_by_name(X, options, message):
    with pytest.raises(InputError, match=message):
        observe(X, **options)


def test_a_misspelt_option_is_an_error():
    with pytest.raises(TypeError, match="colums"):
        observe(ROWS, colums=["x0"])


def test_zero_counts_are_kept_and_trials_come_last():
    data = observe([3, 4, 5], counts=[2, 0, 1], trials=12)
    assert (data.columns, data.n_obs) == (("x0", "trials"), 3)
    assert_array_equal(data.values, [[3, 12], [4, 12], [5, 12]])


def test_rows_keep_their_numbers_when_others_are_dropped():
    data = observe([1, np.nan, 3, 4], counts=[1, 5, np.nan, 2], drop_missing=True)
    assert_array_equal(data.counts, [1, 2])
    assert_array_equal(data.kept, [0, 3])
    assert data.where(1) == "row 3"
    assert "Dropped 2 of 4 rows" in data.notes[0]


def test_options_apply_to_observations_or_are_refused():
    data = observe(observe("saxony"), columns=["Successes"], trials=12)
    assert_array_equal(data.values, observe("saxony").values)
    assert data.n_obs == 6115
    with pytest.raises(InputError, match="already have counts"):
        observe(data, counts=np.ones(13))


def test_a_frame_gives_its_measurements_and_says_what_it_left_out():
    frame = pd.DataFrame(ROWS, columns=["x", "y"]).assign(
        name=list("abc"),
        patient_id=[17, 4, 99],
        n=[1, 2, 3],
        day=pd.date_range("2020-01-01", periods=3),
        ill=[True, False, True],
    )
    data = observe(frame)
    assert_array_equal(data.values, ROWS)
    assert all(f"'{name}'" in " ".join(data.notes) for name in frame.columns[2:])
    assert observe(frame, columns=[" N", "x"]).columns == ("n", "x")


def test_a_series_is_one_column():
    assert observe(pd.Series([1, 2, 3], name="age")).columns == ("age",)
    assert observe(pd.Series([1, 2, 3])).columns == ("x0",)


@pytest.mark.parametrize("X", [ROWS, pd.DataFrame(ROWS), read_table(ROWS)])
def test_nameless_columns_match_by_position(X):
    data = observe(X, columns=["density", "sugar"])
    assert data.columns == ("density", "sugar")
    assert_array_equal(data.values, ROWS)
    assert_array_equal(observe(X, columns=["x1", "x0"]).values, ROWS[:, ::-1])


def test_an_error_says_how_python_spells_the_options_that_it_names():
    with pytest.raises(InputError, match=r"--drop-missing is drop_missing=True\)$") as caught:
        observe([1, 2, 3], counts=[1, np.nan, 1])
    assert "In Python" not in caught.value.message
    assert len(observe([1, 2, 3], counts=[1, np.nan, 1], drop_missing=True).values) == 2


@pytest.mark.parametrize(
    "X",
    [
        [1, None, 3],
        np.ma.masked_equal([1, 2, 3], 2),
        pd.DataFrame({"x": pd.array([1, None, 3], dtype="Int64")}),
    ],
)
def test_a_missing_cell_is_kept_as_nan_and_counted(X):
    data = observe(X)
    assert_array_equal(data.values, [[1], [np.nan], [3]])
    assert "Missing cells: 1 of 3" in data.remarks[0]
    assert "missing at random" in data.remarks[0]


def test_silence_leaves_other_threads_alone(capsys):
    with silence():
        announce("ours")
        (other := Thread(target=announce, args=["theirs"])).start()
        other.join()
    assert capsys.readouterr().err == "theirs\n"


def test_observations_that_have_gaps_can_still_drop_them():
    with_a_gap = observe([[1.0, 2.0], [3.0, np.nan], [5.0, 7.0]])
    complete = observe(with_a_gap, drop_missing=True)
    assert complete.values.tolist() == [[1, 2], [5, 7]]
    assert complete.kept.tolist() == [0, 2]
    assert observe(complete, drop_missing=True) is complete


def test_items_can_be_named_by_a_dataframes_own_columns():
    frame = pd.DataFrame({"a": [1, 2, 1], "b": [3, 3, 4], "c": [0.5, 0.1, 0.2]})
    assert observe(frame, categorical=frame.columns[:2]).levels == {
        "a": ("1", "2"),
        "b": ("3", "4"),
    }
