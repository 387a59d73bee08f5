"""The rows as figures show them, for any family."""

from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Family, Fit
from mixcheck.em.rows import TINY
from mixcheck.em.streams import stream
from mixcheck.report.runs import Run, fit_of

MOST_COLUMNS = 4
MOST_BARS = 60
CHECKED_ROWS = 10_000  # in a predictive check
RANKING_ROWS = 5000  # on which the columns are ranked
MOST_STEPS = 1e9  # across a column, below which its values don't count as rounded


class Outcomes(NamedTuple):
    """What is random in a row: a coin's successes, but not its trials."""

    family: Family
    names: tuple[str, ...]
    per: str | None  # the role to divide by, if it differs from row to row

    @classmethod
    def of(cls, run: Run) -> "Outcomes":
        em = fit_of(run)
        family, names = em.family, em.data.responses
        for role, values in family.split(em.mixture.rows.values).given.items():
            if len(names) == 1 and np.ptp(values) and values.min() >= 0:
                return cls(family, (" / ".join(em.data.columns),), per=role)
        return cls(family, names, per=None)

    @property
    def numeric(self) -> list[int]:
        """The places of those that aren't items."""
        return [
            place for place in range(len(self.names)) if place not in self.family.levels_by_place
        ]

    def is_whole(self, place: int) -> bool:
        return self.per is None and not self.family.part_with(place).family.continuous

    def __call__(self, values: Array) -> Array:
        """(rows, outcomes). 0 of 0 tosses is NaN."""
        responses, given = self.family.split(values)
        if self.per is None:
            return responses
        divisor = given[self.per][:, None]
        return responses / np.where(divisor > 0, divisor, np.nan)

    def informative(self, values: Array) -> Array:
        """The rows that have an outcome."""
        return values[np.isfinite(self(values)).any(axis=1)]


def some_rows(em: Fit, most: int) -> Array:
    """The same sample for every figure."""
    return em.mixture.rows.sample(most, stream(0, "report"))


def telling_columns(run: Run, most: int = MOST_COLUMNS) -> list[int]:
    """The numeric outcomes whose variance the components explain best, in the data's order."""
    em, outcomes = fit_of(run), Outcomes.of(run)
    if len(outcomes.numeric) <= most:
        return outcomes.numeric
    rows = some_rows(em, RANKING_ROWS)
    values = outcomes(rows)[:, outcomes.numeric]
    gamma = em.mixture.memberships(em.theta, rows).responsibilities
    centred = np.ma.filled(np.ma.masked_invalid(values).anom(axis=0), 0)
    sums = gamma.T @ centred
    between = (sums**2 / (gamma.sum(axis=0)[:, None] + TINY)).sum(axis=0)
    explained = between / (centred.var(axis=0) + TINY)
    return sorted(outcomes.numeric[i] for i in np.argsort(-explained, stable=True)[:most])


def bin_edges(values: Array, most: int, whole: bool) -> Array:
    """Bins that each hold equally many of the values that rounded data can take."""
    distinct = np.unique(values)
    low, span = distinct[0], np.ptp(distinct)
    step = 1.0 if whole or not span else max(np.diff(distinct).min(), span / MOST_STEPS)
    width = step * max(1, np.ceil(span / step / most))
    return low - step / 2 + width * np.arange((span + step / 2) // width + 2)
