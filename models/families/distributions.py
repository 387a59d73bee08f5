"""Priors for a single parameter, each written once for PyMC and once for compiled code.

The compiled form is the log-density of the *unconstrained* parameter u, so it has the Jacobian. It
gives the first two derivatives as well. Tests hold it to PyMC's.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import astuple, dataclass
from typing import Any, ClassVar

from mixcheck.em.engine.newton import Derivatives
from mixcheck.em.families.parameters import DegreesOfFreedom, Parameter, Positive, Probability, Real


class Distribution(ABC):
    """The prior of one parameter, alike for every component."""

    @abstractmethod
    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        """Make the variable in the open pm.Model."""

    @abstractmethod
    def describe(self, name: str) -> list[str]:
        """Formulas for people."""


@dataclass(frozen=True)
class Scalar(Distribution):
    """For a parameter that is one number. A subclass has two fields, which `at` gets in order."""

    kind: ClassVar[type[Parameter]]  # that it suits

    @staticmethod
    @abstractmethod
    def at(u: float, first: float, second: float, /) -> Derivatives:
        """A kernel."""

    def describe(self, name: str) -> list[str]:
        numbers = ", ".join(f"{number:g}" for number in astuple(self))
        return [f"{name} ~ {type(self).__name__}({numbers})"]


@dataclass(frozen=True)
class Beta(Scalar):
    """For a `Probability`: as if it had shown `alpha` successes and `beta` failures."""

    alpha: float
    beta: float

    kind: ClassVar = Probability

    @staticmethod
    def at(u: float, alpha: float, beta: float) -> Derivatives:
        """α log p + β log(1 − p), where u is the log-odds."""
        odds = math.exp(u)
        value = alpha * u - (alpha + beta) * math.log1p(odds)
        slope = (alpha - beta * odds) / (1 + odds)
        return Derivatives(value, slope, -(alpha + beta) * odds / (1 + odds) ** 2)

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        import pymc as pm

        return pm.Beta(name, self.alpha, self.beta, dims=dims)


@dataclass(frozen=True)
class Gamma(Scalar):
    """For a `Positive` or `NonNegative` parameter, with the mean `shape` × `scale`."""

    shape: float
    scale: float

    kind: ClassVar = Positive

    @staticmethod
    def at(u: float, shape: float, scale: float) -> Derivatives:
        """shape · log x − x / scale, where u = log x."""
        scaled = math.exp(u) / scale
        return Derivatives(shape * u - scaled, shape - scaled, -scaled)

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        import pymc as pm

        return pm.Gamma(name, alpha=self.shape, beta=1 / self.scale, dims=dims)

    def describe(self, name: str) -> list[str]:
        return [f"{name} ~ Gamma(shape {self.shape:g}, scale {self.scale:g})"]


@dataclass(frozen=True)
class InverseGamma(Scalar):
    """For `DegreesOfFreedom`, whose inverse is then a Gamma with the mean `shape` / `scale`."""

    shape: float
    scale: float

    kind: ClassVar = DegreesOfFreedom

    @staticmethod
    def at(u: float, shape: float, scale: float) -> Derivatives:
        """−shape · log x − scale / x, where u = −log x."""
        scaled = math.exp(u) * scale
        return Derivatives(shape * u - scaled, shape - scaled, -scaled)

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        import pymc as pm

        return pm.InverseGamma(name, alpha=self.shape, beta=self.scale, dims=dims)


@dataclass(frozen=True)
class Normal(Scalar):
    """For a `Real` parameter, with this `mean` and `sd`."""

    mean: float
    sd: float

    kind: ClassVar[type[Parameter]] = Real

    @staticmethod
    def at(u: float, mean: float, sd: float) -> Derivatives:
        """−½ ((u − mean) / sd)²"""
        z = (u - mean) / sd
        return Derivatives(-z * z / 2, -z / sd, -1 / sd**2)

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        import pymc as pm

        return pm.Normal(name, self.mean, self.sd, dims=dims)


@dataclass(frozen=True)
class LogNormal(Normal):
    """For a `Positive` or `NonNegative` parameter, whose log has this `mean` and `sd`."""

    kind: ClassVar = Positive

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        import pymc as pm

        return pm.LogNormal(name, self.mean, self.sd, dims=dims)
