"""The posterior's own modes: MAP-EM from many starts, each weighed by Laplace's approximation.

A mode is one in the unconstrained coordinates that PyMC samples: log ratios of weights, log-odds,
log rates, and whitened means with the precision's log-diagonal Cholesky factor.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture
from mixcheck.em.fitting import usual_tolerance
from mixcheck.em.information import information, scaled_spectrum
from mixcheck.em.loop import MAX_ITER, climb
from mixcheck.em.search import Search
from mixcheck.em.steps import Problem

MOST_WEIGHED = 12
FLATTEST = 1e-9  # the least curvature, relative to a parameter's own, that is believed
WIDEST = 2.0  # on a ridge the curvature promises any width; priors allow about this much


@dataclass(frozen=True, eq=False)
class Mode:
    table: Array
    log_posterior: float  # up to a constant
    root: Array  # lower triangular; root @ root.T is the Laplace covariance of the free parameters
    laplace_mass: float

    @property
    def log_volume(self) -> float:
        return float(np.log(self.root.diagonal()).sum())


def lower_root(spread: Array) -> Array:
    """The Cholesky factor of spread @ spread.T, without forming that."""
    root = np.linalg.qr(spread.T, mode="r").T
    return root * np.sign(root.diagonal())


def find_modes(mixture: Mixture, posterior: Problem, seed: int) -> list[Mode]:
    """The modes, heaviest first. No estimate from outside has a say in them."""
    tol = usual_tolerance(mixture)
    summits = Search(mixture, seed, MAX_ITER, tol, posterior=posterior).run()
    reach = 15 + mixture.n_parameters / 4  # further down, no width could make up for the height
    peaks: list[Mode] = []
    saddles: list[Mode] = []
    for summit in summits[:MOST_WEIGHED]:
        if summit.run.collapsed_at or summit.run.value < summits[0].run.value - reach:
            continue
        run = climb(posterior, summit.run.table, tol=tol / 100)
        table = run.table[mixture.usual_order(mixture.to_parameters(run.table))]
        eigenvalues, directions = scaled_spectrum(information(mixture, posterior, table))
        spread = directions / np.sqrt(np.maximum(abs(eigenvalues), FLATTEST))
        alone = np.sqrt((directions**2).sum(axis=1, keepdims=True))  # with the others held
        spread /= np.maximum(1, (abs(spread) / (np.maximum(WIDEST, alone))).max(axis=0))
        found = Mode(table, run.value, lower_root(spread), 0.0)
        (peaks if eigenvalues[0] > 0 else saddles).append(found)
    modes = peaks or saddles[:1]
    if not modes:
        raise InputError(
            "The posterior has no mode: it collapses onto tied rows. Raise the prior's floor."
        )
    masses = softmax([mode.log_posterior + mode.log_volume for mode in modes])
    weighed = [
        Mode(m.table, m.log_posterior, m.root, mass) for m, mass in zip(modes, masses, strict=True)
    ]
    return sorted(weighed, key=lambda mode: -mode.laplace_mass)
