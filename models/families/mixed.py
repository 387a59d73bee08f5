"""The prior for mixed columns: each family's own, under one prior on the weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from mixcheck.data import InputError
from mixcheck.em import Family, Mixture
from mixcheck.models.families.distributions import Distribution
from mixcheck.models.families.prior import Prior


@dataclass(frozen=True, kw_only=True)
class MixedPrior(Prior):
    """`prior_for` makes one. A family's number is named as in "gaussian.scale".

    The family may be left out where only one has such a number.
    """

    priors: dict[str, Prior]  # by the family's name

    family: ClassVar = "mixed"

    def __post_init__(self) -> None:
        """Each of the priors has checked its own numbers, the concentration among them."""

    @classmethod
    def of(cls, defaults: dict[str, Prior], given: Mapping[str, Any]) -> "MixedPrior":
        """By default the concentration is the greatest that any of the families asks for."""
        usual = max(prior.concentration for prior in defaults.values())
        concentration = given.get("concentration", usual)
        priors = {name: replace(p, concentration=concentration) for name, p in defaults.items()}
        known = list(cls(priors=priors).numbers)
        for key in set(given) - {"concentration"}:
            matches = [name for name in known if key in (name, name.partition(".")[2])]
            if len(matches) != 1:
                problem = "several numbers named" if matches else "no"
                raise InputError(
                    f"The prior has {problem} {key!r}: use {', '.join(matches or known)}."
                )
            family, _, number = matches[0].partition(".")
            priors[family] = replace(priors[family], **{number: given[key]})
        return cls(priors=priors, concentration=concentration)

    @property
    def numbers(self) -> dict[str, Any]:
        return {"concentration": self.concentration} | {
            f"{family}.{name}": value
            for family, prior in self.priors.items()
            for name, value in prior.numbers.items()
            if name != "concentration"
        }

    def for_part(self, family: Family) -> Prior:
        return self.priors[family.name]

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        every: dict[str, Distribution] = {}
        for part, alone in zip(mixture.family.parts, mixture.parts, strict=True):
            every |= part.renamed(self.for_part(part.family).distributions(alone))
        return every
