"""The HTML page, as text and in a browser."""

import re
import shutil
import subprocess
import sys
from base64 import b64decode
from dataclasses import dataclass, replace
from functools import cache
from html import unescape
from pathlib import Path
from typing import ClassVar
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from support import MIXED, problem, with_gaps

from mixcheck.compare import compare, load, select
from mixcheck.data import observe
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Categorical,
    Gaussian,
    Mixed,
    NegativeBinomial,
    Poisson,
    StudentT,
    fit,
)
from mixcheck.report import render, style
from mixcheck.report.pages.command import command
from mixcheck.report.pages.templating import measured, share

pytestmark = pytest.mark.filterwarnings("error")

REAL = Path(__file__).parents[1] / "real"
CASES = Path(__file__).parents[1] / "cases"
QUICK = {"draws": 100, "tune": 100, "chains": 2}
NAMES = ["<script>alert(1)</script>", r"$\bad{$ 密度", '"><img src=//x.test>\x01' + "w" * 80]
BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def clusters(rows, k, d):
    rng = np.random.default_rng(0)
    return rng.normal(0, 6, (k, d))[rng.integers(k, size=rows)] + rng.normal(size=(rows, d))


def with_hostile_names():
    data = observe(pd.DataFrame(clusters(80, 2, 3), columns=NAMES))
    data = replace(data, source="</title><script>alert(2)</script>.csv", notes=("<b>a note",))
    return compare(data, Gaussian(), 2, **QUICK)


def with_hostile_levels():
    answers = np.array(NAMES)[np.random.default_rng(0).integers(3, size=(80, 3))]
    return compare(pd.DataFrame(answers, columns=NAMES), Categorical(), 2, **QUICK)


def stuck():
    """Chains that never left their first draw."""
    run = made("boundary")
    idata = run.idata.copy(deep=True)
    stats = idata["sample_stats"]
    for variable in (*idata["posterior"].values(), stats["total_log_prior"]):
        variable.values[:] = variable.values[:, :1]
    stats["diverging"].values[:] = True
    return replace(run, idata=idata)


@dataclass(frozen=True)
class Events(Poisson):
    """A family that the report has never heard of, and that has no prior."""

    name: ClassVar = "events"


ESTIMATE = {"weight": [0.5, 0.5], "rate": [1, 6]}
RUNS = {
    "faithful": lambda: compare("faithful", Gaussian(), 2),
    "misfit": lambda: compare(REAL / "newcomb.csv", Gaussian(), 1, **QUICK),
    "names": with_hostile_names,
    "chosen": lambda: compare(observe("iris").values, Gaussian(), **QUICK),
    "families": lambda: select(
        "faithful", [Gaussian(), StudentT()], 12, covariance=["VVE", "tied"]
    ),
    "transformed": lambda: compare(
        pd.DataFrame(np.exp(clusters(300, 1, 3)), columns=NAMES), Gaussian(), 2, **QUICK
    ),
    "degenerate": lambda: compare(CASES / "tied-values.csv", Gaussian(), 2, **QUICK),
    "boundary": lambda: compare(CASES / "boundary.csv", Binomial(), 3, bootstrap=5, **QUICK),
    "given": lambda: compare("deaths", Poisson(), 2, estimate=ESTIMATE, **QUICK),
    "held": lambda: compare(
        "two-coins", Binomial(), 2, held_weights=[0.5, 0.5], prior={"alpha": 2}, **QUICK
    ),
    "single tosses": lambda: compare([[0, 1], [1, 1], [0, 1]], Binomial(), 1, draws=10, chains=2),
    "gaps": lambda: compare(REAL / "airquality.csv", Gaussian(), 2, **QUICK),
    "blank rows": lambda: compare(with_gaps(problem(Binomial())[0], 0.1), Binomial(), 2, **QUICK),
    "classes": lambda: compare(REAL / "gss82.csv", Categorical(), 2, **QUICK),
    "levels": with_hostile_levels,
    "one item": lambda: compare(["a", "b", "b", "c", "b"], Categorical(), 1, **QUICK),
    "many items": lambda: select(REAL / "whiskey.csv", Categorical(), 2, counts="Freq"),
    "mixed": lambda: compare(with_gaps(problem(MIXED)[0], 0.1), MIXED, 2, **QUICK),
    "a count and items": lambda: compare(
        with_gaps(problem(MIXED)[0], 0.1), Mixed({Categorical(): [2, 3], Poisson(): 4}), 2, **QUICK
    ),
    "heavy tails": lambda: compare(REAL / "newcomb.csv", StudentT(), 1, **QUICK),
    "infinite df": lambda: compare(
        with_gaps(np.random.default_rng(0).random((90, 2)), 0.05),
        StudentT(),
        1,
        bootstrap=5,
        **QUICK,
    ),
    "litters": lambda: compare(REAL / "lirat.csv", BetaBinomial(), 2, **QUICK),
    "exposure": lambda: compare(
        REAL / "insurance.csv", NegativeBinomial(), 2, exposure="Holders", **QUICK
    ),
    "stuck": stuck,
    "selection": lambda: select("deaths", Poisson(), 3, bootstrap=5),
    "fit": lambda: fit("iris", Gaussian("tied"), 3),
    "no steps": lambda: fit("deaths", Poisson(), 2, start=ESTIMATE, max_iter=0),
    "no tosses": lambda: fit([[0, 0], [1, 4], [7, 9], [2, 8]], Binomial(), 2),
    "large": lambda: fit(clusters(20_000, 8, 10), Gaussian("diag"), 8, starts=2),
    "new family": lambda: fit("deaths", Events(), 2),
}


