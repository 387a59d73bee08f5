"""The families by name, and the models that differ from one by a family or a structure."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

from mixcheck.data import InputError
from mixcheck.em.families.binomial import Binomial
from mixcheck.em.families.categorical.family import Categorical
from mixcheck.em.families.family import Family
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.em.families.gaussian.family import Gaussian
from mixcheck.em.families.gaussian.structures import FULL, Covariance, distinct_structures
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


def as_options(family: Family) -> str:
    """The command line's options for a model, which `beside` reads; none if it has no such."""
    columns: dict[str, list[str]] = {Categorical.name: [], Poisson.name: []}
    others = []
    for own, names in family.families if isinstance(family, Mixed) else [(family, ())]:
        if own.name in columns and names:
            columns[own.name] += names
        else:
            others.append(own)
    if len(set(others)) > 1 or any(own.name not in FAMILIES for own in others):
        return ""
    words = []
    for main in others[:1]:
        words += ["--family", main.name]
        words += ["--covariance", main.covariance.name] if isinstance(main, Elliptical) else []
    for name, own_columns in columns.items():
        words += [f"--{name}", ",".join(own_columns)] if own_columns else []
    return shlex.join(words)


def _replaced(model: Family, new: Mapping[Family, Family]) -> Family:
    """With other families in place of some of its parts."""
    if isinstance(model, Mixed):
        return Mixed((new.get(own, own), columns) for own, columns in model.families)
    return new.get(model, model)


def _elliptical(model: Family) -> list[Elliptical]:
    return [part.family for part in model.parts if isinstance(part.family, Elliptical)]


def has_structure(model: Family) -> bool:
    return bool(_elliptical(model))


def depends_on_units(model: Family) -> bool:
    return any(own.covariance.depends_on_units for own in _elliptical(model))


def has_open_structure(model: Family) -> bool:
    """Whether it has a covariance structure that the user didn't choose."""
    own = _elliptical(model)
    return bool(own) and all(family.covariance.is_default for family in own)


def with_structure(model: Family, structure: Covariance | str) -> Family:
    """With this covariance structure wherever it has one."""
    return _replaced(model, {own: type(own)(structure) for own in _elliptical(model)})


def with_structures(models: list[Family], names: str | Sequence[str], d: int) -> list[Family]:
    """Each model with each of the named structures, or with "all" that differ in d columns."""
    if not any(map(has_structure, models)):
        raise InputError(f"The {models[0].name} family has no option 'covariance'.")
    names = [names] if isinstance(names, str) else names
    structures: Sequence[Covariance | str] = names
    if any(str(name).lower() == "all" for name in names):
        structures = distinct_structures(d)
    return [with_structure(model, structure) for model in models for structure in structures]


def wider_families(model: Family) -> list[Family]:
    """The model with each of its families in turn replaced by its `wider` one."""
    narrow = dict.fromkeys(part.family for part in model.parts if part.family.wider)
    return [_replaced(model, {own: family_named(own.wider, **own.options)}) for own in narrow]


def population_families(model: Family) -> list[Family]:
    """Those that one population may have, where this model would take several components."""
    plain = dict.fromkeys([with_structure(model, FULL), model])
    return [each for own in plain for each in (own, *wider_families(own))]
