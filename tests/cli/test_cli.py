import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import arviz as az
import pandas as pd
import pytest
from pytest import approx
from support import CASES, MIXED, REAL, problem

from mixcheck.cli import main
from mixcheck.data import EXAMPLES
from mixcheck.em import fit

FAITHFUL = str(EXAMPLES["faithful"].path)
MAIN = [sys.executable, "-c", "from mixcheck.cli import main; main()"]


@pytest.fixture
def mixcheck(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mixcheck", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code or 0, out=out, err=err)

    return run


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    )


def test_the_demo_compares_and_reports_both_mixtures(mixcheck, tmp_path):
    out = mixcheck("demo").out
    assert "Verdict: agree" in out and "Verdict: inconclusive" in out and "true p" in out
    assert out.count("The two samplers match within Monte Carlo error") == 2
    assert len(list(tmp_path.glob("runs/*/report.html"))) == 2


def test_a_users_file_from_compare_to_predict_and_report(mixcheck, tmp_path):
    done = mixcheck(
        "compare",
        FAITHFUL,
        "--family",
        "gaussian",
        "-k",
        2,
        "--out",
        "run",
        "--no-report",
        "--strict",
    )
    assert done.status == 0 and "Columns used: eruptions, waiting" in done.out
    assert not (tmp_path / "run/report.html").exists()
    assert mixcheck("report", "run").status == 0
    assert "--strict" in (tmp_path / "run/report.html").read_text()
    (tmp_path / "new.csv").write_text("name,waiting,eruptions\n=1+1,80,4.5\n")
    assert mixcheck("predict", "run", "new.csv").out.splitlines()[1].startswith("'=1+1,80,4.5,1,")
    assert mixcheck("predict", "run", "new.csv", "--out", "new.csv").status == 2
    assert mixcheck("predict", "run", "new.csv", "--out", "labels.csv").status == 0
    assert "posterior_probability_1" in (tmp_path / "labels.csv").read_text()


def test_json_alone_is_printed_and_strict_fails_a_wrong_estimate(mixcheck, tmp_path):
    (tmp_path / "theirs.json").write_text('{"weight": [0.3, 0.3, 0.4], "p": [0.1, 0.5, 0.9]}')
    options = [
        "--estimate",
        "theirs.json",
        "--prior",
        "alpha=2",
        "--no-report",
        "--json",
        "--out",
        "run",
    ]
    done = mixcheck("compare", "coins", *options)
    assert done.status == 0 and done.out == (tmp_path / "run/result.json").read_text()
    assert (json.loads(done.out)["verdict"], json.loads(done.out)["prior"]["alpha"]) == (
        "disagree",
        2,
    )
    assert mixcheck("compare", "coins", *options, "--strict").status == 1


def test_fit_takes_textbook_steps_with_held_weights_and_constant_trials(mixcheck, tmp_path):
    (tmp_path / "heads.txt").write_text("5\n9\n8\n4\n7\n")
    (tmp_path / "start.json").write_text('{"p": [0.6, 0.5]}')
    steps = [
        "--start",
        "start.json",
        "--plain",
        "--tol",
        0,
        "--max-iter",
        10,
        "--held-weights",
        "equal",
    ]
    record = json.loads(mixcheck("fit", "heads.txt", "-k", 2, "--trials", 10, *steps, "--json").out)
    assert record["em"]["parameters"]["p"] == approx([0.7967, 0.5197], abs=5e-5)
    assert not {"posterior", "table", "verdict"} & set(record)


def test_select_reads_counts_and_structures(mixcheck):
    options = ["--counts", "count", "-k", "1-2,3", "--covariance", "diag", "--no-report"]
    record = json.loads(mixcheck("select", CASES / "frequency-table.csv", *options, "--json").out)
    assert (record["best_k"], record["n_obs"], [row["k"] for row in record["table"]]) == (
        2,
        5000,
        [1, 2, 3],
    )
    assert "BIC chooses K=2" in mixcheck("select", CASES / "frequency-table.csv", *options).out


