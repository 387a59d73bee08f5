"""The kinds of parameter that a family can declare.

A kind knows its range, and the transform between it and the unconstrained numbers that kernels see.
Checks, names, boundaries and the count of free parameters all follow from that.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit, logit

from mixcheck.data import Array, Indices, InputError
from mixcheck.em.engine.charts import ChartKernels

type Parameters = dict[str, Array]  # by name, in the data's units, with the component axis first

# An unconstrained parameter stops here, and reads as the boundary of its range: e⁻⁵⁰ is 0.
BOUNDARY = 50.0
FIXED = -1  # in place of an index: the entry is no free parameter
ROUNDED_TOTAL = 0.011  # how far from 1 shares may add up, as 0.33, 0.33, 0.33 do


class Units(NamedTuple):
    """Kernels work on z, where a user's row is x = centre + scale @ z."""

    centre: Array
    scale: Array  # lower triangular
    inverse: Array

    @classmethod
    def identity(cls, d: int) -> "Units":
        return cls(np.zeros(d), np.eye(d), np.eye(d))

    @property
    def d(self) -> int:
        return len(self.centre)

    @property
    def sd(self) -> Array:
        """Of each column of x, where z is standard."""
        return np.linalg.norm(self.scale, axis=1)

    @property
    def log_jacobian(self) -> float:
        """Add this to a log-density of z to get that of x."""
        return -sum(map(math.log, self.scale.diagonal().tolist()))


class Range(NamedTuple):
    lowest: Any = -math.inf  # one number, or one for each entry
    highest: Any = math.inf


@dataclass(frozen=True, kw_only=True)
class Parameter(ABC):
    """One number for each component, unless a subclass has `dims`.

    In the methods, d is the number of the family's response columns. `values` have the shape
    (..., K, *dims), and their unconstrained form u has (..., K, width).

    Parameters
    ----------
    shared : whether all the components have the same value.
    """

    shared: bool = False

    dims: ClassVar[tuple[str, ...]] = ()  # the axes after the component's
    limits: ClassVar[Range] = Range()  # of u. A finite one is a boundary that an estimate can reach
    may_be_infinite: ClassVar[bool] = False

    @abstractmethod
    def unconstrain(self, values: Array, units: Units) -> Array: ...

    @abstractmethod
    def constrain(self, u: Array, units: Units) -> Array: ...

    @abstractmethod
    def log_jacobian(self, u: Array, d: int) -> Array:
        """(..., K): of `constrain` for each component, up to a constant."""

    def regular(self, given: Any) -> Any:
        """A user's values, in a form of which NumPy can make an array."""
        return given

    def comparable(self, values: Array) -> Array:
        """On a scale, rising with the values, where a gap in posterior SDs means something."""
        return values

    def check(self, name: str, values: Array) -> None:
        """Refuse values (K, *dims) that this kind doesn't allow."""
        if self.shared and not np.allclose(values, values[0]):
            raise InputError(f"The components share one {name}, so it can't be {values.tolist()}.")

    def shape(self, d: int) -> tuple[int, ...]:
        """Of one component's values."""
        return (d,) * len(self.dims)

    def width(self, d: int) -> int:
        """How many unconstrained numbers one component has."""
        return math.prod(self.shape(d))

    def bounds(self, d: int) -> Range:
        """Of the values."""
        return Range()

    def free_index(self, k: int, d: int) -> Indices:
        """(K, width) labels from 0: entries with one label are one free parameter, unless FIXED."""
        owner = np.zeros(k, np.intp) if self.shared else np.arange(k)
        return owner[:, None] * self.width(d) + np.arange(self.width(d))

    def chart(self, units: Units) -> ChartKernels | None:
        """If some entries follow from the free ones: how."""
        return None

    def is_intrinsic(self, d: int) -> NDArray[np.bool_]:
        """(width,): the entries that depend on the values alone, and not on a chart's centre."""
        return np.ones(self.width(d), bool)

    def estimated(self, k: int, d: int) -> NDArray[np.bool_]:
        """(K, *dims): the values that are worth a row in a table."""
        mask = np.ones((k, *self.shape(d)), bool)
        mask[1:] = not self.shared
        return mask

    def labels(self, columns: Sequence[str], places: Sequence[int]) -> list[str]:
        """What a table calls the value at these places along the `dims`."""
        return [columns[place] for place in places]

    def coordinates(self, columns: Sequence[str]) -> list[list[Any]]:
        """The labels along each of the `dims`."""
        return [list(columns) for _ in self.dims]

    def on_boundary(self, values: Array, d: int) -> NDArray[np.bool_]:
        """Which values lie on a boundary that an estimate can reach."""
        if np.isinf(self.limits).all():
            return np.zeros(values.shape, bool)
        bounds = self.bounds(d)
        return (values == bounds.lowest) | (values == bounds.highest)

    def near_boundary(self, u: Array, d: int) -> list[NDArray[np.bool_]]:
        """Sets of the entries (K, width) that may belong on a boundary, each to be tried there."""
        if math.isinf(self.limits.lowest) and math.isinf(self.limits.highest):
            return []
        index = self.free_index(len(u), d)
        return [index == label for label in np.unique(index[~np.isin(u, self.limits)])]

    def to_boundary(self, u: Array, chosen: NDArray[np.bool_]) -> Array:
        """With the chosen entries on their nearest boundary."""
        lowest, highest = self.limits
        return np.where(chosen, np.where(u - lowest < highest - u, lowest, highest), u)

    def interior_index(self, u: Array, d: int) -> Indices:
        """The `free_index` of those moves from u that leave a value on the boundary where it is."""
        return np.where(np.isin(u, self.limits), FIXED, self.free_index(len(u), d))


