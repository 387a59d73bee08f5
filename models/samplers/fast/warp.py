"""Set up the sampler's target from the posterior's modes."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.models.modes import Mode, lower_root
from mixcheck.models.samplers.fast.allocation import MOST_ALLOCATED, TAIL_DF, Allocation
from mixcheck.models.samplers.fast.ridges import Own, entangled_pairs
from mixcheck.models.samplers.fast.target import Target, unwarp

STEP = 1e-5


def overlay(mixture: Mixture, posterior: Problem, modes: list[Mode]) -> Target:
    """Each mode whitened by its own curvature, and all laid on top of each other."""
    centres = Unconstrained.stack([mode.top.theta for mode in modes])
    sd = np.array([_spread_of_entries(mixture, mode) for mode in modes])
    log_height = -np.log(np.where(sd > 0, sd, 1)).sum(axis=2, keepdims=True)
    log_height += np.log([mode.laplace_mass for mode in modes])[:, None, None] / mixture.k
    allocation = Allocation(
        centres.components,
        sharpness=np.ascontiguousarray(1 / np.where(sd > 0, sd, np.inf)),
        log_height=np.ascontiguousarray(np.where(mixture.exchangeable, log_height, -np.inf)),
        power=(TAIL_DF + np.count_nonzero(sd[0, 0])) / 2,
    )
    return Target(
        problem=posterior,
        free=mixture.free,
        charts=mixture.product.charts,
        log_weights=centres.log_weight,
        allocation=allocation,
        roots=np.array([mode.top.root for mode in modes]),
        pairs=np.zeros((len(modes), mixture.k, mixture.k)),
        own=Own(mixture.own_parameters, mixture.free.own_entries),
        is_allocated=len(modes) > 1,
    )


def warp(mixture: Mixture, posterior: Problem, modes: list[Mode]) -> Target:
    """The overlay, with its ridges straightened."""
    target = overlay(mixture, posterior, modes)
    steps = mixture.free.spread(target.roots.mT)  # (modes, steps, …): one SD from each centre
    each = zip(np.exp(target.log_weights), steps.log_weight, strict=True)
    pairs = np.array([entangled_pairs(weight, step, mixture.data.n_obs) for weight, step in each])
    keeps_labels = bool(pairs.any()) and mixture.k <= MOST_ALLOCATED
    target = target._replace(pairs=pairs, is_allocated=target.is_allocated or keeps_labels)
    sheared = [
        _allowing_for_ridges(target, mode) if pairs[mode].any() else root
        for mode, root in enumerate(target.roots)
    ]
    return target._replace(roots=np.array(sheared))


def _spread_of_entries(mixture: Mixture, mode: Mode) -> Array:
    """(K, P): the SD of each entry by which components can be told apart; else 0."""
    top = mode.top
    above, below = (mixture.moved(top.theta, step * top.root.T) for step in (STEP, -STEP))
    sd = np.linalg.norm(above.components - below.components, axis=0) / (2 * STEP)
    declared = mixture.product.declared.values()
    return sd * np.concatenate([each.kind.is_intrinsic(each.units.d) for each in declared])


def _allowing_for_ridges(target: Target, mode: int) -> Array:
    """Reparametrising shears θ. This root gives the mode its Laplace shape after that."""
    root = target.roots[mode]

    def free_parameters(points: Array) -> Array:
        draws = unwarp(target, np.full(len(points), mode), points).theta
        return np.array([target.free.values(theta) for theta in draws.each()])

    steps = STEP * np.eye(len(root))
    jacobian = (free_parameters(steps) - free_parameters(-steps)).T / (2 * STEP)
    return lower_root(root @ np.linalg.solve(jacobian, root))