def test_names_stay_text_in_the_terminal(mixcheck, tmp_path):
    rows = EXAMPLES["faithful"].path.read_text().partition("\n")[2]
    (tmp_path / "odd.csv").write_text(f"[red]密度[/x],\x1b[2J:smile:\n{rows}", encoding="utf-8")
    out = mixcheck("fit", "odd.csv", "-k", 2).out
    assert "mean[0, [red]密度[/x]]" in out and r"\x1b[2J:smile:" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "nowhere.csv", "-k", 2], "nowhere.csv"),
        (["fit", FAITHFUL], "-k"),
        (["fit", "iris", "-k", "three"], "-k"),
        (["fit", "iris", "--famly", "x"], "--family"),
        (["fit", "iris", "--family", "gamma"], "Unknown family"),
        (["fit", "iris", "--seed", -1], "seed"),
        (["fit", "coins", "--covariance", "tied"], "no option 'covariance'"),
        (["fit", "coins", "--held-weights", "a,b"], "needs a number"),
        (["compare", CASES / "impossible-rows.csv", "-k", 2], "lines 11, 51, 91"),
        (["compare", CASES / "constant-column.csv", "-k", 2], "'batch'"),
        (["compare", "iris", "--prior", "mean_sd"], "needs a number"),
        (["compare", "iris", "--out", FAITHFUL], "is a file"),
        (["select", "iris", "-k", "1-2,6-4"], "Write 4-6"),
        (["predict", "nowhere", "iris"], "nowhere"),
        (["report", "."], "result.json"),
        (["report", Path(__file__).parents[1] / "compare/studies/saved-0.1.0"], "mixcheck study"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(mixcheck, tmp_path, arguments, cause):
    done = mixcheck(*arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and cause in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pandas", "numba"}),
        (["fit", "faithful"], {"pymc", "arviz", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, arguments, unwanted):
    code = f"from mixcheck.cli import app, sys; app({arguments}, standalone_mode=False)"
    code += "; print(*sys.modules)"
    assert not unwanted & set(python(code, cwd=tmp_path).stdout.splitlines()[-1].split())


def test_a_damaged_cache_is_rebuilt(tmp_path):
    code = (
        "from mixcheck.em.engine.iterate import Unconstrained, is_finite, np\n"
        "print(is_finite(Unconstrained(np.zeros(2), np.ones((2, 2)))))"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    assert "Compiling" in python(code, **options).stderr
    for path in tmp_path.rglob("*.nbc"):
        path.write_bytes(path.read_bytes()[:100])
    rebuilt, warm = python(code, **options), python(code, **options)
    assert "Compiling" in rebuilt.stderr and (warm.stdout, warm.stderr) == ("True\n", "")


def test_the_run_that_compiles_gives_the_numbers_of_later_runs(tmp_path):
    code = "from mixcheck.cli import app; app(['compare', 'saxony', '--json', '--no-report'])"
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, "cwd": tmp_path}
    first, second = python(code, **options), python(code, **options)
    assert "Compiling" in first.stderr and "Compiling" not in second.stderr
    assert first.stdout == second.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "-k", 2, "--start", "{home}/start.json", "--max-iter", 3, "--plain"],
        [
            "compare",
            "-k",
            2,
            "--estimate",
            "{home}/start.json",
            "--draws",
            50,
            "--prior",
            "mean_sd=3",
        ],
        ["select", "-k", "1-2", "--covariance", "tied", "--seed", 4],
    ],
)
def test_a_run_holds_nothing_private_and_is_made_again_from_its_folder(
    mixcheck, tmp_path, monkeypatch, arguments
):
    home = tmp_path / "secret-home"
    home.mkdir()
    start = {
        "weight": [0.4, 0.6],
        "mean": [[2, 55], [4, 80]],
        "covariance": [[[1, 0], [0, 30]]] * 2,
    }
    (home / "start.json").write_text(json.dumps(start))
    frame = pd.read_csv(FAITHFUL).assign(who=[f"secret-{row}" for row in range(272)])
    frame.loc[5, "waiting"] = None
    with pd.ExcelWriter(home / "ward.xlsx", engine="openpyxl") as book:
        frame.to_excel(book, sheet_name="secret sheet", startrow=2, index=False)
        book.sheets["secret sheet"]["A1"] = "secret title"
        frame.to_excel(book, sheet_name="other")
    command, *options = (str(word).format(home=home) for word in arguments)
    options += ["--sheet", "secret sheet", "--drop-missing", "--out", home / "run", "--json"]
    first = json.loads(mixcheck(command, home / "ward.xlsx", *options).out)
    received = (home / "run").rename(tmp_path / "received")
    shutil.rmtree(home)
    assert "'who'" in " ".join(first["notes"])
    for path in received.iterdir():
        assert b"secret" not in path.read_bytes() and bytes(tmp_path) not in path.read_bytes()
    monkeypatch.chdir(received)
    again = json.loads(mixcheck(*shlex.split(first["command"])[1:]).out)
    assert again["em"]["log_likelihood"] == approx(first["em"]["log_likelihood"], abs=1e-8)
    assert all(again.get(key) == first.get(key) for key in ("posterior", "prior", "command"))


