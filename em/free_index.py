"""The free parameters: the entries of θ, less those that are fixed, derived or repeated."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.native.compiled import IntegerMatrix, IntegerVector
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.parameters import FIXED


class FreeIndex(NamedTuple):
    """For each entry of θ, its place in the vector of free parameters, or FIXED."""

    log_weight: IntegerVector  # (K,). The last is fixed, since only their ratios matter
    components: IntegerMatrix  # (K, P)

    @classmethod
    def of(cls, by_parameter: Iterable[Indices], k: int, *, hold_weights: bool) -> "FreeIndex":
        """From each parameter's own labels: see `Parameter.free_index`."""
        blocks, taken = [], 0
        for labels in by_parameter:
            distinct = np.unique(labels[labels != FIXED])
            blocks.append(np.where(labels == FIXED, FIXED, taken + distinct.searchsorted(labels)))
            taken += len(distinct)
        log_weight = np.full(k, FIXED)
        if not hold_weights:
            log_weight[:-1] = taken + np.arange(k - 1)
        return cls(log_weight, np.ascontiguousarray(np.hstack(blocks)))

    @property
    def size(self) -> int:
        return int(max(self.log_weight.max(), self.components.max())) + 1

    @property
    def own_entries(self) -> Indices:
        """Where a component has the free parameters that it shares with no other."""
        return np.flatnonzero(self.components[0] != self.components[-1])

    @property
    def own_size(self) -> int:
        """How many those are; 0 if it is alone."""
        return len(np.unique(self.components[0, self.own_entries]))

    def spread(self, step: Array) -> Unconstrained:
        """What steps (..., free parameters) add to each entry of θ."""
        return Unconstrained(*(np.where(index == FIXED, 0, step[..., index]) for index in self))

    def gather(self, gradient: Unconstrained) -> Array:
        """A gradient by entry of θ, as one by free parameter."""
        index, values = np.append(*self), np.append(*gradient)
        return np.bincount(index[index != FIXED], values[index != FIXED]).astype(float)

    def values(self, theta: Unconstrained) -> Array:
        """The free parameters that θ stands for."""
        log_ratio = theta.log_weight - theta.log_weight[-1]
        repeats = self.gather(Unconstrained(np.ones(theta.k), np.ones(theta.components.shape)))
        return self.gather(Unconstrained(log_ratio, theta.components)) / repeats
