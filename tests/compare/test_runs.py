"""Saving, loading, and labelling new rows."""

import errno
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import CASES

from mixcheck.compare import compare, load, predict, select
from mixcheck.data import InputError, observe
from mixcheck.data.folders import write_run
from mixcheck.em import Binomial, Gaussian, Poisson, fit
from mixcheck.report import render

FORMAT_1 = Path(__file__).parents[1] / "saved" / "format-1"


@pytest.fixture(scope="module")
def check():
    return compare("faithful", Gaussian("tied"), 2, prior={"mean_sd": 3}, draws=200)


def contents(folder):
    return {str(path): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_a_comparison_loads_back_whole(check, tmp_path):
    again = load(check.save(tmp_path / "run"))
    assert {path.name for path in tmp_path.rglob("*.*")} == {
        "result.json",
        "data.npz",
        "posterior.nc",
        "report.html",
    }
    assert (again.verdict, again.findings, again.prior) == (
        check.verdict,
        check.findings,
        check.prior,
    )
    assert again.idata.equals(check.idata) and again.memberships == check.memberships
    for frame in ("table", "optima", "modes"):
        pd.testing.assert_frame_equal(getattr(again, frame), getattr(check, frame))
    assert again.em.responsibilities == approx(check.em.responsibilities)
    assert len(az.summary(az.from_netcdf(tmp_path / "run" / "posterior.nc"))) == 14


def test_the_json_has_the_promised_keys_and_no_nan(tmp_path):
    folder = compare(CASES / "boundary.csv", Binomial(), 3, draws=50).save(tmp_path, report=False)
    record = json.loads((folder / "result.json").read_text(), parse_constant=pytest.fail)
    promised = {
        "": "format family k n_obs columns em findings posterior table verdict",
        "em": "log_likelihood bic n_parameters iterations converged parameters",
        "posterior": "max_r_hat min_ess_bulk divergences",
        "table": "parameter em em_se map mean sd lower upper z r_hat ess_bulk",
    }
    parts = record | {"": record, "table": record["table"][3]}
    assert all(set(keys.split()) <= set(parts[part]) for part, keys in promised.items())
    assert (record["format"], parts["table"]["parameter"], parts["table"]["em_se"]) == (
        2,
        "p[0]",
        None,
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: fit("deaths", Poisson(), 2, start={"rate": [3, 1]}, max_iter=4, accelerate=False),
        lambda: fit("two-coins", Binomial(), 2, held_weights=[0.7, 0.3]),
        lambda: fit(CASES / "far-outlier.csv", Gaussian(), 2),
        lambda: fit(CASES / "tied-values.csv", Gaussian(), 2),
        lambda: fit(CASES / "blank-cells.csv", Gaussian("diag"), 2, drop_missing=True),
    ],
)
def test_a_fit_loads_back_whole(make, tmp_path):
    result = make()
    again = load(result.save(tmp_path))
    assert (again.findings, again.data.notes, again.bic) == (
        result.findings,
        result.data.notes,
        result.bic,
    )
    assert (again.labels == result.labels).all() and len(again.optima) == len(result.optima)
    assert [step["weight"] for step in again.steps] == [
        approx(step["weight"]) for step in result.steps
    ]


def test_the_json_doesnt_depend_on_what_was_read_first(monkeypatch):
    monkeypatch.setattr("mixcheck.em.result.CHEAP_WORK", 0)
    result = fit("faithful", Gaussian(), 2)
    before = result.to_dict()
    assert result.summary()["em_se"].notna().all() and result.to_dict() == before
    assert before["em"]["standard_errors"] is None
    assert compare("faithful", Gaussian(), 2, draws=50).to_dict()["em"]["standard_errors"]


def test_a_selection_loads_back(tmp_path):
    selection = select("deaths", Poisson(), 3)
    pd.testing.assert_frame_equal(
        load(selection.save(tmp_path, report=False)).table, selection.table
    )


