"""The command line: arguments in, one library call, output out."""

import sys
from typing import Annotated

import typer

from mixcheck.cli import commands
from mixcheck.cli.study import study

BAD_INPUT = 2

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode="markdown")
for command in (
    commands.demo,
    commands.fit,
    commands.compare,
    commands.select,
    commands.predict,
    commands.report,
    study,
):
    app.command()(command)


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
    try:
        sys.exit(app(prog_name="mixcheck", standalone_mode=False))
    except Exception as error:
        from mixcheck.report.terminal import say

        say(("mixcheck: ", "bold red"), _explain(error), stderr=True)
        sys.exit(BAD_INPUT)


def _explain(error: Exception) -> str:
    """One line for what the user can mend. Anything else is our fault, and keeps its traceback."""
    from mixcheck.data import InputError

    if isinstance(error, typer.TyperException):
        return error.format_message()
    if isinstance(error, OSError):
        return f"{error.strerror or error}" + f": {error.filename}" * bool(error.filename)
    if isinstance(error, InputError):
        return str(error)
    raise error
