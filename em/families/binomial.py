"""Coins: heads ~ Binomial(trials, p).

    log f(row) = log C(trials, heads) + heads · log p + tails · log(1 − p)
    M-step:  pₖ = Σ γₖ · heads / Σ γₖ · (heads + tails)

A component is one number, its log-odds.
"""

import math
import re
from dataclasses import dataclass, replace
from shlex import quote
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln

from mixcheck.data import Array, InputError, Observations
from mixcheck.data.names import are_nameless
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.families.counts import check_counts
from mixcheck.em.families.family import Family, Finding
from mixcheck.em.families.m_steps import ClosedForm
from mixcheck.em.families.parameters import BOUNDARY, Parameters, Probability, Units

LOG_ODDS = 0  # a component's parameter
HEADS, TAILS, LOG_WAYS = range(3)  # the encoded columns. The statistics are the first two

TRIALS = re.compile(r"((n|num|total)[ _.]?)?(trials?|toss(es)?|flips?|attempts?)|n|total", re.I)
STEADY_ROWS = 10  # failures wouldn't be the same in so many rows, while the successes vary


def log_density(coin: Array, block: Block, out: Array) -> None:
    """coin (1,), and out (rows,)."""
    log_likelier = -math.log1p(math.exp(-abs(coin[LOG_ODDS])))  # of heads and tails
    log_p, log_q = log_likelier + min(coin[LOG_ODDS], 0), log_likelier - max(coin[LOG_ODDS], 0)
    heads, tails, log_ways = block.columns[HEADS], block.columns[TAILS], block.columns[LOG_WAYS]
    for row in range(len(out)):
        out[row] = log_ways[row] + heads[row] * log_p + tails[row] * log_q


def accumulate(coin: Array, block: Block, gamma: Array, sums: Array) -> None:
    """The heads and tails that this coin is expected to have thrown. gamma (rows,), sums (2,)."""
    heads = tails = 0.0
    for row in range(len(gamma)):
        heads += gamma[row] * block.columns[HEADS, row]
        tails += gamma[row] * block.columns[TAILS, row]
    sums[HEADS] += heads
    sums[TAILS] += tails


def maximise(expected: Expected, out: Array) -> None:
    """p = heads / (heads + tails), so the odds are heads / tails. out (K, 1)."""
    for k in range(len(out)):
        log_odds = math.log(expected.sums[k, HEADS] / expected.sums[k, TAILS])
        is_certain = abs(log_odds) > BOUNDARY
        out[k, LOG_ODDS] = math.copysign(BOUNDARY, log_odds) if is_certain else log_odds


def score(expected: Expected, out: Array) -> None:
    """heads · (1 − p) − tails · p. out (K, 1)."""
    for k in range(len(out)):
        odds = math.exp(expected.components[k, LOG_ODDS])
        out[k, LOG_ODDS] = (expected.sums[k, HEADS] - expected.sums[k, TAILS] * odds) / (1 + odds)


def _is_steady(values: Array) -> bool:
    successes, others = values[~np.isnan(values).any(axis=1)].T
    return bool(len(others) >= STEADY_ROWS and np.ptp(others) == 0 < np.ptp(successes))


@dataclass(frozen=True)
class Coins(Family):
    """What the families of successes out of trials share."""

    continuous: ClassVar = False
    roles: ClassVar = ("trials",)

    def encode(self, values: Array, units: Units) -> Array:
        heads, trials = values.T
        tails = trials - heads
        log_ways = -np.log1p(trials) - betaln(heads + 1, tails + 1)
        return np.array([heads, tails, log_ways])

    def views(self, values: Array, units: Units) -> list[Array]:
        heads, trials = values.T
        p = (heads + 0.5) / (trials + 1)
        return [np.arcsin(np.sqrt(p))[None]]  # on this scale every coin is equally noisy

    def assign_roles(self, data: Observations) -> Observations:
        """Put the trials last, or ask: two named counts are as often successes and failures."""
        if len(data.columns) != 2:
            raise InputError(
                f"Binomial data have two columns, successes and trials, not {list(data.columns)}. "
                "Choose the successes with --columns, and give --trials or --failures."
            )
        if data.roles:
            return data
        first, second = data.columns
        if TRIALS.fullmatch(first) and not TRIALS.fullmatch(second):
            swapped = data.values[:, ::-1]
            return replace(data, values=swapped, columns=(second, first), roles=self.roles)
        if TRIALS.fullmatch(second) or are_nameless(data.columns) or _is_steady(data.values):
            return replace(data, roles=self.roles)
        raise InputError(
            f"Is {first!r} out of {second!r} trials, or out of their sum? If {second!r} counts the "
            f"failures, give --failures {quote(second)}; if the trials, --trials {quote(second)}."
        )

    def check(self, data: Observations) -> None:
        heads, trials = data.values.T
        check_counts(data, heads > trials, "with 0 ≤ successes ≤ trials")

    def units(self, data: Observations) -> Units:
        if not self.split(data.values).given["trials"][data.occurs].any():
            raise InputError("Every row has 0 trials, so there is nothing to fit.")
        return super().units(data)

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        k, trials = len(parameters["p"]), self.split(data.values).given["trials"]
        most, needed = int(trials[data.occurs].max()), k * (len(self.parameters) + 1) - 1
        if most >= needed:
            return []
        aim = f"Telling {k} coins apart" if k > 1 else "Telling a dispersion"
        message = (
            f"{aim} takes rows with at least {needed} trials, and the longest "
            f"has {most}, so many estimates fit equally well. Collect longer rows, or lower K."
        )
        return [Finding("not-identifiable", message)]


@dataclass(frozen=True)
class Binomial(Coins):
    """Successes out of trials, which may differ from row to row. Its parameter is `p` (K,)."""

    name: ClassVar = "binomial"
    parameters: ClassVar = {"p": Probability()}
    wider: ClassVar = "beta-binomial"

    def distribution(self, p: Array, trials: Array) -> Any:
        from scipy.stats import binom  # slow to import, and a plain fit never asks

        return binom(trials, p)

    def kernels(self, d: int) -> ClosedForm:
        return ClosedForm(log_density, accumulate, maximise, score, n_sums=2)
