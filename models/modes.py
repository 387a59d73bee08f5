"""The posterior's modes: a search by MAP-EM, with each optimum weighed by Laplace's approximation.

A mode is one in the unconstrained coordinates that PyMC samples: log ratios of weights, log-odds,
log rates, and whitened means with the precision's log-diagonal Cholesky factor.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy.special import softmax

from mixcheck.data import Array, Indices, InputError
from mixcheck.data.progress import progress
from mixcheck.em import Mixture, Real
from mixcheck.em.engine.charts import derive
from mixcheck.em.engine.loop import MAX_ITER, EMRun, objective_at, run_em
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.families.parameters import FIXED
from mixcheck.em.fitting import usual_tolerance
from mixcheck.em.inference.information import information, scaled_spectrum
from mixcheck.em.search.catalogue import SAME_ROWS
from mixcheck.em.search.coreset import Coreset
from mixcheck.em.search.objective import Objective
from mixcheck.em.search.search import SEARCH_ROWS, STEPS_TO_COLLAPSE, Search, thorough
from mixcheck.em.streams import stream

MOST_WEIGHED = 16
TOO_LIGHT = 15.0  # how far an optimum's rough log mass is below the greatest, if it can't matter
LEAST_MASS, MAIN_MASS = 3e-4, 0.95  # of a mode that matters, and of one beside which none does
FLATTEST = 1e-9  # the least curvature, relative to a parameter's own, that is believed
WIDEST = 2.0  # on a ridge the curvature promises any width; priors allow about this much
SHALLOW = 3.0  # NUTS crosses a valley of this depth by itself, so it doesn't part two modes
ALONG_THE_WAY = (0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875)
SAME_OPTIMUM = 0.01  # in log-density
STEPS_TO_AN_OPTIMUM = 2000
FINE = 0.01  # times the usual tolerance, for an optimum whose curvature is wanted


@dataclass(frozen=True, eq=False)
class PosteriorOptimum:
    theta: Unconstrained
    log_posterior: float  # up to a constant
    root: Array  # lower triangular; root @ root.T is the Laplace covariance of the free parameters
    proper: bool  # EM can also stop on a saddle
    log_jacobian: float  # of any charts, in which the root is

    @classmethod
    def near(cls, start: Unconstrained, mixture: Mixture, posterior: Problem) -> "PosteriorOptimum":
        run = run_em(posterior, start, tol=FINE * usual_tolerance(mixture))
        theta = mixture.in_usual_order(run.theta)
        eigenvalues, directions = scaled_spectrum(information(mixture, posterior, theta))
        spread = directions / np.sqrt(np.maximum(abs(eigenvalues), FLATTEST))
        widest = abs(spread[_along_ridges(mixture)]).max(axis=0, initial=0)
        spread /= np.maximum(1, widest / WIDEST)
        product = mixture.product
        log_jacobian = derive(product.charts, theta) if product.has_charts else 0.0
        is_proper = bool(eigenvalues.min() > 0)
        return cls(theta, run.objective, lower_root(spread), is_proper, log_jacobian)

    @property
    def log_mass(self) -> float:
        return self.log_posterior + self.log_jacobian + float(np.log(self.root.diagonal()).sum())


@dataclass(frozen=True, eq=False)
class Mode:
    """Optima with only shallow valleys between them."""

    optima: list[PosteriorOptimum]  # heaviest first
    laplace_mass: float

    @property
    def top(self) -> PosteriorOptimum:
        return self.optima[0]


@dataclass(frozen=True, eq=False)
class KnownModes:
    """The optima of a posterior that have been found, and the modes that they form."""

    mixture: Mixture
    posterior: Problem
    optima: list[PosteriorOptimum]
    settled: bool  # False if the search's budget ended first
    passed_over: Unconstrained | None  # a heavier optimum, with a component of too few rows for EM

    @cached_property
    def coreset(self) -> Coreset:
        return Coreset.around(self.mixture, self.optima[0].theta)

    @cached_property
    def modes(self) -> list[Mode]:
        """Heaviest first."""
        proper = [optimum for optimum in self.optima if optimum.proper] or self.optima[:1]
        optima = sorted(proper, key=lambda optimum: -optimum.log_mass)
        masses, groups = softmax([optimum.log_mass for optimum in optima]), self._groups(optima)
        members = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        modes = [Mode([optima[i] for i in inside], masses[inside].sum()) for inside in members]
        return sorted(modes, key=lambda mode: -mode.laplace_mass)

    def ascend(self, start: Unconstrained) -> EMRun:
        """Run MAP-EM."""
        return run_em(self.posterior, start, STEPS_TO_AN_OPTIMUM, usual_tolerance(self.mixture))

    def optimum_of(self, end: EMRun) -> PosteriorOptimum | None:
        """The known optimum on which a run of MAP-EM has ended, if any."""
        for optimum in self.optima:
            is_as_high = abs(optimum.log_posterior - end.objective) < SAME_OPTIMUM
            if is_as_high and self.coreset.distance(optimum.theta, end.theta) < SAME_ROWS:
                return optimum
        return None

    def mode_of(self, end: EMRun) -> int | None:
        """The known mode on one of whose optima, or slopes, a run of MAP-EM has ended, if any."""
        if end.collapsed_at:
            return None
        reached, floor = self.optimum_of(end), end.objective - SHALLOW
        for number, mode in enumerate(self.modes):
            if reached in mode.optima:
                return number
        for number, mode in enumerate(self.modes):
            if any(self._stays_above(floor, optimum.theta, end.theta) for optimum in mode.optima):
                return number
        return None

    def revealed_by(self, starts: Iterable[Unconstrained]) -> "KnownModes":
        """With the new modes that matter and that MAP-EM reaches from these; itself if none."""
        known = self
        for end in map(self.ascend, starts):
            top = known.modes[0].top
            wider_by = _log_width(self.mixture, end.theta) - _log_width(self.mixture, top.theta)
            if end.objective + wider_by < top.log_posterior - TOO_LIGHT:
                continue
            if known.optimum_of(end) or _collapses(self.mixture.problem, end):
                continue
            new = PosteriorOptimum.near(end.theta, self.mixture, self.posterior)
            wider = replace(known, optima=[*known.optima, new])
            if any(new is mode.top and mode.laplace_mass >= LEAST_MASS for mode in wider.modes):
                known = wider
        return known

    def _groups(self, optima: list[PosteriorOptimum]) -> Indices:
        """Join two groups when a way between them never sinks far below the lower one's top."""
        groups = np.arange(len(optima))
        log_posterior = np.array([optimum.log_posterior for optimum in optima])
        for i, j in combinations(np.argsort(-log_posterior), 2):
            floor = min(log_posterior[groups == groups[end]].max() for end in (i, j)) - SHALLOW
            could_join = groups[i] != groups[j] and log_posterior[j] > floor
            if could_join and self._stays_above(floor, optima[i].theta, optima[j].theta):
                groups[groups == groups[j]] = groups[i]
        return groups

    def _stays_above(self, floor: float, start: Unconstrained, end: Unconstrained) -> bool:
        """Whether the log-density does, on the straight line between two points."""
        end = self.coreset.aligned(start, end)
        way = (
            self.mixture.product.projected(start.towards(end, fraction))
            for fraction in ALONG_THE_WAY
        )
        return all(objective_at(self.posterior, point) > floor for point in way)


