"""The command line: arguments in, one library call, output out."""

import atexit
import gc
import sys
import traceback
from typing import Annotated

import typer

from mixcheck.cli.commands import compare, fit, predict, report, select
from mixcheck.cli.demo import demo
from mixcheck.cli.groups import with_groups
from mixcheck.cli.streams import forgiving_streams
from mixcheck.cli.study import study

BAD_INPUT = 2
OUR_FAULT = 70  # Python's own status for a crash, 1, would read as a verdict under --strict
COLLECT_AFTER = 2_000_000  # new objects, where Python's default is 700

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for command in (demo, fit, compare, select, predict, report, study):
    app.command()(with_groups(command))


@app.callback(invoke_without_command=True)
def mixcheck(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Can I trust this mixture fit? Hand-written EM, checked against the posterior."""
    if version:
        from importlib.metadata import version as installed

        print(f"mixcheck {installed('mixcheck')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    # Importing and compiling make millions of objects that live on. Looking for garbage among
    # them, on the way and at the exit, would take a quarter of a small run.
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)
    with forgiving_streams():
        try:
            status = app(prog_name="mixcheck", standalone_mode=False)
            sys.stdout.flush()
        except Exception as error:
            status = _explain(error)
    sys.exit(status)


def _explain(error: Exception) -> int:
    """One line for what the user can mend. Anything else is our fault, and keeps its traceback."""
    from mixcheck.data import InputError
    from mixcheck.report.terminal import say

    if isinstance(error, typer.TyperException):
        message = error.format_message()
    elif isinstance(error, OSError):
        message = ": ".join(str(part) for part in (error.strerror or error, error.filename) if part)
    elif isinstance(error, InputError):
        message = error.message
    else:
        traceback.print_exception(error)
        return OUR_FAULT
    say(("mixcheck: ", "bold red"), message, stderr=True)
    return BAD_INPUT
