"""The distinct places where runs of EM have ended."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixcheck.em.engine.loop import EMRun
from mixcheck.em.search.coreset import Coreset

SAME_OBJECTIVE, SAME_ROWS = 1e-3, 0.1  # one optimum: within this, and this share of the rows
SAME_PLACE = 1e-3  # first coordinates this close need no look at the rows
ROUNDING_ERROR = 1e-6


@dataclass(eq=False)
class EndPoint:
    """An optimum or a collapse, and the best run that reached it."""

    run: EMRun
    starts: int
    ruled_out: bool = False
    finished: bool = False  # it has had every step that it will get


class Catalogue:
    def __init__(self, coreset: Coreset, rules_out: Callable[[EMRun], bool]) -> None:
        self.coreset, self.rules_out = coreset, rules_out
        # Runs that could be the same share a shelf: by objective, or by where they collapsed.
        self.shelves: dict[float | tuple[float, ...], list[EndPoint]] = defaultdict(list)

    def add(self, run: EMRun, starts: int = 1) -> EndPoint:
        """Count a run towards the end point that it reached, which may be a new one."""
        end = next((e for e in self._near(run) if self._same(e.run, run)), None)
        if end is None:
            end = EndPoint(run, starts, self.rules_out(run))
            self.shelves[run.collapsed_at or _shelf(run.objective)].append(end)
            return end
        end.starts += starts
        newly_converged = run.converged and not end.run.converged
        if run.objective > end.run.objective + (0 if newly_converged else ROUNDING_ERROR):
            end.run = run
        return end

    def remove(self, end: EndPoint) -> None:
        for shelf in self.shelves.values():
            if end in shelf:
                shelf.remove(end)

    def ranked(self) -> list[EndPoint]:
        """Best first, and those that are ruled out last."""
        return sorted((end for shelf in self.shelves.values() for end in shelf), key=_rank)

    def _near(self, run: EMRun) -> list[EndPoint]:
        if run.collapsed_at:
            return self.shelves[run.collapsed_at]
        shelves = sorted(
            {_shelf(run.objective - SAME_OBJECTIVE), _shelf(run.objective + SAME_OBJECTIVE)}
        )
        return [end for shelf in shelves for end in self.shelves[shelf]]

    def _same(self, a: EMRun, b: EMRun) -> bool:
        if a.collapsed_at or b.collapsed_at:
            return a.collapsed_at == b.collapsed_at
        if abs(a.objective - b.objective) > SAME_OBJECTIVE:
            return False
        gaps = abs(np.sort(a.theta.components[:, 0]) - np.sort(b.theta.components[:, 0]))
        if gaps.max() < SAME_PLACE and self.coreset.mixture.exchangeable.all():
            return True
        return self.coreset.distance(a.theta, b.theta) < SAME_ROWS


def _shelf(objective: float) -> float:
    return float(np.rint(objective))  # unlike `round`, it takes infinities


def _rank(end: EndPoint) -> tuple[bool, bool, float]:
    """A collapse has no highest point, so the commonest comes first."""
    collapsed = bool(end.run.collapsed_at)
    return end.ruled_out, collapsed, -(end.starts if collapsed else end.run.objective)
