"""Several families in one model, each on its own columns, and independent given the component.

    log f(row) = Σ over the parts of log f(the part's columns)

So each part has its own M-step, from the same responsibilities. The engine knows that already, as a
product of terms. This class only hands each question to the parts.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices, InputError, Observations
from mixcheck.data.names import as_named, listed
from mixcheck.data.observations import Levels
from mixcheck.em.families.family import Family, Finding, Given, Part
from mixcheck.em.families.parameters import Parameter, Parameters

type Columns = Sequence[str | int] | str | int


@dataclass(frozen=True, init=False, repr=False)
class Mixed(Family):
    """Columns of different kinds. Its parameters are those of its families.

    A family of one column, such as `Poisson()`, is repeated for each of its columns. Where names
    then clash, each gets its first column's after it, as in `rate_visits`.

    Parameters
    ----------
    families : each family's columns, as in {Gaussian("diag"): ["age"], Categorical(): ["q1"]}. A
        number stands for an array's column, from 0. The fitted columns are in this order.
    """

    families: tuple[tuple[Family, tuple[str, ...]], ...]

    name: ClassVar = "mixed"

    def __init__(
        self, families: Mapping[Family, Columns] | Iterable[tuple[Family, Columns]]
    ) -> None:
        pairs: list[tuple[Family, tuple[str, ...]]] = []
        for family, given in families.items() if isinstance(families, Mapping) else families:
            columns = _names(family, given)
            if any(family.dims.values()):
                pairs.append((family, columns))
            else:
                pairs += [(family, (column,)) for column in columns]
        if not pairs:
            raise InputError("Mixed needs at least one family, with its columns.")
        object.__setattr__(self, "families", tuple(pairs))  # as a frozen dataclass's __init__ does
        if repeated := [name for name, times in Counter(self.columns).items() if times > 1]:
            raise InputError(f"Column {repeated[0]!r} is named twice. Give it to one family only.")

    def __repr__(self) -> str:
        return f"Mixed({[(family, list(columns)) for family, columns in self.families]})"

    @property
    def columns(self) -> list[str]:
        return [name for _, columns in self.families for name in columns]

    @cached_property
    def parts(self) -> list[Part]:
        uses = Counter(name for family, _ in self.families for name in family.parameters)
        parts: list[Part] = []
        start = 0
        for family, columns in self.families:
            suffix = ""
            if any(uses[name] > 1 for name in family.parameters):
                suffix = "_" + re.sub(r"\W+", "_", columns[0])
                if suffix in (part.suffix for part in parts):
                    suffix += f"_{start}"
            parts.append(Part(family, slice(start, start + len(columns)), suffix))
            start += len(columns)
        return parts

    def _width(self, part: Part) -> int:
        return len(self.columns[part.places])

    # The declarations

    @property
    def continuous(self) -> bool:  # type: ignore[override]
        return any(part.family.continuous for part in self.parts)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return _merged(part.renamed(part.family.parameters) for part in self.parts)

    @cached_property
    def dims(self) -> dict[str, tuple[str, ...]]:
        return {
            name + part.suffix: tuple(dim + part.suffix for dim in dims)
            for part in self.parts
            for name, dims in part.family.dims.items()
        }

    @property
    def other_forms(self) -> dict[str, tuple[str, ...]]:  # type: ignore[override]
        return {
            name + part.suffix: tuple(form + part.suffix for form in forms)
            for part in self.parts
            for name, forms in part.family.other_forms.items()
        }

    @property
    def options(self) -> dict[str, Any]:
        described = [
            {"family": family.name, "options": family.options, "columns": list(columns)}
            for family, columns in self.families
        ]
        return {"families": described}

    @property
    def title(self) -> str:
        each = (f"{family.title}: {', '.join(columns)}" for family, columns in self.families)
        return f"mixed [{'; '.join(each)}]"

    @property
    def levels_by_place(self) -> dict[int, Levels]:
        return _merged(part.moved(part.family.levels_by_place) for part in self.parts)

    def level_probabilities(self, parameters: Parameters) -> dict[int, Array]:
        return _merged(p.moved(p.family.level_probabilities(p.own(parameters))) for p in self.parts)

    def shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        return _merged(part.renamed(part.family.shapes(self._width(part))) for part in self.parts)

    def rows_needed(self, d: int, k: int) -> int:
        return max(part.family.rows_needed(self._width(part), k) for part in self.parts)

    def distribution(self) -> NoReturn:
        raise TypeError("Each of the parts has its own distribution.")

    def kernels(self, d: int) -> NoReturn:
        raise TypeError("Each of the parts has its own kernels.")

    # From the data to the kernels

    def reading(self, given: dict[str, Any]) -> dict[str, Any]:
        items = [
            name
            for family, columns in self.families
            for name in columns
            if family.reading({}).get("categorical")
        ]
        columns = self.columns if given.get("columns") is None else given["columns"]
        answers = [label for labels in self.levels_by_place.values() for label in labels]
        return {"answers": answers} | given | {"columns": columns, "categorical": items}

    def resolve(self, data: Observations) -> Observations:
        self.refuse_other_roles(data.roles)
        names = as_named(self.columns, data.columns)
        if spare := [name for name in data.columns if name not in names]:
            raise InputError(f"No family is given for {listed(spare)}.")
        data = data.some_columns(np.array(list(map(data.columns.index, names))), roles=())
        resolved = [part.family.resolve(part.of(data)) for part in self.parts]
        return replace(
            data,
            values=np.hstack([own.values for own in resolved]),
            levels=_merged(own.levels for own in resolved),
        )

    def bound_to(self, data: Observations) -> "Mixed":
        return Mixed((p.family.bound_to(p.of(data)), data.columns[p.places]) for p in self.parts)

    def shaped_like(self, parameters: Mapping[str, Any]) -> "Mixed":
        return Mixed(
            (part.family.shaped_like(part.own(parameters)), self.columns[part.places])
            for part in self.parts
        )

    # Simulation and checks

    def marginal(self, parameters: Parameters, column: int) -> Any:
        part = self.part_with(column)
        return part.family.marginal(part.own(parameters), column - part.places.start)

    def draw(
        self, parameters: Parameters, labels: Indices, given: Given, rng: np.random.Generator
    ) -> Array:
        return np.hstack([p.family.draw(p.own(parameters), labels, given, rng) for p in self.parts])

    def impute(
        self, parameters: Parameters, labels: Indices, values: Array, rng: np.random.Generator
    ) -> Array:
        return np.hstack(
            [
                part.family.impute(part.own(parameters), labels, values[:, part.places], rng)
                for part in self.parts
            ]
        )

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        each = [
            part.family.scipy_log_density(part.own(parameters), values[:, part.places])
            for part in self.parts
        ]
        return np.sum(each, axis=0)

    def largest_term(self, parameters: Parameters, values: Array) -> float:
        return sum(
            p.family.largest_term(p.own(parameters), values[:, p.places]) for p in self.parts
        )

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        each = [p.family.residuals(p.own(parameters), values[:, p.places]) for p in self.parts]
        return np.concatenate(each, axis=1)

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """That of the part in which the row is furthest out, times the chances that it had."""
        each = [
            part.family.tail_probability(part.own(parameters), sizes, values[:, part.places])
            for part in self.parts
        ]
        return np.fmin(len(each) * np.fmin.reduce(each), 1)

    # Judging an estimate

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        return np.any([p.family.spurious(p.own(parameters), sizes) for p in self.parts], axis=0)

    def collapses_onto_ties(self, d: int) -> bool:
        return any(part.family.collapses_onto_ties(self._width(part)) for part in self.parts)

    def notes(self, data: Observations) -> list[str]:
        return [note for part in self.parts for note in part.family.notes(part.of(data))]

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """What one part can't identify by itself, the others may."""
        return [
            finding
            for part in self.parts
            for finding in part.family.findings(part.own(parameters), part.of(data))
            if finding.code != "not-identifiable" or len(self.parts) == 1
        ]

    # Other libraries' estimates and draws

    def from_other_forms(self, given: Parameters, k: int, d: int) -> Parameters:
        return _merged(
            part.renamed(part.family.from_other_forms(part.own(given), k, self._width(part)))
            for part in self.parts
        )

    def other_objective(self, parameters: Parameters, estimator: Any) -> str:
        each = (part.family.other_objective(part.own(parameters), None) for part in self.parts)
        return next(filter(None, each), "")


def _names(family: Any, given: Columns) -> tuple[str, ...]:
    if not isinstance(family, Family) or isinstance(family, Mixed):
        raise InputError(f"Mixed takes families such as Gaussian(), with columns, not {family!r}.")
    if family.roles:
        raise InputError(
            f"A {family.name} column needs its {family.roles[0]}, so it can't be mixed with others."
        )
    columns = [given] if isinstance(given, str | int) else list(given)
    if not columns:
        raise InputError(f"The {family.name} family has no columns. Name some, or leave it out.")
    return tuple(f"x{c}" if isinstance(c, int | np.integer) else str(c) for c in columns)


def _merged[K, V](dicts: Iterable[Mapping[K, V]]) -> dict[K, V]:
    return {key: value for each in dicts for key, value in each.items()}
