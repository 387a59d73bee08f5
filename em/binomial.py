"""Coins: successes ~ Binomial(trials, p). A component is its log-odds."""

import math
import re
from dataclasses import dataclass, replace
from shlex import quote
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaln, expit, logit

from mixcheck.data import Array, InputError, Observations
from mixcheck.data.names import are_nameless
from mixcheck.em.compiled import kernel
from mixcheck.em.discrete import EDGE, check_counts
from mixcheck.em.family import (
    ACCUMULATE,
    FROM_STATISTICS,
    LOG_DENSITY,
    Family,
    Finding,
    Indices,
    Kernels,
    Parameters,
    Units,
)

TRIALS = re.compile(r"((n|num|total)[ _.]?)?(trials?|toss(es)?|flips?|attempts?)|n|total", re.I)
STEADY_ROWS = 10  # failures wouldn't be the same in so many rows, while the successes vary


@kernel(LOG_DENSITY)
def log_density(component: Array, block: Array, out: Array) -> None:
    """log C(trials, heads) + heads · log p + tails · log(1 − p)"""
    log_p = -math.log1p(math.exp(-component[0]))
    log_q = -math.log1p(math.exp(component[0]))
    heads, tails, log_ways = block[0], block[1], block[2]
    for row in range(len(out)):
        out[row] = log_ways[row] + heads[row] * log_p + tails[row] * log_q


@kernel(ACCUMULATE)
def accumulate(component: Array, _: Array, block: Array, share: Array, statistics: Array) -> None:
    """The heads and tails that this coin is expected to have thrown."""
    heads = tails = 0.0
    for row in range(len(share)):
        heads += share[row] * block[0, row]
        tails += share[row] * block[1, row]
    statistics[0] += heads
    statistics[1] += tails


@kernel(FROM_STATISTICS)
def maximise(table: Array, _: Array, statistics: Array, out: Array) -> None:
    """p = heads / (heads + tails)"""
    for k in range(len(table)):
        log_odds = math.log(statistics[k, 0] / statistics[k, 1])
        out[k, 0] = math.copysign(EDGE, log_odds) if abs(log_odds) > EDGE else log_odds


@kernel(FROM_STATISTICS)
def score(table: Array, _: Array, statistics: Array, out: Array) -> None:
    for k in range(len(table)):
        odds = math.exp(table[k, 0])
        out[k, 0] = (statistics[k, 0] - statistics[k, 1] * odds) / (1 + odds)


def _with_plain_trials(data: Observations) -> Observations:
    """Put the trials last, or ask: two named counts are as often successes and failures."""
    first, second = data.columns
    if TRIALS.fullmatch(first) and not TRIALS.fullmatch(second):
        return replace(data, values=data.values[:, ::-1], columns=(second, first), has_trials=True)
    successes, others = data.values.T
    is_steady = len(others) >= STEADY_ROWS and np.ptp(others) == 0 < np.ptp(successes)
    if TRIALS.fullmatch(second) or are_nameless(data.columns) or is_steady:
        return replace(data, has_trials=True)
    raise InputError(
        f"Is {first!r} out of {second!r} trials, or out of their sum? If {second!r} counts the "
        f"failures, give --failures {quote(second)}; if the trials, --trials {quote(second)}."
    )


@dataclass(frozen=True)
class Binomial(Family):
    """Rows are (successes, trials), and the trials may differ from row to row."""

    name: ClassVar = "binomial"
    dims: ClassVar = {"p": ()}
    kernels: ClassVar = Kernels(log_density, accumulate, maximise, score)
    has_trials: ClassVar = True

    def check(self, data: Observations) -> Observations:
        if len(data.columns) != 2:
            raise InputError(
                f"Binomial data have two columns, successes and trials, not {list(data.columns)}. "
                "Choose the successes with --columns, and give --trials or --failures."
            )
        if not data.has_trials:
            data = _with_plain_trials(data)
        successes, trials = data.values.T
        check_counts(data, successes > trials, "need whole numbers with 0 ≤ successes ≤ trials")
        return data

    def units(self, data: Observations) -> Units:
        if not data.values[:, 1].any():
            raise InputError("Every row has 0 trials, so there is nothing to fit.")
        return super().units(data)

    def encode(self, values: Array, units: Units) -> Array:
        heads, tails = values[:, 0], values[:, 1] - values[:, 0]
        return np.array([heads, tails, -np.log1p(heads + tails) - betaln(heads + 1, tails + 1)])

    def views(self, values: Array, units: Units) -> list[Array]:
        share = (values[:, 0] + 0.5) / (values[:, 1] + 1)
        return [np.arcsin(np.sqrt(share))[None]]  # on this scale every coin is equally noisy

    def check_parameters(self, parameters: Parameters) -> None:
        p = parameters["p"]
        if ((p < 0) | (p > 1)).any():
            raise InputError(f"Each p must lie between 0 and 1, not {p.tolist()}.")

    def to_components(self, parameters: Parameters, units: Units) -> Array:
        return logit(parameters["p"]).clip(-EDGE, EDGE)[:, None]

    def to_parameters(self, components: Array, units: Units) -> Parameters:
        log_odds = components[..., 0]
        return {"p": np.where(log_odds > -EDGE, expit(log_odds), 0.0)}

    def draw(
        self, parameters: Parameters, labels: Indices, rng: np.random.Generator, like: Array | None
    ) -> Array:
        if like is None:
            raise InputError("Simulating coins needs trials: one number, or one for each row.")
        trials = like[:, -1].astype(np.int64)
        return np.column_stack([rng.binomial(trials, parameters["p"][labels]), trials]) * 1.0

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        from scipy.stats import binom

        return binom.logpmf(values[:, 0], values[:, 1], parameters["p"][:, None])

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        (heads, trials), p = values.T, parameters["p"][:, None, None]
        return (heads - trials * p) / np.sqrt(trials * p * (1 - p))

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        (heads, trials), p = values.T, parameters["p"][:, None]
        tails = trials - heads
        as_many = np.where(heads > 0, betainc(heads, tails + 1, p), 1)
        as_few = np.where(tails > 0, betainc(tails, heads + 1, 1 - p), 1)
        return np.minimum(2 * np.minimum(as_many, as_few), 1)

    def bounds(self, d: int) -> dict[str, tuple[ArrayLike, ArrayLike]]:
        return {"p": (0, 1)}

    def snap_to_edge(self, components: Array) -> Array:
        return np.copysign(EDGE, components)

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        k, trials = len(parameters["p"]), data.values[:, 1]
        most = int(trials.max() if data.counts is None else trials[data.counts > 0].max())
        if most >= 2 * k - 1:
            return []
        message = (
            f"Telling {k} coins apart takes rows with at least {2 * k - 1} trials, and the longest "
            f"has {most}, so many estimates fit equally well. Collect longer rows, or lower K."
        )
        return [Finding("not-identifiable", message)]
