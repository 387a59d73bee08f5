"""Ways out of a local optimum. Each turns its responsibilities into labels for EM to start from."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array, Indices
from mixcheck.em.search.starts import RECIPES, partition

TINY = 1e-300  # stands for a responsibility that has underflowed
LEAST_DOUBT = 1e-12  # caps what one row can lose when its component goes
STRAY_ROWS = 0.5  # even components that share no rows are sometimes dealt again
FEWEST_REDRAWN, MOST_REDRAWN = 0.01, 0.4  # the share of rows that tempering moves, roughly
MOST_TILT = 3.0  # the SD of the log odds by which tempering favours a component


@dataclass(frozen=True, eq=False)
class Moves:
    responsibilities: Array  # (rows, K), at the optimum that is being left
    counts: Array  # (rows,)
    views: list[Array]  # spaces in which to look for clusters, each (coordinates, rows)

    @property
    def k(self) -> int:
        return self.responsibilities.shape[1]

    def random(self, rng: Generator) -> Indices:
        """Each row's label after one of the three moves."""
        moves = (self.merge_and_split, self.deal_again, self.temper)
        return moves[rng.integers(len(moves))](rng)

    def merge_and_split(self, rng: Generator) -> Indices:
        """Give a component's rows to its neighbours, and split another component in two."""
        # The less the rows would lose without a component, the likelier it is to go.
        loss = -self.counts @ np.log(np.maximum(1 - self.responsibilities, LEAST_DOUBT))
        rank = 1 + loss.argsort().argsort()
        spare = _choose(1 / rank, rng)
        others = np.arange(self.k) != spare
        labels = np.where(others, self.responsibilities, -1).argmax(axis=1)
        return self.split(labels, _choose(others.astype(float), rng), spare, rng)

    def deal_again(self, rng: Generator) -> Indices:
        """Pool the rows of two components, preferably ones that overlap, and part them anew."""
        overlap = (self.responsibilities.T * self.counts) @ self.responsibilities
        first, second = divmod(_choose(np.triu(overlap + STRAY_ROWS, 1).ravel(), rng), self.k)
        labels = self.responsibilities.argmax(axis=1)
        labels[labels == second] = first
        return self.split(labels, first, second, rng)

    def temper(self, rng: Generator) -> Indices:
        """Draw the labels from flattened responsibilities, so that rows near a border cross it."""
        log_responsibility = np.log(self.responsibilities + TINY)
        margin = -np.sort(log_responsibility, axis=1)[:, -2]  # how far each row is from a border
        redrawn = np.exp(rng.uniform(np.log(FEWEST_REDRAWN), np.log(MOST_REDRAWN)))
        temperature = max(1.0, np.sort(margin)[int(redrawn * len(margin))])
        noise = rng.gumbel(size=log_responsibility.shape)  # the Gumbel-max way to draw a label
        tilt = rng.normal(0, rng.uniform(0, MOST_TILT), self.k)  # so that a whole border moves
        return (log_responsibility / temperature + tilt + noise).argmax(axis=1)

    def split(self, labels: Indices, component: int, new: int, rng: Generator) -> Indices:
        """Cluster a component's rows in two, and give one part the new label."""
        inside = np.flatnonzero(labels == component)
        if len(inside) < 2:
            return labels
        view = self.views[rng.integers(len(self.views))]
        recipe = RECIPES[rng.integers(len(RECIPES))]
        halves = partition(view[:, inside], self.counts[inside], 2, recipe, rng)
        parted = labels.copy()
        parted[inside[halves == 1]] = new
        return parted


def _choose(odds: Array, rng: Generator) -> int:
    """A place, with chances in proportion to the odds. Ten times quicker than `rng.choice`."""
    running_total = odds.cumsum()
    return int(running_total.searchsorted(rng.random() * running_total[-1], side="right"))