def test_report_replaces_only_its_own_page(mixcheck, tmp_path):
    page = tmp_path / "run/report.html"
    assert mixcheck("fit", "deaths", "--out", "run").status == 0
    page.write_text("mine")
    for arguments in (["report", "run"], ["compare", "deaths", "--out", "run"]):
        done = mixcheck(*arguments)
        assert (done.status, done.out, page.read_text()) == (2, "", "mine")
    page.unlink()
    assert [mixcheck("report", "run").status for _ in range(2)] == [0, 0]
    assert mixcheck("fit", "deaths", "--out", "run").status == 0 and not page.exists()


def test_binomial_columns_are_given_their_roles(mixcheck, tmp_path):
    (tmp_path / "reads.csv").write_text("variant,reference\n3,7\n1,19\n3,17\n3,7\n")
    assert (
        "--failures reference" in mixcheck("fit", "reads.csv", "-k", 1, "--family", "binomial").err
    )
    for option, p in [("--failures", 10 / 60), ("--trials", 10 / 50)]:
        record = json.loads(
            mixcheck("fit", "reads.csv", "-k", 1, option, "reference", "--json").out
        )
        assert record["em"]["parameters"]["p"] == approx([p])


def test_a_refusal_says_when_the_family_was_a_guess(mixcheck, tmp_path):
    (tmp_path / "bins.csv").write_text("centre,n\n0.5,3\n1.5,9\n4.5,2\n9.5,4\n")
    done = mixcheck("fit", "bins.csv", "-k", 1)
    assert "'n' was taken for binomial trials" in done.err and "--counts n" in done.err
    assert "18 rows" in mixcheck("fit", "bins.csv", "-k", 1, "--counts", "n").out


def test_a_missing_value_code_is_declared_as_advised(mixcheck, tmp_path):
    (tmp_path / "coded.csv").write_text(Path(FAITHFUL).read_text() + "3.1,-999\n" * 2)
    assert "give --missing -999;" in mixcheck("fit", "coded.csv", "-k", 2).err
    done = mixcheck("fit", "coded.csv", "-k", 2, "--missing", "-999", "--drop-missing")
    assert "-1,130.264" in done.out
    assert "Missing cells: 2 of 548" in mixcheck("fit", "coded.csv", "-k", 2, "--missing", -999).out


def test_a_run_is_saved_though_nobody_reads_the_output(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*MAIN, "fit", "faithful", "--verbose", "--out", tmp_path]
    assert subprocess.run(command, stdout=writing, stderr=writing).returncode == 0
    os.close(writing)
    assert json.loads((tmp_path / "result.json").read_text())["k"] == 2


def test_output_survives_a_narrow_locale(tmp_path):
    (tmp_path / "melons.csv").write_text("密度,瓜\n0.5,好\n0.7,坏\n0.2,好\n", encoding="utf-8")
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "cwd": tmp_path}
    subprocess.check_output([*MAIN, "fit", "melons.csv", "-k", "1", "--out", "run"], **options)
    labelled = subprocess.check_output([*MAIN, "predict", "run", "melons.csv"], **options)
    assert labelled.decode().startswith("密度,瓜,component,probability_0\n0.5,好,0,1\n")


def test_a_crash_is_no_verdict(mixcheck, monkeypatch):
    monkeypatch.setattr("mixcheck.em.fit", lambda *_, **__: 1 / 0)
    done = mixcheck("fit", "faithful")
    assert done.status == 70 and "ZeroDivisionError" in done.err


def test_strict_fails_a_misfit(mixcheck):
    quine = ("compare", REAL / "quine.csv", "--family", "poisson", "-k", 1, "--no-report")
    done = mixcheck(*quine, "--strict")
    assert done.status == 1 and "Verdict: misfit" in done.out and "wrong-shape" in done.out


def test_effort_reaches_the_search_and_the_command(mixcheck):
    record = json.loads(mixcheck("fit", "iris", "--effort", "1e-9", "--json").out)
    assert [finding["code"] for finding in record["findings"]] == ["unsettled-search"]
    assert "--effort 1e-09" in record["command"] and not record["em"]["settled"]


def test_draws_from_a_file_are_checked_and_the_command_works_from_the_run(mixcheck, monkeypatch):
    mixcheck("compare", "coins", "--no-report", "--out", "ours")
    draws = az.from_netcdf("ours/posterior.nc")["posterior"].to_dataset()
    az.from_dict(
        {"posterior": {"w": draws["weight"].values, "theta": draws["p"].values}}
    ).to_netcdf("private.nc", engine="h5netcdf")
    given = ("--idata", "private.nc", "--names", "weight=w, p=theta")
    done = mixcheck("compare", "coins", *given, "--no-report", "--out", "theirs")
    assert "Sampler (given)" in done.out and "Verdict: agree" in done.out
    assert mixcheck("compare", "coins", *given[:3], "w").status == 2

    monkeypatch.chdir("theirs")
    record = json.loads(Path("result.json").read_text())
    assert "private" not in json.dumps(record)
    again = json.loads(mixcheck(*shlex.split(record["command"])[1:], "--json").out)
    assert again["table"][0]["mean"] == approx(record["table"][0]["mean"])


