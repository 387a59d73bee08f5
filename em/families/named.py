"""The families, by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from mixcheck.data import InputError
from mixcheck.em.families.binomial import Binomial
from mixcheck.em.families.categorical.family import Categorical
from mixcheck.em.families.family import Family
from mixcheck.em.families.gaussian.family import Gaussian
from mixcheck.em.families.gaussian.student import StudentT
from mixcheck.em.families.mixed import Mixed
from mixcheck.em.families.overdispersed.beta_binomial import BetaBinomial
from mixcheck.em.families.overdispersed.negative_binomial import NegativeBinomial
from mixcheck.em.families.poisson import Poisson

BUILT_IN = (Gaussian, StudentT, Binomial, BetaBinomial, Poisson, NegativeBinomial, Categorical)
FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in BUILT_IN}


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
    if name.lower() == Mixed.name:
        if "families" not in options:
            raise InputError("For mixed columns, name them with --categorical or --poisson.")
        return Mixed(
            (family_named(each["family"], **each["options"]), each["columns"])
            for each in options["families"]
        )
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


def beside(main: Family, columns: Sequence[str], others: Mapping[str, Sequence[str]]) -> Family:
    """The model in which some columns have the families of these names, and the rest the main one.

    It is `Mixed` only if it has to be.
    """
    if not any(others.values()):
        return main
    taken = {name for own in others.values() for name in own}
    families = {main: [name for name in columns if name not in taken]}
    for name, own in others.items():
        families.setdefault(family_named(name), []).extend(own)
    mixed = Mixed({family: own for family, own in families.items() if own})
    return mixed if len(mixed.parts) > 1 else mixed.parts[0].family
