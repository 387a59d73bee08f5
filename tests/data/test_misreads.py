"""Where input has two readings there is a question, and its answer gives the right values."""

import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pytest import approx

from mixcheck.compare import load, predict
from mixcheck.compare.estimates import read_estimate
from mixcheck.data import EXAMPLES, InputError, observe, read_table
from mixcheck.em import Binomial, Gaussian, Mixture, Poisson, fit
from mixcheck.em.estimators import BinomialMixture

FAITHFUL = pd.read_csv(EXAMPLES["faithful"].path)
DEATHS = pd.read_csv(EXAMPLES["deaths"].path).set_axis(["deaths", "days"], axis=1)
DEAD = np.random.default_rng(0).binomial(100, np.repeat([0.1, 0.3], 100))
ASSAY = pd.DataFrame({"dead": DEAD, "alive": 100 - DEAD})


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-32", "utf-8-sig"])
@pytest.mark.parametrize("names", [("durée", "µg/m³"), ("Größe", "Länge"), ("año", "€")])
def test_text_opens_as_excel_saves_it(saved, encoding, names):
    text = FAITHFUL.set_axis(names, axis=1).to_csv(sep="\t", index=False, lineterminator="\r\n")
    data = observe(saved(text.encode(encoding)))
    assert data.columns == names
    assert_array_equal(data.values, FAITHFUL)


def test_an_accent_may_first_appear_far_down(saved):
    text = "x,who\n" + "1.5,Ann\n2.5,Bob\n" * 50_000 + "3.5,Zoë\n"
    assert read_table(saved(text.encode("cp1252"))).frame["who"].iloc[-1] == "Zoë"


@pytest.mark.parametrize("suffix", ["gz", "GZ", "bz2", "xz", "zip", "zst"])
def test_compressed_text_opens_unless_it_is_cut_short(saved, tmp_path, suffix):
    FAITHFUL.to_csv(path := tmp_path / f"data.csv.{suffix}", index=False)
    assert_array_equal(observe(path).values, FAITHFUL)
    with pytest.raises(InputError, match=r"Can't read|empty"):
        observe(saved(path.read_bytes()[:-30], path.name))


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (FAITHFUL.to_parquet(), "parquet"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "image/png"),
        (gzip.compress(b"1\n2\n"), "gzip"),
        (FAITHFUL.to_numpy().tobytes(), "octet-stream"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_file_is_refused_as_what_it_is(saved, content, kind):
    with pytest.raises(InputError, match=f"binary file.*{kind}") as refusal:
        observe(saved(content))
    assert "--encoding" not in str(refusal.value)


def test_parquet_whose_index_is_also_a_column(tmp_path):
    FAITHFUL.set_index("waiting", drop=False).to_parquet(tmp_path / "both.parquet")
    FAITHFUL.set_index("eruptions").to_parquet(tmp_path / "index.parquet")
    for name in ("both", "index"):
        assert_array_equal(observe(tmp_path / f"{name}.parquet").values, FAITHFUL)


@pytest.mark.parametrize(
    "text",
    [
        'x, note, y\n0.5, "dry, warm", 7\n1.25,  "wet", 9\n',
        '"x", "y"\n"0.5", "7"\n"1.25", "9"\n',
        "x\ty\n14\t0.5\t7\n3\t1.25\t9\n",
        "x y\nMazda 0.5 7\nFiat 1.25 9\n",
    ],
)
def test_spaced_quotes_and_row_names(saved, text):
    data = observe(saved(text))
    assert (data.columns, data.values.tolist()) == (("x", "y"), [[0.5, 7], [1.25, 9]])


@pytest.mark.parametrize("decimal", [None, ","])
def test_a_number_cell_stays_a_number_among_decimal_commas(tmp_path, decimal):
    rows = [[3.612, "1.201,5"], [1.853, "2,5"], ["4,5", 1.125]]
    book = openpyxl.Workbook()
    for row in [["x", "y"], *rows]:
        book.active.append(row)
    book.save(tmp_path / "data.xlsx")
    for source in (tmp_path / "data.xlsx", pd.DataFrame(rows)):
        values = observe(
            source, decimal=None if isinstance(source, pd.DataFrame) else decimal
        ).values
        assert values.tolist() == [[3.612, 1201.5], [1.853, 2.5], [4.5, 1.125]]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, 99), st.integers(1, 4), st.sampled_from([(0.5, 0.1), (3, 1), (170, 10)]))
