"""A study's report.html."""

from typing import TYPE_CHECKING, Any

from mixcheck.data.folders import plain
from mixcheck.em import Parameters
from mixcheck.report.figures.study import (
    METHODS,
    MOST_LINES,
    accuracy_panels,
    cost_dots,
    verdict_bars,
)
from mixcheck.report.pages.templating import fill
from mixcheck.report.runs import Studied

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 500  # in one table; the CSV files have them all


def render_study(study: Studied) -> str:
    truths = {cell.truth: cell.parameters for cell in study.spec.cells}
    troubled = study.results[study.results["status"] != "ok"]
    return fill(
        "study.html",
        study=study,
        spec=study.spec.record,
        level=study.level,
        methods={method: name for method, (name, _) in METHODS.items()},
        most_rows=MOST_ROWS,
        most_lines=MOST_LINES,
        cells=study.verdicts.merge(study.cost).to_dict("records"),
        causes=study.causes.to_dict("records"),
        troubled=troubled.drop_duplicates(["truth", "n", "replicate"]).to_dict("records"),
        verdict_bars=verdict_bars(study.verdicts),
        cost_dots=cost_dots(study.cost),
        truths=[
            _truth(name, truths[name], summary, study.level)
            for name, summary in study.summary.groupby("truth", sort=False)
        ],
    )


def _truth(name: str, truth: Parameters, summary: "pd.DataFrame", level: float) -> dict[str, Any]:
    kinds = summary.groupby(summary["parameter"].str.partition("[")[0], sort=False)
    return {
        "name": name,
        "parameters": plain(truth),
        "figures": [
            (kind, rows["parameter"].nunique(), accuracy_panels(rows, level))
            for kind, rows in kinds
        ],
        "rows": summary.to_dict("records"),
    }
