"""What estimates are held against: our best fit, the posterior, and other models of the data."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

from scipy.special import chdtrc

from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.compare.draws.sources import Source
from mixcheck.compare.findings.outliers import outliers
from mixcheck.compare.findings.predictive import poor_fit
from mixcheck.compare.rivals.diagnosis import Contest
from mixcheck.compare.rivals.fitting import larger_models, other_shapes, smaller_model
from mixcheck.compare.rivals.rival import Rival
from mixcheck.data.progress import progress
from mixcheck.em import Finding, Fit
from mixcheck.em.fitting import fit_mixture, improved, rough_fit
from mixcheck.models.posterior import SMALL_BUDGET, Posterior

MOST_EXCHANGED = 4  # of each search's best ends, which the other then starts from
CHANCE = 0.001  # a likelihood ratio as rare as this shows that the last component is real


def may_be_chance(own: Fit, smaller: Fit) -> bool:
    """Whether what the extra components gain may be, by Wolfe's (1971) rough null for mixtures."""
    extra = own.n_parameters - smaller.n_parameters
    ratio = 2 * (own.log_likelihood - smaller.log_likelihood)
    return not chdtrc(2 * extra, ratio) < CHANCE


def _smaller(own: Fit) -> Fit | None:
    with progress("Trying fewer components"):
        return smaller_model(own)


@dataclass(frozen=True, eq=False)
class Baseline:
    """None of it depends on the estimate, so one baseline can check many."""

    own: Fit  # the best optimum known
    posterior: Posterior  # with all the modes known
    smaller: Fit | None  # with fewer components, if BIC likes that as much
    larger: list[Fit]  # with more components
    source: Source

    @classmethod
    def of(
        cls, posterior: Posterior, own: Fit | None = None, source: Source = sample_until_healthy
    ) -> "Baseline":
        """Search for optima and for modes apart, and then let each search learn from the other.

        `own` is our fit, if it has been made already.
        """
        own = own or fit_mixture(posterior.mixture, seed=posterior.seed, effort=posterior.effort)
        with progress("Trying more components"):
            larger = larger_models(own)
        starts = [mode.top.theta for mode in posterior.modes[:MOST_EXCHANGED]]
        # A larger model may have won only by finding what our search missed.
        for rival in larger:
            if rival.k == own.k + 1 and rival.bic < own.bic and own.mixture.held_weights is None:
                starts += [rival.theta.without(c) for c in range(rival.k)]
        own = improved(own, starts)
        optima = [o.theta for o in own.optima[:MOST_EXCHANGED] if not o.degenerate]
        posterior, smaller = posterior.revealed_by(optima), _smaller(own)
        if smaller and may_be_chance(own, smaller):
            posterior = posterior.within(SMALL_BUDGET)
        return cls(own, posterior, smaller, larger, cache(source))

    def informed_by(self, estimate: Fit) -> "Baseline":
        """This baseline, unless the estimate reveals an optimum or a mode that was missed."""
        own = improved(self.own, [estimate.theta])
        posterior = self.posterior.revealed_by([estimate.theta])
        if own is self.own and posterior is self.posterior:
            return self
        smaller = self.smaller if own is self.own else _smaller(own)
        return replace(self, own=own, posterior=posterior, smaller=smaller)

    @property
    def sampled(self) -> SampledPosterior:
        return self.source(self.posterior)

    @property
    def settled(self) -> bool:
        return self.own.settled and self.posterior.known.settled

    @cached_property
    def contest(self) -> Contest:
        """Of our best fit, so that a bad estimate isn't blamed on the model."""
        own, smaller = self.own, self.smaller
        with progress("Trying other shapes"):
            if own.mixture.held_weights is not None:  # nor is the model blamed for those
                own = rough_fit(own.mixture.with_k(own.k), own.seed)
                smaller = smaller_model(own)
            return Contest(own, [*map(Rival, self.larger), *other_shapes(own)], smaller)

    @cached_property
    def misfits(self) -> list[Finding]:
        """What shows that the model is wrong for these data, whatever the estimate."""
        sampled, contest = self.sampled, self.contest
        with progress("Checking the model against the data"):
            return [
                *outliers(self.own, sampled),
                *contest.findings,
                *poor_fit(self.own, sampled),
            ]
