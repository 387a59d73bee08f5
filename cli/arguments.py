"""From a command's options to the library's arguments."""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

from mixcheck.data import InputError, Observations, observe
from mixcheck.data.examples import example_named
from mixcheck.data.folders import RESULT, check_destination, read_json
from mixcheck.em import Binomial, Family, family_named
from mixcheck.em.binomial import TRIALS
from mixcheck.em.mixture import check_k

type Options = Mapping[str, Any]

READING = (
    *("trials", "failures", "missing", "drop_missing"),
    *("header", "separator", "decimal", "encoding", "sheet"),
)


def reading(options: Options) -> dict[str, Any]:
    chosen = {name: options[name] for name in READING}
    with suppress(TypeError, ValueError):  # otherwise it is absent, or names a column
        trials = float(options["trials"])
        chosen["trials"] = int(trials) if trials.is_integer() else trials
    return chosen


def source(data: str) -> str | Observations:
    """DATA as it was typed, or the fitted rows if it is a run's folder."""
    if example_named(data) or not (Path(data) / RESULT).is_file():
        return data
    from mixcheck.compare.runs import fit_of, load

    return fit_of(load(data)).data


def data_and_family(options: Options, files: Collection[str]) -> tuple[Observations, Family]:
    """Also refuses an --out that can't take these files, before any work is done."""
    if options["out"]:
        check_destination(options["out"], files)
    columns = options["columns"] and options["columns"].split(",")
    rows = source(options["data"])
    # The snapshot is taken here, so that the rows aren't held twice while they are fitted.
    data = observe(rows, columns=columns, counts=options["counts"], **reading(options)).snapshot()
    example = example_named(options["data"])
    name = options["family"] or (example.family if example else _usual_family(data))
    structure = {"covariance": options["covariance"]} if options["covariance"] else {}
    return data, family_named(name, **structure)


def _usual_family(data: Observations) -> str:
    if data.has_trials:
        return "binomial"
    trials = next(filter(TRIALS.fullmatch, data.columns), None)
    if trials is None or len(data.columns) != 2:
        return "gaussian"
    try:
        Binomial().check(data)
    except InputError as error:
        raise InputError(
            f"Column {trials!r} was taken for binomial trials, by its name. {error} If it says how "
            f"often each row occurred, give --counts {quote(trials)}; if it is a measurement, "
            "--family gaussian."
        ) from None
    return "binomial"


def parameters(given: str) -> Any:
    """From a JSON file, or from JSON itself."""
    if not given.lstrip().startswith("{"):
        return read_json(Path(given))
    try:
        return json.loads(given)
    except ValueError as error:
        raise InputError(f"--start isn't valid JSON: {error}.") from None


def components(options: Options) -> dict[str, Any]:
    """K and the held weights."""
    k, example, held = options["k"], example_named(options["data"]), options["held_weights"]
    if k is None and example is None:
        raise InputError("Say how many components with -k, or let `mixcheck select` compare them.")
    k = check_k(example.k if k is None and example else k)
    if held == "equal":
        return {"k": k, "held_weights": [1 / k] * k}
    return {
        "k": k,
        "held_weights": held and [_number(w, "--held-weights") for w in held.split(",")],
    }


def k_range(text: str) -> list[int] | int:
    """A lone number stands for 1 up to it."""
    if text.strip().isdecimal():
        return int(text)
    ks: list[int] = []
    for part in text.split(","):
        if not (ends := re.fullmatch(r"\s*(\d+)\s*(?:(?:[-–:]|\.\.)\s*(\d+)\s*)?", part)):
            raise InputError(f"-k takes numbers and ranges such as 1-6 or 2,4, not {text!r}.")
        ks += range(check_k(int(ends[1])), check_k(int(ends[2] or ends[1])) + 1)
    return ks


def prior(assignments: list[str] | None) -> dict[str, float]:
    pairs = [part.partition("=") for text in assignments or [] for part in text.split(",")]
    return {name.strip(): _number(value, f"--prior {name}=") for name, _, value in pairs}


def names(text: str | None) -> dict[str, list[str]]:
    """Such as weight=w,mean=mu. A variable for each component is written a+b."""
    pairs = [part.partition("=") for part in text.split(",")] if text else []
    if not all(variables.strip() for _, _, variables in pairs):
        raise InputError(f"--names takes pairs such as weight=w,p=theta, not {text!r}.")
    return {name.strip(): re.split(r"\s*\+\s*", variables.strip()) for name, _, variables in pairs}


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}.") from None
