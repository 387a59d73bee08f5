"""A few hundred rows that stand for the data wherever components are told apart."""

from dataclasses import dataclass

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.memberships import memberships
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import TINY, Rows
from mixcheck.em.search.matching import Match, match

FEWEST_ROWS, ROWS_A_COMPONENT = 256, 24
CANDIDATE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Coreset:
    mixture: Mixture
    problem: Problem  # on the chosen rows
    counts: Array  # how many of the data's rows each stands for

    @classmethod
    def around(cls, mixture: Mixture, theta: Unconstrained) -> "Coreset":
        """Choose rows evenly among θ's components, so that small ones have a voice."""
        rows = mixture.product.subsample(CANDIDATE_ROWS, seed=0)
        wanted = max(FEWEST_ROWS, ROWS_A_COMPONENT * mixture.k)
        if len(rows.values) > wanted:
            held = mixture.memberships(theta, rows.values).responsibilities * rows.weights[:, None]
            chance = np.minimum((held / (held.sum(axis=0) + TINY)).mean(axis=1) * wanted, 1)
            # Systematic sampling: a row is taken each time the running total passes a half.
            kept = np.flatnonzero(np.diff(np.floor(chance.cumsum() + 0.5), prepend=0))
            rows = Rows(rows.values[kept], rows.weights[kept] / chance[kept])
        return cls(mixture, mixture.problem_on(rows), rows.weights)

    def responsibilities(self, theta: Unconstrained) -> Array:
        """(..., rows, K), with θ's leading axes."""
        return memberships(self.problem, theta, len(self.counts)).responsibilities

    def match(self, reference: Array, theta: Unconstrained) -> Match:
        """θ's components to those that have the `reference` responsibilities."""
        other = self.responsibilities(theta)
        return match(reference, other, self.counts, self.mixture.exchangeable)

    def aligned(self, reference: Unconstrained, theta: Unconstrained) -> Unconstrained:
        """θ on the reference's labels."""
        return theta.reordered(self.match(self.responsibilities(reference), theta).order)

    def distance(self, a: Unconstrained, b: Unconstrained) -> float:
        """The share of all responsibility that the two give to different components."""
        return self.match(self.responsibilities(a), b).distance
