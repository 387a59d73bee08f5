"""Each family's prior."""

from collections.abc import Mapping
from dataclasses import fields

from mixcheck.data import InputError
from mixcheck.em import Family, Mixed
from mixcheck.em.families.named import subclasses
from mixcheck.models.families.binomial import BinomialPrior
from mixcheck.models.families.categorical.prior import CategoricalPrior
from mixcheck.models.families.gaussian.prior import GaussianPrior
from mixcheck.models.families.gaussian.student import StudentTPrior
from mixcheck.models.families.mixed import MixedPrior
from mixcheck.models.families.overdispersed import BetaBinomialPrior, NegativeBinomialPrior
from mixcheck.models.families.poisson import PoissonPrior
from mixcheck.models.families.prior import Prior

BUILT_IN = (
    *(GaussianPrior, StudentTPrior, BinomialPrior, BetaBinomialPrior),
    *(PoissonPrior, NegativeBinomialPrior, CategoricalPrior),
)
PRIORS: dict[str, type[Prior]] = {kind.family: kind for kind in BUILT_IN}

type PriorLike = Prior | Mapping[str, float] | None


def prior_for(family: Family, given: PriorLike = None) -> Prior:
    """A family's prior: a built-in one, or the latest that the running program has defined for it.

    Parameters
    ----------
    family : such as `Gaussian()`.
    given : a `Prior` to use as it is, or a dict of the numbers to replace in the default one.
    """
    if isinstance(given, Prior) and given.family == family.name:
        return given
    if isinstance(family, Mixed):
        defaults = {part.family.name: prior_for(part.family) for part in family.parts}
        if not isinstance(given, Mapping | None):
            raise InputError(f"A mixed model's prior is a dict of numbers, not {given!r}.")
        return MixedPrior.of(defaults, given or {})
    users = {kind.family: kind for kind in subclasses(Prior) if "family" in vars(kind)}
    kind = (users | PRIORS).get(family.name)
    if kind is None:
        raise InputError(
            f"The {family.name} family has no prior. Define a subclass of mixcheck.models.Prior "
            f"with family = {family.name!r}, or use `fit` alone."
        )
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
