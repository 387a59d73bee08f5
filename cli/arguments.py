"""From a command's options to the library's arguments."""

import re
from collections.abc import Mapping
from typing import Any

from mixcheck.data import InputError, Observations, observe
from mixcheck.data.examples import example_named
from mixcheck.data.folders import check_destination
from mixcheck.em import Family, family_named
from mixcheck.em.binomial import TRIALS
from mixcheck.em.mixture import check_k

type Options = Mapping[str, Any]

READING = ("trials", "drop_missing", "header", "separator", "decimal", "encoding", "sheet")


def reading(options: Options) -> dict[str, Any]:
    return {name: options[name] for name in READING}


def data_and_family(options: Options) -> tuple[Observations, Family]:
    """Also refuses a bad --out, before any work is done."""
    if options["out"]:
        check_destination(options["out"])
    columns = options["columns"] and options["columns"].split(",")
    data = observe(options["data"], columns=columns, counts=options["counts"], **reading(options))
    example = example_named(options["data"])
    has_trials = len(data.columns) == 2 and any(map(TRIALS.fullmatch, data.columns))
    usual = example.family if example else "binomial" if has_trials else "gaussian"
    structure = {"covariance": options["covariance"]} if options["covariance"] else {}
    return data, family_named(options["family"] or usual, **structure)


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


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}.") from None
