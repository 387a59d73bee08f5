"""The families, by name."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from mixcheck.data import InputError
from mixcheck.em.families.binomial import Binomial
from mixcheck.em.families.family import Family
from mixcheck.em.families.gaussian.family import Gaussian
from mixcheck.em.families.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in (Binomial, Gaussian, Poisson)}


def subclasses(base: Any) -> Iterator[Any]:
    """All that have been defined so far, a user's among them, oldest first."""
    for subclass in base.__subclasses__():
        yield subclass
        yield from subclasses(subclass)


def family_named(name: str, **options: Any) -> Family:
    """A built-in family, or one that the running program has defined.

    Parameters
    ----------
    name : such as "gaussian", in any letter case.
    options : its arguments, such as covariance="tied".
    """
    users = {kind.name.lower(): kind for kind in subclasses(Family) if "name" in vars(kind)}
    kind = (users | FAMILIES).get(name.lower())
    if kind is None:
        raise InputError(
            f"Unknown family {name!r}: use {', '.join(FAMILIES)}. A family of your own must be "
            "defined in the program that uses it."
        )
    if unknown := set(options) - {field.name for field in fields(kind)}:
        raise InputError(f"The {kind.name} family has no option {min(unknown)!r}.")
    return kind(**options)
