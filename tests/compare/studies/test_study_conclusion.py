"""What a study concludes, from replicates that are made up so that the answer is known."""

import json
import re
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from legibility import VIEWS, chromium, faults, opened
from scipy import stats

from mixcheck.compare import study
from mixcheck.compare.studies.folder import JOURNAL
from mixcheck.compare.studies.monte_carlo import binomial_interval, mean_coverage, rmse_ratio
from mixcheck.compare.studies.replicate import run_replicate
from mixcheck.compare.studies.result import Study
from mixcheck.compare.studies.spec import read_spec
from mixcheck.compare.verdict import MISFITS, OBSTACLES
from mixcheck.data import InputError
from mixcheck.report import render
from mixcheck.report.figures.study import ratio_line
from mixcheck.report.study_terminal import show_study
from mixcheck.report.style import embed

pytestmark = pytest.mark.filterwarnings("error")

RELEASED = Path(__file__).parent / "saved-0.1.0"
COINS = {"family": "binomial", "trials": 20, "truth": {"weight": [0.4, 0.6], "p": [0.3, 0.7]}}
LONG_NAME = "<b>$\\x$ " + "w" * 50
CLUSTERS = {
    "family": "student-t",
    "covariance": "tied",
    "columns": [LONG_NAME, "y", "z"],
    "truth": {
        LONG_NAME: {
            "mean": [[0, 0, 0], [0, 5, 0], [0, 0, 5], [5, 5, 5], [5, 0, 0]],
            "scale": [np.eye(3).tolist()] * 5,
            "df": [4] * 5,
        }
    },
}
SD = 0.01


def made_up(spec, em=lambda n: (1, 1), posterior=lambda n: (1, 1), change=lambda record: None):
    """Each method is a function from n to its errors' SD and the SD that it claims, over `SD`."""
    spec, rng, records = read_spec(spec), np.random.default_rng(0), []
    for cell, number in spec.tasks:
        truth = np.array(list(cell.true_values.values()))
        noise, estimates = rng.normal(0, SD, len(truth)), {}
        for name, error_name, method in (("em", "se", em), ("posterior", "sd", posterior)):
            actual, claimed = method(cell.n)
            centre, error = truth + actual * noise, np.full(len(truth), claimed * SD)
            estimates |= {name: centre, f"{name}_{error_name}": error}
            estimates[f"{name}_lower"] = centre - 1.96 * error
            estimates[f"{name}_upper"] = centre + 1.96 * error
        record = {"truth": cell.truth, "n": cell.n, "replicate": number, "seed": number}
        record |= {"status": "ok", "verdict": "agree", "findings": "", "estimates": estimates}
        change(record)
        records.append(record)
    return Study.of(spec, Path(), records, made_by="0.0")


def fail(record):
    record |= {"status": "failed", "error": "ArithmeticError: " + "x" * 200, "verdict": None}
    del record["estimates"]


def words(html):
    body = html.partition("</style>\n<h1>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", "", body)).split())