def test_a_bare_column_of_decimal_commas_is_never_two(tmp_path_factory, seed, digits, normal):
    values = np.random.default_rng(seed).normal(*normal, 100).round(digits)
    path = tmp_path_factory.mktemp("commas") / "data.csv"
    path.write_text("".join(f"{value:.{digits}f}\n".replace(".", ",") for value in values))
    with pytest.raises(InputError, match=r"--decimal ','.*--separator ','"):
        observe(path)
    assert_array_equal(observe(path, decimal=",").values[:, 0], values)
    assert observe(path, separator=",", columns=[1, 2]).values.shape == (100, 2)


def test_bare_heads_and_tosses_are_two_columns(saved):
    assert observe(saved("5,10\n9,12\n5,11\n")).values.tolist() == [[5, 10], [9, 12], [5, 11]]


@pytest.mark.parametrize(
    "table",
    [DEATHS, DEATHS[::-1], DEATHS[["days", "deaths"]], DEATHS.drop(8), DEATHS / [2, 1] + [0.25, 0]],
)
def test_a_frequency_table_is_asked_about(table):
    with pytest.raises(InputError, match="--counts days"):
        observe(table)
    data = observe(table, counts="days")
    assert (data.columns, data.n_obs) == (("deaths",), table["days"].sum())
    assert "'days' says how often" in data.account[1]


def test_the_answer_to_a_frequency_table_gives_hasselblads_rates():
    rates = fit(DEATHS, Poisson(), 2, counts="days").parameters["rate"]
    assert rates == approx([1.256, 2.663], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("uniqueid", np.random.default_rng(0).integers(1000, 1050, 272)),
        ("household", np.sort(np.random.default_rng(0).integers(1000, 1050, 272))),
    ],
)
def test_a_likely_id_is_asked_about(name, labels):
    frame = pd.concat([pd.Series(labels, name=name), FAITHFUL], axis=1)
    with pytest.raises(InputError, match=f"'{name}' may be an id.*--columns eruptions,waiting;"):
        observe(frame)
    assert observe(frame, columns=frame.columns).columns == tuple(frame)


def test_measurements_are_not_taken_for_ids():
    assert observe(FAITHFUL.rename(columns={"waiting": "lipid"})).columns == ("eruptions", "lipid")
    assert observe(FAITHFUL.sort_values("waiting")).columns == tuple(FAITHFUL)


def test_a_second_count_is_asked_about_and_either_answer_is_kept(tmp_path):
    with pytest.raises(InputError, match=r"--failures alive.*--trials alive"):
        fit(ASSAY, Binomial(), 2)
    result = fit(ASSAY[["alive", "dead"]], Binomial(), 2, failures="Alive")
    assert result.parameters["p"] == approx([0.1, 0.3], abs=0.01)
    assert "'dead' successes out of 'dead' + 'alive' trials" in repr(result)
    out_of_alive = fit(ASSAY, Binomial(), 2, trials="alive")
    assert_array_equal(out_of_alive.data.values, ASSAY)
    assert "'dead' successes out of 'alive' trials" in repr(out_of_alive)
    for made in (result, out_of_alive):
        again = load(made.save(tmp_path))
        assert again.data.account == made.data.account
        assert predict(again, ASSAY)["probability_1"].tolist() == approx(
            made.responsibilities[:, 1]
        )
        assert_array_equal(again.predict(again.data), made.labels)


def test_new_rows_may_give_trials_where_the_fit_had_failures():
    result = fit(ASSAY, Binomial(), 2, failures="alive")
    new = pd.DataFrame({"dead": [10, 10], "trials": [100, 30]})
    assert predict(result, new)["component"].tolist() == [0, 1]
    with pytest.raises(InputError, match="No column is named"):  # are these failures, or trials?
        result.predict([[10, 90]])


@pytest.mark.parametrize(
    "X",
    [
        np.column_stack([DEAD, DEAD + 50]),
        pd.DataFrame({"dead": DEAD, "Total": DEAD + 50}),
        pd.DataFrame({"tosses": DEAD + 50, "heads": DEAD}),
        pd.DataFrame({"dead": DEAD, "exposed": 100}),
    ],
)
def test_plain_trials_need_no_answer(X):
    data = fit(X, Binomial(), 1).data
    assert_array_equal(data.values[:, 0], DEAD)
    assert "successes out of" in data.account[1]


