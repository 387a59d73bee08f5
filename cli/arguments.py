"""From a command's options to the library's arguments."""

import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from shlex import quote
from typing import Any

from mixcheck.cli.options import Components, Model, Reading
from mixcheck.data import InputError, Observations, observe
from mixcheck.data.examples import example_named
from mixcheck.data.folders import RESULT, read_json
from mixcheck.data.names import as_named
from mixcheck.em import Binomial, Categorical, Family, Gaussian, Poisson, family_named
from mixcheck.em.families.binomial import TRIALS
from mixcheck.em.families.named import beside, with_structures
from mixcheck.em.mixture import check_k


def reading(options: Reading) -> dict[str, Any]:
    """The keywords for `observe`."""
    keywords = asdict(options)
    with suppress(TypeError, ValueError):  # otherwise it is absent, or names a column
        trials = float(keywords["trials"])
        keywords["trials"] = int(trials) if trials.is_integer() else trials
    return keywords


def source(data: str) -> str | Observations:
    """DATA as it was typed, or the fitted rows if it is a run's folder."""
    if example_named(data) or not (Path(data) / RESULT).is_file():
        return data
    from mixcheck.compare import load
    from mixcheck.report.runs import fit_of

    return fit_of(load(data)).data


def data_and_families(
    data: str, model: Model, options: Reading
) -> tuple[Observations, list[Family]]:
    """Each family that --family lists, with its default structure."""
    example, events = example_named(data), _listed(model.poisson)
    names = _listed(model.family or (example.family if example else None))
    are_all_items = Categorical.name in map(str.lower, names)
    # The snapshot is taken here, so that the rows aren't held twice while they are fitted.
    rows = observe(
        source(data),
        columns=_listed(model.columns) or None,
        categorical=are_all_items or _listed(model.categorical),
        include=events,
        counts=model.counts,
        **reading(options),
    ).snapshot()
    names = names or [Gaussian.name if rows.levels or events else _usual_family(rows)]
    others = {Categorical.name: list(rows.levels), Poisson.name: as_named(events, rows.columns)}
    return rows, [beside(family_named(name), rows.responses, others) for name in names]


def data_and_family(data: str, model: Model, options: Reading) -> tuple[Observations, Family]:
    rows, families = data_and_families(data, model, options)
    if model.covariance:
        families = with_structures(families, structures(model), len(rows.responses))
    if len(families) > 1:
        raise InputError("Give one --family and one --covariance. `mixcheck select` takes several.")
    return rows, families[0]


def structures(model: Model) -> list[str]:
    return _listed(model.covariance)


def _listed(text: str | None) -> list[str]:
    return [item.strip() for item in text.split(",")] if text else []


def _usual_family(data: Observations) -> str:
    if "trials" in data.roles:
        return Binomial.name
    if "exposure" in data.roles:
        return Poisson.name
    trials = next(filter(TRIALS.fullmatch, data.columns), None)
    if trials is None or len(data.columns) != 2:
        return Gaussian.name
    try:
        Binomial().resolve(data)
    except InputError as error:
        raise InputError(
            f"Column {trials!r} was taken for binomial trials, by its name. {error.message} If it "
            f"says how often each row occurred, give --counts {quote(trials)}; if it is a "
            "measurement, --family gaussian."
        ) from None
    return Binomial.name


def parameters(given: str) -> Any:
    """From a JSON file, or from JSON itself."""
    if not given.lstrip().startswith("{"):
        return read_json(Path(given))
    try:
        return json.loads(given)
    except ValueError as error:
        raise InputError(f"--start isn't valid JSON: {error}.") from None


def components(
    data: str, options: Components, *, may_be_open: bool = False, estimate: Path | None = None
) -> dict[str, Any]:
    """K and the held weights. An estimate's K comes before an example's."""
    k, example, held = options.k, example_named(data), options.held_weights
    if k is None and example and (not estimate or held == "equal"):
        k = example.k
    if k is None and (held == "equal" or not may_be_open):
        raise InputError("Say how many components with -k, or let `mixcheck compare` choose.")
    if k is not None and held == "equal":
        return {"k": k, "held_weights": [1 / check_k(k)] * k}
    weights = [_number(weight, "--held-weights") for weight in _listed(held)] if held else None
    return {"k": k, "held_weights": weights}


def k_range(text: str) -> list[int] | int:
    """A lone number stands for 1 up to it."""
    if text.strip().isdecimal():
        return int(text)
    ks: list[int] = []
    for part in text.split(","):
        if not (ends := re.fullmatch(r"\s*(\d+)\s*(?:(?:[-–:]|\.\.)\s*(\d+)\s*)?", part)):
            raise InputError(f"-k takes numbers and ranges such as 1-6 or 2,4, not {text!r}.")
        first, last = check_k(int(ends[1])), check_k(int(ends[2] or ends[1]))
        if first > last:
            raise InputError(f"-k's range {part.strip()} runs backwards. Write {last}-{first}.")
        ks += range(first, last + 1)
    return ks


def prior(assignments: list[str] | None) -> dict[str, float]:
    pairs = [part.partition("=") for text in assignments or [] for part in text.split(",")]
    return {name.strip(): _number(value, f"--prior {name}=") for name, _, value in pairs}


def names(text: str | None) -> dict[str, list[str]]:
    """Such as weight=w,mean=mu. A variable for each component is written a+b."""
    pairs = [part.partition("=") for part in _listed(text)]
    if not all(variables.strip() for _, _, variables in pairs):
        raise InputError(f"--names takes pairs such as weight=w,p=theta, not {text!r}.")
    return {name.strip(): re.split(r"\s*\+\s*", variables.strip()) for name, _, variables in pairs}


def _number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{option} needs a number, not {text!r}.") from None
