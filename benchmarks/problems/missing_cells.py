"""Cells that go missing at random, but not completely at random."""

import numpy as np
from numpy.random import Generator

from mixcheck.data import Array
from mixcheck.em import Family


def with_missing(values: Array, family: Family, share: float, rng: Generator) -> Array:
    """Of several responses the first is always seen, and the others go missing more where it is
    high. So the complete rows alone would mislead. A lone response goes missing by chance alone.
    """
    if not share:
        return values
    values = values.astype(float)
    responses = family.split(values).responses  # a view
    chance = np.full(responses.shape, share)
    if responses.shape[1] > 1:
        rank = responses[:, 0].argsort().argsort()
        chance *= 2 * rank[:, None] / len(rank)
        chance[:, 0] = 0
    responses[rng.random(chance.shape) < chance] = np.nan
    return values
