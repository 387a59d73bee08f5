"""The prior for latent classes: a Dirichlet on each item's probabilities in each class."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em import Categorical, Mixture
from mixcheck.em.engine.kernels import Expected
from mixcheck.em.engine.native.compiled import IntegerVector, Packed, Submatrix, Vector
from mixcheck.em.engine.native.packing import pack, unpack
from mixcheck.em.engine.native.variates import log_gamma
from mixcheck.em.families.categorical.kernels import add_score, log_probabilities
from mixcheck.em.families.categorical.parameters import LevelProbabilities
from mixcheck.models.families.distributions import Distribution
from mixcheck.models.families.prior import Prior, PriorKernels

MOST_PSEUDO_ROWS = 4.0  # that the default prior is worth for an item, however many its levels


class PseudoTallies(NamedTuple):
    starts: IntegerVector  # of each item's levels
    alpha: Vector  # for each level


def log_prior(components: Submatrix, settings: Packed, gradient: Submatrix) -> float:
    """Σ α log p, with the Jacobian: the log-likelihood of α rows at each level."""
    prior, total = unpack(PseudoTallies, settings), 0.0
    for k in range(len(components)):
        log_p = log_probabilities(components[k], prior.starts)
        add_score(log_p, prior.alpha, prior.starts, gradient[k])
        for place, alpha in enumerate(prior.alpha):
            total += alpha * log_p[place]
    return total


def add_pseudo_statistics(expected: Expected, settings: Packed) -> None:
    prior = unpack(PseudoTallies, settings)
    for k in range(len(expected.sums)):
        for place, alpha in enumerate(prior.alpha):
            expected.sums[k, place] += alpha


def draw(expected: Expected, settings: Packed, rng: Generator, out: Submatrix) -> None:
    """An item's probabilities ~ Dirichlet(α + tallies), so their odds are ratios of Gammas."""
    starts, alpha = unpack(PseudoTallies, settings)
    for k, tallies in enumerate(expected.sums):
        for item in range(len(starts) - 1):
            places = range(starts[item], starts[item + 1])
            for place in places:
                out[k, place] = log_gamma(alpha[place] + tallies[place], rng)
            last = out[k, starts[item + 1] - 1]
            for place in places:
                out[k, place] -= last


@dataclass(frozen=True, eq=False)
class Dirichlets(Distribution):
    k: int
    kind: LevelProbabilities
    alpha: Array  # for each item

    def declare(self, name: str, dims: tuple[str, ...] | None) -> Any:
        from mixcheck.models.families.categorical.pymc_variables import dirichlets

        by_level = self.alpha[:, None] * self.kind.is_level
        return dirichlets(name, dims, np.tile(by_level, (self.k, 1, 1)))

    def describe(self, name: str) -> list[str]:
        alphas = dict(sorted(zip(self.kind.sizes, self.alpha, strict=True)))
        return [
            f"{name} ~ Dirichlet({alpha:.3g}), for each item of {size} levels"
            for size, alpha in alphas.items()
            if size > 1
        ]


@dataclass(frozen=True, kw_only=True)
class CategoricalPrior(Prior):
    """Each item's probabilities ~ Dirichlet(alpha), and weight ~ Dirichlet(concentration).

    Parameters
    ----------
    alpha : as if each class had already given each level so many times. By default it is 1, which
        is flat, or 4 / levels if that is less, so that many levels don't outweigh a small class.
    concentration : as if each class had already made so many rows.
    """

    alpha: float | None = None

    family: ClassVar = "categorical"

    def _dirichlets(self, mixture: Mixture) -> Dirichlets:
        assert isinstance(mixture.family, Categorical)
        kind = mixture.family.kind
        alpha = self.alpha or np.minimum(1, MOST_PSEUDO_ROWS / kind.sizes)
        return Dirichlets(mixture.k, kind, np.full(len(kind.sizes), alpha, float))

    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        return {"probability": self._dirichlets(mixture)}

    def kernels(self, mixture: Mixture) -> PriorKernels:
        prior = self._dirichlets(mixture)
        tallies = PseudoTallies(prior.kind.starts, prior.alpha.repeat(prior.kind.sizes))
        return PriorKernels(log_prior, add_pseudo_statistics, pack(tallies), draw)

    def marginal_log_density(self, values: Any, is_seen: Any, probability: Any) -> Any:
        from mixcheck.models.families.categorical.pymc_variables import marginal_log_density

        return marginal_log_density(values, is_seen, probability)
