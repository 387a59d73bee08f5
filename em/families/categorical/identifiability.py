"""Whether the table of all the answer patterns determines a latent class model's parameters."""

import math
from functools import cache

import numpy as np

from mixcheck.em.streams import stream

MOST_CELLS, MOST_PARAMETERS = 5000, 500  # for which the rank is worked out


def n_parameters(sizes: tuple[int, ...], k: int) -> int:
    """Of K classes, for items with so many levels."""
    return k * (1 + sum(sizes) - len(sizes)) - 1


@cache
def n_identified(sizes: tuple[int, ...], k: int) -> int:
    """How many combinations of the parameters the table can tell.

    It has one fewer than its cells to give, and may give less: four yes/no items tell only 13 of
    three classes' 14 (Goodman, 1974). That shows in the rank of the cells' Jacobian, at any point
    that isn't special.
    """
    cells, wanted = math.prod(sizes), n_parameters(sizes, k)
    if cells > MOST_CELLS or wanted > MOST_PARAMETERS:
        return min(wanted, cells - 1)
    rng, patterns = stream(0, "identifiability"), np.indices(sizes).reshape(len(sizes), cells)
    # A class's part of a cell is a product with a factor for each item. Left unnormalised, the
    # factors hold the weights too, and the table's total is one number more.
    gives = np.hstack([np.eye(size)[level] for size, level in zip(sizes, patterns, strict=True)])
    parts = np.exp(gives @ rng.normal(size=(sum(sizes), k)))
    jacobian = (parts / parts.sum(axis=1, keepdims=True))[:, :, None] * gives[:, None]
    return int(np.linalg.matrix_rank(jacobian.reshape(cells, -1))) - 1
