"""Run EM from many starts, and catalogue where they end."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.family import Indices
from mixcheck.em.loop import Climb, climb
from mixcheck.em.mixture import Mixture
from mixcheck.em.probe import Probe
from mixcheck.em.rows import Rows, subsample, to_blocks
from mixcheck.em.starts import RECIPES, partition, table_from
from mixcheck.em.steps import Problem, e_step, work
from mixcheck.em.streams import stream
from mixcheck.em.threads import spread

SEARCH_ROWS = 3000  # larger data are searched on a subsample, and the best optima finished on all
SEARCH_STEPS = 600  # a start that needs more goes on only if it is among the best
FEWEST_STARTS, MOST_STARTS = 10, 100
SEARCH_WORK = 8_000_000  # starts × the work of a pass: cheap problems get more starts
MOST_BATCHES, OFTEN = 3, 0.15  # if fewer starts than this share reach the best, more may beat it
THREADS_FROM = 50_000  # work a pass; below it, threads would mostly wait for Python
FINALISTS, CONTENDING = 4, 10.0  # this many are finished, if within this of the best
SAME_HEIGHT, SAME_ROWS = 1e-3, 0.1  # one optimum: within this log-likelihood and share of rows


@dataclass(frozen=True, eq=False)
class Summit:
    """A distinct end point, and the best run that reached it."""

    run: Climb
    degenerate: bool
    starts: int = 1
    finished: bool = False  # it has had every step that it will get


class Search:
    """Of the likelihood; or of a `posterior`, none of whose finite optima is degenerate."""

    def __init__(
        self,
        mixture: Mixture,
        seed: int,
        max_iter: int,
        tol: float,
        accelerate: bool = True,
        posterior: Problem | None = None,
    ) -> None:
        self.mixture, self.max_iter, self.has_prior = mixture, max_iter, posterior is not None
        self.climb = partial(climb, tol=tol, accelerate=accelerate)
        self.rng = stream(seed, "starts")
        size = max(SEARCH_ROWS, 15 * mixture.k * (mixture.d + 1))
        self.rows: Rows = subsample(mixture.rows, mixture.family, mixture.units, size, seed)
        self.whole = self.problem = posterior or mixture.problem
        self.sampled = self.rows is not mixture.rows
        if self.sampled:
            blocks, counts = to_blocks(self.rows, mixture.family, mixture.units)
            self.problem = self.whole._replace(blocks=blocks, counts=counts)
        self.probe = Probe(mixture, self.problem, self.rows.weights)
        self.views = mixture.family.views(self.rows.values, mixture.units)
        self.blank = np.zeros(mixture.slots.shape)
        if mixture.held_weights is not None:
            self.blank[:, -1] = np.log(mixture.held_weights)

    def run(self, starts: int | None = None) -> list[Summit]:
        """The optima, best first and degenerate ones last."""
        k, cost = self.mixture.k, work(self.problem, self.blank)
        usual = 1 if k == 1 else int(np.clip(SEARCH_WORK // cost, FEWEST_STARTS, MOST_STARTS))
        stage = "Searching for the posterior's modes" if self.has_prior else "Running EM"
        summits: list[Summit] = []
        with progress(stage):
            for batch in range(1, 2 if starts else MOST_BATCHES + 1):
                streams = enumerate(self.rng.spawn(starts or usual))
                summits = self._explore(summits, [partial(self._fresh_start, *s) for s in streams])
                if summits[0].starts >= OFTEN * batch * usual:
                    break
            for _ in range(k if starts is None and k > 2 else 0):
                best = summits[0]
                summits = self._explore(summits, self._repairs(best.run.table))
                if summits[0].run is best.run:
                    break
            return self._finish(summits)

    def _start_from(self, labels: Indices, blur: float = 0.0) -> Array:
        least_blur = 0.1 * self.mixture.k / len(labels)
        return table_from(self.problem, self.blank, labels, max(blur, least_blur))

    def _fresh_start(self, number: int, rng: np.random.Generator) -> Array:
        recipe, view = RECIPES[number % len(RECIPES)], self.views[number % len(self.views)]
        labels = partition(view, self.rows.weights, self.mixture.k, recipe, rng)
        return self._start_from(labels, recipe.blur)

    def _repairs(self, table: Array) -> list[Callable[[], Array]]:
        """Starts that drop the least useful component, and split each of the others in turn."""
        without = [np.delete(table, c, axis=0) for c in range(len(table))]
        spare = int(np.argmax([e_step(self.problem, rest)[0] for rest in without]))
        labels = self.probe.shares(without[spare]).argmax(axis=1)
        labels += labels >= spare

        def split(component: int, rng: np.random.Generator) -> Array:
            inside, moved = np.flatnonzero(labels == component), labels.copy()
            points = self.views[-1][:, inside]
            halves = partition(points, self.rows.weights[inside], 2, RECIPES[0], rng)
            moved[inside[halves == 1]] = spare
            return self._start_from(moved)

        return [partial(split, c, self.rng.spawn(1)[0]) for c in np.unique(labels)]

    def _explore(
        self, summits: list[Summit], starts: Sequence[Callable[[], Array]]
    ) -> list[Summit]:
        steps = min(self.max_iter, SEARCH_STEPS)
        each = spread if work(self.problem, self.blank) > THREADS_FROM else map
        runs = each(lambda start: self.climb(self.problem, start(), steps), starts)
        return self._catalogue(summits, ((run, 1) for run in runs))

    def _catalogue(
        self, summits: list[Summit], runs: Iterable[tuple[Climb, int]], finished: bool = False
    ) -> list[Summit]:
        summits = list(summits)
        for run, starts in runs:
            known = next((i for i, s in enumerate(summits) if self._same(s.run, run)), None)
            if known is None:
                degenerate = bool(run.collapsed_at) or (
                    not self.has_prior and bool(self.mixture.spurious(run.table).any())
                )
                summits.append(Summit(run, degenerate, starts, finished))
            else:
                seen = summits[known]
                better = run.converged > seen.run.converged and run.value >= seen.run.value
                best = run if better or run.value > seen.run.value + 1e-6 else seen.run
                summits[known] = Summit(
                    best, seen.degenerate, seen.starts + starts, seen.finished or finished
                )
        return sorted(summits, key=_rank)

    def _same(self, a: Climb, b: Climb) -> bool:
        if a.collapsed_at or b.collapsed_at:
            return a.collapsed_at == b.collapsed_at
        if abs(a.value - b.value) > SAME_HEIGHT:
            return False
        if abs(np.sort(a.table[:, 0]) - np.sort(b.table[:, 0])).max() < 1e-3:
            return True
        return self.probe.rows_moved(a.table, b.table) < SAME_ROWS

    def _finish(self, summits: list[Summit]) -> list[Summit]:
        """Take the contenders to the top, on all the rows. The rest are only measured on them."""
        margin = CONTENDING
        if self.sampled:
            thinning = len(self.mixture.rows.values) / len(self.rows.values)
            margin += 2 * self.mixture.n_parameters * thinning  # what subsampling may cost
            summits = self._catalogue([], [(self._measured(s.run), s.starts) for s in summits])
        for turn in count():
            summit = _unfinished(summits[: FINALISTS if turn < FINALISTS else 1], margin)
            if summit is None:
                break
            others = [other for other in summits if other is not summit]
            summits = self._catalogue(others, [(self._resumed(summit.run), summit.starts)], True)
        return summits

    def _measured(self, run: Climb) -> Climb:
        """On all the rows. A collapse gets a few steps, to show whether it happens there too."""
        return self.climb(self.whole, run.table, 5 if run.collapsed_at else 0)

    def _resumed(self, run: Climb) -> Climb:
        more = self.climb(self.whole, run.table, max(0, self.max_iter + 1 - len(run.history)))
        return more._replace(history=np.concatenate([run.history[:-1], more.history]))


def _unfinished(leaders: list[Summit], margin: float) -> Summit | None:
    """The first that could still overtake the best, or is the best and is still climbing."""
    top = leaders[0]
    for summit in leaders:
        close = summit.degenerate == top.degenerate and summit.run.value > top.run.value - margin
        if close and not (summit.finished or summit.run.converged or summit.run.collapsed_at):
            return summit
    return None


def _rank(summit: Summit) -> tuple[bool, bool, float]:
    collapsed = bool(summit.run.collapsed_at)
    return summit.degenerate, collapsed, -(summit.starts if collapsed else summit.run.value)
