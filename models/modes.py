"""The posterior's own modes: MAP-EM from many starts, each weighed by Laplace's approximation.

A mode is one in the unconstrained coordinates that PyMC samples: log ratios of weights, log-odds,
log rates, and whitened means with the precision's log-diagonal Cholesky factor.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import softmax

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture
from mixcheck.em.family import Indices
from mixcheck.em.fitting import usual_tolerance
from mixcheck.em.information import information, scaled_spectrum
from mixcheck.em.loop import MAX_ITER, climb
from mixcheck.em.probe import Probe
from mixcheck.em.search import Search
from mixcheck.em.steps import Problem

MOST_WEIGHED = 12
FLATTEST = 1e-9  # the least curvature, relative to a parameter's own, that is believed
WIDEST = 2.0  # on a ridge the curvature promises any width; priors allow about this much
SHALLOW = 3.0  # NUTS crosses a valley of this depth by itself, so it doesn't part two modes
ALONG_THE_WAY = (0.5, 0.25, 0.75, 0.125, 0.375, 0.625, 0.875)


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


def find_modes(mixture: Mixture, posterior: Problem, seed: int) -> list[Mode]:
    """The modes, heaviest first. No estimate from outside has a say in them."""
    summits = Search(mixture, seed, MAX_ITER, usual_tolerance(mixture), posterior=posterior).run()
    lowest = summits[0].run.value - 15 - mixture.n_parameters / 4  # no width makes up for more
    found = [
        _peak(mixture, posterior, summit.run.table)
        for summit in summits[:MOST_WEIGHED]
        if not summit.degenerate and summit.run.value > lowest
    ]
    if not found:
        raise InputError("The posterior collapses onto tied rows. Raise the prior's floor.")
    peaks = sorted([peak for peak in found if peak.proper] or found[:1], key=lambda p: -p.log_mass)
    masses, groups = softmax([peak.log_mass for peak in peaks]), _groups(mixture, posterior, peaks)
    modes = [
        Mode([peaks[i] for i in np.flatnonzero(groups == group)], masses[groups == group].sum())
        for group in np.unique(groups)
    ]
    return sorted(modes, key=lambda mode: -mode.laplace_mass)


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


def _groups(mixture: Mixture, posterior: Problem, peaks: list[Peak]) -> Indices:
    """Join two peaks when the straight line between them never sinks far below the lower."""
    groups = np.arange(len(peaks))
    if len(peaks) == 1:
        return groups
    probe = Probe.around(mixture, peaks[0].table)
    for (i, a), (j, b) in combinations(enumerate(peaks), 2):
        way = probe.aligned(a.table, b.table) - a.table
        floor = min(a.log_posterior, b.log_posterior) - SHALLOW
        heights = (climb(posterior, a.table + part * way, 0).value for part in ALONG_THE_WAY)
        if groups[i] != groups[j] and all(height > floor for height in heights):
            groups[groups == groups[j]] = groups[i]
    return groups
