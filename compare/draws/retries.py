"""Sample until the draws are healthy, or the budget is spent.

There are two ways to go: NUTS, with smaller steps each time, and the Gibbs sampler, with more
sweeps. Each try is made by whichever promises health for less work.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.draws.relabelled import SampledPosterior, relabelled
from mixcheck.models.draws import Draws
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast, sampled_modes, step_work
from mixcheck.models.samplers.gibbs.sampler import SWEEPS, draw_gibbs, sweep_work
from mixcheck.models.sampling import Sampler, draw_once, may_use_gibbs, needs_gibbs

RETRY_ACCEPTS = (0.95, 0.99, 0.995, 0.998)
PYMC_RETRY_ACCEPTS = (0.99,)  # once only: it starts with smaller steps, and is far slower
RETRY_TUNE, MORE_DRAWS, MOST_DRAWS = 1000, 4, 16_000
USUAL_STEPS = 10  # of NUTS, a draw
SMALLER_STEPS = 1.7  # how many more of them a retry takes
LEAST_GROWTH = 2.0  # of the Gibbs sampler's sweeps, from one try to the next
AIMED_ESS = 1200  # with less, R-hat is often over its limit by chance


class Try(NamedTuple):
    draw: Callable[[str], Draws]  # takes the name of the stage
    work: float  # expected, in multiplications
    shortfall: float = 1  # how many times that work a healthy ESS would seem to need


@dataclass(eq=False)
class NutsTries:
    posterior: Posterior
    draw: Sampler
    given: dict[str, Any]
    made: list[SampledPosterior] = field(default_factory=list)

    def offer(self, left: float) -> Try | None:
        """The first, which fits its paths to the budget; or one with smaller steps than the last.

        That has more draws too, unless the last one only diverged.
        """
        if not self.made:
            work = USUAL_STEPS * self._step_work(self.posterior.settings(**self.given))
            return Try(partial(self.draw, self.posterior, **self.given), work)
        last, settings = self.made[-1], dict(self.made[-1].draws.settings)
        accepts = RETRY_ACCEPTS if self.draw is draw_fast else PYMC_RETRY_ACCEPTS
        if len(self.made) > len(accepts):
            return None
        settings["target_accept"] = max(accepts[len(self.made) - 1], settings["target_accept"])
        settings["tune"] = max(RETRY_TUNE, settings["tune"])
        if not last.health.mixed:
            settings["draws"] = min(MORE_DRAWS * settings["draws"], MOST_DRAWS)
        work = SMALLER_STEPS * _mean_steps(last) * self._step_work(settings)
        room = self.posterior.most_steps(settings["chains"])
        if work > left or settings["draws"] + settings["tune"] > room:
            return None
        shortfall = _shortfall(last) * last.draws.settings["draws"] / settings["draws"]
        return Try(partial(self.draw, self.posterior, **settings), work, max(shortfall, 1))

    @property
    def spent(self) -> float:
        return sum(_mean_steps(each) * self._step_work(each.draws.settings) for each in self.made)

    def _step_work(self, settings: dict[str, Any]) -> float:
        modes = len(sampled_modes(self.posterior)) if self.draw is draw_fast else 1
        return step_work(self.posterior.mixture, modes, settings)


@dataclass(eq=False)
class GibbsTries:
    posterior: Posterior
    given: dict[str, Any]
    made: list[SampledPosterior] = field(default_factory=list)

    def offer(self, left: float) -> Try | None:
        """With as many more sweeps as the last one's ESS calls for."""
        sweeps = SWEEPS
        if self.made:
            last = self.made[-1]
            sweeps = round(max(LEAST_GROWTH, _shortfall(last)) * last.draws.settings["sweeps"])
        if self._work(sweeps) > left:
            return None
        draw = partial(draw_gibbs, self.posterior, sweeps=sweeps, **self.given)
        return Try(draw, self._work(sweeps))

    @property
    def spent(self) -> float:
        return sum(self._work(each.draws.settings["sweeps"]) for each in self.made)

    def _work(self, sweeps: int) -> float:
        settings = self.posterior.settings(**self.given)
        kept = settings["chains"] * (settings["tune"] + settings["draws"])
        return kept * sweeps * sweep_work(self.posterior)


def sample_until_healthy(
    posterior: Posterior, draw: Sampler = draw_fast, **given: Any
) -> SampledPosterior:
    """Sample and relabel. If no try is healthy, the one with the least R-hat stands.

    With `draws` given, sample just once.
    """
    if "draws" in given:
        return replace(relabelled(posterior, draw_once(posterior, draw, given)), asked=given)
    nuts, gibbs = NutsTries(posterior, draw, given), GibbsTries(posterior, given)
    ways: list[NutsTries | GibbsTries] = [nuts]
    if may_use_gibbs(posterior, draw, given):
        is_alone = needs_gibbs(posterior) and gibbs.offer(posterior.allowed_work)
        ways = [gibbs] if is_alone else [nuts, gibbs]

    made, stage = [], "Sampling the posterior"
    while offers := _offers(ways, posterior.allowed_work):
        way = min(offers, key=lambda way: offers[way].work * offers[way].shortfall)
        sampled = relabelled(posterior, offers[way].draw(stage))
        way.made.append(sampled)
        made.append(sampled)
        if not sampled.health.faults:
            break
        stage = f"Sampling again, as {sampled.health.faults[0]}"
    best = min(made, key=lambda each: (bool(each.health.faults), each.health.max_r_hat))
    return replace(best, rounds=len(made), asked=given)


def _offers[Way: NutsTries | GibbsTries](ways: list[Way], budget: float) -> dict[Way, Try]:
    left = budget - sum(way.spent for way in ways)
    return {way: offer for way in ways if (offer := way.offer(left))}


def _mean_steps(sampled: SampledPosterior) -> float:
    return float(np.mean(sampled.draws.statistics.get("n_steps", 1)))


def _shortfall(sampled: SampledPosterior) -> float:
    return AIMED_ESS / max(sampled.health.min_ess, 1)
