"""Fit many models of the same rows, and spend the time on those that might win.

Every model is first sketched, from a few starts and from its neighbours' fits. The contenders then
get a short search, whose result their neighbours try too. The winner gets the full one.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from mixcheck.data import InputError
from mixcheck.data.progress import progress, silence
from mixcheck.data.validation import whole_number
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.engine.steps import THREADS_FROM
from mixcheck.em.fitting import fit_mixture, improved, rough_fit, sketch, usual_tolerance
from mixcheck.em.search.search import thorough

type Model = tuple[Family, int]  # and its K

SAME_BIC = 1e-3  # of two names for one model
LEADERS = 2  # at each K, whose labels the other families start from
LEAST_REACH = 200.0  # they do so if they are within this of the best BIC, or within 1 a row
MOST_SEARCHED, CONTENDING = 8, 30.0  # of several families: this many, if within this of the best
CONTENDING_A_ROW = 1e-3  # or within this, since a sketch's tolerance grows with the rows
POLISH_STEPS, POLISH_TOLERANCE = 500, 1e3  # the second is times the usual tolerance


def _rank(fit: Fit) -> tuple[bool, float]:
    return fit.degenerate, fit.bic


def _contends(best: Fit, sketched: Fit) -> bool:
    """A sketch can be far short of its optimum, so the best's neighbours in K always do."""
    margin = max(CONTENDING, CONTENDING_A_ROW * best.data.n_obs)
    is_neighbour = sketched.family == best.family and abs(sketched.k - best.k) == 1
    return is_neighbour or (not sketched.degenerate and sketched.bic < best.bic + margin)


@dataclass(eq=False)
class Grid:
    mixtures: list[Mixture]  # by family, and then by K
    seed: int
    fits: dict[Model, Fit] = field(default_factory=dict)
    searched: set[Model] = field(default_factory=set)

    @classmethod
    def of(cls, mixtures: list[Mixture], seed: int, effort: float) -> "Grid":
        thorough(effort)  # refuses a bad one before any work
        grid = cls(mixtures, whole_number("seed", seed, 0))
        with progress("Fitting each model", len(mixtures)) as update, silence():
            if len(grid.families) == 1:
                for mixture in mixtures:
                    grid._search(mixture)
                    update(len(grid.fits))
            else:
                for k in sorted({mixture.k for mixture in mixtures}):
                    grid._sketch([mixture for mixture in mixtures if mixture.k == k])
                    update(len(grid.fits))
                grid._search_contenders()
        finished: list[Fit] = []
        while grid.best not in finished:  # which nearly always takes one round
            finished.append(grid._finish(grid.best, effort))
        return grid

    @property
    def families(self) -> list[Family]:
        return list(dict.fromkeys(mixture.family for mixture in self.mixtures))

    @property
    def in_order(self) -> list[Fit]:
        models = ((mixture.family, mixture.k) for mixture in self.mixtures)
        return [self.fits[model] for model in models if model in self.fits]

    @property
    def best(self) -> Fit:
        """Of several names for one model, as many structures are at K=1, the first."""
        lowest = min(self.fits.values(), key=_rank)
        is_as_good = (lowest.degenerate, lowest.bic + SAME_BIC)
        return next(fit for fit in self.in_order if _rank(fit) < is_as_good)

    def _keep(self, fit: Fit) -> None:
        model = fit.family, fit.k
        self.fits[model] = min(self.fits.get(model, fit), fit, key=_rank)

    def _keep_each(self, make: Callable[[Mixture], Fit], mixtures: list[Mixture]) -> None:
        is_heavy = any(mixture.pass_work > THREADS_FROM for mixture in mixtures)
        for fit in list((spread if is_heavy else map)(make, mixtures)):
            self._keep(fit)

    def _smaller(self, mixture: Mixture) -> Fit | None:
        smaller = self.fits.get((mixture.family, mixture.k - 1))
        return smaller if smaller and not smaller.degenerate else None

    def _sketch(self, mixtures: list[Mixture]) -> None:
        """These have one K."""
        self._keep_each(lambda m: sketch(m, self.seed, smaller=self._smaller(m)), mixtures)
        row = sorted((self.fits[mixture.family, mixture.k] for mixture in mixtures), key=_rank)
        self._share(row[:LEADERS])

    def _share(self, leaders: list[Fit]) -> None:
        """Start the other families of their K from these fits' labels."""
        k, like = leaders[0].k, [fit for fit in leaders if not fit.degenerate]
        if like and k > 1:
            reach = self.best.bic + max(LEAST_REACH, like[0].data.n_obs)
            others = [fit.mixture for fit in self.fits.values() if fit.k == k and fit.bic < reach]
            self._keep_each(partial(sketch, seed=self.seed, like=like), others)

    def _search(self, mixture: Mixture) -> None:
        model = mixture.family, mixture.k
        self._keep(rough_fit(mixture, self.seed, self._smaller(mixture)))
        self._keep(_polished(self.fits[model]))
        self.searched.add(model)

    def _search_contenders(self) -> None:
        for _ in range(MOST_SEARCHED):
            waiting = [fit for model, fit in self.fits.items() if model not in self.searched]
            before = min(filter(partial(_contends, self.best), waiting), key=_rank, default=None)
            if before is None:
                return
            self._search(before.mixture)
            after = self.fits[before.family, before.k]
            if after.bic < before.bic - 1:
                self._share([after])

    def _finish(self, winner: Fit, effort: float) -> Fit:
        if winner.degenerate:
            first = next(iter(self.fits.values()))
            raise InputError(f"Every K gives a degenerate fit. {first.findings[0].message}")
        searched = fit_mixture(winner.mixture, seed=self.seed, effort=effort)
        if searched.degenerate:  # of counts, a longer search may end on a single row
            searched = fit_mixture(winner.mixture, winner.theta, seed=self.seed)
        model = winner.family, winner.k
        self.fits[model] = improved(searched, [winner.theta])
        self.searched.add(model)
        return self.fits[model]


def _polished(rough: Fit) -> Fit:
    """A little further, for the table: spare components would crawl on for thousands of steps."""
    if rough.degenerate:
        return rough
    tol = POLISH_TOLERANCE * usual_tolerance(rough.mixture)
    return fit_mixture(rough.mixture, rough.theta, max_iter=POLISH_STEPS, tol=tol, seed=rough.seed)
