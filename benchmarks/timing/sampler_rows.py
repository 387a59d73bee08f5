"""The speed table's rows for sampling: effective draws a second."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mixcheck.data import Array
from mixcheck.models import sample

from benchmarks.printing import figure
from benchmarks.timing.by_hand import DRAWS, TUNE, compiled_model, run_chains
from benchmarks.timing.lines import MOST_R_HAT, Check, Line, Means, equal_means, race
from benchmarks.timing.measuring import CORES, Measured, best_of
from benchmarks.timing.r_peers import missing, run_r
from benchmarks.timing.samples import SEPARATED, Sample, gaussians

PEER_CHAINS = max(2, CORES)
SLOW_ROWS, FEWER_DRAWS = 10_000, 500  # on more rows, PyMC by hand stops early
LONGER = 10  # times the draws, for a second look at means that differ

# Gives the draws of the locations, from chains of so many times their usual length.
type Sampler = Callable[[Sample, int], Measured[Array]]


def _ours(data: Sample, length: int) -> Measured[Array]:
    """The whole default call: mode search, tuning and all."""
    run = partial(sample, data.values, data.family, data.k)
    run(draws=10, tune=20)  # compiles
    return best_of(lambda: run(draws=length * DRAWS)["posterior"][data.family.location].values, 3)


def _by_hand(data: Sample, length: int) -> Measured[Array]:
    """Sampling alone, from the true locations, without compiling."""
    model = compiled_model(data.values, data.family.name, data.truth[data.family.location])
    run = partial(run_chains, model, chains=PEER_CHAINS, cores=CORES)
    run(tune=20, draws=20, maxdepth=1)  # whatever compiles on first use
    draws = length * (FEWER_DRAWS if len(data.values) > SLOW_ROWS else DRAWS)
    trace, seconds, _ = best_of(partial(run, tune=TUNE, draws=draws), 1)
    # A short run tunes in full, but is charged only its share of that, by gradient evaluations.
    tuning = int(trace["warmup_sample_stats"]["n_steps"].sum())
    drawing = int(trace["sample_stats"]["n_steps"].sum())
    charged = (drawing + tuning * draws / DRAWS) / (drawing + tuning)
    return Measured(trace["posterior"]["location"].values, seconds * charged)


def _bayesm(data: Sample, length: int) -> Measured[Array]:
    """It takes no start, but deals the rows to its components in turn. So stack the deck."""
    nearest = cdist(data.values, data.truth["mean"]).argmin(axis=1)
    dealt = np.arange(len(nearest)) % data.k
    rows = np.empty_like(data.values)
    rows[dealt.argsort()] = data.values[nearest.argsort()]
    run = run_r("bayesm", rows, k=data.k, chains=PEER_CHAINS, tune=TUNE, draws=length * DRAWS)
    return run._replace(value=np.array(run.value))


def _relabelled(draws: Array, truth: Array) -> Array:
    """(locations, chains, draws), each draw's components matched to the nearest true ones."""
    centres = truth.reshape(len(truth), -1)
    ordered = [
        draw[linear_sum_assignment(cdist(centres, draw))[1]]
        for draw in draws.reshape(-1, *centres.shape)
    ]
    return np.moveaxis(np.reshape(ordered, (*draws.shape[:2], -1)), -1, 0)


def _effective(sampler: Sampler, data: Sample, length: int = 1) -> Measured[Means]:
    """The posterior means, and the seconds that one effective draw took."""
    run = sampler(data, length)
    draws = _relabelled(run.value, data.truth[data.family.location])
    means = Means(draws.mean(axis=(1, 2)), array_stats.mcse(draws), array_stats.rhat(draws).max())
    return Measured(means, run.seconds / array_stats.ess(draws, method="bulk").min())


def _second_look(first: Check, peer: Sampler, data: Sample) -> Check:
    """One of many means may be far off by chance. A bias is three times as far on longer chains."""
    ours, theirs = (_effective(sampler, data, LONGER).value for sampler in (_ours, peer))
    second = equal_means(ours, theirs)
    evidence = f"{first.evidence}; on {LONGER} times the draws, {second.evidence}"
    return Check(second.passed, evidence)


def _lines(data: Sample, by_hand: float, bayesm: float | None = None) -> Iterator[Line]:
    work, ours = f"Effective draws a second, {data.size}", _effective(_ours, data)

    def against(name: str, peer: Sampler, target: float) -> Line:
        theirs = _effective(peer, data)
        check = equal_means(ours.value, theirs.value)
        if not check.passed and max(ours.value.r_hat, theirs.value.r_hat) <= MOST_R_HAT:
            check = _second_look(check, peer, data)
        return race(
            work, ours.seconds, name, theirs.seconds, target, check, lambda s: figure(1 / s)
        )

    yield against("PyMC by hand", _by_hand, by_hand)
    if bayesm:
        yield missing(work, "bayesm") or against("bayesm", _bayesm, bayesm)


def gaussian_draws(rows: int, by_hand: float, bayesm: float) -> Iterator[Line]:
    return _lines(gaussians(rows, gap=SEPARATED), by_hand, bayesm)


def draws_of(data: Sample, by_hand: float) -> Iterator[Line]:
    return _lines(data, by_hand)
