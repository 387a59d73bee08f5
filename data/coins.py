"""The classic simulation: a bag of biased coins, and rows of tosses from coins drawn blind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixcheck.data.errors import InputError
from mixcheck.data.observations import Array, Observations

COINS = 3
MEAN_TOSSES = 50


@dataclass(frozen=True, eq=False)
class Bag:
    """Simulated tosses, with the truth that a fit should recover.

    Attributes
    ----------
    observations : successes and trials.
    truth : "weight" and "p", ordered by p.
    labels : each row's coin, in that order.
    """

    observations: Observations
    truth: dict[str, Array]
    labels: NDArray[np.int64]


def bag_of_coins(
    seed: int | np.random.Generator | None,
    *,
    p: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    rows: int = 3000,
) -> Bag:
    """Draw a coin for each row and toss it Poisson(50) times.

    There are three coins, or as many as `p` or `weight` lists.

    Parameters
    ----------
    seed : a number, or a NumPy generator.
    p : each coin's chance of heads. By default, drawn from Beta(3, 3).
    weight : the odds of drawing each coin. By default, drawn from Gamma(2, 1).
    rows : how many times a coin is drawn.

    Returns
    -------
    The `observations`, with the `truth` and the `labels` that made them.
    """
    rng = np.random.default_rng(seed)
    k = next((np.size(given) for given in (p, weight) if given is not None), COINS)
    p = rng.beta(3, 3, k) if p is None else np.asarray(p, dtype=float)
    weight = rng.gamma(2, 1, k) if weight is None else np.asarray(weight, dtype=float)
    if not p.shape == weight.shape == (k,):
        raise InputError("p and weight must each list one number for each coin.")
    if not np.all((p >= 0) & (p <= 1)):
        raise InputError(f"Each p must lie between 0 and 1, not {p.tolist()}.")
    if not (np.all(weight >= 0) and 0 < weight.sum() < np.inf):
        raise InputError(f"Weights must be at least 0 with a positive sum, not {weight.tolist()}.")
    if rows < 1:
        raise InputError(f"A bag needs at least one row, not {rows}.")

    order = np.argsort(p, kind="stable")
    p, weight = p[order], weight[order] / weight.sum()
    labels = rng.choice(k, size=rows, p=weight)
    trials = rng.poisson(MEAN_TOSSES, size=rows)
    values = np.column_stack([rng.binomial(trials, p[labels]), trials]).astype(np.float64)
    observations = Observations(values, ("successes", "trials"), source="coins")
    return Bag(observations, {"weight": weight, "p": p}, labels)
