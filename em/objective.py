"""What a search maximises, and how it runs EM."""

from collections.abc import Callable
from typing import NamedTuple

from mixcheck.data import Array
from mixcheck.em.loop import Climb, climb
from mixcheck.em.steps import Problem


class Objective(NamedTuple):
    problem: Problem
    rules_out: Callable[[Climb], bool]
    max_iter: int
    tol: float
    accelerate: bool = True
    depth: float = 0.0  # optima this far below the best are worth knowing too
    bonus: Callable[[Array], float] | None = None  # added to a table's height, to rank it

    def climb(self, start: Array, most_steps: int, tol: float = 0.0) -> Climb:
        """Run EM, but no further than this objective's own limits."""
        steps, tol = min(most_steps, self.max_iter), max(tol, self.tol)
        run = climb(self.problem, start, steps, tol, self.accelerate)
        return run._replace(history=run.history + self.bonus(run.table)) if self.bonus else run
