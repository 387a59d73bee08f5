"""The answer in plain terms: each component's size, and the traits that mark it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Fit, Parameters
from mixcheck.em.families.family import Part
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.rows import TINY
from mixcheck.report.runs import TAILS, Z_95, Compared, Run, fit_of

ROUNDING = 1e-12  # of a trait's unit: a value nearer 0 than this is 0
MOST_MARKS = 3  # of a group
NOTABLE_SPREAD = 1.5  # times wider or narrower than usual, for a spread to mark one of many columns
# What goes before a column's name, by family and parameter. Any other parameter goes by its name.
WORDS = {
    ("gaussian", "mean"): "Average",
    ("gaussian", "covariance"): "Spread (SD) of",
    ("student-t", "mean"): "Centre of",
    ("student-t", "scale"): "Spread of",
    ("poisson", "rate"): "Average",
    ("negative-binomial", "rate"): "Average",
    ("negative-binomial", "dispersion"): "Dispersion of",
    ("binomial", "p"): "Chance per trial of",
    ("beta-binomial", "p"): "Chance per trial of",
    ("beta-binomial", "dispersion"): "Dispersion of",
}


class Amount(NamedTuple):
    """An estimate with its 95% interval, which is NaN if it has none."""

    value: float
    lower: float
    upper: float


class Trait(NamedTuple):
    """One number that each component has, such as its mean of a column."""

    words: str
    column: str
    pick: Callable[[Parameters], Array]  # its (..., K) values, from parameters or their SEs
    lowest: float
    highest: float
    level: str | None = None  # if it is the chance of an item's answer
    unit: float | None = None  # in which gaps between components compare; only locations have one
    is_squared: bool = False  # whether the parameter is the square of what people read

    @property
    def is_chance(self) -> bool:
        return self.level is not None or (self.unit is not None and self.highest == 1)

    def readable(self, values: Array) -> Array:
        within_range = np.clip(values, self.lowest, self.highest)
        if self.is_squared:
            return np.sqrt(within_range)
        return np.where(abs(within_range) < ROUNDING * (self.unit or 0), 0.0, within_range)

    def values(self, em: Fit) -> Array:
        return self.readable(self.pick(em.parameters))

    def overall(self, em: Fit) -> float:
        """The components' average, by their weights."""
        return float(em.parameters["weight"] @ self.values(em))

    def contrast(self, em: Fit) -> Array:
        """(K,): how far each component is from the overall value."""
        values, overall = self.values(em), self.overall(em)
        if self.unit is not None:
            return abs(values - overall) / (self.unit + TINY)
        if not self.is_squared:
            return np.zeros(em.k)
        log_ratio = abs(np.log(values + TINY) - np.log(overall + TINY))
        return np.where(log_ratio > np.log(NOTABLE_SPREAD), log_ratio, 0)


class Mark(NamedTuple):
    """A trait, in one group."""

    trait: Trait
    amount: Amount
    overall: float
    standing: str  # "highest" or "lowest", if its interval is clear of the other groups'


class Group(NamedTuple):
    share: Amount
    marks: list[Mark]

    @property
    def strays(self) -> bool:
        """Whether any of its values lies outside that value's interval."""
        amounts = [self.share, *(mark.amount for mark in self.marks)]
        return any(value < lower or value > upper for value, lower, upper in amounts)


WEIGHT = Trait("Share of", "rows", lambda parameters: parameters["weight"], lowest=0, highest=1)


def groups_of(run: Run) -> list[Group]:
    """One for each component. Intervals are the posterior's if there is one, and else ± 1.96 SE."""
    em = fit_of(run)
    traits = traits_of(em)
    contrasts = np.array([trait.contrast(em) for trait in traits])
    groups = []
    for component, share in enumerate(_amounts(run, WEIGHT)):
        contrast = contrasts[:, component] if em.k > 1 else np.zeros(len(traits))
        candidates = [
            traits[i]
            for i in np.argsort(-contrast, stable=True)
            if traits[i].unit is not None or contrast[i] > 0 or em.mixture.d == 1
        ]
        locations_first = sorted(candidates[:MOST_MARKS], key=lambda trait: trait.unit is None)
        groups.append(Group(share, [_mark(run, trait, component) for trait in locations_first]))
    return groups


