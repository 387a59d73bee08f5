"""One attempt at the best optimum: a few fresh starts, then moves from optimum to optimum."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em.family import Indices
from mixcheck.em.loop import Climb
from mixcheck.em.mixture import Mixture
from mixcheck.em.moves import Moves
from mixcheck.em.objective import Objective
from mixcheck.em.probe import Probe
from mixcheck.em.rows import Rows
from mixcheck.em.starts import RECIPES, partition, table_from
from mixcheck.em.steps import work

SEARCH_STEPS = 600  # a run that needs more goes on only if it ends among the best
LEAST_SMOOTHING = 0.1  # rows that every component gets, so that none starts collapsed
RUN_OVERHEAD, MOVE_OVERHEAD = 500_000, 1_000_000  # what Python costs, as multiplications
# In log-likelihood:
ALLOWED_LOSS = 3.0  # a walk goes on from a lower optimum too, if it is within this
ROUGHLY = 0.03  # optima that are closer than this count as one
# Most moves fail, so a move's run pauses when its gain falls to each of these, and is given up if
# it is further below the walk than it could still climb.
CHECKPOINTS = {1.0: 20.0, ROUGHLY: 4.0}  # gain: what may be left to climb
# A walk ends after so many moves without a gain, for each component and each optimum met.
PATIENCE_A_COMPONENT, PATIENCE_AN_OPTIMUM, MOST_PATIENCE = 4, 12, 400


@dataclass(frozen=True, eq=False)
class Landscape:
    """An objective on the rows that are searched, which may be a weighted sample of the data."""

    mixture: Mixture
    rows: Rows
    objective: Objective  # on those rows

    @cached_property
    def probe(self) -> Probe:
        return Probe(self.mixture, self.objective.problem, self.rows.weights)

    @cached_property
    def views(self) -> list[Array]:
        return self.mixture.family.views(self.rows.values, self.mixture.units)

    @cached_property
    def blank(self) -> Array:
        table = np.zeros(self.mixture.slots.shape)
        if self.mixture.held_weights is not None:
            table[:, -1] = np.log(self.mixture.held_weights)
        return table

    @cached_property
    def pass_work(self) -> int:
        return work(self.objective.problem, self.blank)

    @cached_property
    def thinning(self) -> float:
        """How many rows each one stands for. It magnifies every accident of the sample."""
        return len(self.mixture.rows.values) / len(self.rows.values)

    def climb(self, table: Array, tol: float = 0.0) -> Climb:
        return self.objective.climb(table, SEARCH_STEPS, tol)

    def start_from(self, labels: Indices, blur: float = 0.0) -> Array:
        least_blur = LEAST_SMOOTHING * self.mixture.k / len(labels)
        return table_from(self.objective.problem, self.blank, labels, max(blur, least_blur))

    def fresh_start(self, number: int, rng: Generator) -> Array:
        """Consecutive numbers take the recipes and the views in turn."""
        recipe, view = RECIPES[number % len(RECIPES)], self.views[number % len(self.views)]
        labels = partition(view, self.rows.weights, self.mixture.k, recipe, rng)
        return self.start_from(labels, recipe.blur)

    def splits(self, smaller: Array, rng: Generator) -> list[Array]:
        """Starts from a table of one component fewer, with each of its own in turn cut in two."""
        moves, new = self.moves_from(smaller), len(smaller)
        labels = moves.responsibilities.argmax(axis=1)
        return [self.start_from(moves.split(labels, c, new, rng)) for c in range(new)]

    def moves_from(self, table: Array) -> Moves:
        return Moves(self.probe.shares(table), self.rows.weights, self.views)


@dataclass(eq=False)
class Walk:
    """It shares nothing with other walks, so when they end alike, that is evidence."""

    landscape: Landscape
    rng: Generator
    runs: list[Climb] = field(default_factory=list)  # those worth cataloguing
    best: Climb | None = None  # that isn't ruled out
    spent: float = 0.0  # multiplications

    def go(self, starts: list[Array], budget: float) -> "Walk":
        """Run EM from each start, and go on from the best until moves stop paying."""
        for start in starts:
            run = self._climb(start)
            self.runs.append(run)
            if self._is_gain(run) and not self.landscape.objective.rules_out(run):
                self.best = run
        self._wander(self.best or self.runs[0], budget)
        return self

    def _wander(self, here: Climb, budget: float) -> None:
        moves, heights_met, fruitless = self.landscape.moves_from(here.table), set[int](), 0
        while fruitless < self._patience(len(heights_met)) and self.spent < budget:
            fruitless += 1
            labels = moves.random(self.rng)
            if not self.landscape.mixture.exchangeable.all():  # held weights tell labels apart
                labels = self.rng.permutation(moves.k)[labels]
            run = self._try(labels, here.value if self.best else -np.inf)
            if run is None:
                continue
            heights_met.add(round(run.value / self._roughly))
            if self._is_gain(run):
                self.best, fruitless = run, 0
            here, moves = run, self.landscape.moves_from(run.table)

    def _try(self, labels: Indices, height: float) -> Climb | None:
        """Where EM goes from these labels, if that is another optimum to go on from."""
        thinning = self.landscape.thinning
        lowest = height - max(self.landscape.objective.depth, ALLOWED_LOSS) * thinning
        table, earlier = self.landscape.start_from(labels), []
        self.spent += MOVE_OVERHEAD
        for gain, left_to_climb in CHECKPOINTS.items():
            run = self._climb(table, gain * thinning)
            if run.collapsed_at or run.value + left_to_climb * thinning < lowest:
                return None
            table = run.table
            earlier.append(run.history[:-1])
        has_come_back = abs(run.value - height) < self._roughly
        if has_come_back and self.landscape.mixture.exchangeable.all():
            return None
        run = self._climb(table)
        run = run._replace(history=np.concatenate([*earlier, run.history]))
        if self.landscape.objective.rules_out(run):
            if self.best and run.value > self.best.value:  # worth knowing, though not the answer
                self.runs.append(run)
            return None
        self.runs.append(run)
        is_new = abs(run.value - height) > self._roughly
        return run if is_new and run.value > height - ALLOWED_LOSS * thinning else None

    def _climb(self, table: Array, tol: float = 0.0) -> Climb:
        run = self.landscape.climb(table, tol)
        self.spent += len(run.history) * self.landscape.pass_work + RUN_OVERHEAD
        return run

    def _is_gain(self, run: Climb) -> bool:
        return self.best is None or run.value > self.best.value + self._roughly

    def _patience(self, optima_met: int) -> int:
        """Where there are many optima near the top, there is likelier to be a higher one."""
        wanted = PATIENCE_A_COMPONENT * self.landscape.mixture.k + PATIENCE_AN_OPTIMUM * optima_met
        return min(wanted, MOST_PATIENCE)

    @property
    def _roughly(self) -> float:
        return ROUGHLY * self.landscape.thinning
