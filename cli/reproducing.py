"""The command that makes a run again from its own folder, on anyone's machine."""

import json
import shlex
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from typer import Context

from mixcheck.cli.options import Reading
from mixcheck.data.examples import example_named
from mixcheck.data.folders import POSTERIOR, RESULT
from mixcheck.data.names import as_named
from mixcheck.em import Fit
from mixcheck.em.families.named import has_open_structure
from mixcheck.report.runs import rows_of

# The saved rows have been through these already.
ROW_OPTIONS = ("columns", "counts", *(field.name for field in fields(Reading)))


def with_command(result: Fit, context: Context, start: Any = None) -> Fit:
    """The fit with its command, which names no file outside the run's folder."""
    options = context.params
    is_example = example_named(options["data"]) and not any(options[name] for name in ROW_OPTIONS)
    values: dict[str, Any] = {n: v for n, v in options.items() if n not in ("out", *ROW_OPTIONS)}
    if not is_example:  # which would have brought its own
        main = result.family.parts[0].family
        values |= {"family": options["family"] or main.name}
        values["categorical"] = None  # the saved rows know their items
        if options["poisson"]:
            values["poisson"] = ",".join(
                as_named(options["poisson"].split(","), result.data.columns)
            )
    if options.get("estimate"):
        values |= {"estimate": RESULT, "k": result.k}
        if not has_open_structure(result.family):
            values["covariance"] = result.family.parts[0].family.options.get("covariance")
    elif example := example_named(options["data"]):  # whose K its saved rows don't bring
        values["k"] = options["k"] or (None if is_example else example.k)
    if options.get("idata"):
        values |= {"idata": POSTERIOR, "names": None}
    if start:
        values["start"] = json.dumps(start)

    words = ["mixcheck", str(context.info_name), options["data"] if is_example else "."]
    for option in context.command.params:
        value, flag = values.get(str(option.name)), option.opts[0]
        if option.name == "data" or value in (None, (), option.default):
            continue
        for item in value if isinstance(value, tuple | list) else [value]:
            words += [flag] if item is True else [flag, str(item)]
    return replace(result, command=shlex.join(words))


def winners_command(rivals: Any, folder: Path) -> str:
    """To check the winner among a comparison's rivals on its saved rows, if options can say it."""
    for rival in rows_of(rivals):
        if rival["wins"] and rival["options"] and not rival["transforms"]:
            return f"mixcheck compare {shlex.quote(str(folder))} {rival['options']}"
    return ""
