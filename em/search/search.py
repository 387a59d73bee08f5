"""The search for the best optimum: walk after walk, until the best keeps being found again."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.data import InputError
from mixcheck.em.engine.loop import EMRun
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.engine.steps import THREADS_FROM
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import Rows
from mixcheck.em.search.catalogue import Catalogue, EndPoint
from mixcheck.em.search.objective import Objective
from mixcheck.em.search.walk import SearchSpace, Walk

SEARCH_ROWS = 3000  # larger data are searched on a subsample, and the best optima finished on all
ROWS_A_MEAN = 15  # or on this many for each coordinate of each component, if that is more
FEWEST_STARTS, MOST_STARTS = 3, 14  # of one walk
START_WORK = 1_000_000  # a walk's starts × the work of a pass: cheap problems get more starts
WALKS_AT_ONCE = 2
WALKS_A_FIND = 5  # a best that is rarely found may hide a rarer one, so it must be found more often
FOUND_AGAIN = 0.5  # a walk has found the best if it ends within this log-likelihood of it
FINALISTS, CONTENDING = 4, 10.0  # this many are finished, if within this of the best
TRIAL_STEPS, MOST_TRIED = 3, 3  # of each start; and the starts that go on, if they are ruled out
STEPS_TO_COLLAPSE = 5  # from the brink
MOST_EFFORT = 1000
MOST_PROPER, MOST_RULED_OUT = 60, 20  # optima that are kept


class Plan(NamedTuple):
    """How long to search."""

    finds: int  # walks that must end on the best optimum
    work: float  # the budget in multiplications, of which a core does about 10¹⁰ a second…
    passes: float  # …or in passes over the searched rows, if that is more
    checks_sample: bool  # whether to search all the rows when a subsample leaves doubt


QUICK = Plan(finds=2, work=1.5e9, passes=1200, checks_sample=False)  # for comparing K


def thorough(effort: float) -> Plan:
    """The default plan, with its budget multiplied by `effort`."""
    if not (isinstance(effort, int | float) and 0 < effort <= MOST_EFFORT):
        raise InputError(f"effort must be above 0 and at most {MOST_EFFORT:,}, not {effort!r}.")
    return Plan(finds=3, work=5e10 * effort, passes=6000 * effort, checks_sample=True)


class Found(NamedTuple):
    optima: list[EndPoint]  # best first, and those that are ruled out last
    settled: bool  # False if the budget ended first


@dataclass(frozen=True, eq=False)
class Search:
    """Of the likelihood, or of the posterior."""

    mixture: Mixture
    objective: Objective  # on all the rows
    rng: Generator

    def from_starts(self, starts: int) -> Found:
        """Exactly this many fresh starts, and no moves."""
        space = self.space_on(self.sample())
        catalogue = Catalogue(space.coreset, self.objective.rules_out)

        def run(numbered: tuple[int, Generator]) -> EMRun:
            return space.run(space.fresh_start(*numbered))

        for end in _map_for(space)(run, enumerate(self.rng.spawn(starts))):
            catalogue.add(end)
        return Found(self._finish(space, catalogue.ranked()), settled=True)

    def from_best_of(self, space: SearchSpace, starts: list[Unconstrained]) -> Found:
        """Take a few steps from each start, and go on from the one that is then ahead."""
        trials = [space.objective.run(start, TRIAL_STEPS) for start in starts]
        trials.sort(key=lambda run: np.inf if run.collapsed_at else -run.objective)
        for trial in trials[:MOST_TRIED]:
            run = space.run(trial.theta)
            if not self.objective.rules_out(run):
                break
        if space.thinning > 1:
            run = self.objective.run(run.theta, self.objective.max_iter)
        return Found([EndPoint(run, starts=1)], settled=True)

    def until_settled(self, plan: Plan, smaller: Unconstrained | None = None) -> Found:
        """Walk within the plan's budget. `smaller` is a fit of one component fewer, to split."""
        if self.mixture.k == 1:
            return self.from_starts(1)
        sample = self.space_on(self.sample())
        optima, settled = self._walk(sample, plan, smaller)
        optima = self._finish(sample, optima)
        in_doubt = len(_contenders(optima, CONTENDING * sample.thinning)) > 1
        affordable = plan.passes * sample.pass_work * sample.thinning <= plan.work
        if plan.checks_sample and sample.thinning > 1 and in_doubt and affordable:
            whole = self.space_on(self.mixture.rows)
            more, settled = self._walk(whole, plan)
            settled = settled and more[0].run.objective > optima[0].run.objective - FOUND_AGAIN
            optima = self._finish(whole, optima + more)
        return Found(optima, settled)

    def sample(self, least: int = SEARCH_ROWS) -> Rows:
        """The rows to search: all of them, or a few thousand that stand for all."""
        mixture = self.mixture
        size = max(least, ROWS_A_MEAN * mixture.k * (len(mixture.data.columns) + 1))
        seed = int(self.rng.integers(2**62))
        return mixture.product.subsample(size, seed)

    def space_on(self, rows: Rows) -> SearchSpace:
        mixture, problem = self.mixture, self.objective.problem
        if rows is not mixture.rows:
            on_sample = mixture.problem_on(rows)
            problem = on_sample._replace(priors=problem.priors, concentration=problem.concentration)
        return SearchSpace(mixture, rows, self.objective._replace(problem=problem))

    def _walk(self, space: SearchSpace, plan: Plan, smaller: Unconstrained | None = None) -> Found:
        budget = max(plan.work, plan.passes * space.pass_work)
        starts = int(np.clip(START_WORK // space.pass_work, FEWEST_STARTS, MOST_STARTS))

        def walk(numbered: tuple[int, Generator]) -> Walk:
            number, rng = numbered
            if number == 0 and smaller is not None:
                thetas = space.splits(smaller, rng)
            else:
                thetas = [space.fresh_start(number * starts + i, rng) for i in range(starts)]
            return Walk(space, rng).go(thetas, left / WALKS_AT_ONCE)

        walks: list[Walk] = []
        at_once = WALKS_AT_ONCE if space.pass_work > THREADS_FROM else 1
        settled, left = False, budget
        while not settled and left > 0:
            numbered = enumerate(self.rng.spawn(at_once), len(walks))
            walks += list(_map_for(space)(walk, numbered))
            left = budget - sum(walk.spent for walk in walks)
            settled = _finds(walks) >= plan.finds + len(walks) // WALKS_A_FIND

        catalogue = Catalogue(space.coreset, self.objective.rules_out)
        for run in (run for walk in walks for run in walk.runs):
            catalogue.add(run)
        optima = catalogue.ranked()
        proper = [optimum for optimum in optima if not optimum.ruled_out]
        ruled_out = [optimum for optimum in optima if optimum.ruled_out]
        return Found(proper[:MOST_PROPER] + ruled_out[:MOST_RULED_OUT], settled)

    def _finish(self, space: SearchSpace, optima: list[EndPoint]) -> list[EndPoint]:
        """Take the contenders to the top, on all the rows. The rest are only measured on them."""
        catalogue = Catalogue(space.coreset, self.objective.rules_out)
        for optimum in optima:
            run = self._measured(optimum.run) if space.thinning > 1 else optimum.run
            catalogue.add(run, optimum.starts)
        for turn in count():
            leaders = catalogue.ranked()[: FINALISTS if turn < FINALISTS else 1]
            unfinished = [
                optimum
                for optimum in _contenders(leaders, _margin(space))
                if not (optimum.finished or optimum.run.converged or optimum.run.collapsed_at)
            ]
            if not unfinished:
                break
            catalogue.remove(unfinished[0])
            catalogue.add(self._resumed(unfinished[0].run), unfinished[0].starts).finished = True
        return catalogue.ranked()

    def _measured(self, run: EMRun) -> EMRun:
        """On all the rows. A collapse gets a few steps, to show whether it happens there too."""
        return self.objective.run(run.theta, STEPS_TO_COLLAPSE if run.collapsed_at else 0)

    def _resumed(self, run: EMRun) -> EMRun:
        steps_left = max(0, self.objective.max_iter + 1 - len(run.history))
        more = self.objective.run(run.theta, steps_left)
        return more._replace(history=np.concatenate([run.history[:-1], more.history]))


def _map_for(space: SearchSpace) -> Callable:
    return spread if space.pass_work > THREADS_FROM else map


def _finds(walks: list[Walk]) -> int:
    """The walks that ended on the best optimum. If there is no proper one, all agree on that."""
    objectives = [walk.best.objective for walk in walks if walk.best]
    if not objectives:
        return len(walks)
    lowest = max(objectives) - FOUND_AGAIN * walks[0].space.thinning
    return sum(objective > lowest for objective in objectives)


def _margin(space: SearchSpace) -> float:
    """How far below the best an optimum may be and still overtake it, once finished."""
    if space.thinning == 1:
        return CONTENDING
    return CONTENDING + 2 * space.mixture.n_parameters * space.thinning


def _contenders(optima: list[EndPoint], margin: float) -> list[EndPoint]:
    top = optima[0]
    return [
        optimum
        for optimum in optima
        if optimum.ruled_out == top.ruled_out and optimum.run.objective > top.run.objective - margin
    ]
