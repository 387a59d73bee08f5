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
from mixcheck.em.fitting import usual_tolerance
from mixcheck.em.information import information, scaled_spectrum
from mixcheck.em.loop import MAX_ITER, Climb, climb
from mixcheck.em.probe import Probe
from mixcheck.em.rows import subsample
from mixcheck.em.search import SEARCH_ROWS, Search, thorough
from mixcheck.em.steps import Problem
from mixcheck.em.streams import stream
from mixcheck.em.tables import weights_of

MOST_WEIGHED = 12
LEAST_MASS = 3e-4  # of a mode that matters
FLATTEST = 1e-9  # the least curvature, relative to a parameter's own, that is believed
WIDEST = 2.0  # on a ridge the curvature promises any width; priors allow about this much
SHALLOW = 3.0  # NUTS crosses a valley of this depth by itself, so it doesn't part two modes
ALONG_THE_WAY = (0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875)
SAME_PEAK = 0.01  # in log-density
STEPS_TO_A_PEAK, STEPS_TO_COLLAPSE = 2000, 5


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

    @cached_property
    def probe(self) -> Probe:
        return Probe.around(self.mixture, self.peaks[0].table)

    @cached_property
    def modes(self) -> list[Mode]:
        """Heaviest first."""
        proper = [peak for peak in self.peaks if peak.proper] or self.peaks[:1]
        peaks = sorted(proper, key=lambda peak: -peak.log_mass)
        masses, groups = softmax([peak.log_mass for peak in peaks]), np.arange(len(peaks))
        for (i, a), (j, b) in combinations(enumerate(peaks), 2):
            if groups[i] != groups[j] and self._joined(a, b.table, b.log_posterior):
                groups[groups == groups[j]] = groups[i]
        modes = [
            Mode([peaks[i] for i in np.flatnonzero(groups == group)], masses[groups == group].sum())
            for group in np.unique(groups)
        ]
        return sorted(modes, key=lambda mode: -mode.laplace_mass)

    def ascend(self, table: Array) -> Climb:
        """MAP-EM from a table."""
        return climb(self.posterior, table, STEPS_TO_A_PEAK, usual_tolerance(self.mixture))

    def mode_of(self, end: Climb) -> int | None:
        """The known mode in which a run of MAP-EM has ended, if any."""
        if end.collapsed_at:
            return None
        known = [(number, peak) for number, mode in enumerate(self.modes) for peak in mode.peaks]
        for number, peak in known:
            same_height = abs(peak.log_posterior - end.value) < SAME_PEAK
            if same_height and self.probe.distance(peak.table, end.table) < SAME_ROWS:
                return number
        return next((n for n, peak in known if self._joined(peak, end.table, end.value)), None)

    def revealed_by(self, tables: Iterable[Array]) -> "Survey":
        """With the new modes that matter and that MAP-EM reaches from these; itself if none."""
        survey = self
        for end in map(self.ascend, tables):
            highest = max(peak.log_posterior for peak in survey.peaks)
            if end.value < highest - _reach(self.mixture) or survey.mode_of(end) is not None:
                continue
            if _rests_on_ties(self.mixture, self.mixture.problem, end):
                continue
            peak = _peak(self.mixture, self.posterior, end.table)
            wider = replace(survey, peaks=[*survey.peaks, peak])
            if any(peak in m.peaks and m.laplace_mass >= LEAST_MASS for m in wider.modes):
                survey = wider
        return survey

    def _joined(self, peak: Peak, table: Array, log_posterior: float) -> bool:
        """Whether the straight line from a peak to a table never sinks far below the lower."""
        way = self.probe.aligned(peak.table, table) - peak.table
        floor = min(peak.log_posterior, log_posterior) - SHALLOW
        return all(
            climb(self.posterior, peak.table + part * way, 0).value > floor
            for part in ALONG_THE_WAY
        )


def survey(mixture: Mixture, posterior: Problem, seed: int, effort: float) -> Survey:
    """Search with a random stream of its own, so that it and EM's don't miss together."""
    some_rows = subsample(mixture.rows, mixture.family, mixture.units, SEARCH_ROWS, seed)
    ruled_out = partial(_rests_on_ties, mixture, mixture.problem_on(some_rows))
    rng = stream(seed, "modes")
    search = Search(mixture, posterior, ruled_out, rng, MAX_ITER, usual_tolerance(mixture))
    with progress("Searching for the posterior's modes"):
        ends, settled = search.until_settled(thorough(effort))
        if ends[0].run.collapsed_at:
            raise InputError("The posterior collapses onto tied rows. Raise the prior's floor.")
        best = ends[0]  # it rests on ties only if all do
        peaks = [
            _peak(mixture, posterior, end.run.table)
            for end in ends[:MOST_WEIGHED]
            if end.degenerate == best.degenerate and not end.run.collapsed_at
            if end.run.value > best.run.value - _reach(mixture)
        ]
    return Survey(mixture, posterior, peaks, settled)


def _reach(mixture: Mixture) -> float:
    """How far below the highest a peak can matter. No width makes up for more."""
    return 15 + mixture.n_parameters / 4


def _rests_on_ties(mixture: Mixture, likelihood: Problem, end: Climb) -> bool:
    """Whether only the prior's floor keeps a component with ample rows from collapsing.

    Such a peak is as high as the data were finely rounded, so EM's ruling on it stands here too.
    A component with too few rows is another matter: the prior is there to say how wide it is.
    """
    if end.collapsed_at:
        return True
    without_prior = climb(likelihood, end.table, STEPS_TO_COLLAPSE, accelerate=False)
    sizes = weights_of(without_prior.table)[without_prior.collapsed] * mixture.data.n_obs
    return bool((sizes.round() >= mixture.family.rows_needed(mixture.d, 1)).any())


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
