"""The distinct places where runs of EM have ended."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixcheck.em.loop import Climb
from mixcheck.em.probe import Probe

SAME_HEIGHT, SAME_ROWS = 1e-3, 0.1  # one optimum: within this log-likelihood and share of rows
SAME_PLACE = 1e-3  # first coordinates this close need no look at the rows
ROUNDING_ERROR = 1e-6


@dataclass(eq=False)
class Entry:
    """One end point, and the best run that reached it."""

    run: Climb
    starts: int
    ruled_out: bool = False
    finished: bool = False  # it has had every step that it will get


class Catalogue:
    def __init__(self, probe: Probe, rules_out: Callable[[Climb], bool]) -> None:
        self.probe, self.rules_out = probe, rules_out
        # Runs that could be the same share a shelf: by height, or by the place of their collapse.
        self.shelves: dict[float | tuple[float, ...], list[Entry]] = defaultdict(list)

    def add(self, run: Climb, starts: int = 1) -> Entry:
        """Count a run towards the entry that it reached, which may be a new one."""
        entry = next((e for e in self._near(run) if self._same(e.run, run)), None)
        if entry is None:
            entry = Entry(run, starts, self.rules_out(run))
            self.shelves[run.collapsed_at or _shelf(run.value)].append(entry)
            return entry
        entry.starts += starts
        newly_converged = run.converged and not entry.run.converged
        if run.value > entry.run.value + (0 if newly_converged else ROUNDING_ERROR):
            entry.run = run
        return entry

    def remove(self, entry: Entry) -> None:
        for shelf in self.shelves.values():
            if entry in shelf:
                shelf.remove(entry)

    def ranked(self) -> list[Entry]:
        """Best first, and those that are ruled out last."""
        return sorted((entry for shelf in self.shelves.values() for entry in shelf), key=_rank)

    def _near(self, run: Climb) -> list[Entry]:
        if run.collapsed_at:
            return self.shelves[run.collapsed_at]
        heights = sorted({_shelf(run.value - SAME_HEIGHT), _shelf(run.value + SAME_HEIGHT)})
        return [entry for height in heights for entry in self.shelves[height]]

    def _same(self, a: Climb, b: Climb) -> bool:
        if a.collapsed_at or b.collapsed_at:
            return a.collapsed_at == b.collapsed_at
        if abs(a.value - b.value) > SAME_HEIGHT:
            return False
        gaps = abs(np.sort(a.table[:, 0]) - np.sort(b.table[:, 0]))
        if gaps.max() < SAME_PLACE and self.probe.mixture.exchangeable.all():
            return True
        return self.probe.distance(a.table, b.table) < SAME_ROWS


def _shelf(height: float) -> float:
    return float(np.rint(height))  # unlike `round`, it takes infinities


def _rank(entry: Entry) -> tuple[bool, bool, float]:
    """A collapse has no height, so the commonest comes first."""
    collapsed = bool(entry.run.collapsed_at)
    return entry.ruled_out, collapsed, -(entry.starts if collapsed else entry.run.value)