@pytest.mark.parametrize(("hits", "trials"), [(0, 40), (40, 40), (38, 40), (1, 1)])
def test_a_share_has_the_exact_binomial_interval(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci()
    np.testing.assert_allclose(binomial_interval(hits / trials, trials), expected)


@pytest.mark.parametrize("correlation", [0, 0.7, 1])
def test_the_interval_of_mean_coverage_holds_though_parameters_miss_together(correlation):
    rng, true = np.random.default_rng(0), 0.9
    shared, own = rng.normal(size=(500, 25, 1)), rng.normal(size=(500, 25, 12))
    errors = correlation**0.5 * shared + (1 - correlation) ** 0.5 * own
    found = [mean_coverage(covered) for covered in errors < stats.norm.ppf(true)]
    assert np.mean([lower <= true <= upper for _, lower, upper in found]) > 0.93


def test_the_interval_of_an_rmse_ratio_holds_in_any_units():
    rng, units = np.random.default_rng(0), np.array([1e-6, 1, 1e6])
    reference = rng.normal(size=(500, 40, 3))
    errors = 0.8 * (0.6 * reference + 0.8 * rng.normal(size=reference.shape))
    found = [rmse_ratio(a * units, b * units) for a, b in zip(errors, reference, strict=True)]
    assert 0.92 < np.mean([lower <= 0.8 <= upper for _, lower, upper in found]) < 0.98
    np.testing.assert_allclose(found[0], rmse_ratio(errors[0], reference[0]))


def test_it_says_from_what_n_intervals_hold_and_which_method_errs_less():
    spec = COINS | {"n": [30, 100, 300], "replicates": 200}
    result = made_up(spec, em=lambda n: (2, 1) if n == 30 else (1, 1))
    em, posterior, errors = result.conclusion["truth"]
    assert em.startswith("EM's intervals hold from n=100 to 300. They fall short at n=30 (")
    assert posterior == "The posterior's intervals hold from n=30 to 300."
    assert errors == (
        "The posterior errs less at n=30: its RMSE is 50% lower. "
        "The two methods err alike at n=100 and 300."
    )


def test_intervals_that_stop_holding_are_not_said_to_hold_from_some_n():
    spec = COINS | {"n": [30, 100, 300], "replicates": 200}
    result = made_up(spec, posterior=lambda n: (2, 1) if n == 300 else (1, 1))
    _, posterior, errors = result.conclusion["truth"]
    assert posterior.startswith("The posterior's intervals hold at n=30 and 100. They fall short")
    assert errors.startswith("EM errs less at n=300: its RMSE is 50% lower.")


def test_a_few_perfect_replicates_prove_nothing():
    result = made_up(COINS | {"n": 30, "replicates": 5}, em=lambda n: (2, 20))
    assert result.comparison["em_coverage"].item() == 1
    assert all("too few replicates to tell" in line for line in result.conclusion["truth"])


def test_one_parameter_that_falls_short_is_not_lost_in_the_average():
    def miss_the_last(record):
        record["estimates"]["em_upper"][-1] = -1

    result = made_up(CLUSTERS | {"n": 300, "replicates": 40}, change=miss_the_last)
    assert result.comparison["em_coverage"].item() > 0.9
    assert "fall short at n=300" in result.conclusion[LONG_NAME][0]
    assert "0% for df[0]" in result.conclusion[LONG_NAME][0]


def test_a_size_at_which_all_failed_is_not_judged():
    spec = COINS | {"n": [30, 100], "replicates": 200}
    result = made_up(spec, change=lambda record: record["n"] == 30 and fail(record))
    failed, em, *_ = result.conclusion["truth"]
    assert failed.startswith("Every replicate failed at n=30")
    assert em == "EM's intervals hold at n=100."


def test_a_sliver_that_is_paired_by_its_size_is_reported():
    truth = {"close": {"weight": [0.4, 0.6], "p": [0.425, 0.575]}}
    spec = read_spec(COINS | {"n": 30, "replicates": 4, "seed": 1, "truth": truth})
    result = Study.of(spec, Path(), [run_replicate(*task) for task in spec.tasks], made_by="0.0")
    p = result.results.pivot(index="replicate", columns="parameter", values="em")[["p[0]", "p[1]"]]
    assert p.loc[3, "p[0]"] == pytest.approx(0.83, abs=0.005)

    in_order = np.sqrt(np.mean((np.sort(p, axis=1) - [0.425, 0.575]) ** 2, axis=0))
    summary = result.summary.query("method == 'em'").set_index("parameter").loc[p.columns]
    np.testing.assert_allclose(summary["rmse_by_parameters"], in_order)
    crossed = (p["p[0]"].round(6) > p["p[1]"].round(6)).sum()  # one fit's coins are the same
    assert result.comparison["em_crossed"].item() == crossed
    said = words(render(result))
    assert f"In {crossed} of EM's 4 fits" in said
    assert f"from {summary['rmse'].iloc[0]:.3g} to {in_order[0]:.3g}" in said


def test_a_judgement_that_rests_on_the_pairing_is_withheld():
    """EM's five components come in a cycle, and the parameters that they share stay put."""

    def rotate(record):
        for column in ("em", "em_lower", "em_upper"):
            weights, means = record["estimates"][column][:5], record["estimates"][column][5:20]
            weights[:], means[:] = np.roll(weights, 1), np.roll(means, 3)

    result = made_up(CLUSTERS | {"n": 300, "replicates": 100}, change=rotate)
    row = result.comparison.iloc[0]
    assert (row["em_crossed"], row["posterior_crossed"]) == (100, 0)
    assert (row["em_intervals"], row["errs_less"]) == ("depends", "depends")
    assert row["posterior_intervals"] == "hold"
    by_method = result.summary.set_index("method")
    np.testing.assert_allclose(
        by_method.loc["em", "rmse_by_parameters"], by_method.loc["posterior", "rmse"]
    )


def test_the_page_the_terminal_and_the_json_all_conclude(capsys):
    result = made_up(COINS | {"n": [30, 100], "replicates": 40}, em=lambda n: (2, 1))
    show_study(result)
    for shown in (" ".join(capsys.readouterr().out.split()), words(render(result))):
        assert all(statement in shown for statement in result.conclusion["truth"])
        assert "100% (91–100)" in shown
        assert "% ±" not in shown
        assert ": truth" not in shown  # a plain [truth] has no name for a heading
    assert result.to_dict()["conclusion"] == result.conclusion
    assert result.conclusion["truth"][0] in repr(result)


def test_a_finished_study_of_the_release_opens_whole(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "study")
    result = study(folder / "spec.toml", folder, workers=1)
    for name in ("results.csv", "study.json", JOURNAL):
        assert (folder / name).read_bytes() == (RELEASED / name).read_bytes()
    before = pd.read_csv(RELEASED / "summary.csv")
    pd.testing.assert_frame_equal(result.summary.iloc[:, : before.shape[1]], before)
    assert json.loads((folder / "summary.json").read_text())["mixcheck"] == "0.1.0"
    assert "were run by mixcheck 0.1.0" in words((folder / "report.html").read_text("utf-8"))


def test_an_unfinished_study_of_the_release_is_left_as_it_is(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "study")
    all_but_one = b"".join((folder / JOURNAL).read_bytes().splitlines(keepends=True)[1:])
    (folder / JOURNAL).write_bytes(all_but_one)
    with pytest.raises(InputError, match=r"unfinished study by mixcheck 0\.1\.0"):
        study(folder / "spec.toml", folder)
    assert (folder / JOURNAL).read_bytes() == all_but_one


def with_trouble(record):
    record["findings"] = " ".join(MISFITS | OBSTACLES)
    record["verdict"] = ("agree", "inconclusive", "misfit", "disagree")[record["replicate"] % 4]
    for column in ("em", "posterior"):
        record["estimates"][column][5:20] = np.roll(record["estimates"][column][5:20], 3)
    if record["replicate"] == 0:
        fail(record)
    elif record["replicate"] == 1:
        record["status"], record["estimates"]["em"][-1] = "degenerate", np.nan  # an infinite df


STUDIES = {
    "coins": lambda: made_up(COINS | {"n": [30, 100, 300], "replicates": 40}, em=lambda n: (2, 1)),
    "troubled": lambda: made_up(
        CLUSTERS | {"n": [300, 1000, 3000, 100_000], "replicates": 12}, change=with_trouble
    ),
    "all failed": lambda: made_up(COINS | {"n": 30, "replicates": 2}, change=fail),
    "one coin": lambda: made_up(COINS | {"n": 30, "replicates": 1, "truth": {"p": [0.5]}}),
}


@pytest.fixture(scope="module", params=STUDIES)
def page(request):
    return render(STUDIES[request.param]())


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser, page):
    with opened(browser, page) as tab:
        yield tab