@cache
def made(name):
    return RUNS[name]()


@cache
def page(name):
    return render(made(name))


def words(name):
    body = page(name).partition("<main>")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())


def drawings(html):
    return [ElementTree.fromstring(b64decode(svg)) for svg in re.findall('base64,([^"]*)', html)]


@pytest.mark.parametrize("name", RUNS)
def test_every_kind_of_run_gets_a_page_without_warnings(name):
    html = page(name)
    assert len(html.encode()) < 5e6
    assert len(drawings(html)) == len(re.findall(r'<img src="[^"]*" alt="[^"]+">', html)) > 0
    assert html.count("<figure") == html.count("<figcaption>")
    assert not re.search(r"\b(nan|None)\b(?! was)", words(name))


def test_the_verdict_comes_first_and_the_command_last():
    text = words("faithful")
    parts = [
        "Agree:",
        made("faithful").reason,
        "Columns used: eruptions , waiting",
        "EM against the posterior.",
        "line 245",
        "Convergence.",
        "The search found 1 mode",
        "Traces.",
        "Ranks,",
        "Effective sample size",
        "Energy.",
        "Posterior predictive check.",
        "Influence.",
        "Prior sensitivity",
        "weight ~ Dirichlet(4)",
        "run = compare('faithful'",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


@pytest.mark.parametrize("name", ["degenerate", "boundary", "given", "no steps"])
def test_findings_come_before_the_data(name):
    opening = words(name).partition("The data and the fit")[0]
    assert made(name).findings
    for _, message in made(name).findings:
        assert message.partition("`")[0].strip() in opening


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("boundary", "The bootstrap refitted 5 simulated data sets"),
        ("given", "Best EM"),
        ("given", "1,096 rows, given as 10 with counts"),
        ("held", "weights held at 0.5, 0.5"),
        ("single tosses", "too few distinct draws"),
        ("stuck", "too few distinct draws"),
        ("selection", "BIC chooses K=2"),
        ("selection", "Bootstrap p"),
        ("fit", "hasn't been checked against the posterior"),
        ("large", "4 of 10 columns"),
        ("large", "The points are a sample"),
        ("large", "24 of the 168 parameters"),
        ("names", "<b>a note"),
        ("classes", "PURPOSE Depends 0.0"),
        ("classes", "79.34 on 22 degrees of freedom"),
        ("classes", "probability[1, UNDERSTA, Fair/Poor]"),
        ("levels", "<script>alert(1)</script> <script>alert(1)</script> 0."),
        ("many items", "There is no G²"),
        ("mixed", "Gaussian, full covariance, for x0, x1; Categorical, for x2, x3;"),
    ],
)
def test_the_page_says_what_is_special(name, said):
    assert said in words(name)


