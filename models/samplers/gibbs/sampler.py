"""Draws from a posterior by the Gibbs sampler."""

from typing import Any

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em import Mixture
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.kernels import AUGMENT, DRAW
from mixcheck.em.engine.native.compiled import compile_kernel
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.parameters import DegreesOfFreedom
from mixcheck.em.streams import stream
from mixcheck.models.draws import Draws
from mixcheck.models.modes import Mode
from mixcheck.models.posterior import OVERHEAD, Posterior
from mixcheck.models.samplers.fast.sampler import draw_modes, heights, sampled_modes
from mixcheck.models.samplers.fast.warp import overlay
from mixcheck.models.samplers.gibbs.chain import Kept, advance
from mixcheck.models.samplers.gibbs.sweep import NO_KERNEL, Conditionals

SWEEPS = 20  # a draw, at first
LABEL_WORK = 50  # multiplications that drawing one row's label is worth
AUGMENT_WORK = 500  # and drawing what else it hides, beside one more pass
STRIDE = 2.0  # of a Metropolis step, in posterior SDs
ROUND_WORK = 2e9  # that a chain does between looks at the progress bar, and at Ctrl-C


def is_conjugate(posterior: Posterior) -> bool:
    return all(kernels.draw for kernels in posterior.prior_kernels)


def sweep_work(posterior: Posterior) -> float:
    """Roughly, in multiplications."""
    mixture, row_work = posterior.mixture, LABEL_WORK
    if any(kernels.augment for kernels in posterior.prior_kernels):
        row_work += AUGMENT_WORK + mixture.work_a_row
    return mixture.pass_work + row_work * mixture.data.n_obs + OVERHEAD


def draw_gibbs(
    posterior: Posterior, stage: str = "Sampling the posterior", sweeps: int = SWEEPS, **given: Any
) -> Draws:
    """Keep one draw in so many `sweeps`, and drop the first `tune` of those.

    The chains start at the modes in turn, so R-hat shows whether they cross between them.
    """
    mixture, modes = posterior.mixture, sampled_modes(posterior)
    settings = posterior.settings(**given)
    settings.update(target_accept=None, sweeps=sweeps)
    draws, tune, chains = settings["draws"], settings["tune"], settings["chains"]
    target = overlay(mixture, posterior.problem, modes)
    rng = stream(posterior.seed, f"{sweeps} sweeps")
    conditionals, strides = _conditionals(posterior), _strides(mixture, modes[0])
    shape = (chains, tune + draws)
    kept = Kept(
        log_weight=np.empty((*shape, mixture.k)),
        components=np.empty((*shape, mixture.k, mixture.product.width)),
        log_likelihood=np.empty(shape),
        log_prior=np.empty(shape),
        chance=np.empty((*shape, len(modes))),
    )
    thetas, rngs = [modes[c % len(modes)].top.theta for c in range(chains)], rng.spawn(chains)

    def fill(place: tuple[int, slice]) -> Unconstrained:
        chain, _ = place
        room = Kept(*(values[place] for values in kept))
        return advance(target, conditionals, strides, thetas[chain], sweeps, rngs[chain], room)

    at_once = 1 + int(ROUND_WORK / (sweeps * sweep_work(posterior)))
    with progress(stage, tune + draws) as update:
        for piece in pieces(tune + draws, at_once):
            thetas = list(spread(fill, [(chain, piece) for chain in range(chains)]))
            update(min(piece.stop, tune + draws))

    kept = Kept(*(np.ascontiguousarray(values[:, tune:]) for values in kept))
    theta = Unconstrained(kept.log_weight, kept.components)
    statistics = heights(mixture, theta, kept.log_likelihood, kept.log_prior) | {
        "mode": draw_modes(kept.chance, rng),
        "diverging": np.zeros((chains, draws), bool),
    }
    masses = kept.chance.mean(axis=(0, 1))
    return Draws(theta, statistics, settings, "fast", masses)


def _conditionals(posterior: Posterior) -> Conditionals:
    by_term, problem = posterior.prior_kernels, posterior.problem
    draw = np.array([compile_kernel(each.draw, DRAW).address for each in by_term if each.draw])
    augment = np.full(len(by_term), NO_KERNEL)
    for term, kernels in enumerate(by_term):
        if kernels.augment:
            augment[term] = compile_kernel(kernels.augment, AUGMENT).address
    return Conditionals(draw, augment, problem._replace(terms=problem.terms[augment == NO_KERNEL]))


def _strides(mixture: Mixture, mode: Mode) -> Array:
    """(steps, K, P): one for each Student t's df."""
    declared = mixture.product.declared.values()
    places = [each.span.start for each in declared if isinstance(each.kind, DegreesOfFreedom)]
    strides = np.zeros((len(places), mixture.k, mixture.product.width))
    for stride, place in zip(strides, places, strict=True):
        sd = np.linalg.norm(mode.top.root[mixture.free.components[0, place]])
        stride[:, place] = STRIDE * sd
    return strides
