"""What a family's prior provides.

A prior's numbers are set once, in its fields. `declare` states them as PyMC distributions. Its
kernels read them as pseudo-observations, which gives MAP-EM and, through Fisher's identity, the
sampler's density. Tests hold that density to the PyMC model's.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import log_softmax

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture
from mixcheck.em.compiled import Kernel
from mixcheck.em.steps import Problem

SMALLEST, LARGEST = 1e-6, 1e12


class PriorKernels(NamedTuple):
    log_prior: Kernel  # of the unconstrained table, so with the Jacobian
    maximise: Kernel  # the M-step of MAP-EM


@dataclass(frozen=True, kw_only=True)
class Prior(ABC):
    concentration: float = 1.0  # of the symmetric Dirichlet on the weights

    family: ClassVar[str]
    kernels: ClassVar[PriorKernels]
    may_be_zero: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and field.default is None:
                continue
            least = 0 if field.name in self.may_be_zero else SMALLEST
            if (
                not isinstance(value, Real)
                or math.isnan(value)
                or not least <= float(value) <= LARGEST
            ):
                raise InputError(
                    f"The prior's {field.name} must be a number from {least:g} to {LARGEST:g}, "
                    f"not {value!r}."
                )

    @abstractmethod
    def settings(self, mixture: Mixture) -> Array:
        """The prior's numbers as its kernels read them. They follow the family's own settings."""

    @abstractmethod
    def log_jacobian(self, mixture: Mixture, components: Array) -> Array:
        """From unconstrained components (draws, K, P) to the parameters, up to a constant."""

    @abstractmethod
    def declare(self, mixture: Mixture, constants: dict[str, Any]) -> Any:
        """In the open pm.Model, declare the parameters, and return the components' `.dist`."""

    @abstractmethod
    def formulas(self, mixture: Mixture) -> list[str]:
        """The components' prior and likelihood, for people."""

    def split(self, values: Array) -> tuple[Array, dict[str, Array]]:
        """The data as what is observed, and the constants that go with each row."""
        return values[:, 0].astype(np.int64), {}

    def log_density(self, mixture: Mixture, tables: Array, unconstrained: Array) -> Array:
        """The log prior of the parameters as users see them, in which a flat prior is constant.

        `unconstrained` is what the kernel gives for each of the tables (draws, K, P + 1).
        """
        log_jacobian = self.log_jacobian(mixture, tables[..., :-1])
        if mixture.held_weights is None:
            log_jacobian += log_softmax(tables[..., -1], axis=-1).sum(axis=-1)
        return unconstrained - log_jacobian

    def describe(self, mixture: Mixture) -> list[str]:
        held = mixture.held_weights
        weight = (
            f"~ Dirichlet({self.concentration:g})" if held is None else f"held at {held.tolist()}"
        )
        return [f"weight {weight}", *self.formulas(mixture)]

    def added_to(self, mixture: Mixture) -> Problem:
        """The posterior, as something for EM to climb and the sampler to explore."""
        return mixture.problem._replace(
            settings=np.concatenate([mixture.family.settings, self.settings(mixture)]),
            log_prior=self.kernels.log_prior.address,
            maximise=self.kernels.maximise.address,
            concentration=float(self.concentration) * (mixture.held_weights is None),
        )