class Real(Parameter):
    """Any number. Kernels see it as it is."""

    def unconstrain(self, values: Array, units: Units) -> Array:
        return values[..., None]

    def constrain(self, u: Array, units: Units) -> Array:
        return u[..., 0].copy()

    def log_jacobian(self, u: Array, d: int) -> Array:
        return np.zeros(u.shape[:-1])


class Positive(Parameter):
    """A number above 0. Kernels see its log."""

    def unconstrain(self, values: Array, units: Units) -> Array:
        return np.log(values)[..., None]

    def constrain(self, u: Array, units: Units) -> Array:
        return np.exp(u[..., 0])

    def log_jacobian(self, u: Array, d: int) -> Array:
        return u[..., 0]

    def check(self, name: str, values: Array) -> None:
        super().check(name, values)
        if (values < 0).any():
            raise InputError(f"A {name} can't be negative: {values.tolist()}.")
        if (values == 0).any() and math.isinf(self.limits.lowest):
            raise InputError(f"A {name} can't be 0: {values.tolist()}.")

    def bounds(self, d: int) -> Range:
        return Range(lowest=0)


class NonNegative(Positive):
    """A number from 0, which is a boundary. Kernels see its log."""

    limits: ClassVar = Range(lowest=-BOUNDARY)

    def unconstrain(self, values: Array, units: Units) -> Array:
        return np.log(values.clip(math.exp(-BOUNDARY)))[..., None]

    def constrain(self, u: Array, units: Units) -> Array:
        return np.where(u > -BOUNDARY, np.exp(u), 0.0)[..., 0]


class Probability(Parameter):
    """A number from 0 to 1, which are both boundaries. Kernels see its log-odds."""

    limits: ClassVar = Range(-BOUNDARY, BOUNDARY)

    def unconstrain(self, values: Array, units: Units) -> Array:
        return logit(values).clip(-BOUNDARY, BOUNDARY)[..., None]

    def constrain(self, u: Array, units: Units) -> Array:
        return np.where(u > -BOUNDARY, expit(u), 0.0)[..., 0]

    def log_jacobian(self, u: Array, d: int) -> Array:
        return (log_expit(u) + log_expit(-u))[..., 0]  # p (1 − p)

    def check(self, name: str, values: Array) -> None:
        super().check(name, values)
        if ((values < 0) | (values > 1)).any():
            raise InputError(f"Each {name} must lie between 0 and 1, not {values.tolist()}.")

    def bounds(self, d: int) -> Range:
        return Range(0, 1)


class DegreesOfFreedom(Parameter):
    """A number above 0, up to infinity, which is a boundary. Kernels see the log of its inverse."""

    limits: ClassVar = Range(lowest=-BOUNDARY)
    may_be_infinite: ClassVar = True

    def unconstrain(self, values: Array, units: Units) -> Array:
        return -np.log(values).clip(max=BOUNDARY)[..., None]

    def constrain(self, u: Array, units: Units) -> Array:
        return np.where(u > -BOUNDARY, np.exp(-u.clip(-BOUNDARY)), np.inf)[..., 0]

    def log_jacobian(self, u: Array, d: int) -> Array:
        return -u[..., 0]

    def regular(self, given: Any) -> Any:
        """JSON has no infinity, and so writes null."""
        return np.where(np.equal(np.array(given, object), np.array(None)), np.inf, given).tolist()

    def comparable(self, values: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -1 / values

    def check(self, name: str, values: Array) -> None:
        super().check(name, values)
        if (values <= 0).any():
            raise InputError(f"{name} must be above 0, not {values.tolist()}.")

    def bounds(self, d: int) -> Range:
        return Range(lowest=0)
