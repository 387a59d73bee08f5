"""A fit as `result.json` and `data.npz`, and back. docs/formats.md describes both."""

import io
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mixcheck.data import InputError, Observations
from mixcheck.data.folders import DATA, RESULT, Writers, read_own, to_json, write_run
from mixcheck.em.families import family_named
from mixcheck.em.family import Finding
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Diagnosis, Fit, Optimum

FORMAT = 2
ARRAYS = ("values", "counts", "lines", "kept")
LIBRARIES = ("mixcheck", "numpy", "scipy", "numba", "pymc", "nutpie", "arviz")


def versions(result: Fit) -> Mapping[str, str]:
    """Of what made this fit."""
    return result.versions or {"python": platform.python_version()} | {
        n: version(n) for n in LIBRARIES
    }


def fit_record(result: Fit) -> dict[str, Any]:
    data = result.data
    return {
        "format": FORMAT,
        "family": result.family.name,
        "family_options": result.family.options,
        "k": result.k,
        "n_obs": data.n_obs,
        "columns": data.columns,
        "failures": data.failures,
        "counted_by": data.counted_by,
        "source": data.source,
        "notes": data.notes,
        "held_weights": result.mixture.held_weights,
        "em": {
            "log_likelihood": result.log_likelihood,
            "bic": result.bic,
            "n_parameters": result.n_parameters,
            "iterations": result.iterations,
            "converged": result.converged,
            "settled": result.settled,
            "degenerate": result.degenerate,
            "findings": [finding._asdict() for finding in result.findings],
            "parameters": result.parameters,
            "standard_errors": result.standard_errors if result.errors_are_cheap else None,
            "history": result.history,
            "optima": [
                {
                    "log_likelihood": optimum.log_likelihood,
                    "starts": optimum.starts,
                    "converged": optimum.converged,
                    "degenerate": optimum.degenerate,
                    "parameters": optimum.parameters,
                }
                for optimum in result.optima
            ],
        },
        "findings": [finding._asdict() for finding in result.findings],
        "seed": result.seed,
        "effort": result.effort,
        "command": result.command,
        "versions": versions(result),
    }


def save_run(
    result: Fit, record: Mapping[str, Any], folder: str | Path | None, kind: str, more: Writers
) -> Path:
    arrays = {n: value for n in ARRAYS if (value := getattr(result.data, n)) is not None}
    if result.path is not None:
        steps = result.mixture.to_parameters(result.path)
        arrays |= {f"steps_{name}": values for name, values in steps.items()}
    writers: Writers = {
        RESULT: lambda path: path.write_text(to_json(record), encoding="utf-8"),
        DATA: lambda path: np.savez(path, **arrays),
        **more,
    }
    return write_run(folder, f"{Path(result.data.source).stem}-{kind}", writers)


def read_fit(folder: Path, record: Mapping[str, Any]) -> Fit:
    family = family_named(record["family"], **record["family_options"])
    columns, content = tuple(record["columns"]), read_own(folder, record, DATA)
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as stored:
            arrays = dict(stored)
    except (OSError, ValueError, EOFError, BadZipFile):
        raise InputError(f"{folder / DATA} is damaged.") from None
    data = Observations(
        columns=columns,
        source=record["source"],
        notes=tuple(record["notes"]),
        has_trials=family.has_trials,
        failures=record.get("failures"),
        counted_by=record.get("counted_by"),
        **{name: arrays.get(name) for name in ARRAYS},  # type: ignore[arg-type]
    )
    mixture, em = Mixture.of(data, family, record["k"], record["held_weights"]), record["em"]

    def table(parameters: Mapping[str, Any]) -> Any:
        return mixture.to_table(mixture.read(parameters))

    optima = tuple(
        Optimum(
            mixture,
            table(o["parameters"]),
            o["log_likelihood"],
            o["starts"],
            o["converged"],
            o["degenerate"],
        )
        for o in em["optima"]
    )
    path = None
    if "steps_weight" in arrays:
        steps = zip(*(arrays[f"steps_{name}"] for name in em["parameters"]), strict=True)
        path = np.array([table(dict(zip(em["parameters"], step, strict=True))) for step in steps])
    return Fit(
        mixture,
        table(em["parameters"]),
        np.array(em["history"], float),
        em["converged"],
        optima,
        record["seed"],
        path,
        command=record["command"],
        versions=record["versions"],
        settled=em.get("settled", True),
        effort=record.get("effort", 1),
        recorded=_diagnosis(record),
    )


def _diagnosis(record: Mapping[str, Any]) -> Diagnosis | None:
    em = record["em"]
    if "findings" in em:
        return Diagnosis(em["degenerate"], [Finding(**finding) for finding in em["findings"]])
    if "verdict" in record:  # release 0.1.0 kept only the comparison's findings
        return None
    findings = [Finding(**finding) for finding in record["findings"]]
    return Diagnosis(em["optima"][0]["degenerate"], findings)
