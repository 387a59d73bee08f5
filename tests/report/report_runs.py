"""Runs of every kind, each made and rendered once for all the tests of the report."""

import re
from base64 import b64decode
from dataclasses import dataclass, replace
from functools import cache
from html import unescape
from pathlib import Path
from typing import ClassVar
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from support import CASES, MIXED, REAL, problem, with_gaps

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
from mixcheck.report import render

QUICK = {"draws": 100, "tune": 100, "chains": 2}
NAMES = ["<script>alert(1)</script>", r"$\bad{$ 密度", '"><img src=//x.test>\x01' + "w" * 80]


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


def with_own_draws():
    draws = made("waiting").idata["posterior"]
    arrays = {name: values.values for name, values in draws.items()}
    return compare("faithful", Gaussian(), 2, columns=["waiting"], idata=arrays)


def three_classes_as_two():
    chances = np.repeat(0.1 + 0.8 * np.eye(3), 2, axis=1)
    rng = np.random.default_rng(0)
    answers = rng.random((400, 6)) < chances[rng.integers(3, size=400)]
    return compare(answers.astype(int), Categorical(), 2, **QUICK)


def correlated_as_independent():
    values = np.random.default_rng(0).normal(size=(300, 3))
    values[:, 2] += 2 * values[:, 0]
    return compare(values, Gaussian("diag"), 1, **QUICK)


def shifted_by_an_item():
    rng = np.random.default_rng(0)
    answers = rng.integers(2, size=200)
    frame = pd.DataFrame(
        {NAMES[0]: np.array(NAMES)[1 + answers], NAMES[2]: rng.normal(size=200) + 1.5 * answers}
    )
    return compare(frame, Mixed({Categorical(): [NAMES[0]], Gaussian(): [NAMES[2]]}), 1, **QUICK)


@dataclass(frozen=True)
class Events(Poisson):
    """A family that the report has never heard of, and that has no prior."""

    name: ClassVar = "events"


ESTIMATE = {"weight": [0.5, 0.5], "rate": [1, 6]}
RUNS = {
    "faithful": lambda: compare("faithful", Gaussian(), 2),
    "waiting": lambda: compare("faithful", Gaussian(), 2, columns=["waiting"], **QUICK),
    "iris": lambda: compare("iris", Gaussian(), 3, **QUICK),
    "rival optima": lambda: compare("watermelon", Gaussian(), 3),
    "modes": lambda: compare("galaxies", Gaussian(), 3),
    "one population": lambda: compare(REAL / "quine.csv", Poisson(), 2, **QUICK),
    "skewed": lambda: compare(np.exp(clusters(300, 1, 1)), Gaussian(), 2, **QUICK),
    "more classes": three_classes_as_two,
    "correlated": correlated_as_independent,
    "shifted": shifted_by_an_item,
    "own draws": with_own_draws,
    "litters": lambda: compare(REAL / "lirat.csv", BetaBinomial(), 2, chains=2),
    "no cut": lambda: fit(
        "deaths", Poisson(), 2, start={"weight": [0.01, 0.99], "rate": [2, 2.2]}, max_iter=0
    ),
    "many components": lambda: compare(clusters(400, 10, 2) * 1e3, Gaussian("tied"), 10, **QUICK),
    "two trials": lambda: compare(CASES / "two-trials.csv", Binomial(), 2, **QUICK),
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
    "exposure": lambda: compare(
        REAL / "insurance.csv", NegativeBinomial(), 2, exposure="Holders", **QUICK
    ),
    "format 1": lambda: load(Path(__file__).parents[1] / "saved" / "format-1-counts"),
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


def _as_text(html):
    joined = re.sub(r"</?(a|b|bdi|code|span)\b[^>]*>", "", html)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", joined)).split())


def words(name):
    return _as_text(page(name).partition("<main>")[2])


def section(name, anchor):
    """The words from an anchor to the end of its figure, or else to the next section."""
    rest = page(name).split(f' id="{anchor}"')[1].partition(">")[2]
    return _as_text(rest.partition("</figure>" if anchor.startswith("figure") else "<h2")[0])


def texts_in(name, anchor):
    """Those in the drawings of one figure."""
    html = page(name).split(f' id="{anchor}"')[1].partition("</figure>")[0]
    return [text.text for svg in drawings(html) for text in svg.iterfind(".//{*}text")]


def drawings(html):
    return [ElementTree.fromstring(b64decode(svg)) for svg in re.findall('base64,([^"]*)', html)]
