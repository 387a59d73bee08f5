"""Put all draws on the same labels, by the rows that their components hold (Stephens, 2000)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.family import Indices
from mixcheck.em.matching import match
from mixcheck.em.rows import Rows, pieces, subsample
from mixcheck.em.steps import Problem, add_memberships
from mixcheck.em.tables import memberships

PROBE_ROWS = 256
DRAWS_AT_ONCE = 256
MOST_ROUNDS = 20


@dataclass(frozen=True, eq=False)
class Probe:
    """A few hundred rows that stand for the data wherever components are told apart."""

    mixture: Mixture
    problem: Problem
    counts: Array

    @classmethod
    def around(cls, mixture: Mixture, table: Array) -> "Probe":
        """Choose rows evenly among the table's components, so that small ones have a voice."""
        rows = subsample(mixture.rows, mixture.family, mixture.units, 20_000, seed=0)
        wanted = max(PROBE_ROWS, 24 * mixture.k)
        if len(rows.values) > wanted:
            held = mixture.evaluate(table, rows.values)[0] * rows.weights[:, None]
            chance = np.minimum((held / (held.sum(axis=0) + 1e-300)).mean(axis=1) * wanted, 1)
            # Systematic sampling: a row is taken each time the running total passes a half.
            kept = np.flatnonzero(np.diff(np.floor(chance.cumsum() + 0.5), prepend=0))
            rows = Rows(rows.values[kept], rows.weights[kept] / chance[kept])
        return cls(mixture, mixture.problem_on(rows), rows.weights)

    def shares(self, table: Array) -> Array:
        return memberships(self.problem, table, len(self.counts))[:, :-1]

    def match(self, reference: Array, table: Array) -> tuple[Indices, float]:
        """The order in which a table follows reference shares, and the share of rows that differ."""
        return match(reference, self.shares(table), self.counts, self.mixture.exchangeable)

    def _all_shares(self, tables: Array) -> Array:
        out = np.zeros((len(tables), len(self.counts), self.mixture.k + 1))
        for table, into in zip(tables, out, strict=True):
            add_memberships(self.problem, table, into)
        return out[..., :-1]

    def relabel(self, tables: Array, first_guess: Array) -> tuple[Indices, Array]:
        """For each of tables (..., K, width) its order, and their mean shares in those orders."""
        k, flat = self.mixture.k, tables.reshape(-1, *tables.shape[-2:])
        forbidden = np.where(self.mixture.exchangeable, 0, np.inf)
        orders, reference = np.tile(np.arange(k), (len(flat), 1)), self.shares(first_guess)
        for _ in range(MOST_ROUNDS):
            surprise = -(np.log(reference + 1e-12) * self.counts[:, None]).T
            total, changed = np.zeros(reference.shape), 0
            for piece in pieces(len(flat), DRAWS_AT_ONCE):
                shares = self._all_shares(flat[piece])
                costs = surprise @ shares + forbidden
                best = np.array([linear_sum_assignment(cost)[1] for cost in costs])
                changed += int((best != orders[piece]).any(axis=1).sum())
                orders[piece] = best
                total += shares.mT[np.arange(len(best))[:, None], best].sum(axis=0).T
            reference = total / len(flat)
            if changed <= len(flat) // 1000:
                break
        return orders.reshape(tables.shape[:-1]), reference