@pytest.mark.parametrize("view", VIEWS)
def test_nothing_is_cut_off_or_tiny(tab, view):
    assert faults(tab, view) == []


def test_every_term_leads_to_its_meaning(tab, page):
    assert not re.search(r"\b(nan|None)\b", words(page))
    assert tab.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    terms = tab.locator(".study-terms dt").all_inner_texts()
    assert "RMSE" in terms
    assert all(code in terms for code in MISFITS | OBSTACLES if f">{code}<" in page)


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ('<p style="width: 500px">wide</p>', "overflow"),
        ('<p style="font-size: 8px">small</p>', "tiny text"),
        ('<p style="width: 9px; overflow: hidden">hidden</p>', "clipped"),
        ('<img src="{figure}" style="width: 200px">', "tiny text in a figure"),
        ('<p class="formula"><img src="{figure}" style="width: 200px"></p>', "shrunken formula"),
        ('<p class="formula" style="overflow: auto"><img src="{figure}" width=500>', "cut-off"),
    ],
)
def test_the_browser_check_finds_a_planted_fault(browser, body, fault):
    figure = embed(ratio_line(STUDIES["one coin"]().comparison))
    with opened(browser, "<!doctype html>" + body.format(figure=figure)) as tab:
        found = faults(tab, "phone")
    assert found and all(each.startswith(fault) for each in found)
