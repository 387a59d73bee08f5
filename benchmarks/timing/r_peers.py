"""Call the peers in peers.R. They time themselves, so R's start-up and reading don't count."""

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mixcheck.data import Array

from benchmarks.timing.lines import Line
from benchmarks.timing.measuring import PATIENCE, Measured, run_process

SCRIPT = Path(__file__).with_name("peers.R")
PACKAGES = ("mclust", "flexmix", "mixtools", "bayesm", "poLCA", "jsonlite")


@cache
def _ask(expression: str) -> str:
    """What R says an expression is; nothing if R or a package is missing."""
    if not shutil.which("Rscript"):
        return ""
    command = ["Rscript", "-e", f"cat(format({expression}))"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def _version(package: str) -> str:
    return _ask(f"packageVersion('{package}')")


def missing(work: str, package: str) -> Line | None:
    """The line to print instead, if this peer can't run here."""
    absent = [name for name in (package, "jsonlite") if not _version(name)]
    advice = f"{package} skipped: R lacks {' and '.join(absent)}"
    return Line(work, "", advice) if absent else None


def run_r(package: str, values: Array, peer: str = "", **settings: Any) -> Measured[Any]:
    """`peer` names the function in peers.R, if that isn't named after its package."""
    with TemporaryDirectory() as folder:
        rows = Path(folder, "rows.bin")
        values.tofile(rows)
        job = {"package": package, "rows": str(rows), "shape": values.shape, "patience": PATIENCE}
        path = Path(folder, "job.json")
        path.write_text(
            json.dumps(
                job | {"peer": peer or package, "settings": settings}, default=np.ndarray.tolist
            )
        )
        return Measured(**json.loads(run_process("Rscript", SCRIPT, path).value))


def r_versions() -> str:
    if not _version("base"):
        return "R is missing."
    packages = ", ".join(f"{name} {_version(name) or 'missing'}" for name in PACKAGES)
    blas = Path(_ask("extSoftVersion()[['BLAS']]")).name
    return f"R {_version('base')} with {blas}, {packages}."
