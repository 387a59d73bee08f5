"""What EM works on.

A mixture's density is Σₖ weightₖ · fₖ(row), and each fₖ is a product of *terms*. A term is a family
on some of the columns, and owns a slice of each component's parameters and of its statistics.

Shapes use K for the components, P for the parameters of one, and S for its statistics.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Address, Cube, IntegerMatrix, Matrix, Packed, Vector


class Unconstrained(NamedTuple):
    """θ: a mixture's parameters, as numbers that may take any value, such as log-odds.

    The weights add up to 1. Draws and paths have leading axes. A gradient has the same form.
    """

    log_weight: Vector  # (..., K)
    components: Matrix  # (..., K, P)

    @classmethod
    def normalised(cls, log_weight: Array, components: Array) -> "Unconstrained":
        """From weights that may have any total."""
        log_total = np.logaddexp.reduce(log_weight, axis=-1, keepdims=True)
        return cls(np.ascontiguousarray(log_weight - log_total), np.ascontiguousarray(components))

    @classmethod
    def stack(cls, thetas: Sequence["Unconstrained"]) -> "Unconstrained":
        """Along a new first axis."""
        log_weights, components = zip(*thetas, strict=True)
        return cls(np.array(log_weights), np.array(components))

    @property
    def k(self) -> int:
        return self.log_weight.shape[-1]

    @property
    def leading_shape(self) -> tuple[int, ...]:
        return self.log_weight.shape[:-1]

    @property
    def weight(self) -> Array:
        return np.exp(self.log_weight)

    def at(self, place: Any) -> "Unconstrained":
        """A copy of those at this index of the leading axes."""
        return Unconstrained(self.log_weight[place].copy(), self.components[place].copy())

    def reshaped(self, *leading: int) -> "Unconstrained":
        """With these leading axes instead."""
        components = self.components.reshape(*leading, *self.components.shape[-2:])
        return Unconstrained(self.log_weight.reshape(*leading, self.k), components)

    def each(self) -> Iterator["Unconstrained"]:
        """One at a time, over all the leading axes."""
        return map(Unconstrained, *self.reshaped(-1))

    def reordered(self, order: Any) -> "Unconstrained":
        """Component j of the result is component order[..., j] of this."""
        if np.ndim(order) == 1:
            return Unconstrained(self.log_weight.take(order, -1), self.components.take(order, -2))
        return Unconstrained(
            np.take_along_axis(self.log_weight, order, axis=-1),
            np.take_along_axis(self.components, order[..., None], axis=-2),
        )

    def without(self, components: Any) -> "Unconstrained":
        """The other components, whose weights grow to fill the gap."""
        return self.normalised(*self.reordered(np.delete(np.arange(self.k), components)))

    def towards(self, other: "Unconstrained", fraction: float) -> "Unconstrained":
        """The point this far along the straight line to another."""
        return self.normalised(
            self.log_weight + fraction * (other.log_weight - self.log_weight),
            self.components + fraction * (other.components - self.components),
        )


class Statistics(NamedTuple):
    """What the E-step hands to the M-step. γ is a row's responsibility times its count."""

    size: Vector  # (K,): Nₖ = Σ γ, the rows that each component is expected to have made
    sums: Matrix  # (K, S): Σ γ · t(row), for each term's own statistics t


class CompiledTerm(NamedTuple):
    """One term's slices, and its kernels, which `kernels` describes."""

    columns: slice  # of a block
    is_masked: bool  # if so, the next column is 0 in the rows that lack this term's cells, else 1
    parameters: slice  # of a component
    sums: slice
    log_density: Address
    accumulate: Address
    maximise: Address
    score: Address
    settings: Packed


class CompiledPrior(NamedTuple):
    """The prior on one term's parameters."""

    log_density: Address
    add_pseudo_statistics: Address
    settings: Packed


class Problem(NamedTuple):
    """What EM maximises: a log-likelihood, plus a log prior when there is one."""

    blocks: Cube  # (blocks, encoded columns, rows of a block)
    counts: Matrix  # (blocks, rows of a block): how often each row occurred; 0 for padding
    terms: IntegerMatrix  # a packed CompiledTerm in each row
    n_sums: int  # S
    may_overshoot: bool  # whether an M-step is only a Newton step, and so may go downhill
    hold_weights: bool
    priors: IntegerMatrix  # a packed CompiledPrior for each term; none for maximum likelihood
    concentration: float  # rows that the weights' prior adds to each component
    em_step: Address  # `iterate.em_step`, compiled

    def __reduce__(self) -> Any:
        raise TypeError("A Problem can't be pickled: its addresses are this process's alone.")
