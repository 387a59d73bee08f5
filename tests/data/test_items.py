"""Columns of categories, as users write them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixcheck.data import InputError, observe, read_table

ROWS = [["yes", "None", "18 to 24"], ["no", "Some, or all", "25 to 34"], ["no", "None", "25 to 34"]]
SURVEY = pd.DataFrame(ROWS * 10, columns=["smokes", "sport", "age band"])
LEVELS = {
    "smokes": ("no", "yes"),
    "sport": ("None", "Some, or all"),
    "age band": ("18 to 24", "25 to 34"),
}
CODES = [[1, 0, 0], [0, 1, 1], [0, 0, 1]] * 10


@pytest.fixture
def items(tmp_path):
    def read(text, **options):
        (tmp_path / "items.csv").write_text(text, encoding="utf-8")
        return observe(tmp_path / "items.csv", **{"categorical": True} | options)

    return read


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("index", [False, True])
def test_words_are_read_with_any_separator(items, separator, index):
    data = items(SURVEY.to_csv(sep=separator, index=index))
    assert data.levels == LEVELS
    assert_array_equal(data.values, CODES)


def test_titles_and_headers_are_told_from_answers(items):
    plain = SURVEY.replace({"18 to 24": "young", "25 to 34": "old"}).to_csv(index=False)
    assert items("A survey,,\n\n" + plain).lines[0] == 4
    assert items(plain.partition("\n")[2]).n_obs == 30
    names, _, rows = plain.partition("\n")
    with pytest.raises(InputError, match="--header 2"):
        items(f"{names}\nDo you smoke?,Any sport?,How old?\n{rows}")
    with pytest.raises(InputError, match="--header 1"):
        items("a,b,c\n" + "a,b,c\nb,a,c\nc,c,a\n" * 5)


def test_a_first_row_of_words_among_codes_is_kept(items):
    data = items("q1,q2\nrefused,refused\n" + "1,2\n2,1\n1,1\n" * 5 + "refused,refused\n", header=1)
    assert data.n_obs == 17 and data.levels["q1"] == ("1", "2", "refused")


@pytest.mark.parametrize(
    "convert",
    [lambda frame: frame.astype("category"), pl.from_pandas, np.array, lambda f: f.values.tolist()],
)
def test_frames_and_arrays_of_words(convert):
    data = observe(convert(SURVEY), categorical=True)
    assert list(data.levels.values()) == list(LEVELS.values())
    assert_array_equal(data.values, CODES)
    assert read_table(data).frame.to_numpy().tolist() == ROWS * 10


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([str.upper, str.lower, " {} ".format, str]), min_size=30))
def test_case_and_spaces_make_no_level(spellings):
    respelt = SURVEY.apply(lambda cells: [f(c) for f, c in zip(spellings, cells, strict=False)])
    assert_array_equal(observe(respelt, categorical=True).values, CODES)


@pytest.mark.parametrize(
    ("cells", "levels", "missing"),
    [
        ("Yes;yes ;Yes;no", ("no", "Yes"), 0),
        ("None;no;NA;?;", ("no", "None"), 3),
        ("10;9;1.0;1;NA", ("1", "9", "10"), 1),
        ("01;02;10", ("01", "02", "10"), 0),
        ("0,5;1,5;1,50", ("0.5", "1.5"), 0),
        ("café;café;cafe\u0301;tea", ("café", "tea"), 0),
        ("+;-;-", ("+", "-"), 0),
        ("TRUE;FALSE;true;TRUE", ("FALSE", "TRUE"), 0),
    ],
)
def test_levels_keep_their_labels(items, cells, levels, missing):
    data = items("q;other\n" + "".join(f"{cell};x\n" for cell in cells.split(";")), columns="q")
    assert (data.levels["q"], data.missing_cells[0]) == (levels, missing)


def test_missing_codes_are_labels_and_never_places(items):
    text = "word,code\n" + "a,1\nb,2\nNone,2\nrefused,-99\n" * 5
    with pytest.raises(InputError, match="--missing -99"):
        items(text)
    data = items(text, missing=["Refused", "-99", "0"])
    assert data.levels == {"word": ("a", "b", "None"), "code": ("1", "2")}
    assert "None" in items(text, missing="none").levels["word"]
    assert "None" not in items(text, missing="None").levels["word"]


def test_only_levels_that_are_fitted_are_kept():
    frame = pd.DataFrame({"a": ["x", "y", "secret"], "b": ["u", "v", None]})
    assert observe(frame, categorical=True, drop_missing=True).levels["a"] == ("x", "y")
    assert observe(frame, categorical=True, counts=[2, 1, 0]).levels["a"] == ("x", "y")


def test_ids_names_and_measurements_are_no_items_unless_named():
    people = SURVEY.assign(id=range(30), name=[f"p{i}" for i in range(30)], kg=np.arange(30) / 7)
    data = observe(people, categorical=True)
    assert data.levels == LEVELS and len(data.notes) == 3 and "p1" not in str(data.notes)
    assert len(observe(people, categorical=True, columns=["name"]).levels["name"]) == 30
    assert observe(people, categorical=["sport"]).columns == ("sport", "kg")
    with pytest.raises(InputError, match="101 different values"):
        observe(np.arange(101), categorical=True)


@pytest.mark.parametrize("name", ["Freq", "n"])
def test_a_column_of_frequencies_is_asked_about(name):
    table = pd.DataFrame(ROWS).assign(**{name: [5, 7, 1]})
    with pytest.raises(InputError, match=f"--counts {name}"):
        observe(table, categorical=True)
    assert observe(table, categorical=True, counts=name).n_obs == 13


def test_a_typo_in_a_column_of_numbers_is_still_refused(items):
    with pytest.raises(InputError, match=r"'1\.o' in column 'kg' at line 3"):
        items("q,kg\na,1.5\nb,1.o\na,2.5\nb,0.5\n", categorical=["q"])
