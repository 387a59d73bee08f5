"""A few hundred rows that stand for the data wherever components are told apart."""

from dataclasses import dataclass

import numpy as np

from mixcheck.data import Array
from mixcheck.em.family import Indices
from mixcheck.em.matching import match
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import Rows, subsample
from mixcheck.em.steps import Problem
from mixcheck.em.tables import memberships

PROBE_ROWS, CANDIDATE_ROWS = 256, 20_000


@dataclass(frozen=True, eq=False)
class Probe:
    mixture: Mixture
    problem: Problem
    counts: Array

    @classmethod
    def of(cls, mixture: Mixture, rows: Rows) -> "Probe":
        return cls(mixture, mixture.problem_on(rows), rows.weights)

    @classmethod
    def around(cls, mixture: Mixture, table: Array) -> "Probe":
        """Choose rows evenly among the table's components, so that small ones have a voice."""
        rows = subsample(mixture.rows, mixture.family, mixture.units, CANDIDATE_ROWS, seed=0)
        wanted = max(PROBE_ROWS, 24 * mixture.k)
        if len(rows.values) > wanted:
            held = mixture.evaluate(table, rows.values)[0] * rows.weights[:, None]
            chance = np.minimum((held / (held.sum(axis=0) + 1e-300)).mean(axis=1) * wanted, 1)
            # Systematic sampling: a row is taken each time the running total passes a half.
            kept = np.flatnonzero(np.diff(np.floor(chance.cumsum() + 0.5), prepend=0))
            rows = Rows(rows.values[kept], rows.weights[kept] / chance[kept])
        return cls.of(mixture, rows)

    def shares(self, table: Array) -> Array:
        """The rows' responsibilities."""
        return memberships(self.problem, table, len(self.counts))[:, :-1]

    def match(self, reference: Array, table: Array) -> tuple[Indices, float]:
        """The order in which a table follows these shares, and their `distance`."""
        return match(reference, self.shares(table), self.counts, self.mixture.exchangeable)

    def aligned(self, reference: Array, table: Array) -> Array:
        """The table, on the labels of a reference table."""
        return table[self.match(self.shares(reference), table)[0]]

    def distance(self, a: Array, b: Array) -> float:
        """The share of all responsibility that two tables give to different components."""
        return self.match(self.shares(a), b)[1]
