"""The posterior's own modes: a search by MAP-EM, with each peak weighed by Laplace's approximation.

A mode is one in the unconstrained coordinates that PyMC samples: log ratios of weights, log-odds,
log rates, and whitened means with the precision's log-diagonal Cholesky factor.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from scipy.special import softmax

from mixcheck.data import Array, InputError
from mixcheck.data.progress import progress
from mixcheck.em import Mixture
from mixcheck.em.catalogue import SAME_ROWS
from mixcheck.em.family import Indices
from mixcheck.em.fitting import usual_tolerance
from mixcheck.em.information import information, scaled_spectrum
from mixcheck.em.loop import MAX_ITER, Climb, climb
from mixcheck.em.objective import Objective
from mixcheck.em.probe import Probe
from mixcheck.em.rows import subsample
from mixcheck.em.search import SEARCH_ROWS, STEPS_TO_COLLAPSE, Search, thorough
from mixcheck.em.steps import Problem
from mixcheck.em.streams import stream
from mixcheck.em.tables import weights_of

MOST_WEIGHED = 16
TOO_LIGHT = 15.0  # how far a peak's rough log mass is below the greatest, if it can't matter
LEAST_MASS, MAIN_MASS = 3e-4, 0.95  # of a mode that matters, and of one beside which none does
FLATTEST = 1e-9  # the least curvature, relative to a parameter's own, that is believed
WIDEST = 2.0  # on a ridge the curvature promises any width; priors allow about this much
SHALLOW = 3.0  # NUTS crosses a valley of this depth by itself, so it doesn't part two modes
ALONG_THE_WAY = (0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875)
SAME_PEAK = 0.01  # in log-density
STEPS_TO_A_PEAK = 2000


@dataclass(frozen=True, eq=False)
class Peak:
    table: Array
    log_posterior: float  # up to a constant
    root: Array  # lower triangular; root @ root.T is the Laplace covariance of the free parameters
    proper: bool  # EM can also stop on a saddle

    @property
    def log_mass(self) -> float:
        return self.log_posterior + float(np.log(self.root.diagonal()).sum())


@dataclass(frozen=True, eq=False)
class Mode:
    """Peaks with only shallow valleys between them."""

    peaks: list[Peak]  # heaviest first
    laplace_mass: float

    @property
    def top(self) -> Peak:
        return self.peaks[0]


@dataclass(frozen=True, eq=False)
class Survey:
    """The peaks of a posterior that are known, and the modes that they form."""

    mixture: Mixture
    posterior: Problem
    peaks: list[Peak]
    settled: bool  # False if the search's budget ended first
    passed_over: Array | None  # a heavier peak, left out as it has a component of too few rows

    @cached_property
    def probe(self) -> Probe:
        return Probe.around(self.mixture, self.peaks[0].table)

    @cached_property
    def modes(self) -> list[Mode]:
        """Heaviest first."""
        proper = [peak for peak in self.peaks if peak.proper] or self.peaks[:1]
        peaks = sorted(proper, key=lambda peak: -peak.log_mass)
        masses, groups = softmax([peak.log_mass for peak in peaks]), self._groups(peaks)
        modes = [
            Mode([peaks[i] for i in np.flatnonzero(groups == group)], masses[groups == group].sum())
            for group in np.unique(groups)
        ]
        return sorted(modes, key=lambda mode: -mode.laplace_mass)

    def ascend(self, table: Array) -> Climb:
        """MAP-EM from a table."""
        return climb(self.posterior, table, STEPS_TO_A_PEAK, usual_tolerance(self.mixture))

    def peak_of(self, end: Climb) -> Peak | None:
        """The known peak on which a run of MAP-EM has ended, if any."""
        for peak in self.peaks:
            same_height = abs(peak.log_posterior - end.value) < SAME_PEAK
            if same_height and self.probe.distance(peak.table, end.table) < SAME_ROWS:
                return peak
        return None

    def mode_of(self, end: Climb) -> int | None:
        """The known mode on one of whose peaks, or slopes, a run of MAP-EM has ended, if any."""
        if end.collapsed_at:
            return None
        peak, floor = self.peak_of(end), end.value - SHALLOW
        for number, mode in enumerate(self.modes):
            if peak in mode.peaks:
                return number
        for number, mode in enumerate(self.modes):
            if any(self._stays_above(floor, peak, end.table) for peak in mode.peaks):
                return number
        return None

    def revealed_by(self, tables: Iterable[Array]) -> "Survey":
        """With the new modes that matter and that MAP-EM reaches from these; itself if none."""
        survey = self
        for end in map(self.ascend, tables):
            top = survey.modes[0].top
            wider_by = _log_width(self.mixture, end.table) - _log_width(self.mixture, top.table)
            if end.value + wider_by < top.log_posterior - TOO_LIGHT:
                continue
            if survey.peak_of(end) or _collapses(self.mixture.problem, end):
                continue
            peak = _peak(self.mixture, self.posterior, end.table)
            wider = replace(survey, peaks=[*survey.peaks, peak])
            if any(peak is m.top and m.laplace_mass >= LEAST_MASS for m in wider.modes):
                survey = wider
        return survey

    def _groups(self, peaks: list[Peak]) -> Indices:
        """Join two groups when a way between them never sinks far below the lower one's top."""
        groups, heights = np.arange(len(peaks)), np.array([peak.log_posterior for peak in peaks])
        for i, j in combinations(np.argsort(-heights), 2):
            if groups[i] != groups[j]:
                tops = [heights[groups == groups[end]].max() for end in (i, j)]
                floor = min(tops) - SHALLOW
                if heights[j] > floor and self._stays_above(floor, peaks[i], peaks[j].table):
                    groups[groups == groups[j]] = groups[i]
        return groups

    def _stays_above(self, floor: float, peak: Peak, table: Array) -> bool:
        """Whether the log-density does, on the straight line from a peak to a table."""
        way = self.probe.aligned(peak.table, table) - peak.table
        return all(
            climb(self.posterior, peak.table + part * way, 0).value > floor
            for part in ALONG_THE_WAY
        )