def telling_traits(em: Fit) -> list[Trait]:
    """The locations and answers, with those first on which the components differ most."""
    located = [trait for trait in traits_of(em) if trait.unit is not None]
    return sorted(located, key=lambda trait: -em.parameters["weight"] @ trait.contrast(em) ** 2)


def traits_of(em: Fit) -> list[Trait]:
    parts = [part for part in em.family.parts if not part.family.levels_by_place]
    of_numbers = [trait for part in parts for trait in _number_traits(em, part)]
    return of_numbers + [_answer_trait(em, column, level) for column, level in answers_of(em)]


def answers_of(em: Fit) -> list[tuple[int, int]]:
    """The column and level of each answer to an item. Of two levels, the second says it all."""
    return [
        (column, level)
        for column, labels in em.family.levels_by_place.items()
        for level in ([1] if len(labels) == 2 else range(len(labels)))
    ]


def _answer_trait(em: Fit, column: int, level: int) -> Trait:
    def pick(parameters: Parameters) -> Array:
        return em.family.level_probabilities(parameters)[column][..., level]

    name, chance = em.data.columns[column], em.parameters["weight"] @ pick(em.parameters)
    sd = float(np.sqrt(abs(chance * (1 - chance))))
    return Trait("Chance that", name, pick, 0, 1, em.data.levels[name][level], unit=sd)


def _number_traits(em: Fit, part: Part) -> Iterator[Trait]:
    family, columns = part.family, em.data.responses[part.places]
    sds = np.nanstd(em.mixture.rows.values[:, part.places], axis=0)
    for name, kind in family.parameters.items():
        if kind.shared and not kind.dims:
            continue
        is_squared = isinstance(family, Elliptical) and name == family.matrix
        bounds = kind.bounds(len(columns))
        for place, column in enumerate(columns):
            entry = (place,) * len(kind.dims)  # of a matrix, the diagonal
            lowest, highest = (np.broadcast_to(b, kind.shape(len(columns)))[entry] for b in bounds)
            yield Trait(
                WORDS.get((family.name, name), f"{name.capitalize()} of"),
                column,
                _picker(name + part.suffix, entry),
                float(lowest),
                float(highest),
                unit=float(sds[place]) if name == family.location else None,
                is_squared=is_squared,
            )


def _picker(parameter: str, entry: tuple[int, ...]) -> Callable[[Parameters], Array]:
    index: tuple = (..., *entry)
    return lambda parameters: parameters[parameter][index]


def _amounts(run: Run, trait: Trait) -> list[Amount]:
    """One for each component."""
    em = fit_of(run)
    if isinstance(run, Compared):
        draws = {name: np.asarray(run.idata["posterior"][name]) for name in em.parameters}
        lower, upper = np.quantile(trait.pick(draws).reshape(-1, em.k), TAILS, axis=0)
    else:
        value, margin = trait.pick(em.parameters), Z_95 * trait.pick(em.standard_errors)
        lower, upper = value - margin, value + margin
    columns = trait.values(em), trait.readable(lower), trait.readable(upper)
    return [Amount(*row) for row in np.transpose(columns).tolist()]


def _mark(run: Run, trait: Trait, component: int) -> Mark:
    others = _amounts(run, trait)
    amount, standing = others.pop(component), ""
    if others and np.nanmin(amount) > np.nanmax(others):
        standing = "highest"
    elif others and np.nanmax(amount) < np.nanmin(others):
        standing = "lowest"
    return Mark(trait, amount, trait.overall(fit_of(run)), standing)
