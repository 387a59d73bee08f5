"""The rows as figures show them, for any family."""

from typing import NamedTuple

import numpy as np

from mixcheck.compare import Run
from mixcheck.compare.runs import fit_of
from mixcheck.data import Array
from mixcheck.em import Family, Fit
from mixcheck.em.family import Parameters
from mixcheck.em.streams import stream
from mixcheck.models import prior_for
from mixcheck.models.priors import PRIORS

MOST_COLUMNS = 4
MOST_BARS = 60


class Outcomes(NamedTuple):
    """What is random in a row: a coin's successes, but not its trials."""

    run: Run
    names: tuple[str, ...]
    per: str | None  # the constant to divide by, if it differs from row to row
    whole: bool  # whether every outcome is a whole number

    @classmethod
    def of(cls, run: Run) -> "Outcomes":
        em = fit_of(run)
        observed, constants = _split(run, em.data.values)
        names = em.data.columns[: observed.shape[1]]
        for name, values in constants.items():
            if len(names) == 1 and np.ptp(values) and values.min() >= 0:
                return cls(run, (f"{names[0]} / {name}",), name, False)
        return cls(run, names, None, observed.dtype.kind in "iu")

    def __call__(self, values: Array) -> Array:
        """(rows, outcomes). 0 of 0 tosses is NaN."""
        observed, constants = _split(self.run, values)
        if self.per is None:
            return observed
        divisor = constants[self.per][:, None]
        return observed / np.where(divisor > 0, divisor, np.nan)

    def informative(self, values: Array) -> Array:
        """The rows that have an outcome."""
        return values[np.isfinite(self(values)).all(axis=1)]


def _split(run: Run, values: Array) -> tuple[Array, dict[str, Array]]:
    family = fit_of(run).family
    if family.name not in PRIORS:  # EM alone needs no prior
        return values, {}
    observed, constants = prior_for(family).split(values)
    return observed.reshape(len(values), -1), constants


def some_rows(em: Fit, most: int) -> Array:
    """One row an observation, with counted rows repeated; past `most`, a random sample."""
    data, rng = em.data, stream(0, "report")
    if data.n_obs <= most:
        return data.repeated()
    if data.counts is None:
        return data.values[rng.choice(data.n_obs, most, replace=False)]
    return rng.choice(data.values, most, p=data.counts / data.counts.sum())


def simulated(
    family: Family, parameters: Parameters, like: Array, rng: np.random.Generator
) -> Array:
    """A row from the mixture for each row of `like`."""
    weight = parameters["weight"]
    return family.draw(parameters, rng.choice(len(weight), len(like), p=weight), rng, like)


def telling_columns(run: Run, most: int = MOST_COLUMNS) -> list[int]:
    """The outcomes whose variance the components explain best, in the data's order."""
    em, outcomes = fit_of(run), Outcomes.of(run)
    if len(outcomes.names) <= most:
        return list(range(len(outcomes.names)))
    rows = some_rows(em, 5000)
    values, shares = outcomes(rows), em.mixture.evaluate(em.table, rows)[0]
    sums = shares.T @ (values - values.mean(axis=0))
    between = (sums**2 / (shares.sum(axis=0)[:, None] + 1e-9)).sum(axis=0)
    explained = between / (values.var(axis=0) + 1e-300)
    return sorted(np.argsort(-explained, stable=True)[:most].tolist())


def bin_edges(values: Array, most: int, whole: bool) -> Array:
    """Bins that each hold equally many of the values that rounded data can take."""
    distinct = np.unique(values)
    low, span = distinct[0], np.ptp(distinct)
    step = 1.0 if whole or not span else max(np.diff(distinct).min(), span * 1e-9)
    width = step * max(1, np.ceil(span / step / most))
    return low - step / 2 + width * np.arange((span + step / 2) // width + 2)
