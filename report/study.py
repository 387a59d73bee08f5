"""A study's report.html."""

from typing import TYPE_CHECKING, Any

from mixcheck.compare import Study
from mixcheck.compare.study_replicate import LEVEL, Cell
from mixcheck.report.study_figures import (
    METHODS,
    MOST_LINES,
    accuracy_panels,
    cost_dots,
    verdict_bars,
)
from mixcheck.report.templating import fill

if TYPE_CHECKING:
    import pandas as pd

MOST_ROWS = 500  # in one table; the CSV files have them all


def render_study(study: Study) -> str:
    cells = {cell.truth: cell for cell in study.spec.cells}
    troubled = study.results[study.results["status"] != "ok"]
    return fill(
        "study.html",
        study=study,
        spec=study.spec.record,
        level=LEVEL,
        methods={method: name for method, (name, _) in METHODS.items()},
        most_rows=MOST_ROWS,
        most_lines=MOST_LINES,
        cells=study.verdicts.merge(study.cost).to_dict("records"),
        causes=study.causes.to_dict("records"),
        troubled=troubled.drop_duplicates(["truth", "n", "replicate"]).to_dict("records"),
        verdict_bars=verdict_bars(study.verdicts),
        cost_dots=cost_dots(study.cost),
        truths=[
            _truth(cells[name], summary)
            for name, summary in study.summary.groupby("truth", sort=False)
        ],
    )


def _truth(cell: Cell, summary: "pd.DataFrame") -> dict[str, Any]:
    kinds = summary.groupby(summary["parameter"].str.partition("[")[0], sort=False)
    return {
        "name": cell.truth,
        "parameters": {name: values.tolist() for name, values in cell.parameters.items()},
        "figures": [
            (kind, rows["parameter"].nunique(), accuracy_panels(rows)) for kind, rows in kinds
        ],
        "rows": summary.to_dict("records"),
    }
