"""One attempt at the best optimum: a few fresh starts, then moves from optimum to optimum."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array, Indices
from mixcheck.em.engine.iterate import is_finite
from mixcheck.em.engine.loop import EMRun
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.engine.steps import work
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import Rows
from mixcheck.em.search.coreset import Coreset
from mixcheck.em.search.moves import Moves
from mixcheck.em.search.objective import Objective
from mixcheck.em.search.starts import RECIPES, m_step_for, partition

SEARCH_STEPS = 600  # a run that needs more goes on only if it ends among the best
LEAST_SMOOTHING = 0.1  # rows that every component gets, so that none starts collapsed
STEPS_TO_A_START = 8  # from labels, if one won't do: a Newton step, or one that fills in cells
RUN_OVERHEAD, MOVE_OVERHEAD = 500_000, 1_000_000  # what Python costs, as multiplications
# In log-likelihood:
ALLOWED_LOSS = 3.0  # a walk goes on from a lower optimum too, if it is within this
ROUGHLY = 0.03  # optima that are closer than this count as one
# Most moves fail, so a move's run pauses when its gain falls to each of these, and is given up if
# it is further below the walk than it could still gain.
CHECKPOINTS = {1.0: 20.0, ROUGHLY: 4.0}  # gain: what may be left to gain
# A walk ends after so many moves without a gain, for each component and each optimum met.
PATIENCE_A_COMPONENT, PATIENCE_AN_OPTIMUM, MOST_PATIENCE = 4, 12, 400


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """An objective on the rows that are searched, which may be a weighted sample of the data."""

    mixture: Mixture
    rows: Rows
    objective: Objective  # on those rows

    @cached_property
    def coreset(self) -> Coreset:
        return Coreset(self.mixture, self.objective.problem, self.rows.weights)

    @cached_property
    def views(self) -> list[Array]:
        return self.mixture.product.views(self.rows.values)

    @cached_property
    def blank(self) -> Unconstrained:
        """What the first M-step goes from. Only a Newton step needs that to be near the rows."""
        mixture = self.mixture
        components = np.zeros((mixture.k, mixture.product.width))
        if self.objective.problem.may_overshoot:
            components += mixture.product.one_component.components
        weight = np.ones(mixture.k) if mixture.held_weights is None else mixture.held_weights
        return Unconstrained.normalised(np.log(weight), components)

    @cached_property
    def pass_work(self) -> int:
        return work(self.objective.problem, self.blank)

    @cached_property
    def thinning(self) -> float:
        """How many rows each one stands for. It magnifies every accident of the sample."""
        return len(self.mixture.rows.values) / len(self.rows.values)

    def run(self, theta: Unconstrained, tol: float = 0.0) -> EMRun:
        return self.objective.run(theta, SEARCH_STEPS, tol)

    def start_from(self, labels: Indices, smoothing: float = 0.0) -> Unconstrained:
        problem, theta = self.objective.problem, self.blank
        smoothing = max(smoothing, LEAST_SMOOTHING * self.mixture.k / len(labels))
        if not (problem.may_overshoot or self.mixture.data.has_gaps):
            return m_step_for(labels, smoothing, problem, theta)
        for _ in range(STEPS_TO_A_START):
            following = m_step_for(labels, smoothing, problem, theta)
            if not is_finite(following):  # the run from here will collapse, and say where
                break
            theta = following
        return theta

    def fresh_start(self, number: int, rng: Generator) -> Unconstrained:
        """Consecutive numbers take the recipes and the views in turn."""
        recipe, view = RECIPES[number % len(RECIPES)], self.views[number % len(self.views)]
        labels = partition(view, self.rows.weights, self.mixture.k, recipe, rng)
        return self.start_from(labels, recipe.smoothing)

    def splits(self, smaller: Unconstrained, rng: Generator) -> list[Unconstrained]:
        """Starts from a fit of one component fewer, with each of its own in turn cut in two."""
        moves, new = self.moves_from(smaller), smaller.k
        labels = moves.responsibilities.argmax(axis=1)
        return [self.start_from(moves.split(labels, c, new, rng)) for c in range(new)]

    def moves_from(self, theta: Unconstrained) -> Moves:
        return Moves(self.coreset.responsibilities(theta), self.rows.weights, self.views)


@dataclass(eq=False)
class Walk:
    """It shares nothing with other walks, so when they end alike, that is evidence."""

    space: SearchSpace
    rng: Generator
    runs: list[EMRun] = field(default_factory=list)  # those worth cataloguing
    best: EMRun | None = None  # that isn't ruled out
    spent: float = 0.0  # multiplications

    def go(self, starts: list[Unconstrained], budget: float) -> "Walk":
        """Run EM from each start, and go on from the best until moves stop paying."""
        for start in starts:
            run = self._run(start)
            self.runs.append(run)
            if self._is_gain(run) and not self.space.objective.rules_out(run):
                self.best = run
        self._wander(self.best or self.runs[0], budget)
        return self

    def _wander(self, here: EMRun, budget: float) -> None:
        moves, fruitless = self.space.moves_from(here.theta), 0
        optima_met: set[int] = set()
        while fruitless < self._patience(len(optima_met)) and self.spent < budget:
            fruitless += 1
            labels = moves.random(self.rng)
            if not self.space.mixture.exchangeable.all():  # held weights tell labels apart
                labels = self.rng.permutation(moves.k)[labels]
            run = self._try(labels, here.objective if self.best else -np.inf)
            if run is None:
                continue
            optima_met.add(round(run.objective / self._roughly))
            if self._is_gain(run):
                self.best, fruitless = run, 0
            here, moves = run, self.space.moves_from(run.theta)

    def _try(self, labels: Indices, present: float) -> EMRun | None:
        """Where EM goes from these labels, if that is another optimum than the `present` one."""
        thinning = self.space.thinning
        lowest = present - max(self.space.objective.depth, ALLOWED_LOSS) * thinning
        theta, earlier = self.space.start_from(labels), []
        self.spent += MOVE_OVERHEAD
        for gain, left_to_gain in CHECKPOINTS.items():
            run = self._run(theta, gain * thinning)
            if run.collapsed_at or run.objective + left_to_gain * thinning < lowest:
                return None
            theta = run.theta
            earlier.append(run.history[:-1])
        has_come_back = abs(run.objective - present) < self._roughly
        if has_come_back and self.space.mixture.exchangeable.all():
            return None
        run = self._run(theta)
        run = run._replace(history=np.concatenate([*earlier, run.history]))
        if self.space.objective.rules_out(run):
            if self.best and run.objective > self.best.objective:  # then it is worth knowing
                self.runs.append(run)
            return None
        self.runs.append(run)
        is_new = abs(run.objective - present) > self._roughly
        return run if is_new and run.objective > present - ALLOWED_LOSS * thinning else None

    def _run(self, theta: Unconstrained, tol: float = 0.0) -> EMRun:
        run = self.space.run(theta, tol)
        self.spent += len(run.history) * self.space.pass_work + RUN_OVERHEAD
        return run

    def _is_gain(self, run: EMRun) -> bool:
        return self.best is None or run.objective > self.best.objective + self._roughly

    def _patience(self, optima_met: int) -> int:
        """Where there are many optima near the top, there is likelier to be a higher one."""
        wanted = PATIENCE_A_COMPONENT * self.space.mixture.k + PATIENCE_AN_OPTIMUM * optima_met
        return min(wanted, MOST_PATIENCE)

    @property
    def _roughly(self) -> float:
        return ROUGHLY * self.space.thinning
