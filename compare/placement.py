"""Where one value of the parameters lies in the posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.data import Array, Indices
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.search.matching import share_relabelled

REJECT_Z = 3.5
NEAR_A_BOUNDARY = 0.5  # posterior SDs
REJECT_FIT = 0.001  # rejected: it fits the data worse than all but this share of the draws
ACCEPT_Z, ACCEPT_FIT, ACCEPT_MASS = 3.0, 0.05, 0.05  # what a rival needs in order to pass


@dataclass(frozen=True, eq=False)
class Placement:
    """An estimate or an optimum, measured against the draws."""

    sampled: SampledPosterior
    theta: Unconstrained
    log_likelihood: float

    @cached_property
    def values(self) -> Array:
        return self.sampled.values(self.theta)

    @cached_property
    def z(self) -> Array:
        return self.sampled.z(self.values)

    @cached_property
    def fit_rank(self) -> float:
        """The share of the draws that fit the data worse. An optimum beats nearly all."""
        drawn = self.sampled.draws.statistics["total_log_likelihood"]
        return float((drawn < self.log_likelihood).mean())

    @cached_property
    def out_of_range(self) -> Array:
        """|z| where a value is both far from the mean and beyond the draws; else 0.

        z alone would mislead on a skewed posterior. No draw lies on a boundary, so draws that come
        near one count as reaching it.
        """
        sampled = self.sampled
        least, most = (sampled.z(sampled.summary[end]) for end in ("least", "most"))
        lowest, highest = map(sampled.z, sampled.mixture.bounds)
        beyond = (self.z < least) & (least > lowest + NEAR_A_BOUNDARY)
        beyond |= (self.z > most) & (most < highest - NEAR_A_BOUNDARY)
        return np.where(beyond & (abs(self.z) > REJECT_Z), abs(self.z), 0.0)

    @property
    def rejected(self) -> bool:
        return self.fit_rank < REJECT_FIT or bool(self.out_of_range.any())

    @cached_property
    def mode(self) -> int | None:
        """The posterior's mode to which MAP-EM leads from here, if it is one that is known."""
        known = self.sampled.posterior.known
        return known.mode_of(known.ascend(self.theta))

    @property
    def mass(self) -> float:
        """Of its mode, and of those that tell the same story."""
        return 0.0 if self.mode is None else float(self.sampled.story_masses[self.mode])

    @property
    def accepted(self) -> bool:
        close = self.fit_rank >= ACCEPT_FIT and abs(self.z).max() <= ACCEPT_Z
        return bool(close) and self.mass >= ACCEPT_MASS

    @cached_property
    def labels(self) -> Indices:
        """Each distinct row's likeliest component."""
        return self.sampled.mixture.likeliest(self.theta)

    def rows_moved(self, theta: Unconstrained) -> float:
        """The share of rows whose likeliest component is another under another θ."""
        mixture = self.sampled.mixture
        other = mixture.likeliest(theta)
        return share_relabelled(self.labels, other, mixture.rows.weights, mixture.exchangeable)

    def shift_to(self, other: "Placement") -> Array:
        """How far each parameter is from another estimate's, in posterior SDs."""
        return abs(other.z - self.z)
