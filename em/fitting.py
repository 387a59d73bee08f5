"""`fit`: maximum likelihood by EM."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import InputError
from mixcheck.data.progress import progress
from mixcheck.data.validation import whole_number
from mixcheck.em.engine.loop import COMPILED_UP_TO, MAX_ITER, TOLERANCE, run_em
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.engine.steps import work
from mixcheck.em.estimate import Estimate
from mixcheck.em.families.family import Family
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Fit, Optimum
from mixcheck.em.search.boundary import snapped
from mixcheck.em.search.catalogue import EndPoint
from mixcheck.em.search.objective import Objective
from mixcheck.em.search.search import QUICK, Found, Search, thorough
from mixcheck.em.search.walk import ROUGHLY
from mixcheck.em.streams import stream

logger = logging.getLogger("mixcheck.em")

MOST_STEPS, MOST_STARTS = 10_000_000, 100_000
ROUGH = 1e6  # times the usual tolerance
SKETCH_STARTS, SKETCH_ROWS, SKETCH_STEPS, SKETCH_GAIN_A_ROW = 2, 1000, 25, 1e-4
TOLERANCE_ROWS = 10_000  # above so many, the tolerance grows with the rows


def fit(
    X: Any,
    family: Family,
    k: int,
    *,
    start: Mapping[str, ArrayLike] | None = None,
    held_weights: ArrayLike | None = None,
    starts: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    accelerate: bool = True,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Fit a mixture by maximum likelihood, with no regularisation.

    By default it searches until it keeps finding the same best optimum that isn't degenerate.

    Parameters
    ----------
    X : an array, a dataframe, a file's path or an example's name.
    family, k : the model, such as `Gaussian()` and 3.
    start : parameters to run EM from, once, such as {"p": [0.4, 0.6]}. Weights default to equal.
    held_weights : weights that are fixed, and not estimated.
    starts : exactly this many fresh starts, instead of the search.
    max_iter : the most steps from one start.
    tol : stop when a round of steps gains less total log-likelihood. 0 never stops.
    accelerate : False takes only the textbook's steps.
    effort : multiplies the search's budget.
    seed : the same one gives the same numbers.
    reading : `columns`, `counts`, `trials` and the other options of `mixcheck.data.observe`.

    Returns
    -------
    A `Fit`, with the `parameters`, their `standard_errors`, the other `optima` and the `findings`.
    """
    mixture = Mixture.of(X, family, k, held_weights, **reading)
    max_iter, seed = whole_number("max_iter", max_iter, 0), whole_number("seed", seed, 0)
    if max_iter > MOST_STEPS:
        raise InputError(f"max_iter can be at most {MOST_STEPS:,}.")
    if tol is not None and not tol >= 0:
        raise InputError(f"tol must be 0 or more, not {tol}.")
    if starts is not None and (
        start is not None or whole_number("starts", starts, 1) > MOST_STARTS
    ):
        raise InputError(f"Give either a start, or a number of starts up to {MOST_STARTS:,}.")
    theta = None if start is None else mixture.unconstrain(mixture.read(start))
    return fit_mixture(mixture, theta, starts, max_iter, tol, accelerate, seed, effort)


def usual_tolerance(mixture: Mixture) -> float:
    """Rounding error in the log-likelihood grows with the rows, so the tolerance must too."""
    return TOLERANCE * max(1, mixture.data.n_obs / TOLERANCE_ROWS)


def fit_mixture(
    mixture: Mixture,
    start: Unconstrained | None = None,
    starts: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    accelerate: bool = True,
    seed: int = 0,
    effort: float = 1,
) -> Fit:
    """`fit`, for a model and a start that have been checked."""
    tol = usual_tolerance(mixture) if tol is None else tol
    if start is None:
        search, plan = _search(mixture, seed, max_iter, tol, accelerate), thorough(effort)
        with progress("Running EM"):
            found = search.from_starts(starts) if starts else search.until_settled(plan)
        return replace(_as_fit(mixture, found, tol, seed, sort=True), effort=effort)
    is_slow = work(mixture.problem, start) > COMPILED_UP_TO  # a timer costs more than a tiny fit
    with progress("Running EM") if is_slow else nullcontext():
        run = run_em(mixture.problem, start, max_iter, tol, accelerate, keep_path=not accelerate)
    found = Found([EndPoint(run, starts=1)], settled=True)
    return _as_fit(mixture, found, tol, seed, sort=False)


