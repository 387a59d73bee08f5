"""The files that every run has. docs/formats.md describes them."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.data import Observations
from mixcheck.data.folders import DATA, RESULT, Writers, to_json, write_run
from mixcheck.em.families.parameters import Parameters

FORMAT = 2
ARRAYS = ("values", "counts", "lines", "kept")  # of the observations
STEPS = "steps_"  # before a parameter's name: its value after each plain step
LIBRARIES = ("mixcheck", "numpy", "scipy", "numba", "pymc", "nutpie", "arviz")


def installed_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def write_files(
    folder: str | Path | None,
    kind: str,
    record: Mapping[str, Any],
    data: Observations,
    steps: Parameters,
    more: Writers,
) -> Path:
    """Write `result.json`, `data.npz` and `more`. The default folder is named after the kind."""
    arrays = {name: getattr(data, name) for name in ARRAYS if getattr(data, name) is not None}
    arrays |= {STEPS + name: values for name, values in steps.items()}
    writers: Writers = {
        RESULT: lambda path: path.write_text(to_json(record), encoding="utf-8"),
        DATA: lambda path: np.savez(path, **arrays),
        **more,
    }
    return write_run(folder, f"{Path(data.source).stem}-{kind}", writers)
