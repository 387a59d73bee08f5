"""`fit`: maximum likelihood by EM."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, InputError
from mixcheck.data.progress import progress
from mixcheck.em.catalogue import Entry
from mixcheck.em.family import Family
from mixcheck.em.loop import COMPILED_UP_TO, MAX_ITER, TOLERANCE, Climb, climb
from mixcheck.em.mixture import Mixture, whole_number
from mixcheck.em.objective import Objective
from mixcheck.em.result import Fit, Optimum
from mixcheck.em.search import QUICK, Found, Search, thorough
from mixcheck.em.steps import work
from mixcheck.em.streams import stream
from mixcheck.em.walk import ROUGHLY

logger = logging.getLogger("mixcheck.em")

MOST_STEPS = 10_000_000
ROUGH = 1e6  # times the usual tolerance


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
    """Fit a K-component mixture, with no regularisation.

    X and `reading` (columns, counts, trials, drop_missing, …) go to `mixcheck.data.observe`.
    Without a `start` or a number of `starts`, it searches until it keeps finding the same best
    optimum that isn't degenerate, within a budget that `effort` multiplies.
    EM stops when a round of steps gains less than `tol` in total log-likelihood. With `tol=0` and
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
    seed = whole_number("seed", seed, 0)
    return fit_mixture(mixture, table, starts, max_iter, tol, accelerate, seed, effort)


def usual_tolerance(mixture: Mixture) -> float:
    """Rounding error in the log-likelihood grows with the rows, so the tolerance must too."""
    return TOLERANCE * max(1, mixture.data.n_obs / 10_000)


def fit_mixture(
    mixture: Mixture,
    start: Array | None = None,
    starts: int | None = None,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    accelerate: bool = True,
    seed: int = 0,
    effort: float = 1,
) -> Fit:
    """`fit`, for a checked model and a start that is already a table."""
    tol = usual_tolerance(mixture) if tol is None else tol
    if start is None:
        search, plan = _search(mixture, seed, max_iter, tol, accelerate), thorough(effort)
        with progress("Running EM"):
            found = search.from_starts(starts) if starts else search.until_settled(plan)
        return replace(_as_fit(mixture, found, tol, seed, sort=True), effort=effort)
    slow = work(mixture.problem, start) > COMPILED_UP_TO  # a timer costs more than a tiny fit
    with progress("Running EM") if slow else nullcontext():
        run = climb(mixture.problem, start, max_iter, tol, accelerate, not accelerate)
    found = Found([Entry(run, starts=1)], settled=True)
    return _as_fit(mixture, found, tol, seed, sort=False)


def rough_fit(mixture: Mixture, seed: int, smaller: Fit | None = None) -> Fit:
    """Near enough to compare K, since spare components would crawl along ridges for long.

    A `smaller` fit, of one component fewer, gives the search a head start.
    """
    tol = ROUGH * usual_tolerance(mixture)
    search = _search(mixture, seed, MAX_ITER, tol, accelerate=True)
    found = search.until_settled(QUICK, None if smaller is None else smaller.table)
    return _as_fit(mixture, found, tol, seed, sort=True)


def improved(result: Fit, starts: Iterable[Array]) -> Fit:
    """The same fit, unless EM climbs from one of these tables to a better proper optimum."""
    mixture = result.mixture
    for start in starts:
        table = start[mixture.usual_order(mixture.to_parameters(start))]
        near = fit_mixture(mixture, table, tol=ROUGH * usual_tolerance(mixture))
        is_better = result.ruled_out or near.log_likelihood > result.log_likelihood + ROUGHLY
        if is_better and not near.degenerate:
            top = fit_mixture(mixture, near.table)
            if not top.degenerate:
                result = replace(
                    result,
                    table=top.table,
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
    if tol and best.run.converged:
        best.run = _snapped(mixture, best.run)
    optima = []
    for end in found.optima:
        table, height = end.run.table, end.run.value + mixture.log_jacobian
        if sort:
            table = table[mixture.usual_order(mixture.to_parameters(table))]
        optima.append(Optimum(mixture, table, height, end.starts, end.run.converged))
    history = best.run.history + mixture.log_jacobian
    if logger.isEnabledFor(logging.INFO):
        for step, value in enumerate(history):
            logger.info("step %d: log-likelihood %.9f", step, value)
    return Fit(
        mixture,
        optima[0].table,
        history,
        best.run.converged,
        tuple(optima),
        seed,
        path=best.run.path if len(best.run.path) else None,
        settled=found.settled,
    )


def _snapped(mixture: Mixture, run: Climb) -> Climb:
    """EM only ever approaches the edge of a range. Go all the way where that loses nothing."""
    for component, edge in enumerate(mixture.family.snap_to_edge(run.table[:, :-1])):
        table = run.table.copy()
        table[component, :-1] = edge
        if (table != run.table).any() and climb(mixture.problem, table, 0).value > run.value - 1e-9:
            run = run._replace(table=table)
    return run