def survey(mixture: Mixture, posterior: Problem, seed: int, effort: float) -> Survey:
    """Search with a random stream of its own, so that it and EM's don't miss together."""
    some_rows = subsample(mixture.rows, mixture.family, mixture.units, SEARCH_ROWS, seed)
    collapses = partial(_collapses, mixture.problem_on(some_rows))
    tol, log_width = usual_tolerance(mixture), partial(_log_width, mixture)
    rough_mass = Objective(posterior, collapses, MAX_ITER, tol, depth=TOO_LIGHT, bonus=log_width)
    search = Search(mixture, rough_mass, stream(seed, "modes"))
    with progress("Searching for the posterior's modes"):
        ends, settled = search.until_settled(thorough(effort))
        if ends[0].run.collapsed_at:
            raise InputError("The posterior collapses onto tied rows. Raise the prior's floor.")
        best = ends[0]  # it is a collapse only if all are
        peaks = [
            _peak(mixture, posterior, end.run.table)
            for end in ends[:MOST_WEIGHED]
            if end.ruled_out == best.ruled_out and not end.run.collapsed_at
            if end.run.value > best.run.value - TOO_LIGHT
        ]
    # A collapse onto ties is as heavy as the data were finely rounded, and so tells nothing.
    heavier = (end.run for end in ends if end.ruled_out and end.run.value > best.run.value)
    tables = (run.table for run in heavier if not run.collapsed_at)
    passed_over = next((table for table in tables if _has_too_few_rows(mixture, table)), None)
    return Survey(mixture, posterior, peaks, settled, passed_over)


def _log_width(mixture: Mixture, table: Array) -> float:
    """The log of a peak's volume if every row's label were known, up to a constant.

    With many parameters the heaviest peak is seldom the highest, so the search adds this to the
    height. On wine the heaviest is 8 lower, and has 15 times the mass.
    """
    sizes = weights_of(table) * mixture.data.n_obs
    from_sizes = -mixture.own_parameters / 2 * np.log1p(sizes).sum()
    return float(from_sizes) + mixture.family.log_width(table[:, :-1], mixture.d)


def _collapses(likelihood: Problem, end: Climb) -> bool:
    """Whether only the prior keeps a component from collapsing. EM's ruling then stands."""
    if end.collapsed_at:
        return True
    return bool(climb(likelihood, end.table, STEPS_TO_COLLAPSE, accelerate=False).collapsed_at)


def _has_too_few_rows(mixture: Mixture, table: Array) -> bool:
    fewest = weights_of(climb(mixture.problem, table, 1).table).min() * mixture.data.n_obs
    return round(fewest) < mixture.family.rows_needed(mixture.d, 1)


def _peak(mixture: Mixture, posterior: Problem, near: Array) -> Peak:
    run = climb(posterior, near, tol=usual_tolerance(mixture) / 100)
    table = run.table[mixture.usual_order(mixture.to_parameters(run.table))]
    eigenvalues, directions = scaled_spectrum(information(mixture, posterior, table))
    spread = directions / np.sqrt(np.maximum(abs(eigenvalues), FLATTEST))
    locations_and_weights = np.setdiff1d(mixture.slots[:, [0, -1]], -1)
    spread /= np.maximum(1, abs(spread[locations_and_weights]).max(axis=0) / WIDEST)
    return Peak(table, run.value, lower_root(spread), eigenvalues[0] > 0)


def lower_root(spread: Array) -> Array:
    """The Cholesky factor of spread @ spread.T, without forming that."""
    root = np.linalg.qr(spread.T, mode="r").T
    return root * np.sign(root.diagonal())
