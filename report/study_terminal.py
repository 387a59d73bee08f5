"""A study in the terminal."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from mixcheck.report.runs import Studied
from mixcheck.report.terminal import VERDICT_STYLES, say, show_rows

if TYPE_CHECKING:
    import pandas as pd

FORMATS = dict.fromkeys(["coverage", *VERDICT_STYLES], (".0%", ".0%"))
MOST_LINES = 120  # of the summary


def _cell(row: Mapping[str, Any], name: str) -> Any:
    """With its Monte Carlo error, where it has one."""
    value, error = row[name], row.get(f"{name}_mcse")
    if error is None or math.isnan(value):
        return value
    of_value, of_error = FORMATS.get(name, (".3g", ".2g"))
    text = format(value, of_value)
    return text if math.isnan(error) else f"{text} ± {error:{of_error}}"


def _show(table: "pd.DataFrame") -> None:
    names = [name for name in table.columns if not name.endswith("_mcse")]
    show_rows(names, ([_cell(row, name) for name in names] for row in table.to_dict("records")))


def show_study(study: Studied) -> None:
    spec = study.spec
    say((spec.name, "bold"), f": {spec.record['family']} mixtures. ± is the Monte Carlo error.")
    _show(study.summary.drop(columns=["replicates", "failed", "degenerate"]).head(MOST_LINES))
    if (more := len(study.summary) - MOST_LINES) > 0:
        say(f"{more:,} more lines are in summary.csv.")
    _show(study.cost)
    if len(study.causes):
        _show(study.causes)
    _show(study.verdicts)
    say(study.headline)
