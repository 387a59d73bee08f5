"""Files as people save them give the clean file's numbers, or a message that names the cause."""

import csv
import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mixcheck.data import InputError, observe, read_table, write_csv

CASES = Path(__file__).parents[1] / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
ROWS = [[0.5, 7], [1.25, 9], [-3.5, 4]]
BODY = "0.5,7\n1.25,9\n-3.5,4\n"
CLEAN = "x,y\n" + BODY
seeded = settings(derandomize=True, max_examples=60, deadline=None)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("reading") / "data.csv"

    def save(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        (CLEAN, [2, 3, 4]),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), [2, 3, 4]),
        (CLEAN.replace("\n", "\r").strip(), [2, 3, 4]),
        (CLEAN.replace(",", "\t"), [2, 3, 4]),
        (CLEAN.replace(",", " , "), [2, 3, 4]),
        (CLEAN.replace("\n", ",\n"), [2, 3, 4]),
        ("x,y\n" + BODY.replace("\n", ",\n"), [2, 3, 4]),
        (CLEAN.replace(",", ";").replace(".", ","), [2, 3, 4]),
        (CLEAN.replace(",", " ").replace(".", ","), [2, 3, 4]),
        ('x,y\n"0,5",7\n"1,25",9\n"-3,5",4\n', [2, 3, 4]),
        ("    x   y\n  0.5   7 \n 1.25\t9\n −3.5   4", [2, 3, 4]),
        ("# made by hand\n# x y\n" + BODY.replace(",", " "), [3, 4, 5]),
        ("Results, 2024 survey\n\n" + CLEAN, [4, 5, 6]),
        ("Results,\nRows,3\n" + CLEAN, [4, 5, 6]),
        ("x,y\n(cm),(m2)\n" + BODY, [3, 4, 5]),
        ("x,y\n0.5,7\n\n1.25,9\n  \n,\n-3.5,4\n\n", [2, 4, 7]),
        (",x,y\n4,0.5,7\n0,1.25,9\n9,-3.5,4\n", [2, 3, 4]),
        ('"x" "y"\n"1" 0.5 7\n"2" 1.25 9\n"3" -3.5 4\n', [2, 3, 4]),
        ("x y\n1 0.5 7\n2 1.25 9\n3 -3.5 4\n", [2, 3, 4]),
        ("x\tno data\ty\n" + BODY.replace(",", "\t\t"), [2, 3, 4]),
        ("编号,x,y,好瓜\n1,0.5,7,是\n2,1.25,9,否\n5,-3.5,4,是\n", [2, 3, 4]),
        ('x,y,note\n0.5,7,"a\nb"\n \n1.25,9,c;d\n-3.5,4,\n', [2, 5, 6]),
        ("x,y,code\n0.5,7,007\n1.25,9,120\n-3.5,4,031\n", [2, 3, 4]),
    ],
)
def test_a_saved_file_reads_like_the_clean_one(saved, text, lines):
    for source in (saved(text), read_table(saved(text))):
        data = observe(source)
        assert (data.columns, data.lines.tolist()) == (("x", "y"), lines)
        assert data.values.tolist() == ROWS


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "empty"),
        ("x,y\n", {}, "no rows"),
        ("x,y", {}, "no rows"),
        ("name\nAda\nBob\n", {}, "No column is left.*text"),
        ("n,mass\n1,3 kg\n2,5 kg\n3,4 kg\n", {}, "No column is left"),
        (CLEAN + "1.O,3\n", {"drop_missing": True}, "'1.O' in column 'x' at line 5"),
        ("x,y\nabc,3\n" + BODY, {}, "'abc' in column 'x' at line 2"),
        ("abc,3\n" + BODY, {}, "'abc'.*line 1"),
        ("x\nabc\n1.5\n2.5\n", {}, "line 2.*'abc'"),
        ("1.5x\n1.5\n2.5\n", {}, "Line 1.*mistyped"),
        (CLEAN + CLEAN, {}, "'x' in column 'x' at line 5"),
        (CLEAN + "inf,1\n", {}, "Infinite.*line 5"),
        (CLEAN + "\n1,2,3\n", {}, "Line 6 should have 2 cells"),
        ('x,note\n1.5,a\n2.5,"b\n3.5,c\n4.5,d\n', {}, "quote at line 3"),
        ("x;y\n1,5;2\n2,5;3\n1.234;4\n", {}, "'1.234'.*line 4.*--decimal"),
        ("x\ty\n1,234\t2\n5,678\t3\n", {}, "'1,234'.*--decimal"),
        ("x\n3,6\n1,8\n", {}, "--decimal"),
        ("x\n1,6\n2,8\n4,1\n", {}, "--decimal"),
        ("x,y\n1,5,2\n3,5,4\n7,5,1\n", {}, "--decimal"),
        ("0,1\n0.5,0.7\n0.2,0.1\n", {}, "--header 1.*--header 0"),
        ("name,x\na,1.5\nb,2\nTotal,3.5\n", {}, "'Total' at line 4"),
        ("x,y\n" + BODY * 2 + "-3.5,40\n", {}, "line 8, is the total"),
        ("x,Freq\n" + BODY, {}, "--counts Freq.*--columns"),
        (BODY, {"columns": ["1", "3"]}, "No column is named '3'"),
        (CLEAN, {"columns": ["a", "b"]}, "The columns are 'x', 'y'"),
        (CLEAN, {"header": 9}, "--header"),
        (CLEAN, {"header": -1}, "--header"),
        (CLEAN, {"sheet": "a"}, "--sheet"),
        (CLEAN, {"decimal": ";"}, "--decimal"),
        (CLEAN, {"separator": "::"}, "--separator"),
        (CLEAN, {"encoding": "klingon"}, "--encoding"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(saved, text, options, message):
    with pytest.raises(InputError, match=message):
        observe(saved(text), **options)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("x\n3,6\n1,8\n", {"decimal": ","}, [[3.6], [1.8]]),
        ("x;y\n1.234;2,5\n", {"decimal": ","}, [[1234, 2.5]]),
        ("x\ty\n1,234\t2.5\n", {"decimal": "."}, [[1234, 2.5]]),
        ("x;y\n1.234,5;2 000\n", {}, [[1234.5, 2000]]),
        ("2019,2020\n" + BODY, {"header": 1}, ROWS),
        ("size,size\n" + CLEAN, {"header": 2}, ROWS),
        ("x,y\ncm,kg\n" + BODY, {"header": 1}, ROWS),
        ("Title\n" + BODY, {"header": 0}, ROWS),
        (",0,1\n0,0.5,7\n1,1.25,9\n2,-3.5,4\n", {}, ROWS),
        (CLEAN.replace(",", ":"), {"separator": ":"}, ROWS),
        (BODY, {}, ROWS),
        (BODY, {"columns": [2]}, [[7], [9], [4]]),
        (BODY, {"columns": ["density", "sugar"]}, ROWS),
        ("x,count\n" + BODY, {"columns": ["x", "count"]}, ROWS),
        ("x\n1\n2\n3\n", {}, [[1], [2], [3]]),
        ("k,n,f\n0,2,5\n1,2,8\n2,2,3\n", {"counts": "f"}, [[0, 2], [1, 2], [2, 2]]),
        ("r,x,f\n1,4,5\n2,9,8\n3,2,3\n", {"counts": "f"}, [[4], [9], [2]]),
        ("successes,n\n1,5\n2,5\n3,9\n", {}, [[1, 5], [2, 5], [3, 9]]),
    ],
)
def test_options_and_context_settle_the_reading(saved, text, options, values):
    assert observe(saved(text), **options).values.tolist() == values


