"""The families, by name."""

from mixcheck.data import InputError
from mixcheck.em.binomial import Binomial
from mixcheck.em.family import Family
from mixcheck.em.gaussian import Gaussian
from mixcheck.em.poisson import Poisson

FAMILIES: dict[str, type[Family]] = {kind.name: kind for kind in (Binomial, Gaussian, Poisson)}


def family_named(name: str, **options: str) -> Family:
    """Such as family_named("gaussian", covariance="tied")."""
    name, options = name.lower(), {option: value.lower() for option, value in options.items()}
    if name not in FAMILIES:
        raise InputError(f"Unknown family {name!r}: use {', '.join(FAMILIES)}.")
    if unknown := set(options) - set(FAMILIES[name]().options):
        raise InputError(f"The {name} family has no option {min(unknown)!r}.")
    return FAMILIES[name](**options)
