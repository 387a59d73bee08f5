"""A mixture at one value of its parameters, and all that follows from that value alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import xlogy

from mixcheck.data import Array, Indices
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.loop import run_em
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.family import Finding
from mixcheck.em.families.parameters import Parameters
from mixcheck.em.inference.findings import about_estimate
from mixcheck.em.inference.information import standard_errors
from mixcheck.em.inference.latent_classes import LatentClasses, latent_classes
from mixcheck.em.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each property is worked out once, however many results share this estimate."""

    mixture: Mixture
    theta: Unconstrained

    @cached_property
    def parameters(self) -> Parameters:
        return self.mixture.constrain(self.theta)

    @cached_property
    def degenerate_components(self) -> Indices:
        here = run_em(self.mixture.problem, self.theta, max_iter=0)
        return np.flatnonzero(self.mixture.degenerate(here))

    @property
    def degenerate(self) -> bool:
        return len(self.degenerate_components) > 0

    @cached_property
    def findings(self) -> list[Finding]:
        """All that need neither a search nor a posterior, but for convergence."""
        return about_estimate(self.mixture, self.theta, self.degenerate_components)

    @cached_property
    def standard_errors(self) -> Parameters:
        """They mean something only at a proper optimum."""
        return standard_errors(self.mixture, self.theta)

    @cached_property
    def latent_classes(self) -> LatentClasses | None:
        return latent_classes(self.mixture, self.theta) if self.mixture.data.levels else None

    @cached_property
    def responsibilities(self) -> Array:
        return self.mixture.memberships(self.theta).responsibilities

    @cached_property
    def log_certainty(self) -> float:
        """The log-probability that every row came from its likeliest component."""
        rows, total = self.mixture.rows, 0.0
        for piece in pieces(len(rows.values)):
            part = rows.take(piece)
            gamma = self.mixture.memberships(self.theta, part.values).responsibilities
            total += xlogy(part.weights, gamma.max(axis=1)).sum()
        return float(total)
