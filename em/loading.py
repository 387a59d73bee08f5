"""A fit from a run's `result.json` and `data.npz`."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from mixcheck.data import InputError, Observations
from mixcheck.data.folders import DATA, read_own
from mixcheck.em.estimate import Estimate
from mixcheck.em.families.family import Finding
from mixcheck.em.families.named import family_named
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Fit, Optimum, Recorded
from mixcheck.em.saving import ARRAYS, STEPS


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
        roles=tuple(record.get("roles", family.roles)),
        failures=record.get("failures"),
        counted_by=record.get("counted_by"),
        levels={name: tuple(labels) for name, labels in record.get("levels", {}).items()},
        **{name: arrays.get(name) for name in ARRAYS},  # type: ignore[arg-type]
    )
    mixture, em = Mixture.of(data, family, record["k"], record["held_weights"]), record["em"]

    def estimate(parameters: Mapping[str, Any]) -> Estimate:
        return Estimate(mixture, mixture.unconstrain(mixture.read(parameters)))

    optima = [
        Optimum(
            estimate(optimum["parameters"]),
            optimum["log_likelihood"],
            optimum["starts"],
            optimum["converged"],
            recorded=optimum["degenerate"],
        )
        for optimum in em["optima"]
    ]
    steps = {name.removeprefix(STEPS): arrays[name] for name in arrays if name.startswith(STEPS)}
    return Fit(
        estimate(em["parameters"]),
        np.array(em["history"], float),
        em["converged"],
        tuple(optima),
        record["seed"],
        path=mixture.unconstrain(steps) if steps else None,
        command=record["command"],
        versions=record["versions"],
        settled=em.get("settled", True),
        effort=record.get("effort", 1),
        recorded=_recorded(record),
    )


def _recorded(record: Mapping[str, Any]) -> Recorded | None:
    em = record["em"]
    if "findings" in em:
        return Recorded(em["degenerate"], [Finding(**finding) for finding in em["findings"]])
    if "verdict" in record:  # format 1 kept only the comparison's findings
        return None
    findings = [Finding(**finding) for finding in record["findings"]]
    return Recorded(em["optima"][0]["degenerate"], findings)
