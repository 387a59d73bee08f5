"""The `study` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def study(
    spec: Annotated[Path, Argument(metavar="SPEC.toml", help="Such as studies/coins.toml.")],
    out: Annotated[
        Path | None, Option(help="By default, this spec's own folder under runs/.", metavar="DIR")
    ] = None,
    workers: Annotated[
        int | None, Option(help="Processes on this machine. By default, one a core.", metavar="N")
    ] = None,
    scheduler: Annotated[
        str | None, Option(help="Run on the Dask cluster at this address.", metavar="ADDRESS")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print summary.json, and nothing else.")
    ] = False,
) -> None:
    """Compare EM with the posterior on many simulated data sets. Run it again to resume."""
    from mixcheck import compare as library
    from mixcheck.data.folders import to_json
    from mixcheck.report.study_terminal import show_study
    from mixcheck.report.terminal import say

    result = library.study(spec, out, workers=workers, scheduler=scheduler)
    if as_json:
        sys.stdout.write(to_json(result.to_dict()))
    else:
        show_study(result)
    say(f"Saved in {result.folder}. Open {result.folder / 'report.html'}", stderr=as_json)