def test_a_run_of_format_1_still_opens():
    run = load(FORMAT_1)
    assert run.em.log_likelihood == approx(-1130.26396, abs=1e-5)
    assert run.em.mixture.log_likelihood(run.em.theta) == approx(run.em.log_likelihood)
    assert run.table["mean"]["weight[0]"] == approx(
        float(run.idata["posterior"]["weight"][..., 0].mean())
    )
    assert predict(run, [[2, 50], [4.5, 80]])["posterior_component"].tolist() == [0, 1]
    assert run.verdict in render(run)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("result.json", b"{", "valid JSON"),
        ("result.json", b"[]", "isn't a mixcheck run"),
        ("result.json", b'{"format": 3, "versions": {"mixcheck": "9"}}', "Upgrade"),
        ("result.json", b'{"format": 1, "versions": {"mixcheck": "9"}}', "damaged"),
        ("data.npz", b"PK", "damaged"),
        ("posterior.nc", b"", "damaged"),
    ],
)
def test_a_damaged_run_is_refused(check, tmp_path, file, content, cause):
    (check.save(tmp_path, report=False) / file).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load(tmp_path)


def test_a_default_folder_never_overwrites(check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [check.em.save().name for _ in range(2)] == ["faithful-fit", "faithful-fit-2"]


def test_out_replaces_an_earlier_run_and_nothing_else(check, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    check.save(tmp_path, report=False)
    check.em.save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"notes.txt", "result.json", "data.npz"}


@pytest.mark.parametrize("theirs", ["result.json", "report.html", "posterior.nc"])
def test_someone_elses_file_is_never_replaced(check, tmp_path, theirs):
    (tmp_path / theirs).write_text('{"format": 1}')
    before = contents(tmp_path)
    for target in (tmp_path, tmp_path / theirs, tmp_path / theirs / "inside"):
        with pytest.raises(InputError, match="another --out"):
            check.em.save(target)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
@pytest.mark.parametrize("folder", ["earlier", "new"])
def test_a_failed_save_changes_nothing(check, tmp_path, mishap, folder):
    def fail(path):
        path.write_text("half")
        raise mishap

    check.em.save(tmp_path / "earlier")
    before = contents(tmp_path)
    with pytest.raises(type(mishap)):
        write_run(tmp_path / folder, "", {"result.json": Path.touch, "report.html": fail})
    assert contents(tmp_path) == before


def test_predict_matches_names_and_carries_other_columns(check, tmp_path):
    (tmp_path / "new.csv").write_text(
        "id,Waiting,component,eruptions\n007,80,x,4.5\n008,,y,3\n009,50,z,2\n"
    )
    labelled = predict(check, tmp_path / "new.csv", drop_missing=True)
    assert labelled[["id", "component", "mixcheck_component"]].to_numpy().tolist() == [
        ["007", "x", 1],
        ["009", "z", 0],
    ]
    with pytest.raises(InputError, match="eruptions"):
        predict(check, pd.DataFrame({"waiting": [50], "other": [2]}))


def test_predict_gives_both_fits_probabilities(check):
    labelled = predict(check, "faithful")
    assert labelled["probability_1"].to_numpy() == approx(check.em.responsibilities[:, 1])
    assert labelled["posterior_probability_1"].to_numpy() == approx(
        labelled["probability_1"].to_numpy(), abs=0.1
    )


def test_constant_trials_carry_over_to_new_rows():
    result = fit(pd.DataFrame({"heads": np.repeat([1, 2, 9, 10], 10)}), Binomial(), 2, trials=12)
    assert predict(result, pd.DataFrame({"heads": [0, 11]}))["component"].tolist() == [0, 1]
    assert predict(result, pd.DataFrame({"heads": [11]}), trials=100)["component"].tolist() == [0]


def test_results_show_their_columns_as_text():
    frame = pd.DataFrame({"<b>x": np.random.default_rng(0).poisson(3, 50), "note": "a"})
    for run in (
        fit(frame, Poisson(), 1),
        compare(frame, Poisson(), 1),
        select(frame, Poisson(), 2),
    ):
        assert "Columns used: <b>x." in repr(run) and "Left out column 'note'" in repr(run)
        assert "<table" in run._repr_html_() and "<b>x" not in run._repr_html_()


def test_a_users_file_beside_a_run_is_left_alone(check, tmp_path):
    check.em.save(tmp_path)
    for name in ("report.html", "posterior.nc"):
        (tmp_path / name).write_text("mine")
    check.em.save(tmp_path)
    with pytest.raises(InputError, match=r"posterior\.nc.*another --out"):
        check.save(tmp_path, report=False)
    assert [(tmp_path / name).read_text() for name in ("report.html", "posterior.nc")] == [
        "mine"
    ] * 2


def test_an_edited_report_is_the_users(check, tmp_path):
    page = check.save(tmp_path) / "report.html"
    page.write_bytes(edited := page.read_bytes() + b"<p>My remarks</p>")
    check.save(tmp_path, report=False)
    assert page.read_bytes() == edited


@pytest.mark.parametrize("page", ["mine", "<title>faithful · mixcheck</title>"])
def test_a_run_of_the_first_release_is_replaced_but_for_the_users_files(check, tmp_path, page):
    folder = shutil.copytree(FORMAT_1, tmp_path / "run")
    (folder / "report.html").write_text(page, encoding="utf-8")
    left = {path.name for path in check.em.save(folder).iterdir()} - {"result.json", "data.npz"}
    assert left == ({"report.html"} if page == "mine" else set())


def test_a_run_of_the_first_release_keeps_the_trials_that_it_had(tmp_path):
    frame = pd.DataFrame({"dead": [1, 2, 9, 8], "alive": [10, 11, 10, 12]})
    path = fit(frame, Binomial(), 2, trials="alive").save(tmp_path) / "result.json"
    record = json.loads(path.read_text())
    added = ("files", "failures", "counted_by")
    path.write_text(json.dumps({key: record[key] for key in record if key not in added}))
    assert predict(tmp_path, frame)["component"].tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("name", ["posterior.nc", "data.npz"])
def test_a_file_that_doesnt_belong_is_named(check, tmp_path, name):
    other = compare(observe("faithful").values + 1, Gaussian("tied"), 2, draws=50)
    path = check.save(tmp_path / "run", report=False) / name
    flipped = bytearray(path.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    for content in (flipped, (other.save(tmp_path / "other", report=False) / name).read_bytes()):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"{name} doesn't belong"):
            predict(tmp_path / "run", "faithful")


def test_runs_that_save_at_once_leave_one_whole_run(tmp_path):
    fits = [fit(observe("faithful").values + shift, Gaussian(), 1) for shift in range(6)]
    with ThreadPoolExecutor(len(fits)) as pool:
        list(pool.map(lambda result: result.save(tmp_path / "run"), fits * 3))
    again = load(tmp_path / "run")
    assert again.parameters["mean"][0] == approx(again.data.values.mean(axis=0))
    assert {path.name for path in tmp_path.rglob("*")} == {"run", "result.json", "data.npz"}


@pytest.mark.parametrize("folder", [None, "run"])
@pytest.mark.parametrize("moves", [0, 1])
def test_the_next_save_clears_up_after_a_kill(tmp_path, monkeypatch, folder, moves):
    code = (
        "import os, pathlib; from mixcheck.em import Poisson, fit\n"
        "def kill(*_): os._exit(9)\n"
        f"steps = iter([os.replace] * {moves} + [kill])\n"
        "pathlib.Path.rename = kill\n"
        "pathlib.Path.replace = lambda *paths: next(steps)(*paths)\n"
        f"fit('deaths', Poisson(), 1).save({folder!r})"
    )
    monkeypatch.chdir(tmp_path)
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert list(tmp_path.rglob("data.npz")) and not list(tmp_path.rglob(".*"))
    saved = fit("deaths", Poisson(), 2).save(folder)
    assert {path.name for path in tmp_path.rglob("*")} - {"runs", saved.name} == {
        "result.json",
        "data.npz",
    }


@pytest.mark.parametrize("wrap", [np.asarray, observe, lambda X: pd.DataFrame(X, copy=False)])
def test_a_fit_keeps_its_own_rows(tmp_path, wrap):
    X, counts = observe("faithful").values, np.ones(272)
    result = fit(wrap(X), Gaussian(), 2, counts=counts)
    X[:], counts[:] = 0, 5
    for kept in (result, load(result.save(tmp_path))):
        assert np.bincount(kept.labels).tolist() == [97, 175] and kept.data.n_obs == 272
