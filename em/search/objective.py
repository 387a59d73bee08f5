"""What a search maximises, and how it runs EM."""

from collections.abc import Callable
from typing import NamedTuple

from mixcheck.em.engine.loop import EMRun, run_em
from mixcheck.em.engine.state import Problem, Unconstrained


class Objective(NamedTuple):
    problem: Problem
    rules_out: Callable[[EMRun], bool]
    max_iter: int
    tol: float
    accelerate: bool = True
    depth: float = 0.0  # optima this far below the best are worth knowing too
    bonus: Callable[[Unconstrained], float] | None = None  # added to an optimum's value, to rank it

    def run(self, start: Unconstrained, most_steps: int, tol: float = 0.0) -> EMRun:
        """Run EM, but no further than this objective's own limits."""
        steps, tol = min(most_steps, self.max_iter), max(tol, self.tol)
        run = run_em(self.problem, start, steps, tol, self.accelerate)
        return run._replace(history=run.history + self.bonus(run.theta)) if self.bonus else run