def search_for_modes(mixture: Mixture, posterior: Problem, seed: int, effort: float) -> KnownModes:
    """With a random stream of its own, so that this search and EM's don't miss together."""
    some_rows = mixture.product.subsample(SEARCH_ROWS, seed)
    collapses = partial(_collapses, mixture.problem_on(some_rows))
    tol, log_width = usual_tolerance(mixture), partial(_log_width, mixture)
    rough_mass = Objective(posterior, collapses, MAX_ITER, tol, depth=TOO_LIGHT, bonus=log_width)
    search = Search(mixture, rough_mass, stream(seed, "modes"))
    with progress("Searching for the posterior's modes"):
        ends, settled = search.until_settled(thorough(effort))
        best = ends[0]
        if best.run.collapsed_at:  # and so all have
            raise InputError("The posterior collapses onto tied rows. Raise the prior's floor.")
        optima = [
            PosteriorOptimum.near(end.run.theta, mixture, posterior)
            for end in ends[:MOST_WEIGHED]
            if end.ruled_out == best.ruled_out and not end.run.collapsed_at
            if end.run.objective > best.run.objective - TOO_LIGHT
        ]
    # A collapse onto ties is as heavy as the data were finely rounded, and so tells nothing.
    heavier = (end.run for end in ends if end.ruled_out and end.run.objective > best.run.objective)
    thetas = (run.theta for run in heavier if not run.collapsed_at)
    passed_over = next((theta for theta in thetas if _has_too_few_rows(mixture, theta)), None)
    return KnownModes(mixture, posterior, optima, settled, passed_over)


def _log_width(mixture: Mixture, theta: Unconstrained) -> float:
    """The log of an optimum's volume if every row's label were known, up to a constant.

    With many parameters the heaviest optimum is seldom the highest, so the search adds this to the
    objective. On wine the heaviest is 8 lower, and has 15 times the mass.
    """
    sizes = theta.weight * mixture.data.n_obs
    from_sizes = -mixture.own_parameters / 2 * np.log1p(sizes).sum()
    return float(from_sizes) + mixture.product.log_width(theta.components)


def _collapses(likelihood: Problem, end: EMRun) -> bool:
    """Whether only the prior keeps a component from collapsing. EM's ruling then stands."""
    if end.collapsed_at:
        return True
    return bool(run_em(likelihood, end.theta, STEPS_TO_COLLAPSE, accelerate=False).collapsed_at)


def _has_too_few_rows(mixture: Mixture, theta: Unconstrained) -> bool:
    fewest = run_em(mixture.problem, theta, max_iter=1).theta.weight.min() * mixture.data.n_obs
    return round(fewest) < mixture.family.rows_needed(mixture.d, 1)


def _along_ridges(mixture: Mixture) -> Indices:
    """The free parameters whose width is capped: weights, and locations that have no units."""
    free, location = mixture.free, mixture.product.declared[mixture.family.location]
    capped = free.log_weight
    if not isinstance(location.kind, Real):
        capped = np.append(free.components[:, location.span.start], capped)
    return capped[capped != FIXED]


def lower_root(spread: Array) -> Array:
    """The Cholesky factor of spread @ spread.T, without forming that."""
    root = np.linalg.qr(spread.T, mode="r").T
    return root * np.sign(root.diagonal())
