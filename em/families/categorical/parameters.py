"""The probabilities of several items' levels, as a kind of parameter."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from mixcheck.data import Array, Indices, InputError
from mixcheck.data.observations import Levels
from mixcheck.em.families.categorical.kernels import NEVER
from mixcheck.em.families.parameters import BOUNDARY, FIXED, ROUNDED_TOTAL, Parameter, Range, Units

ROUNDING_ERROR = 1e-6  # in a log-probability at the boundary
# EM may be on its way to 0 below the first. Below the second it has surely arrived.
NEAR_ZERO, AS_GOOD_AS_ZERO = 1e-3, 1e-8


@dataclass(frozen=True, kw_only=True)
class LevelProbabilities(Parameter):
    """(items, most levels), with zeros after an item's last level. Kernels see logits."""

    levels: tuple[Levels, ...]

    dims: ClassVar = ("item", "level")

    @cached_property
    def sizes(self) -> Indices:
        """Each item's number of levels."""
        return np.array([len(labels) for labels in self.levels], np.intp)

    @cached_property
    def starts(self) -> Indices:
        """Where each item's logits start, and then where the last ones end."""
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def is_level(self) -> NDArray[np.bool_]:
        """(items, most levels)"""
        return np.arange(self.sizes.max(initial=0)) < self.sizes[:, None]

    def shape(self, d: int) -> tuple[int, ...]:
        return self.is_level.shape

    def width(self, d: int) -> int:
        return int(self.sizes.sum())

    def regular(self, given: Any) -> Any:
        """Each item may list only its own levels."""
        try:
            sizes = [[len(item) for item in component] for component in given]
        except TypeError:
            return given
        if any(own != self.sizes.tolist() for own in sizes):
            return given
        most = self.sizes.max()
        return [[[*item, *[0] * (most - len(item))] for item in component] for component in given]

    def check(self, name: str, values: Array) -> None:
        wrong = ((values < 0) | ((values > 0) & ~self.is_level)).any(axis=2)
        wrong |= abs(values.sum(axis=2) - 1) > ROUNDED_TOTAL * self.sizes / 2
        if wrong.any():
            component, item = np.argwhere(wrong)[0]
            raise InputError(
                f"{name}[{component}, {item}] must be {self.sizes[item]} numbers from 0 that add "
                f"up to 1, for {list(self.levels[item])}, not {values[component, item].tolist()}."
            )

    # The transform

    def unconstrain(self, values: Array, units: Units) -> Array:
        p = values[..., self.is_level]
        return self._less_last(np.log(p.clip(NEVER)))

    def constrain(self, u: Array, units: Units) -> Array:
        log_p = self._log_probabilities(u)
        return np.where(log_p > -BOUNDARY + ROUNDING_ERROR, np.exp(log_p), 0.0)

    def log_jacobian(self, u: Array, d: int) -> Array:
        return self._log_probabilities(u)[..., self.is_level].sum(axis=-1)  # of Π p

    def _log_probabilities(self, u: Array) -> Array:
        logits = np.full((*u.shape[:-1], *self.is_level.shape), -np.inf)
        logits[..., self.is_level] = u
        return log_softmax(logits, axis=-1)

    def _less_last(self, log_p: Array) -> Array:
        return log_p - log_p[..., self.starts[1:] - 1].repeat(self.sizes, axis=-1)

    def free_index(self, k: int, d: int) -> Indices:
        index = super().free_index(k, d)
        index[:, self.starts[1:] - 1] = FIXED
        return index

    # The boundary

    def bounds(self, d: int) -> Range:
        return Range(0, 1)

    def on_boundary(self, values: Array, d: int) -> NDArray[np.bool_]:
        return ((values == 0) | (values == 1)) & self.is_level

    def near_boundary(self, u: Array, d: int) -> list[NDArray[np.bool_]]:
        p = np.exp(self._log_probabilities(u)[..., self.is_level])
        places = np.arange(p.size).reshape(p.shape)
        doubtful = places[(p >= AS_GOOD_AS_ZERO) & (p < NEAR_ZERO)]
        return [p < AS_GOOD_AS_ZERO, *(places == place for place in doubtful)]

    def to_boundary(self, u: Array, chosen: NDArray[np.bool_]) -> Array:
        # A little further, since the item's other levels grow to fill the gap.
        log_p = self._log_probabilities(u)[..., self.is_level]
        return self._less_last(np.where(chosen, -BOUNDARY - 1, log_p))

    def interior_index(self, u: Array, d: int) -> Indices:
        """The last level may be at 0, so each item's likeliest is the one that stays put."""
        p = self.constrain(u, Units.identity(d))
        is_likeliest = np.arange(p.shape[-1]) == p.argmax(axis=-1, keepdims=True)
        is_fixed = (is_likeliest | (p == 0))[..., self.is_level]
        return np.where(is_fixed, FIXED, np.arange(u.size).reshape(u.shape))

    # Names

    def estimated(self, k: int, d: int) -> NDArray[np.bool_]:
        """Every level, unless it is its item's only one."""
        return np.tile(self.is_level & (self.sizes > 1)[:, None], (k, 1, 1))

    def labels(self, columns: Sequence[str], places: Sequence[int]) -> list[str]:
        item, level = places
        return [columns[item], self.levels[item][level]]

    def coordinates(self, columns: Sequence[str]) -> list[list[Any]]:
        """The levels are numbered, unless all the items have the same."""
        are_alike = len(set(self.levels)) == 1
        return [list(columns), list(self.levels[0] if are_alike else range(self.sizes.max()))]
