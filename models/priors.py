"""Each family's prior, by name."""

from collections.abc import Mapping
from dataclasses import fields

from mixcheck.data import InputError
from mixcheck.em import Family
from mixcheck.models.binomial import BinomialPrior
from mixcheck.models.gaussian import GaussianPrior
from mixcheck.models.poisson import PoissonPrior
from mixcheck.models.prior import Prior

PRIORS: dict[str, type[Prior]] = {
    kind.family: kind for kind in (BinomialPrior, GaussianPrior, PoissonPrior)
}

type PriorLike = Prior | Mapping[str, float] | None


def prior_for(family: Family, given: PriorLike = None) -> Prior:
    """The family's default prior, with any given fields replaced."""
    kind = PRIORS[family.name]
    if isinstance(given, kind):
        return given
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"The {family.name} family needs a {kind.__name__} or a dict, not {given!r}."
        )
    known = [field.name for field in fields(kind)]
    if unknown := set(given or {}) - set(known):
        raise InputError(
            f"The {family.name} prior has no {min(unknown)!r}: use {', '.join(known)}."
        )
    return kind(**(given or {}))