@pytest.mark.parametrize(
    ("names", "encoding"), [(("密度", "含糖率"), "gb18030"), (("výška", "šířka"), "cp1250")]
)
def test_another_code_page_is_never_misread_without_a_word(saved, names, encoding):
    path = saved(",".join(names) + "\n" + BODY, encoding)
    guessed, named = observe(path), observe(path, encoding=encoding)
    assert guessed.values.tolist() == named.values.tolist()
    assert "--encoding" in guessed.notes[0]
    assert named.columns == names
    assert not any("--encoding" in note for note in named.notes)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert observe("-").values.tolist() == ROWS


@pytest.mark.parametrize("name", sorted(EXPECTED.keys() - {"blank-cells.csv"}))
def test_the_hard_cases_read_exactly(name):
    counts = EXPECTED[name].get("counts")
    data = observe(CASES / name, counts=counts)
    cells = np.column_stack([data.values, data.counts]) if counts else data.values
    assert_array_equal(cells, np.loadtxt(CASES / name, delimiter=",", skiprows=1, ndmin=2))


def test_every_blank_cell_is_kept_or_dropped():
    cells = np.genfromtxt(CASES / "blank-cells.csv", delimiter=",", skip_header=1)
    assert_array_equal(observe(CASES / "blank-cells.csv").values, cells)
    lines = 2 + np.flatnonzero(np.isnan(cells).any(axis=1))
    data = observe(CASES / "blank-cells.csv", drop_missing=True)
    assert set(range(2, 302)) - set(data.lines) == set(lines)
    assert "Dropped 24 of 300 rows" in data.notes[0]


