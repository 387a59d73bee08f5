"""`fit`: maximum likelihood by EM."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.data.progress import progress
from mixcheck.em.family import Family
from mixcheck.em.loop import COMPILED_UP_TO, MAX_ITER, TOLERANCE, Climb, climb
from mixcheck.em.mixture import Mixture, whole_number
from mixcheck.em.result import Fit, Optimum
from mixcheck.em.search import Search
from mixcheck.em.steps import work

logger = logging.getLogger("mixcheck.em")

MOST_STEPS = 10_000_000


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
    seed: int = 0,
    **reading: Any,
) -> Fit:
    """Fit a K-component mixture, with no regularisation.

    X and `reading` (columns, counts, trials, drop_missing, …) go to `mixcheck.data.observe`.
    Without a `start`, EM runs from many, and the best optimum that isn't degenerate is the answer.
    It stops when a round of steps gains less than `tol` in total log-likelihood. With `tol=0` and
    `accelerate=False` it takes exactly `max_iter` textbook steps.
    """
    mixture = Mixture.of(X, family, k, held_weights, **reading)
    if whole_number("max_iter", max_iter, 0) > MOST_STEPS:
        raise InputError(f"max_iter can be at most {MOST_STEPS:,}.")
    if tol is not None and not tol >= 0:
        raise InputError(f"tol must be 0 or more, not {tol}.")
    if starts is not None and (start is not None or whole_number("starts", starts, 1) > 100_000):
        raise InputError("Give either a start, or a number of starts up to 100,000.")
    table = None if start is None else mixture.to_table(mixture.read(start))
    return fit_mixture(
        mixture, table, starts, max_iter, tol, accelerate, whole_number("seed", seed, 0)
    )


def usual_tolerance(mixture: Mixture) -> float:
    """Rounding error in the log-likelihood grows with the rows, so the tolerance must too."""
    return TOLERANCE * max(1, mixture.data.n_obs / 10_000)


def fit_for_comparison(mixture: Mixture, seed: int) -> Fit:
    """For comparing K. Spare components crawl along ridges, so only the best start goes far."""
    rough = fit_mixture(mixture, tol=1e6 * usual_tolerance(mixture), seed=seed)
    if rough.degenerate:
        return rough
    closer = fit_mixture(mixture, rough.table, max_iter=500, tol=1e3 * usual_tolerance(mixture))
    return rough if closer.degenerate else closer


def fit_mixture(
    mixture: Mixture,
    start: Array | None = None,
    starts: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    accelerate: bool = True,
    seed: int = 0,
) -> Fit:
    """`fit`, for a checked model and a start that is already a table."""
    tol = usual_tolerance(mixture) if tol is None else tol
    if start is None:
        summits = Search(mixture, seed, max_iter, tol, accelerate).run(starts)
        runs, arrivals = [summit.run for summit in summits], [summit.starts for summit in summits]
    else:
        slow = work(mixture.problem, start) > COMPILED_UP_TO  # a timer costs more than a tiny fit
        with progress("Running EM") if slow else nullcontext():
            runs = [climb(mixture.problem, start, max_iter, tol, accelerate, not accelerate)]
        arrivals = [1]
    best = runs[0] = _snapped(mixture, runs[0]) if tol and runs[0].converged else runs[0]
    optima = []
    for run, arrived in zip(runs, arrivals, strict=True):
        table, height = run.table, run.value + mixture.log_jacobian
        if start is None:
            table = table[mixture.usual_order(mixture.to_parameters(table))]
        optima.append(
            Optimum(mixture, table, height, arrived, run.converged, bool(run.collapsed_at))
        )
    history = best.history + mixture.log_jacobian
    if logger.isEnabledFor(logging.INFO):
        for step, value in enumerate(history):
            logger.info("step %d: log-likelihood %.9f", step, value)
    path = best.path if len(best.path) else None
    return Fit(mixture, optima[0].table, history, best.converged, tuple(optima), seed, path)


def _snapped(mixture: Mixture, run: Climb) -> Climb:
    """EM only ever approaches the edge of a range. Go all the way where that loses nothing."""
    for component, edge in enumerate(mixture.family.snap_to_edge(run.table[:, :-1])):
        table = run.table.copy()
        table[component, :-1] = edge
        if (table != run.table).any() and climb(mixture.problem, table, 0).value > run.value - 1e-9:
            run = run._replace(table=table)
    return run
