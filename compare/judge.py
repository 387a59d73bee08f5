"""All that doesn't depend on the estimate, so that one posterior can check many."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from mixcheck.compare.outliers import outliers
from mixcheck.compare.predictive import poor_fit
from mixcheck.compare.reference import Reference, sample_reference
from mixcheck.compare.rivals import larger_models, more_components, smaller_model
from mixcheck.compare.sources import Source
from mixcheck.data.progress import progress
from mixcheck.em import Finding, Fit
from mixcheck.em.fitting import fit_mixture, improved
from mixcheck.models.posterior import Posterior

MOST_EXCHANGED = 4  # of each search's best ends, which the other then starts from


@dataclass(frozen=True, eq=False)
class Judge:
    own: Fit  # the best optimum known
    posterior: Posterior  # with all the modes known
    larger: list[Fit]  # with more components
    source: Source

    @classmethod
    def of(
        cls, posterior: Posterior, own: Fit | None = None, source: Source = sample_reference
    ) -> "Judge":
        """Search for optima and for modes apart, and then let each search learn from the other.

        `own` is our fit, if it has been made already.
        """
        own = own or fit_mixture(posterior.mixture, seed=posterior.seed, effort=posterior.effort)
        with progress("Trying more components"):
            larger = larger_models(own)
        starts = [mode.top.table for mode in posterior.modes[:MOST_EXCHANGED]]
        # A larger model may have won only by finding what our search missed.
        for rival in larger:
            if rival.k == own.k + 1 and rival.bic < own.bic and own.mixture.held_weights is None:
                starts += [np.delete(rival.table, c, axis=0) for c in range(rival.k)]
        own = improved(own, starts)
        optima = [o.table for o in own.optima[:MOST_EXCHANGED] if not o.degenerate]
        return cls(own, posterior.revealed_by(optima), larger, cache(source))

    def informed_by(self, estimate: Fit) -> "Judge":
        """This judge, unless the estimate reveals an optimum or a mode that was missed."""
        own = improved(self.own, [estimate.table])
        posterior = self.posterior.revealed_by([estimate.table])
        if own is self.own and posterior is self.posterior:
            return self
        return replace(self, own=own, posterior=posterior)

    @property
    def reference(self) -> Reference:
        return self.source(self.posterior)

    @property
    def settled(self) -> bool:
        return self.own.settled and self.posterior.survey.settled

    @cached_property
    def smaller(self) -> Fit | None:
        with progress("Trying fewer components"):
            return smaller_model(self.own)

    @cached_property
    def misfits(self) -> list[Finding]:
        """What shows that the model is wrong for these data, whatever the estimate."""
        reference = self.reference
        with progress("Checking the model against the data"):
            return [
                *outliers(self.own, reference),
                *more_components(self.own, self.larger),
                *poor_fit(self.own, reference),
            ]
