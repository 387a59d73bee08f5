"""Latent class analysis: items that are independent within each class."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from mixcheck.data import Array, Indices, InputError, Observations
from mixcheck.data.levels import MOST_LEVELS, level_key, recoded
from mixcheck.data.names import first_few
from mixcheck.data.observations import Levels
from mixcheck.em.engine.native.packing import pack
from mixcheck.em.families.categorical import kernels
from mixcheck.em.families.categorical.identifiability import n_identified, n_parameters
from mixcheck.em.families.categorical.parameters import LevelProbabilities
from mixcheck.em.families.family import Family, Finding, Given
from mixcheck.em.families.m_steps import ClosedForm, Encoding
from mixcheck.em.families.parameters import Parameter, Parameters, Units

AMPLE_ROWS = 50  # among so many, a level that only one row has is worth a second look
MOST_NAMED = 5


@dataclass(frozen=True, init=False)
class Categorical(Family):
    """Items whose levels are words or codes. Its parameter is `probability` (K, items, levels).

    An item with fewer levels than the most has zeros after its last.

    Parameters
    ----------
    levels : for each item, its labels in order. By default, those that occur in the data: numbers
        by size, and then words by the alphabet. A fit's own `family` has them.
    """

    levels: tuple[Levels, ...] = field(repr=False)

    name: ClassVar = "categorical"
    continuous: ClassVar = False

    def __init__(self, levels: Iterable[Iterable[Any]] = ()) -> None:
        if isinstance(levels, Mapping) or any(np.ndim(item) != 1 for item in levels):  # type: ignore[arg-type]
            raise InputError("levels must be a list of labels for each item, in the items' order.")
        labels = tuple(tuple(map(str, item)) for item in levels)
        for item in labels:
            if not 0 < len(set(map(level_key, item))) == len(item) <= MOST_LEVELS:
                raise InputError(f"An item needs 1 to {MOST_LEVELS} different levels, not {item}.")
        object.__setattr__(self, "levels", labels)  # as a frozen dataclass's __init__ does

    @cached_property
    def kind(self) -> LevelProbabilities:
        return LevelProbabilities(levels=self.levels)

    @property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return {"probability": self.kind}

    @property
    def options(self) -> dict[str, Any]:
        """The levels are saved with the data."""
        return {}

    @property
    def levels_by_place(self) -> dict[int, Levels]:
        return dict(enumerate(self.levels))

    def level_probabilities(self, parameters: Parameters) -> dict[int, Array]:
        probability = parameters["probability"]
        return {item: probability[..., item, :size] for item, size in enumerate(self.kind.sizes)}

    # From the data to the kernels

    def reading(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"answers": list(chain(*self.levels))} | given | {"categorical": True}

    def resolve(self, data: Observations) -> Observations:
        self.refuse_other_roles(data.roles)
        if numeric := [name for name in data.columns if name not in data.levels]:
            raise InputError(f"Column {numeric[0]!r} wasn't read as an item. Leave out include.")
        if not self.levels:
            return data
        if len(self.levels) != len(data.columns):
            raise InputError(
                f"There are levels for {len(self.levels)} items, and the data have the columns "
                f"{list(data.columns)}."
            )
        return recoded(data, dict(zip(data.columns, self.levels, strict=True)))

    def bound_to(self, data: Observations) -> "Categorical":
        if empty := [name for name in data.columns if not data.levels[name]]:
            raise InputError(f"Column {empty[0]!r} is empty. Leave it out with --columns.")
        return replace(self, levels=tuple(data.levels[name] for name in data.columns))

    def shaped_like(self, parameters: Mapping[str, Any]) -> "Categorical":
        """With the levels 0, 1, …, up to the last that any class gives."""
        if self.levels:
            return self
        try:
            by_item = zip(*parameters["probability"], strict=True)
            sizes = [1 + np.flatnonzero(np.any(item, axis=0)).max() for item in by_item]
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "'probability' must list each item's probabilities for each component, as in "
                "[[[0.9, 0.1], [0.2, 0.3, 0.5]], [[0.3, 0.7], [0.6, 0.3, 0.1]]]."
            ) from None
        return Categorical([range(size) for size in sizes])

    def kernels(self, d: int, has_gaps: bool = False) -> ClosedForm:
        return ClosedForm(
            kernels.log_density,
            kernels.accumulate,
            kernels.maximise,
            kernels.score,
            n_sums=self.kind.width(d),
            settings=pack(kernels.Items(self.kind.starts, has_gaps)),
        )

    def encode(self, values: Array, units: Units) -> Array:
        return np.fmax(values + self.kind.starts[:-1], kernels.NO_ANSWER).T  # which passes over NaN

    def encoding_with_gaps(self, units: Units) -> Encoding:
        return Encoding(partial(self.encode, units=units), self.kernels(units.d, has_gaps=True))

    def views(self, values: Array, units: Units) -> list[Array]:
        """An indicator for each level."""
        items, levels = np.nonzero(self.kind.is_level)
        answers = values.T[items]
        return [np.where(np.isnan(answers), np.nan, answers == levels[:, None])]

    # Simulation and checks

    def distribution(self, probability: Array) -> Any:
        """Of an answer's indicators."""
        from scipy.stats import multinomial  # slow to import, and a plain fit never asks

        return multinomial(1, probability)

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        log_density = np.zeros((len(parameters["weight"]), len(values)))
        for item, p in self.level_probabilities(parameters).items():
            by_level = self.distribution(p[:, None]).logpmf(np.eye(p.shape[1]))
            is_seen = ~np.isnan(values[:, item])
            log_density[:, is_seen] += by_level[:, values[is_seen, item].astype(int)]
        return log_density

    def draw(
        self, parameters: Parameters, labels: Indices, given: Given, rng: np.random.Generator
    ) -> Array:
        running_total = parameters["probability"].cumsum(axis=2)
        uniform = rng.random((len(labels), len(self.levels))) * running_total[labels, :, -1]
        answers = np.zeros(uniform.shape)
        for level in range(running_total.shape[2] - 1):
            answers += running_total[labels, :, level] <= uniform
        return answers

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        """Of the levels' places, to show whether an item goes with a column of numbers."""
        p = parameters["probability"]
        places = np.arange(p.shape[2])
        mean = p @ places
        sd = np.sqrt((p * (places - mean[..., None]) ** 2).sum(axis=2))
        return (values.T - mean[..., None]) / np.where(sd > 0, sd, np.inf)[..., None]

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """No level is further out than another."""
        return np.ones((len(sizes), len(values)))

    # Judging an estimate

    def log_width(self, components: Array, d: int) -> float:
        """For an item's logits, the determinant of the information is Π p."""
        return float(-self.kind.log_jacobian(components, d).sum() / 2)

    def notes(self, data: Observations) -> list[str]:
        """A typo makes a level of its own."""
        if data.n_obs < AMPLE_ROWS:
            return []
        lone = []
        for name, answers in zip(data.columns, data.values.T, strict=True):
            numbered = np.fmax(answers + 1, 0).astype(int)  # so that no answer is 0
            for place in np.flatnonzero(np.bincount(numbered, data.counts)[1:] == 1):
                row = np.flatnonzero((answers == place) & data.occurs)
                lone.append(f"{data.levels[name][place]!r} in {name!r} at {data.where(row)}")
        if not lone:
            return []
        return [
            f"Check for typos, as these levels occur once: {first_few(lone, MOST_NAMED, '; ')}."
        ]

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        sizes, k = tuple(self.kind.sizes.tolist()), len(parameters["weight"])
        if n_identified(sizes, k) == n_parameters(sizes, k):
            return []
        most = max(j for j in range(1, k) if n_identified(sizes, j) == n_parameters(sizes, j))
        message = (
            f"{k} classes have {n_parameters(sizes, k):,} parameters, and the table of these "
            f"items can identify only {n_identified(sizes, k):,}, so many estimates fit equally "
            f"well. Add items, or lower K to {most}."
        )
        return [Finding("not-identifiable", message)]