def rough_fit(mixture: Mixture, seed: int, smaller: Fit | None = None) -> Fit:
    """Near enough to compare K, since spare components would crawl along ridges for long.

    A `smaller` fit, of one component fewer, gives the search a head start.
    """
    tol = ROUGH * usual_tolerance(mixture)
    search = _search(mixture, seed, MAX_ITER, tol, accelerate=True)
    found = search.until_settled(QUICK, None if smaller is None else smaller.theta)
    return _as_fit(mixture, found, tol, seed, sort=True)


def rough_fit_from(mixture: Mixture, start: Unconstrained, seed: int) -> Fit:
    """As near as `rough_fit`, from one start."""
    return fit_mixture(mixture, start, tol=ROUGH * usual_tolerance(mixture), seed=seed)


def sketch(
    mixture: Mixture, seed: int, smaller: Fit | None = None, like: Sequence[Fit] = ()
) -> Fit:
    """Rougher still: the most promising of a few starts.

    They are the labels that the fits in `like` give, which are of other families. Without those,
    they are fresh ones and the splits of a `smaller` fit.
    """
    tol = SKETCH_GAIN_A_ROW * mixture.data.n_obs
    search = _search(mixture, seed, SKETCH_STEPS, tol, accelerate=True)
    space = search.space_on(search.sample(SKETCH_ROWS))
    starts = [space.start_from(fit.mixture.likeliest(fit.theta, space.rows.values)) for fit in like]
    if not like:
        starts += [space.fresh_start(number, search.rng) for number in range(SKETCH_STARTS)]
        starts += space.splits(smaller.theta, search.rng) if smaller else []
    return _as_fit(mixture, search.from_best_of(space, starts), tol, seed, sort=True)


def improved(result: Fit, starts: Iterable[Unconstrained]) -> Fit:
    """The same fit, unless EM goes from one of these starts to a better proper optimum."""
    mixture = result.mixture
    for start in starts:
        near = rough_fit_from(mixture, mixture.in_usual_order(start), result.seed)
        is_better = result.ruled_out or near.log_likelihood > result.log_likelihood + ROUGHLY
        if is_better and not near.degenerate:
            top = fit_mixture(mixture, near.theta)
            if not top.degenerate:
                result = replace(
                    result,
                    estimate=top.estimate,
                    history=np.concatenate([near.history[:-1], top.history]),
                    converged=top.converged,
                    optima=top.optima + result.optima,
                )
    return result


def _search(mixture: Mixture, seed: int, max_iter: int, tol: float, accelerate: bool) -> Search:
    likelihood = Objective(mixture.problem, mixture.rules_out, max_iter, tol, accelerate)
    return Search(mixture, likelihood, stream(seed, "starts"))


def _as_fit(mixture: Mixture, found: Found, tol: float, seed: int, *, sort: bool) -> Fit:
    """`sort` puts the components in their usual order. A given start keeps its own."""
    best = found.optima[0]
    if tol > 0 and best.run.converged:
        best.run = snapped(mixture, best.run)
    optima, log_jacobian = [], mixture.log_jacobian
    for end in found.optima:
        theta = mixture.in_usual_order(end.run.theta) if sort else end.run.theta
        estimate, log_likelihood = Estimate(mixture, theta), end.run.objective + log_jacobian
        optima.append(Optimum(estimate, log_likelihood, end.starts, end.run.converged))
    history = best.run.history + log_jacobian
    if logger.isEnabledFor(logging.INFO):
        for step, value in enumerate(history):
            logger.info("step %d: log-likelihood %.9f", step, value)
    return Fit(
        optima[0].estimate,
        history,
        best.run.converged,
        tuple(optima),
        seed,
        path=best.run.path,
        settled=found.settled,
    )
