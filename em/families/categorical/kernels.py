"""Latent classes: within a class, item j takes its level l with chance p(j, l), whatever the rest.

    log f(row) = Σⱼ log p(j, the row's answer to j)
    M-step:  pₖ(j, l) = Σ γₖ · [the answer to j is l] / Σ γₖ · [j was answered]

A component is a logit for each level, item after item, with each item's last at 0. Its statistics
are the expected tallies of the levels, in the same places. A block has the place of each answer. A
missing one has none, and so drops out of both formulas.
"""

import math
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.kernels import Block, Expected
from mixcheck.em.engine.native.compiled import IntegerVector, borrowing, helper
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.native.vectormath import exp, log
from mixcheck.em.engine.newton import FOOTHOLD
from mixcheck.em.families.parameters import BOUNDARY

NO_ANSWER = -1
NEVER = math.exp(-BOUNDARY)  # the least probability, which reads as 0


class Items(NamedTuple):
    starts: IntegerVector  # (d + 1,): item j's levels have the places from starts[j]
    has_gaps: bool


@helper
def log_probabilities(logits: Array, starts: IntegerVector) -> Array:
    """log p: each logit, less the log of its item's Σ exp(logit)."""
    log_p, odds = np.empty(len(logits)), np.empty(len(logits))
    for item in range(len(starts) - 1):
        largest = -math.inf
        for place in range(starts[item], starts[item + 1]):
            largest = max(largest, logits[place])
        for place in range(starts[item], starts[item + 1]):
            log_p[place] = logits[place] - largest
    for place in range(len(odds)):  # in one loop, so that it vectorises
        odds[place] = exp(log_p[place])
    for item in range(len(starts) - 1):
        log_total = log(_total(odds, starts, item))
        for place in range(starts[item], starts[item + 1]):
            log_p[place] -= log_total
    return log_p


@borrowing
def _total(by_level: Array, starts: IntegerVector, item: int) -> float:
    total = 0.0
    for place in range(starts[item], starts[item + 1]):
        total += by_level[place]
    return total


def log_density(logits: Array, block: Block, out: Array) -> None:
    """Each row starts with the last level of every item, and its other answers replace those."""
    starts, has_gaps = unpack(Items, block.settings)
    log_p, all_last = log_probabilities(logits, starts), 0.0
    for item in range(len(block.columns)):
        all_last += log_p[starts[item + 1] - 1]
    for row in range(len(out)):
        out[row] = all_last
    for item in range(len(block.columns)):
        answers, last = block.columns[item], starts[item + 1] - 1
        in_threes = last - (last - starts[item]) % 3
        for place in range(starts[item], in_threes, 3):
            _add_three(answers, place, log_p, log_p[last], out)
        for place in range(in_threes, last):
            _add_where(answers, place, log_p[place] - log_p[last], out)
        if has_gaps:
            _add_where(answers, NO_ANSWER, -log_p[last], out)


@borrowing
def _add_where(answers: Array, place: int, amount: float, out: Array) -> None:
    for row in range(len(out)):
        out[row] += amount if answers[row] == place else 0.0


@borrowing
def _add_three(answers: Array, place: int, log_p: Array, replaced: float, out: Array) -> None:
    """`_add_where` for three levels at once, to spare trips to memory."""
    a, b, c = log_p[place] - replaced, log_p[place + 1] - replaced, log_p[place + 2] - replaced
    for row in range(len(out)):
        amount = a if answers[row] == place else 0.0
        amount = b if answers[row] == place + 1 else amount
        out[row] += c if answers[row] == place + 2 else amount


def accumulate(logits: Array, block: Block, gamma: Array, tallies: Array) -> None:
    """How often this class is expected to have given each answer. gamma (rows,)."""
    starts = unpack(Items, block.settings).starts
    for item in range(len(block.columns)):
        answers, end = block.columns[item], starts[item + 1]
        in_fours = end - (end - starts[item]) % 4
        for place in range(starts[item], in_fours, 4):
            _tally_four(answers, place, gamma, tallies)
        for place in range(in_fours, end):
            tallies[place] += _sum_where(answers, place, gamma)


@borrowing
def _tally_four(answers: Array, place: int, gamma: Array, tallies: Array) -> None:
    """`_sum_where` for four levels at once."""
    a = b = c = d = 0.0
    for row in range(len(gamma)):
        weight = gamma[row]
        a += weight if answers[row] == place else 0.0
        b += weight if answers[row] == place + 1 else 0.0
        c += weight if answers[row] == place + 2 else 0.0
        d += weight if answers[row] == place + 3 else 0.0
    for level, tally in enumerate((a, b, c, d)):
        tallies[place + level] += tally


@borrowing
def _sum_where(answers: Array, place: int, gamma: Array) -> float:
    total = 0.0
    for row in range(len(gamma)):
        weight = gamma[row]  # read in any case, so that the loop vectorises
        total += weight if answers[row] == place else 0.0
    return total


def maximise(expected: Expected, out: Array) -> None:
    """p = tally / the item's total, so a logit is log(tally / the last level's). out (K, P)."""
    starts = unpack(Items, expected.settings).starts
    for k, tallies in enumerate(expected.sums):
        log_p = log_probabilities(expected.components[k], starts)
        for item in range(len(starts) - 1):
            places = range(starts[item], starts[item + 1])
            answered = _total(tallies, starts, item)
            for place in places:
                if answered == 0:  # then any probabilities are as good as these
                    out[k, place] = log_p[place]
                    continue
                p = tallies[place] / answered
                # A step only multiplies p, so from near 0 it would gain too little to be noticed.
                if tallies[place] < FOOTHOLD and p > exp(log_p[place]) and answered >= 1:
                    p = FOOTHOLD / answered
                out[k, place] = -BOUNDARY if p < NEVER else math.log(p)
            last = out[k, starts[item + 1] - 1]
            for place in places:
                out[k, place] -= last


def score(expected: Expected, out: Array) -> None:
    """out (K, P)."""
    starts = unpack(Items, expected.settings).starts
    for k, tallies in enumerate(expected.sums):
        add_score(log_probabilities(expected.components[k], starts), tallies, starts, out[k])


@borrowing
def add_score(log_p: Array, tallies: Array, starts: IntegerVector, out: Array) -> None:
    """The gradient of Σ tally · log p by each logit: tally − the item's total · p."""
    for item in range(len(starts) - 1):
        answered = _total(tallies, starts, item)
        for place in range(starts[item], starts[item + 1]):
            out[place] += tallies[place] - answered * exp(log_p[place])
