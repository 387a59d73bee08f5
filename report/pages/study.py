"""A study's report.html."""

from importlib.metadata import version
from itertools import batched
from typing import TYPE_CHECKING, Any, cast

from mixcheck.data.folders import plain
from mixcheck.report import study_text
from mixcheck.report.figures import study as figures
from mixcheck.report.pages.templating import fill
from mixcheck.report.runs import Studied

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 500  # in one table; the CSV files have them all
MOST_DRAWN = 12  # parameters of one kind


def render_study(studied: Studied) -> str:
    study = cast(study_text.Concluded, studied)
    results = study.results
    troubled = results[results["status"] != "ok"].drop_duplicates(["truth", "n", "replicate"])
    unestimated = results[(results["status"] != "failed") & results["em"].isna()]
    return fill(
        "study.html",
        study=study,
        spec=study.spec.record,
        rules=study.rules,
        text=study_text,
        is_older=study.made_by != version("mixcheck"),
        methods=figures.METHOD_NAMES,
        most_rows=MOST_ROWS,
        truths=[_truth(study, name) for name in study.conclusion],
        cost=study.cost.to_dict("records"),
        causes=study.causes.to_dict("records"),
        troubled=troubled.to_dict("records"),
        infinite=_kinds(unestimated).unique().tolist(),
    )


def _truth(study: study_text.Concluded, name: str) -> dict[str, Any]:
    comparison, verdicts, summary = (
        table[table["truth"] == name] for table in (study.comparison, study.verdicts, study.summary)
    )
    parameters = next(cell.parameters for cell in study.spec.cells if cell.truth == name)
    return {
        "name": name,
        "parameters": plain(parameters),
        "conclusion": study.conclusion[name],
        "cells": comparison.merge(verdicts).to_dict("records"),
        "is_crossed": comparison[["em_crossed", "posterior_crossed"]].any(axis=None),
        "coverage_plot": figures.coverage_lines(comparison, study.level),
        "ratio_plot": figures.ratio_line(comparison),
        "verdict_plot": figures.verdict_bars(verdicts),
        "kinds": [
            _kind(kind, rows, study.level)
            for kind, rows in summary.groupby(_kinds(summary), sort=False)
        ],
        "rows": summary.to_dict("records"),
    }


def _kinds(rows: "pd.DataFrame") -> "pd.Series":
    """Such as "mean", for mean[0, sugar]."""
    return rows["parameter"].str.replace(r"\[.*", "", regex=True)


def _kind(name: str, summary: "pd.DataFrame", level: float) -> dict[str, Any]:
    parameters = summary["parameter"].unique().tolist()
    plots = [
        figures.accuracy_panels(summary[summary["parameter"].isin(some)], level)
        for some in batched(parameters[:MOST_DRAWN], figures.MOST_MARKERS)
    ]
    return {"name": name, "plots": plots, "left_out": len(parameters[MOST_DRAWN:])}
