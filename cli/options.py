"""The options that commands share, each defined once. `groups` hands a command a whole class."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _reading(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel="Reading the data")


def _model(text: str, metavar: str | None = None, *names: str) -> Any:
    return Option(*names, help=text, metavar=metavar, rich_help_panel="The model")


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A file, - for standard input, a run's folder, or an example: coins, two-coins, "
        "saxony, deaths, watermelon, faithful, iris, galaxies.",
    ),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A folder that a command saved.")]

Ks = Annotated[str, _model("The numbers of components, such as 1-6 or 2,4.", "RANGE", "-k")]
Prior = Annotated[
    list[str] | None, _model("Replace a number of the prior. Repeatable.", "NAME=VALUE")
]
Seed = Annotated[int, Option(help="The same input, options and seed give the same numbers.")]
NoReport = Annotated[bool, Option("--no-report", help="Don't write report.html.")]


@dataclass(frozen=True)
class Components:
    k: Annotated[int | None, _model("The number of components.", "K", "-k")] = None
    held_weights: Annotated[
        str | None, _model("Hold the weights: equal, or such as 0.3,0.7.", "LIST")
    ] = None


@dataclass(frozen=True)
class Model:
    """The family, and the columns that it is for."""

    family: Annotated[
        str | None,
        _model(
            "gaussian, student-t, binomial, beta-binomial, poisson, negative-binomial or "
            "categorical. Gaussian unless there are trials or an exposure. `select` takes a list.",
            "NAME",
        ),
    ] = None
    covariance: Annotated[
        str | None,
        _model(
            "full (the default), tied, diag, spherical, or a code of mclust's such as VVE. "
            "`select` takes a list, or all.",
            "NAME",
        ),
    ] = None
    categorical: Annotated[
        str | None, _model("Columns of words or codes, beside the others.", "LIST")
    ] = None
    poisson: Annotated[str | None, _model("Columns of counts, beside the others.", "LIST")] = None
    columns: Annotated[str | None, _reading("The columns to fit, such as a,b.", "LIST")] = None
    counts: Annotated[str | None, _reading("The column of row frequencies.", "COLUMN")] = None


@dataclass(frozen=True)
class Reading:
    """Keywords of `observe` that new rows need too."""

    trials: Annotated[
        str | None, _reading("The trials in every row, or their column.", "N|COLUMN")
    ] = None
    failures: Annotated[
        str | None, _reading("The column of failures, beside successes.", "COLUMN")
    ] = None
    exposure: Annotated[
        str | None, _reading("The column of time or size in which the events came.", "COLUMN")
    ] = None
    missing: Annotated[
        list[str] | None, _reading("A code for a missing cell, such as -999. Repeatable.", "CODE")
    ] = None
    drop_missing: Annotated[
        bool,
        _reading(
            "Drop rows with missing cells, instead of summing those out.", None, "--drop-missing"
        ),
    ] = False
    header: Annotated[int | None, _reading("The line of column names, or 0 for none.", "LINE")] = (
        None
    )
    separator: Annotated[str | None, _reading("One character, tab or space.", "MARK")] = None
    decimal: Annotated[str | None, _reading("The decimal mark: . or ,", "MARK")] = None
    encoding: Annotated[
        str | None, _reading("The file's encoding, unless Unicode or cp1252.", "NAME")
    ] = None
    sheet: Annotated[str | None, _reading("The workbook's sheet.", "NAME")] = None


@dataclass(frozen=True)
class Running:
    """How long to search, and where the run goes."""

    effort: Annotated[
        float, Option(help="Multiplies the budgets of search and sampling.", metavar="TIMES")
    ] = 1
    seed: Seed = 0
    out: Annotated[
        Path | None, Option(help="By default, a new folder under runs/.", metavar="DIR")
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print result.json, and nothing else.")] = False
