"""What a study computes, and how it treats its folder."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mixcheck.compare import compare, study
from mixcheck.compare.studies import replicate as study_replicate
from mixcheck.compare.studies import result as study_result
from mixcheck.compare.studies.folder import JOURNAL, claim
from mixcheck.compare.verdict import VERDICTS
from mixcheck.data import InputError
from mixcheck.em import Binomial, simulate
from mixcheck.report.study_terminal import show_study

HOSTILE = "=1+1 <script>[red]$\\x$"
COINS = {"weight": [0.5, 0.2, 0.3], "p": [0.5, 0.9, 0.1]}  # a cycle away from the usual order
SAMPLER = {"draws": 200, "tune": 100, "chains": 2}
SPEC = {
    "family": "binomial",
    "n": [60, 300],
    "trials": 40,
    "replicates": 3,
    "sampler": SAMPLER,
    "truth": {HOSTILE: COINS},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return study(SPEC, tmp_path_factory.mktemp("study"), workers=1)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.folder, tmp_path / "copy")


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """Only `finished`, which is made first, pays for one."""
    monkeypatch.setattr(study_result, "report_files", lambda result: {})


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name[0] != "."}


def test_results_have_a_row_for_each_replicate_and_parameter_in_order(finished):
    written = pd.read_csv(finished.folder / "results.csv")
    names = [f"{name}[{k}]" for name in COINS for k in range(3)]
    expected = [[n, number, name] for n in (60, 300) for number in range(3) for name in names]
    assert written[["n", "replicate", "parameter"]].to_numpy().tolist() == expected
    assert written["true_value"].tolist() == (COINS["weight"] + COINS["p"]) * 6
    assert written.filter(like="seconds").columns.empty
    assert (pd.read_csv(finished.folder / "timings.csv")["posterior_seconds"] > 0).all()


@pytest.mark.parametrize(
    "model",
    [
        {"family": "binomial", "trials": 40, "truth": COINS},
        {"family": "poisson", "truth": {"weight": [0.7, 0.3], "rate": [30, 3]}},
        {
            "family": "gaussian",
            "covariance": "tied",
            "truth": {"mean": [[0, 9], [0, -9], [0, 0]], "covariance": [[[1, 0.5], [0.5, 2]]] * 3},
        },
    ],
    ids=lambda model: model["family"],
)
def test_both_methods_are_on_the_truths_labels(model, tmp_path):
    rows = study(
        {"n": 400, "replicates": 2, "sampler": SAMPLER, **model}, tmp_path, workers=1
    ).results
    assert (abs(rows["em"] - rows["true_value"]) < 4 * rows["em_se"]).all()
    assert (abs(rows["posterior"] - rows["true_value"]) < 4 * rows["posterior_sd"]).all()
    np.testing.assert_allclose(rows["em_se"], rows["posterior_sd"], rtol=0.35)


def test_a_replicate_can_be_repeated_from_its_seed(finished):
    rows = finished.results.query("n == 300 and replicate == 1")
    seed = int(rows["seed"].iloc[0])
    values = simulate(Binomial(), COINS, 300, trials=40, seed=seed).values
    check = compare(values, Binomial(), 3, seed=seed, **SAMPLER)
    np.testing.assert_allclose(sorted(rows["em"]), sorted(check.table["em"]))
    np.testing.assert_allclose(sorted(rows["posterior_lower"]), sorted(check.table["lower"]))
    assert set(rows["verdict"]) == {check.verdict}


@pytest.mark.parametrize("method", ["em", "posterior"])
def test_the_summary_follows_the_textbook_formulas(finished, method):
    rows = finished.results.query("n == 60 and parameter == 'p[1]'")
    line = finished.summary.query("n == 60 and parameter == 'p[1]' and method == @method").iloc[0]
    error, lower, upper = rows[method] - 0.9, rows[f"{method}_lower"], rows[f"{method}_upper"]
    rmse = np.sqrt(np.mean(error**2))
    expected = {
        "bias": np.mean(error),
        "bias_mcse": np.std(error, ddof=1) / np.sqrt(3),
        "rmse": rmse,
        "rmse_mcse": np.std(error**2, ddof=1) / np.sqrt(3) / (2 * rmse),
        "coverage": np.mean((lower <= 0.9) & (upper >= 0.9)),
        "width": np.mean(upper - lower),
    }
    assert line[list(expected)].to_dict() == pytest.approx(expected)


def test_failed_and_degenerate_replicates_are_counted_and_shown(tmp_path, monkeypatch, capsys):
    from mixcheck.report.pages.study import render_study

    real = study_replicate._outcome

    def outcome(cell, seed):
        if cell.n == 8 or seed == cell.seed_of(0):
            raise ArithmeticError("no luck")
        return real(cell, seed)

    monkeypatch.setattr(study_replicate, "_outcome", outcome)
    truth = {"weight": [0.5, 0.5], "mean": [0, 5], "covariance": [1, 1]}
    spec = {"family": "gaussian", "n": [4, 8], "replicates": 4, "sampler": SAMPLER, "truth": truth}
    result = study(spec, tmp_path, workers=1)

    assert len(result.results) == 2 * 4 * 6
    assert result.verdicts["failed"].tolist() == [1, 4]
    assert result.verdicts[list(VERDICTS)].sum(axis=1).tolist() == [0.75, 0]
    degenerate, em = result.verdicts["degenerate"][0], result.summary.iloc[0]
    assert em["no_interval"] == degenerate > 0
    assert em["coverage"] <= 1 - degenerate / 3 + 1e-12
    show_study(result)
    for shown in (capsys.readouterr().out, render_study(result)):
        assert f"5 failed and {degenerate} were degenerate" in shown
        assert "ArithmeticError: no luck" in shown
    assert json.loads((tmp_path / "summary.json").read_text())["summary"][-1]["bias"] is None


def test_users_text_stays_text(finished, capsys):
    assert set(pd.read_csv(finished.folder / "results.csv")["truth"]) == {f"'{HOSTILE}"}
    for page in ((finished.folder / "report.html").read_text("utf-8"), finished._repr_html_()):
        assert "<script>" not in page
        assert "&lt;script&gt;" in page
    show_study(finished)
    assert HOSTILE in capsys.readouterr().out


@pytest.mark.parametrize(("cut", "kept"), [(1, 4), (40, 3)])
def test_a_torn_journal_resumes_to_the_same_results(finished, copy, cut, kept):
    lines = (copy / JOURNAL).read_bytes().splitlines(keepends=True)
    (copy / JOURNAL).write_bytes(b"".join(lines[:1:-1])[:-cut])
    (copy / "results.csv").unlink()
    timings = study(SPEC, copy, workers=1).timings
    assert (copy / "results.csv").read_bytes() == (finished.folder / "results.csv").read_bytes()
    assert (timings["em_seconds"] == finished.timings["em_seconds"]).sum() == kept


def test_a_changed_spec_is_refused(copy):
    before = contents(copy)
    with pytest.raises(InputError, match=r"changed: replicates, seed\)"):
        study(SPEC | {"seed": 2, "replicates": 4}, copy)
    assert contents(copy) == before


@pytest.mark.parametrize("name", ["results.csv", "report.html", "study.json", "result.json"])
def test_other_peoples_files_are_never_replaced(name, tmp_path):
    (tmp_path / name).write_text("[1]")
    with pytest.raises(InputError, match=name):
        study(SPEC, tmp_path)
    with pytest.raises(InputError, match="file is in the way"):
        study(SPEC, tmp_path / name)
    assert contents(tmp_path) == {name: b"[1]"}


def test_the_default_folder_is_resumed_and_keeps_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = SPEC | {"n": 60, "replicates": 1}
    first = study(spec)
    (first.folder / "notes.txt").write_text("mine")
    before = contents(first.folder)
    assert study(spec).folder == first.folder != study(spec | {"seed": 1}).folder
    assert contents(first.folder) == before


def test_a_second_command_on_one_folder_is_refused(finished, copy):
    with claim(copy, finished.spec), pytest.raises(InputError, match="Another command"):
        study(SPEC, copy)


def test_mixed_columns_keep_a_level_that_a_replicate_lacks(tmp_path):
    truth = {
        "mean": [0, 6],
        "covariance": [1, 1],
        "probability": [[[0.8, 0.2], [0.5, 0.499, 0.001]], [[0.2, 0.8], [0.1, 0.899, 0.001]]],
        "rate": [1, 4],
    }
    spec = {"family": "gaussian", "n": 100, "replicates": 3, "truth": truth, "missing": 0.05}
    spec |= {"columns": ["age"], "categorical": ["q1", "q2"], "poisson": ["visits"]}
    results = study(spec | {"sampler": {"draws": 200}}, tmp_path).results.set_index("parameter")
    assert (results["status"] == "ok").all()
    assert results.loc["probability[1, q2, 2]", "true_value"].tolist() == [0.001] * 3
    assert (abs(results["posterior"] - results["true_value"]) < 4 * results["posterior_sd"]).all()


def test_rates_with_an_exposure(tmp_path):
    truth = {"rate": [0.1, 2], "dispersion": [0, 0.1]}
    spec = {"family": "negative-binomial", "n": 200, "replicates": 2, "exposure": [20, 50]}
    results = study(spec | {"truth": truth, "sampler": {"draws": 200}}, tmp_path).results
    assert (results["status"] == "ok").all()
    assert (abs(results["posterior"] - results["true_value"]) < 4 * results["posterior_sd"]).all()


def test_a_failed_warm_up_is_no_replicates_outcome(finished, monkeypatch):
    real = study_replicate.sample_until_healthy

    def unless_brief(posterior, **settings):
        if settings != SAMPLER:
            raise ArithmeticError("too few draws")
        return real(posterior, **settings)

    monkeypatch.setattr(study_replicate, "_warm", set())
    monkeypatch.setattr(study_replicate, "sample_until_healthy", unless_brief)
    assert study_replicate.run_replicate(finished.spec.cells[0], 0)["status"] == "ok"


def test_the_gibbs_sampler_is_compiled_before_any_replicate_is_timed(finished, monkeypatch):
    real, finished_draws = study_replicate.draw_gibbs, []

    def recorded(posterior, **settings):
        finished_draws.append(real(posterior, **settings))

    monkeypatch.setattr(study_replicate, "_warm", set())
    monkeypatch.setattr(study_replicate, "draw_gibbs", recorded)
    for replicate in range(2):
        study_replicate.run_replicate(finished.spec.cells[0], replicate)
    assert len(finished_draws) == 1