def test_latent_classes_from_a_file_of_words(mixcheck, tmp_path):
    survey = REAL / "gss82.csv"
    assert "--family categorical" in mixcheck("fit", survey, "-k", 3).err
    out = mixcheck("fit", survey, "-k", 3, "--family", "categorical", "--out", "run").out
    assert "-2,754.5454" in out and "Waste of time" in out and "G²: 21.892 on 15 df" in out
    assert "K=3" in mixcheck("select", "run", "-k", 4, "--no-report").out.splitlines()[-2]

    new = tmp_path / "new.csv"
    new.write_text("cooperat,understa,accuracy,purpose\nIMPATIENT,,not  true,Waste of time\n")
    assert mixcheck("predict", "run", new).out.splitlines()[1].split(",")[4] == "2"
    new.write_text("cooperat,understa,accuracy,purpose\nHostile,Good,Not true,Good\n")
    refused = mixcheck("predict", "run", new)
    assert refused.status == 2 and "'Hostile' at line 2" in refused.err
    assert mixcheck("predict", "run", new, "--missing", "hostile").status == 0


@pytest.mark.parametrize("header", [True, False])
def test_mixed_columns_and_the_command_that_fits_them_again(
    mixcheck, tmp_path, monkeypatch, header
):
    X = problem(MIXED, n=300)[0]
    frame = pd.DataFrame(X, columns=["age", "bmi", "smokes", "sport", "count", "visits"])
    frame["smokes"] = frame["smokes"].map({0: "no", 1: "yes"})
    frame.to_csv(tmp_path / "people.csv", index=False, header=header)
    items, counts = ("Smokes,sport", "count,visits") if header else ("3,4", "5,6")
    model = ["-k", 2, "--categorical", items, "--poisson", counts]
    first = json.loads(mixcheck("fit", "people.csv", *model, "--json", "--out", "run").out)
    assert first["family"] == "mixed" and ["no", "yes"] in first["levels"].values()
    assert first["em"]["log_likelihood"] == approx(fit(X, MIXED, 2).log_likelihood)
    assert len(mixcheck("predict", "run", "people.csv").out.splitlines()) == 301
    monkeypatch.chdir("run")
    assert json.loads(mixcheck(*shlex.split(first["command"])[1:]).out)["em"] == first["em"]


def test_an_exposure_from_fit_to_predict(mixcheck):
    claims = REAL / "insurance.csv"
    out = mixcheck("fit", claims, "-k", 2, "--exposure", "holders", "--out", "run").out
    assert "poisson mixture" in out and "-232.0064" in out and "one unit of 'Holders'" in out
    assert len(mixcheck("predict", "run", claims).out.splitlines()) == 65
    wider = mixcheck("select", "run", "-k", 2, "--family", "negative-binomial", "--no-report")
    assert "dispersion" in Path(wider.out.split()[-1].rstrip("."), "result.json").read_text()
    assert "no --exposure" in mixcheck("fit", "run", "-k", 2, "--family", "student-t").err


def test_a_wide_comparison_keeps_to_a_screen(mixcheck):
    out = mixcheck("compare", "iris", "--draws", 100, "--no-report").out
    assert "Of 45 parameters" in out and "weight[2]" in out and len(out.splitlines()) < 32


def test_one_command_chooses_and_checks_and_its_run_says_how_to_do_so_again(mixcheck, tmp_path):
    first = json.loads(mixcheck("compare", FAITHFUL, "--no-report", "--json", "--out", "run").out)
    assert (first["k"], first["family_options"]) == (3, {"covariance": "EEE"})  # as mclust finds
    assert first["selection"]["best_k"] == 3 and len(first["selection"]["table"]) == 14 * 9
    os.chdir(tmp_path / "run")
    again = json.loads(mixcheck(*shlex.split(first["command"])[1:]).out)
    assert (again["verdict"], again["table"]) == (first["verdict"], first["table"])


def test_select_takes_lists_and_the_others_dont(mixcheck):
    lists = "--family", "gaussian, student-t", "--covariance", "tied,vve"
    record = json.loads(mixcheck("select", FAITHFUL, "-k", 2, *lists, "--no-report", "--json").out)
    assert len(record["table"]) == 8 and record["family_options"] == {"covariance": "VVE"}
    refused = mixcheck("fit", FAITHFUL, "-k", 2, *lists)
    assert refused.status == 2 and "`mixcheck select` takes several" in refused.err
