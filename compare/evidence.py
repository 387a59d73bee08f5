"""How one estimate stands with the posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixcheck.compare.reference import Reference
from mixcheck.data import Array
from mixcheck.em.family import Indices
from mixcheck.em.matching import share_relabelled

REJECT_Z = 3.5
REJECT_FIT = 0.001  # rejected: it fits the data worse than all but this share of the draws
ACCEPT_Z, ACCEPT_FIT, ACCEPT_MASS = 3.0, 0.05, 0.05  # what a rival needs in order to pass


@dataclass(frozen=True, eq=False)
class Standing:
    reference: Reference
    table: Array
    log_likelihood: float

    @cached_property
    def values(self) -> Array:
        return self.reference.values(self.table)

    @cached_property
    def z(self) -> Array:
        summary = self.reference.summary
        return (self.values - summary["mean"]) / summary["sd"]

    @cached_property
    def fit_rank(self) -> float:
        """The share of the draws that fit the data worse. An optimum beats nearly all."""
        drawn = self.reference.draws.statistics["total_log_likelihood"]
        return float((drawn < self.log_likelihood).mean())

    @cached_property
    def out_of_range(self) -> Array:
        """|z| where a value is both far from the mean and beyond the draws; else 0.

        Either test alone would mislead: z on a skewed posterior, the range at a boundary.
        """
        summary = self.reference.summary
        beyond = (self.values < summary["least"]) | (self.values > summary["most"])
        return np.where(beyond & (abs(self.z) > REJECT_Z), abs(self.z), 0.0)

    @property
    def rejected(self) -> bool:
        return self.fit_rank < REJECT_FIT or bool(self.out_of_range.any())

    @cached_property
    def mode(self) -> int | None:
        """The posterior's mode to which MAP-EM leads from here, if it is one that is known."""
        survey = self.reference.posterior.survey
        return survey.mode_of(survey.ascend(self.table))

    @property
    def mass(self) -> float:
        """Of its mode, and of those that tell the same story."""
        return 0.0 if self.mode is None else float(self.reference.story_masses[self.mode])

    @property
    def accepted(self) -> bool:
        close = self.fit_rank >= ACCEPT_FIT and abs(self.z).max() <= ACCEPT_Z
        return bool(close) and self.mass >= ACCEPT_MASS

    @cached_property
    def labels(self) -> Indices:
        """Each distinct row's likeliest component."""
        return self.reference.mixture.likeliest(self.table)

    def rows_moved(self, table: Array) -> float:
        """The share of rows whose likeliest component is another under another table."""
        mixture = self.reference.mixture
        other = mixture.likeliest(table)
        return share_relabelled(self.labels, other, mixture.rows.weights, mixture.exchangeable)

    def shift_to(self, other: "Standing") -> Array:
        """How far each parameter is from another estimate's, in posterior SDs."""
        return abs(other.values - self.values) / self.reference.summary["sd"]
