"""The command that makes a run again from its own folder, on anyone's machine."""

import json
import shlex
from typing import Any

from typer import Context

from mixcheck.cli.arguments import READING, Options
from mixcheck.data.examples import example_named
from mixcheck.data.folders import POSTERIOR, RESULT
from mixcheck.em import Fit

ROW_OPTIONS = ("columns", "counts", *READING)  # the saved rows have been through these already


def with_command(result: Fit, context: Context, options: Options) -> Fit:
    """The fit with its command, which names no file outside the run's folder."""
    is_example = example_named(options["data"]) and not any(options[name] for name in ROW_OPTIONS)
    values: dict[str, Any] = {n: v for n, v in options.items() if n not in ("out", *ROW_OPTIONS)}
    if not is_example:  # which would have brought its own
        values |= {"family": result.family.name, "k": options["k"] or result.k}
    if options.get("estimate"):
        values["estimate"] = RESULT
    if options.get("idata"):
        values |= {"idata": POSTERIOR, "names": None}
    if options.get("start"):
        values["start"] = json.dumps(options["start"])

    words = ["mixcheck", str(context.info_name), options["data"] if is_example else "."]
    for option in context.command.params:
        value, flag = values.get(str(option.name)), option.opts[0]
        if option.name == "data" or value is None or value == option.default:
            continue
        for item in value if isinstance(value, list) else [value]:
            words += [flag] if item is True else [flag, str(item)]
    return result.made_by(shlex.join(words))
