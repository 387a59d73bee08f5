"""A study's spec, checked in full before any work. docs/studies.md lists its keys."""

import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.compare.studies.replicate import Cell
from mixcheck.data import Indices, InputError
from mixcheck.data.folders import plain
from mixcheck.data.validation import whole_number
from mixcheck.em import FAMILIES, Family, Mixed, Mixture, family_named
from mixcheck.em.families.named import beside
from mixcheck.em.given import read_parameters
from mixcheck.em.mixture import check_k
from mixcheck.models import prior_for
from mixcheck.models.posterior import CHAINS, DRAWS, MOST_WORK, TARGET_ACCEPT, TUNE, Posterior
from mixcheck.report.study_text import UNNAMED

BESIDE = ("categorical", "poisson")  # families that some of the `columns` may have instead
REQUIRED = ("family", "n", "replicates", "truth")
OPTIONAL = ("seed", "trials", "exposure", "columns", "missing", "prior", "sampler", *BESIDE)
SAMPLER: dict[str, Any] = {
    "draws": DRAWS,
    "tune": TUNE,
    "chains": CHAINS,
    "target_accept": TARGET_ACCEPT,
}

MOST_BYTES = 1_000_000
MOST_TRUTHS = MOST_SIZES = 20
MOST_N = 1_000_000
MOST_TRIALS = 1_000_000_000
MOST_REPLICATES = 100_000  # over the whole grid
MOST_RESULTS = 2_000_000  # rows of results.csv
LONGEST_NAME = 60
PILOT_ROWS = 100


@dataclass(frozen=True, eq=False)
class Spec:
    name: str
    record: dict[str, Any]  # in one form, however it was written: equal records are one study
    cells: tuple[Cell, ...]  # by truth as listed, then by n
    replicates: int  # in each cell

    @property
    def tasks(self) -> list[tuple[Cell, int]]:
        """Every replicate, in the order of results.csv."""
        return [(cell, number) for cell in self.cells for number in range(self.replicates)]


def read_spec(spec: str | PathLike[str] | Mapping[str, Any]) -> Spec:
    """From a TOML file, or a dict of the same shape."""
    if isinstance(spec, Mapping):
        return _checked(plain(spec))
    if not isinstance(spec, str | PathLike):
        raise InputError(f"A spec is a TOML file's path or a dict, not a {type(spec).__name__}.")
    path = Path(spec)
    given = _read_toml(path)
    with _blaming(str(path)):
        return replace(_checked(given), name=path.stem)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"{path} is too large for a spec: the limit is {MOST_BYTES:,} bytes.")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} isn't valid TOML: {error}.") from None


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error.message}") from None


def _checked(given: Mapping[str, Any]) -> Spec:
    any_options = dict.fromkeys(key for kind in FAMILIES.values() for key in kind().options)
    _check_keys(given, [*REQUIRED, *OPTIONAL, *any_options], REQUIRED)
    options = {key: _text(key, given[key]) for key in any_options if key in given}
    main = family_named(_text("family", given["family"]), **options)
    others = {key: _columns(given[key], key) for key in BESIDE if key in given}
    columns = _columns(given["columns"]) if "columns" in given else None
    if others and columns is None:
        raise InputError(f"With {next(iter(others))}, the key 'columns' must name the others.")
    family = beside(main, columns or [], others)
    if isinstance(family, Mixed):
        columns = family.columns  # in the order in which they are simulated

    sizes = _sizes(given["n"])
    replicates = _count("replicates", given["replicates"], MOST_REPLICATES)
    settings = _settings(given, columns)
    if "exposure" in settings:
        family = family.with_roles(("exposure",))
    prior = prior_for(family, _table("prior", given.get("prior", {})))

    cells: list[Cell] = []
    for name, truth in _truths(given["truth"]).items():
        with _blaming("[truth]" if name == UNNAMED else f"Truth {name!r}"):
            _check_keys(truth, ["weight", *family.dims], family.dims)
            shaped = family.shaped_like(truth)
            cell = Cell(name, _parameters(truth, shaped), sizes[0], shaped, prior, **settings)
            pilot = _pilot(cell, sizes[-1])
        with _blaming("[sampler]"):
            Posterior(pilot, prior, 0).settings(**SAMPLER | cell.sampler)
        values = dict(zip(pilot.names, pilot.flatten(cell.parameters).tolist(), strict=True))
        places = _own_places(pilot)
        cells += [replace(cell, n=n, true_values=values, own_places=places) for n in sizes]
    _check_totals(cells, replicates)

    record = {"family": main.name, **main.options, **others, "n": sizes, "replicates": replicates}
    truths = [{"name": cell.truth, **cell.parameters} for cell in cells[:: len(sizes)]]
    record |= {**settings, "prior": prior.numbers, "truth": truths}
    return Spec(family.name, plain(record), tuple(cells), replicates)


def _settings(given: Mapping[str, Any], columns: list[str] | None) -> dict[str, Any]:
    """What all the cells share."""
    settings: dict[str, Any] = {
        "seed": whole_number("seed", given.get("seed", 0), 0),
        "trials": _count("trials", given["trials"], MOST_TRIALS) if "trials" in given else None,
        "columns": columns,
        "sampler": _sampler(_table("sampler", given.get("sampler", {}))),
    }
    # Only if they are given, so that a study that 0.1.0 saved still matches its spec.
    if "exposure" in given:
        settings["exposure"] = _exposures(given["exposure"])
    if "missing" in given:
        settings["missing"] = _chance("missing", given["missing"])
    return settings


