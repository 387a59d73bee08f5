"""Set up the sampler's target from the posterior's modes."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.steps import Problem
from mixcheck.models.modes import Mode, lower_root
from mixcheck.models.ridges import entangled_pairs
from mixcheck.models.target import Target, place
from mixcheck.models.territory import MOST_FENCED, Territory

STEP = 1e-5


def overlay(mixture: Mixture, posterior: Problem, modes: list[Mode]) -> Target:
    centres = np.array([mode.top.table for mode in modes])
    roots = np.array([mode.top.root for mode in modes])
    moves = mixture.move(np.zeros(mixture.slots.shape), roots.mT)

    sd = np.linalg.norm(moves, axis=1)
    sd[..., -1] = 0
    heights = -np.log(np.where(sd > 0, sd, 1)).sum(axis=2, keepdims=True)
    heights += np.log([mode.laplace_mass for mode in modes])[:, None, None] / mixture.k
    heights = np.where(mixture.exchangeable, heights, -np.inf)
    territory = Territory(
        *map(np.ascontiguousarray, (centres, 1 / np.where(sd > 0, sd, np.inf), heights))
    )

    rows = mixture.data.n_obs
    pairs = np.array([entangled_pairs(c, m, rows) for c, m in zip(centres, moves, strict=True)])
    own = float(mixture.own_parameters)
    fenced = len(modes) > 1 or (bool(pairs.any()) and mixture.k <= MOST_FENCED)
    target = Target(posterior, territory, roots, pairs, mixture.slots, own, fenced)
    for mode in np.flatnonzero(pairs.any(axis=(1, 2))).tolist():
        roots[mode] = _allowing_for_bends(mixture, target, mode)
    return target


def _allowing_for_bends(mixture: Mixture, target: Target, mode: int) -> Array:
    """Bending shears the table. This root gives the mode its Laplace shape after that."""
    root = target.roots[mode]
    z = np.vstack([np.eye(len(root)), -np.eye(len(root))]) * STEP
    forth, back = np.split(place(target, np.full(len(z), mode), z)[0], 2)
    moves = (forth - back) / (2 * STEP)
    moves[..., -1] -= moves[:, -1:, -1]  # free weights are measured from the last
    bent = np.array([mixture.free(move) for move in moves]).T
    return lower_root(root @ np.linalg.solve(bent, root))
