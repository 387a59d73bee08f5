"""One estimate, held against the baseline."""

from dataclasses import dataclass, replace
from functools import cached_property

from mixcheck.compare.baseline import Baseline, may_be_chance
from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.compare.placement import Placement
from mixcheck.em import Fit
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.search.catalogue import SAME_ROWS
from mixcheck.em.search.walk import ROUGHLY
from mixcheck.models.modes import MAIN_MASS

MOST_STEPS = 2000
# A better fit matters if it gains this much log-likelihood, or gains more than a trifle and moves
# a parameter by this many posterior SDs.
REAL_GAIN, TRIFLING_GAIN, REAL_SHIFT = 1.0, 0.05, 0.5


@dataclass(frozen=True, eq=False)
class Assessment:
    """An estimate, with all that bears on it."""

    fit: Fit  # on the posterior's labels
    baseline: Baseline
    is_given: bool  # whether it came from outside

    @property
    def own(self) -> Fit:
        return self.baseline.own

    @property
    def sampled(self) -> SampledPosterior:
        return self.baseline.sampled

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.sampled, self.fit.theta, self.fit.log_likelihood)

    @cached_property
    def optima(self) -> list[Placement]:
        return [Placement(self.sampled, o.theta, o.log_likelihood) for o in self.own.optima]

    @property
    def best(self) -> Placement:
        return self.optima[0]

    @cached_property
    def continued(self) -> Fit:
        """Where EM goes from the estimate."""
        return fit_mixture(self.fit.mixture, self.fit.theta, max_iter=MOST_STEPS)

    @cached_property
    def top(self) -> Placement:
        return Placement(self.sampled, self.continued.theta, self.continued.log_likelihood)

    @property
    def converged(self) -> bool:
        """Whether finishing EM would change nothing that matters."""
        return not (self.continued.degenerate or falls_short(self.placement, self.top))

    @property
    def reported(self) -> Fit:
        """The estimate as the comparison shows it. Only we can say if a given one has converged."""
        return replace(self.fit, converged=self.converged) if self.is_given else self.fit

    @property
    def optimum(self) -> int | None:
        """Which of our optima the estimate is, if it is at one."""
        if self.fit.degenerate:
            at = self.placement
        elif self.converged:
            at = self.top
        else:
            return None
        for number, optimum in enumerate(self.optima):
            is_as_high = abs(optimum.log_likelihood - at.log_likelihood) < ROUGHLY
            if is_as_high and self.sampled.coreset.distance(at.theta, optimum.theta) < SAME_ROWS:
                return number
        return None

    @cached_property
    def collapse(self) -> Fit | None:
        """A solution that EM rules out, if the posterior would rather have it than our best."""
        if (passed_over := self.baseline.posterior.known.passed_over) is not None:
            end = fit_mixture(self.fit.mixture, passed_over, max_iter=MOST_STEPS)
        elif self.best.rejected:  # the chains may have fallen into one
            end = self.above_the_draws
        else:
            return None
        return end if end.degenerate else None

    @cached_property
    def above_the_draws(self) -> Fit:
        """Where EM goes from the highest draw."""
        highest = self.sampled.draws.highest()
        return fit_mixture(self.fit.mixture, highest, max_iter=MOST_STEPS)

    @cached_property
    def draws_missed_the_best(self) -> bool:
        """Whether chains that can't cross between modes have stayed under a lower optimum."""
        if self.sampled.draws.masses is not None or not self.best.rejected or self.collapse:
            return False
        top = self.above_the_draws
        return falls_short(Placement(self.sampled, top.theta, top.log_likelihood), self.best)

    @cached_property
    def has_spare_components(self) -> bool:
        """BIC alone is too strict: it would deny iris its third species."""
        smaller = self.baseline.smaller
        if smaller is None:
            return False
        if may_be_chance(self.own, smaller):
            return True
        return not (self.best.accepted and self.best.mass >= MAIN_MASS)

    @property
    def is_best(self) -> bool:
        return self.converged and not falls_short(self.top, self.best)


def falls_short(fit: Placement, better: Placement) -> bool:
    """Whether going from one to the other would change anything that matters."""
    gain = better.log_likelihood - fit.log_likelihood
    if gain <= TRIFLING_GAIN:
        return False
    return gain >= REAL_GAIN or bool(fit.shift_to(better).max() > REAL_SHIFT)