def _check_keys(
    table: Mapping[str, Any], known: Collection[str], required: Collection[str] = ()
) -> None:
    for key in table:
        if key in known:
            continue
        if key in SAMPLER:
            cure = "Put it under [sampler]."
        elif key in REQUIRED + OPTIONAL:
            cure = "Put it above the first [table]."
        elif close := get_close_matches(str(key).lower(), list(known), n=1):
            cure = f"Did you mean {close[0]!r}?"
        else:
            cure = f"The keys are {', '.join(known)}."
        raise InputError(f"Unknown key {key!r}. {cure}")
    if missing := [key for key in required if key not in table]:
        raise InputError(f"The key {missing[0]!r} is missing.")


def _text(key: str, value: Any) -> str:
    if not (isinstance(value, str) and value.isprintable() and 0 < len(value) <= LONGEST_NAME):
        raise InputError(f"{key} must be 1 to {LONGEST_NAME} printable characters, not {value!r}.")
    return value


def _table(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} must be a table, headed [{key}], not {value!r}.")
    return value


def _count(key: str, value: Any, most: int) -> int:
    if whole_number(key, value, 1) > most:
        raise InputError(f"{key} = {value:,} is past the limit of {most:,}.")
    return value


def _chance(key: str, value: Any) -> float:
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 <= value < 1):
        raise InputError(f"{key} must be a share of the cells, from 0 and under 1, not {value!r}.")
    return float(value)


def _exposures(given: Any) -> list[float]:
    listed = given if isinstance(given, list) else [given]
    if not listed or not all(type(each) in (int, float) and 0 < each < np.inf for each in listed):
        raise InputError(f"exposure must be a number above 0, or a list of them, not {given!r}.")
    return [float(each) for each in listed]


def _sizes(given: Any) -> list[int]:
    sizes = [_count("n", n, MOST_N) for n in (given if isinstance(given, list) else [given])]
    if not 0 < len(set(sizes)) == len(sizes) <= MOST_SIZES:
        raise InputError(f"n must list 1 to {MOST_SIZES} sizes, each once.")
    return sorted(sizes)


def _columns(given: Any, key: str = "columns") -> list[str]:
    if not isinstance(given, list):
        raise InputError(f"{key} must be a list of names, not {given!r}.")
    return [_text("A column's name", name) for name in given]


def _sampler(given: dict[str, Any]) -> dict[str, Any]:
    with _blaming("[sampler]"):
        _check_keys(given, SAMPLER)
        if not isinstance(given.get("target_accept", TARGET_ACCEPT), int | float):
            raise InputError(f"target_accept must be a number, not {given['target_accept']!r}.")
    return {key: given[key] for key in SAMPLER if key in given}


def _truths(given: Any) -> dict[str, dict[str, Any]]:
    """[truth] holds either one truth's parameters, or a table for each named truth."""
    loose = [key for key, value in _table("truth", given).items() if not isinstance(value, dict)]
    if len(loose) == len(given):
        return {UNNAMED: given}
    if loose:
        raise InputError(f"[truth] has {loose[0]!r} beside named truths. Put it in a [truth.NAME].")
    if len(given) > MOST_TRUTHS:
        raise InputError(f"{len(given)} truths are past the limit of {MOST_TRUTHS}.")
    return {_text("A truth's name", name): truth for name, truth in given.items()}


def _parameters(truth: dict[str, Any], family: Family) -> dict[str, Any]:
    parameters = read_parameters(truth, family)
    check_k(len(parameters["weight"]))
    if not parameters["weight"].all():
        raise InputError("A weight of 0 makes no rows. Leave that component out.")
    return parameters


def _pilot(cell: Cell, largest: int) -> Mixture:
    """A small data set from the truth, so that what no replicate could do is refused now."""
    if cell.trials and "trials" not in cell.family.roles:
        raise InputError(f"The {cell.family.name} family has no trials. Remove that key.")
    try:
        d = cell.simulated(1, seed=0).values.shape[1]
    except InputError:
        raise
    except ValueError as error:  # NumPy's, such as for a covariance that isn't positive definite
        raise InputError(f"Can't draw rows from these parameters: {error}.") from None
    if cell.columns is not None and not len(set(cell.columns)) == len(cell.columns) == d:
        raise InputError(f"columns must list {d} different names.")
    least = cell.family.rows_needed(d - len(cell.family.roles), cell.k)
    if cell.n < least:
        raise InputError(f"n = {cell.n} is too small: K={cell.k} needs at least {least} rows.")
    pilot, _ = replace(cell, n=least + PILOT_ROWS, missing=0).draw(seed=0)
    Posterior(pilot, cell.prior, 0)  # refuses a model that is too large
    _count("n", largest, MOST_WORK // pilot.work_a_row)
    return pilot


def _own_places(mixture: Mixture) -> dict[str, Indices]:
    places, start = {}, 0
    for name, estimated in mixture.entries.items():
        numbered = start + np.cumsum(estimated).reshape(estimated.shape) - 1
        in_every_component = estimated.all(axis=0)
        places[name] = numbered[:, in_every_component]
        start += int(estimated.sum())
    return places


def _check_totals(cells: list[Cell], replicates: int) -> None:
    for what, total, most in (
        ("replicates", replicates * len(cells), MOST_REPLICATES),
        ("rows of results", replicates * sum(len(c.true_values) for c in cells), MOST_RESULTS),
    ):
        if total > most:
            raise InputError(
                f"The grid has {total:,} {what}, and the limit is {most:,}. Split it into studies."
            )
