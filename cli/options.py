"""The options that commands share."""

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

K = Annotated[int | None, _model("The number of components.", "K", "-k")]
Ks = Annotated[str, _model("The numbers of components, such as 1-6 or 2,4.", "RANGE", "-k")]
Family = Annotated[
    str | None, _model("gaussian, binomial or poisson. Gaussian unless there are trials.", "NAME")
]
Covariance = Annotated[str | None, _model("full (the default), tied, diag or spherical.", "NAME")]
HeldWeights = Annotated[str | None, _model("Hold the weights: equal, or such as 0.3,0.7.", "LIST")]
Effort = Annotated[float, Option(help="Multiplies the search's budget.", metavar="TIMES")]
Prior = Annotated[
    list[str] | None, _model("Replace a number of the prior. Repeatable.", "NAME=VALUE")
]

Columns = Annotated[str | None, _reading("The columns to fit, such as a,b.", "LIST")]
Counts = Annotated[str | None, _reading("The column of row frequencies.", "COLUMN")]
Trials = Annotated[str | None, _reading("The trials in every row, or their column.", "N|COLUMN")]
Failures = Annotated[str | None, _reading("The column of failures, beside successes.", "COLUMN")]
Missing = Annotated[
    list[str] | None, _reading("A code for a missing cell, such as -999. Repeatable.", "CODE")
]
DropMissing = Annotated[bool, _reading("Drop rows with missing cells.", None, "--drop-missing")]
Header = Annotated[int | None, _reading("The line of column names, or 0 for none.", "LINE")]
Separator = Annotated[str | None, _reading("One character, tab or space.", "MARK")]
Decimal = Annotated[str | None, _reading("The decimal mark: . or ,", "MARK")]
Encoding = Annotated[str | None, _reading("The file's encoding, unless Unicode or cp1252.", "NAME")]
Sheet = Annotated[str | None, _reading("The workbook's sheet.", "NAME")]

Seed = Annotated[int, Option(help="The same input, options and seed give the same numbers.")]
Out = Annotated[Path | None, Option(help="By default, a new folder under runs/.", metavar="DIR")]
Json = Annotated[bool, Option("--json", help="Print result.json, and nothing else.")]
NoReport = Annotated[bool, Option("--no-report", help="Don't write report.html.")]