@pytest.mark.parametrize("fault", ["1.5,oops", "1.5,2,3"])
def test_a_fault_deep_in_a_long_file_is_found(saved, fault):
    with pytest.raises(InputError, match=r"[Ll]ine 300003\b"):
        observe(saved("x,y\n" + BODY * 100_000 + f"\n{fault}\n" + BODY))


def test_a_missing_cell_deep_in_a_long_file_is_found(saved):
    data = observe(saved("x,y\n" + BODY * 100_000 + "\n1.5,\n" + BODY))
    assert data.lines[np.isnan(data.values[:, 1])].tolist() == [300003]


def test_a_workbook_reads_like_text(tmp_path):
    path, frame = tmp_path / "data.XLSX", pd.DataFrame(ROWS, columns=["x", "y"])
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        frame.to_excel(book, sheet_name="May", startrow=2, startcol=1)
        (frame / 4).to_excel(book, sheet_name="June")
    with pytest.raises(InputError, match="'May', 'June' with --sheet"):
        observe(path)
    data = observe(path, sheet="may")
    assert (data.values.tolist(), data.lines.tolist()) == (ROWS, [4, 5, 6])


def test_excel_without_its_extra_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    (tmp_path / "data.xlsx").touch()
    with pytest.raises(InputError, match=r'pip install "\.\[excel\]"'):
        observe(tmp_path / "data.xlsx")


def test_parquet(tmp_path):
    pd.DataFrame(ROWS, columns=["x", "y"]).assign(name="a").to_parquet(tmp_path / "data.parquet")
    assert observe(tmp_path / "data.parquet").values.tolist() == ROWS


@pytest.mark.parametrize("name", ["data.parquet", "data.xlsx", "."])
def test_a_damaged_file_or_a_folder_is_refused(tmp_path, name):
    if name != ".":
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match="Can't read"):
        observe(tmp_path / name)


def test_a_table_keeps_cells_as_written_and_rows_identified(saved):
    table = read_table(saved("id,X\n007,1.50\n008,\n009,2.0\n"))
    data = observe(table, columns=["x"], drop_missing=True)
    assert table.frame.iloc[data.kept].to_numpy().tolist() == [["007", "1.50"], ["009", "2.0"]]
    assert data.lines.tolist() == [2, 4]


def written(frame):
    stream = io.StringIO()
    write_csv(frame, stream)
    return list(csv.reader(io.StringIO(stream.getvalue(), newline="")))


def test_written_text_is_never_a_formula():
    cells = ["=1+1", " @SUM(A1)", "-2+3", "\tx", "-1.50", "007", 'a,"b"\nc', None]
    rows = written(pd.DataFrame({"+name": cells, "x": -0.1}))
    safe = ["'+name", "'=1+1", "' @SUM(A1)", "'-2+3", "'\tx", *cells[4:7], ""]
    assert rows == [[cell, "-0.1" if row else "x"] for row, cell in enumerate(safe)]


def test_a_table_read_in_pieces_is_written_whole(saved, tmp_path):
    text = "x,y\n" + BODY * 100_000
    write_csv(read_table(saved(text)).frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text


@seeded
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1),
    marks=st.sampled_from([",.", "\t.", " .", ";.", ";,", "\t,"]),
    above=st.sampled_from(["", "\n", "A title\n\n"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_floats_come_back_exactly(saved, rows, marks, above, line_end):
    separator, decimal = marks
    body = "".join(f"{x:.17e}{separator}{y:.17e}\n".replace(".", decimal) for x, y in rows)
    path = saved(f"{above}x{separator}y\n{body}".replace("\n", line_end))
    data = observe(path, columns=["x", "y"], counts=np.ones(len(rows)))
    assert_array_equal(data.values, rows)
    assert data.lines[0] == above.count("\n") + 2


@settings(seeded, max_examples=300)
@given(st.lists(st.sampled_from([*'01x,;. \t"#-\r密', "\n", "\n", "2.5", "nan", "inf"])))
def test_any_text_gives_finite_numbers_and_gaps_or_a_one_line_refusal(saved, pieces):
    path = saved("".join(pieces))
    try:
        assert not np.isinf(observe(path).values).any()
        assert np.isfinite(observe(path, drop_missing=True).values).all()
    except InputError as error:
        assert len(str(error).splitlines()) == 1