def test_an_estimator_asks_too():
    with pytest.raises(InputError, match="failures alive"):
        BinomialMixture(2).fit(ASSAY)
    model = BinomialMixture(2, failures="alive", random_state=0).fit(ASSAY)
    assert model.p_ == approx([0.1, 0.3], abs=0.01)
    assert_array_equal(model.predict(ASSAY), model.result_.labels)
    assert (model.sample(50).values.sum(axis=1) == 100).all()


@pytest.mark.parametrize("option", [{"trials": 90}, {"trials": "waiting"}, {"failures": "waiting"}])
def test_a_gaussian_has_no_trials(option):
    with pytest.raises(InputError, match="no --trials"):
        predict(fit(FAITHFUL, Gaussian(), 2), FAITHFUL, **option)
    with pytest.raises(InputError, match="--trials"):
        fit(FAITHFUL, Gaussian(), 2, **option)


@pytest.mark.parametrize(
    ("column", "code"), [("waiting", -999), ("waiting", 999.9), ("eruptions", 99), ("waiting", -9)]
)
def test_a_missing_value_code_is_named_and_can_be_declared(column, code):
    frame = FAITHFUL.astype(float)
    frame.loc[[3, 50, 90], column] = code
    with pytest.raises(InputError, match=f"'{column}' at rows 3, 50, 90.*--missing {code};"):
        observe(frame)
    assert f"--missing {code};" in observe(frame.to_numpy()).notes[0]
    data = observe(frame, missing=code, drop_missing=True)
    assert_array_equal(data.values, FAITHFUL.drop([3, 50, 90]))
    assert_array_equal(observe(frame, missing="none").values, frame)


def test_a_real_99_is_no_code():
    scores = np.random.default_rng(0).integers(40, 100, 500)
    assert scores.max() == 99 and observe(pd.DataFrame({"score": scores})).notes == ()
    assert observe(pd.DataFrame({"waiting": [54, 99]})).notes == ()


def test_words_for_missing(saved):
    path = saved("x,y\n1.5,2\n2.5,n.d.\n3.5,#NULL!\n-999.0,1\n0.5,7\n")
    with pytest.raises(InputError, match=r"'n\.d\.'.*--missing"):
        observe(path)
    assert observe(path, missing=["N.D.", -999], drop_missing=True).lines.tolist() == [2, 6]


@pytest.mark.parametrize("make", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame])
def test_any_dataframe_is_read_by_name(make):
    swapped = make({"waiting": FAITHFUL["waiting"], "who": ["a"] * 272, **FAITHFUL[["eruptions"]]})
    result = fit(FAITHFUL, Gaussian(), 2)
    assert_array_equal(result.predict(swapped), result.labels)
    assert_array_equal(predict(result, swapped)["component"], result.labels)
    assert_array_equal(observe(swapped, columns=["eruptions", "waiting"]).values, FAITHFUL)
    with pytest.raises(InputError, match="No column is named 'a'"):
        observe(swapped, columns=["a", "b", "c"])


def test_a_series_keeps_its_name():
    assert observe(pl.Series("age", [1.5, 2])).columns == ("age",)
    assert observe(pa.chunked_array([[1.5, 2]])).columns == ("x0",)


def test_an_estimates_columns_match_in_any_case():
    theirs = fit(FAITHFUL.rename(columns={"waiting": "Waiting"}), Gaussian(), 2)
    given = read_estimate(theirs, Mixture.of(FAITHFUL, Gaussian(), 2))
    assert given.log_likelihood == approx(-1130.264, abs=1e-3)
    swapped = FAITHFUL[["waiting", "eruptions"]].rename(columns=str.upper)
    with pytest.raises(InputError, match="same order"):
        read_estimate(theirs, Mixture.of(swapped, Gaussian(), 2))


def test_arrow_is_given_no_python_memory(saved):
    """Its threads outlive the read, and abort the process if they free such memory at exit."""
    code = (
        "import sys, pyarrow.csv as csv; read = csv.read_csv\n"
        "def spy(text, reading, parsing, *more):\n"
        "    print(text.is_mutable, parsing.invalid_row_handler)  # a view of bytes is not\n"
        "    return read(text, reading, parsing, *more)\n"
        "csv.read_csv = spy\n"
        "from mixcheck.data import observe; observe(sys.argv[1])"
    )
    path = saved("x,y\n1.5,2\n# a comment\n2.5,7\n")
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert set(printed.splitlines()) == {"True None"}
