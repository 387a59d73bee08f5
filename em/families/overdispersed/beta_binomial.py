"""Coins whose chance varies from row to row as a Beta(α, β), with p its mean.

With q = 1 − p, θ = 1 / (α + β), and A(n, x) = Σ log(1 + j x) over j < n,

    log f(row) = the binomial's + A(heads, θ / p) + A(tails, θ / q) − A(trials, θ)

There is no closed M-step. A component is its log-odds and log θ, which is the log-odds of its
dispersion, 1 / (α + β + 1).
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block
from mixcheck.em.engine.native.compiled import helper
from mixcheck.em.families import binomial
from mixcheck.em.families.binomial import HEADS, LOG_ODDS, TAILS, Coins
from mixcheck.em.families.counts import LEAST_EXCESS
from mixcheck.em.families.m_steps import Newton
from mixcheck.em.families.mixing import add_rising, rising_derivatives
from mixcheck.em.families.parameters import Parameters, Probability, Units

DISPERSION = 1  # in a component, after the log-odds
TRIALS = 3  # among the encoded columns, after the binomial's
LEAST_SHAPE = 1e-12  # SciPy has no beta with α or β at 0

binomial_log_density = helper(binomial.log_density)


@helper
def _p_and_q(log_odds: float) -> tuple[float, float]:
    return 1 / (1 + math.exp(-log_odds)), 1 / (1 + math.exp(log_odds))


def log_density(coin: Array, block: Block, out: Array) -> None:
    """coin (2,), and out (rows,)."""
    (p, q), theta = _p_and_q(coin[LOG_ODDS]), math.exp(coin[DISPERSION])
    binomial_log_density(coin, block, out)
    add_rising(block.columns[HEADS], theta / p, 1.0, out)
    add_rising(block.columns[TAILS], theta / q, 1.0, out)
    add_rising(block.columns[TRIALS], theta, -1.0, out)


def add_derivatives(
    coin: Array, block: Block, gamma: Array, gradient: Array, hessian: Array
) -> None:
    """By the log-odds, log(θ / p) has the slope −q, and log(θ / q) has p."""
    (p, q), theta = _p_and_q(coin[LOG_ODDS]), math.exp(coin[DISPERSION])
    heads_slope, heads_bend = rising_derivatives(block.columns[HEADS], theta / p, gamma)
    tails_slope, tails_bend = rising_derivatives(block.columns[TAILS], theta / q, gamma)
    trials_slope, trials_bend = rising_derivatives(block.columns[TRIALS], theta, gamma)
    heads, tails = -heads_slope, -tails_slope  # as many independent tosses as these are worth
    for row in range(len(gamma)):
        heads += gamma[row] * block.columns[HEADS, row]
        tails += gamma[row] * block.columns[TAILS, row]
    gradient[LOG_ODDS] += heads * q - tails * p
    gradient[DISPERSION] += heads_slope + tails_slope - trials_slope
    hessian[LOG_ODDS, LOG_ODDS] += q**2 * heads_bend + p**2 * tails_bend - p * q * (heads + tails)
    hessian[DISPERSION, LOG_ODDS] += p * tails_bend - q * heads_bend
    hessian[DISPERSION, DISPERSION] += heads_bend + tails_bend - trials_bend


@dataclass(frozen=True)
class BetaBinomial(Coins):
    """Successes out of trials that vary more than a binomial's.

    Its parameters are `p` (K,) and `dispersion` (K,): the correlation of two trials in one row,
    which is 0 for a binomial.
    """

    name: ClassVar = "beta-binomial"
    parameters: ClassVar = {"p": Probability(), "dispersion": Probability()}

    def distribution(self, p: Array, dispersion: Array, trials: Array) -> Any:
        from scipy.stats import betabinom  # slow to import, and a plain fit never asks

        total = 1 / np.maximum(dispersion, LEAST_EXCESS / np.fmax(trials, 1)) - 1
        total = np.maximum(total, math.sqrt(LEAST_SHAPE))
        alpha, beta = (np.maximum(total * share, LEAST_SHAPE) for share in (p, 1 - p))
        return betabinom(trials, alpha, beta)

    def largest_term(self, parameters: Parameters, values: Array) -> float:
        _, alpha, beta = self.by_component(parameters, self.split(values).given).args
        return super().largest_term(parameters, values) + (alpha + beta).max()

    def kernels(self, d: int) -> Newton:
        return Newton(log_density, add_derivatives)

    def encode(self, values: Array, units: Units) -> Array:
        return np.vstack([super().encode(values, units), self.split(values).given["trials"]])

    def guess(self, values: Array) -> dict[str, float]:
        heads, trials = values.sum(axis=0)
        return {"p": (heads + 1 / 2) / (trials + 1), "dispersion": 0.1}

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """An upper bound, which is close far out. SciPy would add up each row's tail by itself."""
        responses, given = self.split(values)
        each = self.by_component(parameters, given)
        trials, alpha, beta = each.args
        is_high = responses >= each.mean()
        end = np.where(is_high, trials, 0)
        here, beside = each.pmf(responses), each.pmf(responses + np.where(is_high, 1, -1))
        tail = (1 + abs(end - responses)) * np.maximum(here, each.pmf(end))
        # With α and β from 1 the tail falls ever faster, and so lies under a geometric series.
        falls = (np.minimum(alpha, beta) >= 1) & (beside < here)
        geometric = np.divide(here**2, here - beside, out=tail.copy(), where=falls)
        return np.minimum(2 * np.minimum(tail, geometric), 1).min(axis=2)
