"""The simulated data that the benchmarks share. They are the same in every run."""

import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from mixcheck.data import EXAMPLES, Array, bag_of_coins, write_csv
from mixcheck.em import (
    BetaBinomial,
    Binomial,
    Categorical,
    Family,
    Gaussian,
    NegativeBinomial,
    Parameters,
    Poisson,
    StudentT,
    simulate,
)
from mixcheck.em.families.named import as_options

OVERLAPPING, SEPARATED = 3.0, 6.0  # standard deviations between the nearest two means


class Sample(NamedTuple):
    values: Array
    family: Family
    truth: Parameters

    @property
    def k(self) -> int:
        return len(self.truth["weight"])

    @property
    def model(self) -> tuple[Array, Family, int]:
        """The first arguments of `fit` and `compare`."""
        return self.values, self.family, self.k

    @property
    def size(self) -> str:
        rows, d = self.values.shape
        shape = f"{rows:,} coin rows" if self.family == Binomial() else f"{rows:,} × {d}"
        if self.family in (BetaBinomial(), NegativeBinomial()):
            shape = f"{rows:,} {self.family.name} rows"
        if self.family == StudentT():
            shape += ", Student t"
        if self.family == Categorical():
            shape += f" items of {self.truth['probability'].shape[2]} levels"
        return f"{shape}, K={self.k}"

    def write(self, path: Path) -> Path:
        write_csv(pd.DataFrame(self.values).add_prefix("x"), path)
        return path

    @property
    def options(self) -> tuple[str, ...]:
        """What the command line needs to know of the model."""
        return *shlex.split(as_options(self.family)), "-k", str(self.k)


def gaussians(rows: int, d: int = 2, k: int = 3, gap: float = OVERLAPPING) -> Sample:
    """Clusters of unequal weight, each with its own covariance near the identity."""
    rng = np.random.default_rng(0)
    mean, weight = rng.normal(size=(k, d)), np.linspace(1, 2, k)
    spread = rng.normal(size=(k, d, d * d + 10))
    truth = {
        "weight": weight / weight.sum(),
        "mean": (mean - mean.mean(axis=0)) * gap / pdist(mean).min(),
        "covariance": spread @ spread.mT / spread.shape[-1],
    }
    return Sample(simulate(Gaussian(), truth, rows, seed=1).values, Gaussian(), truth)


def coins(rows: int) -> Sample:
    """More rows from the bag of the `coins` example."""
    example = EXAMPLES["coins"].bag
    bag = bag_of_coins(0, **example.truth, rows=rows)
    return Sample(bag.observations.values, Binomial(), bag.truth)


def events(rows: int) -> Sample:
    truth = {"weight": np.array([0.5, 0.3, 0.2]), "rate": np.array([2.0, 9.0, 25.0])}
    return Sample(simulate(Poisson(), truth, rows).values, Poisson(), truth)


def answers(rows: int, items: int = 12, levels: int = 4, k: int = 3) -> Sample:
    """Latent classes of unequal size, whose profiles are drawn from Dirichlet(2)."""
    rng, weight = np.random.default_rng(0), np.linspace(1, 2, k)
    probability = rng.dirichlet(np.full(levels, 2), (k, items))
    truth = {"weight": weight / weight.sum(), "probability": probability}
    return Sample(simulate(Categorical(), truth, rows, seed=1).values, Categorical(), truth)


def heavy_tails(rows: int, d: int = 2, k: int = 3, gap: float = OVERLAPPING) -> Sample:
    normal = gaussians(1, d, k, gap).truth
    truth = {"weight": normal["weight"], "mean": normal["mean"], "scale": normal["covariance"]}
    truth["df"] = np.full(k, 5.0)
    return Sample(simulate(StudentT(), truth, rows, seed=1).values, StudentT(), truth)


def wide_events(rows: int) -> Sample:
    truth = {"weight": np.array([0.5, 0.3, 0.2]), "rate": np.array([3.0, 20.0, 90.0])}
    truth["dispersion"] = np.array([0.3, 0.1, 0.05])
    return Sample(simulate(NegativeBinomial(), truth, rows).values, NegativeBinomial(), truth)


def wide_coins(rows: int) -> Sample:
    truth = {"weight": np.array([0.2, 0.5, 0.3]), "p": np.array([0.15, 0.5, 0.85])}
    truth["dispersion"] = np.array([0.03, 0.02, 0.04])
    trials = np.random.default_rng(1).poisson(50, rows)
    return Sample(
        simulate(BetaBinomial(), truth, rows, trials=trials).values, BetaBinomial(), truth
    )