def test_names_stay_text_in_figures_without_a_font_for_them(monkeypatch):
    monkeypatch.setattr(style, "_fonts", lambda: ["DejaVu Sans"])
    scatter = drawings(render(made("names").em))[0]
    assert NAMES[1] in scatter.itertext()


@pytest.mark.parametrize(
    "name", ["held", "given", "boundary", "selection", "fit", "classes", "mixed", "exposure"]
)
def test_the_python_call_makes_the_run_again(name, tmp_path, monkeypatch):
    run, space = made(name), {}
    monkeypatch.chdir(run.save(tmp_path / "run", **({} if name == "fit" else {"report": False})))
    exec(command(run), space)
    again = space["run"].to_dict()
    assert again["em"]["log_likelihood"] == pytest.approx(run.to_dict()["em"]["log_likelihood"])
    assert again.get("posterior") == run.to_dict().get("posterior")


def test_a_command_line_is_shown_as_typed():
    typed = "mixcheck fit '<a>.csv' -k 3"
    assert typed in unescape(render(replace(made("no steps"), command=typed)))


def test_a_loaded_run_gets_the_same_page(tmp_path):
    folder = made("held").save(tmp_path / "run", report=False)
    pictures = re.compile('base64,[^"]*')  # parameters come back from JSON a last digit off
    assert pictures.sub("", render(load(folder))) == pictures.sub("", page("held"))


def test_the_heavy_libraries_load_only_when_needed(tmp_path):
    script = """
import sys
import mixcheck.report, mixcheck.report.terminal
assert not {"matplotlib", "arviz", "arviz_plots", "jinja2"} & set(sys.modules)
from mixcheck.compare import load
mixcheck.report.render(load(sys.argv[1]))
assert not {"pymc", "pytensor", "nutpie"} & set(sys.modules)
import matplotlib
assert matplotlib.get_backend(auto_select=False) is None
"""
    folder = made("held").save(tmp_path / "run", report=False)
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (60000.0341, 0.09, "60,000.034"),
        (-0.35588, 0.29, "−0.36"),
        (4816031.0, 8e5, "4.82e6"),
        (4.02776e-5, 6e-7, "4.028e−5"),
        (0.123456, np.nan, "0.12346"),
        (np.nan, 1.0, "–"),
    ],
)
def test_values_get_the_digits_that_their_spread_deserves(value, spread, text):
    assert measured(value, spread) == text


def test_a_share_is_not_rounded_to_all_or_nothing():
    assert [share(x) for x in (0, 1e-4, 0.9999, 1)] == ["0.0%", "<0.1%", ">99.9%", "100.0%"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


@pytest.mark.parametrize("name", ["faithful", "names", "boundary", "selection", "large"])
def test_in_a_browser(name, browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(page(name), encoding="utf-8")
    tab, events, requests = browser.new_page(viewport={"width": 340, "height": 700}), [], []
    for kind in ("console", "pageerror", "dialog"):
        tab.on(kind, lambda event: events.append(event))
    tab.route(
        "**",
        lambda route: route.continue_() if route.request.url == path.as_uri() else route.abort(),
    )
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(path.as_uri())

    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 340
    assert tab.locator("script").count() == 0
    assert tab.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    if name == "names":
        assert NAMES[0] in tab.inner_text("main")
        assert tab.title().startswith(made(name).em.data.source)

    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 688, "height": 1000})  # A4, less its margins
    assert tab.evaluate("document.documentElement.scrollWidth") <= 688
