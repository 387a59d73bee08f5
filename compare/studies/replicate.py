"""One replicate of a study: simulate, run both methods, and put both on the truth's labels."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from scipy.special import ndtri

from mixcheck.compare.baseline import Baseline
from mixcheck.compare.checking import check
from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.data import Array, Indices
from mixcheck.data.folders import plain
from mixcheck.em import Family, Fit, Mixture, Parameters, Simulation, recover, simulate
from mixcheck.em.fitting import fit_mixture
from mixcheck.em.streams import stream
from mixcheck.models import Prior
from mixcheck.models.posterior import LEAST_DRAWS, LEAST_TUNE, Posterior

LEVEL = 0.95  # of both methods' intervals
TAILS = np.array([1 - LEVEL, 1 + LEVEL]) / 2

type Record = dict[str, Any]  # a finished replicate, in JSON's types

_warm: set[Family] = set()


@dataclass(frozen=True, eq=False)
class Cell:
    """One truth at one sample size: all that a worker needs to know."""

    truth: str
    parameters: Parameters
    n: int
    family: Family
    prior: Prior
    seed: int = 0
    trials: int | None = None
    exposure: list[float] | None = None  # which the rows take in turn
    columns: list[str] | None = None
    missing: float = 0.0  # the chance that a cell is, whatever its value
    sampler: dict[str, Any] = field(default_factory=dict)
    true_values: dict[str, float] = field(default_factory=dict)  # by the tables' names

    @property
    def k(self) -> int:
        return len(self.parameters["weight"])

    def seed_of(self, replicate: int) -> int:
        """It depends on no other cell, and is short enough for a spreadsheet to keep."""
        identity = json.dumps([self.seed, self.truth, self.n, replicate])
        return int.from_bytes(hashlib.sha256(identity.encode()).digest()[:6])

    def simulated(self, n: int, seed: int) -> Simulation:
        exposure = None if self.exposure is None else np.resize(self.exposure, n)
        return simulate(
            self.family, self.parameters, n, trials=self.trials, exposure=exposure, seed=seed
        )

    def draw(self, seed: int) -> tuple[Mixture, Indices]:
        """A data set, and the component that made each row."""
        rows = self.simulated(self.n, seed)
        if self.missing:
            responses = self.family.split(rows.values).responses  # a view
            responses[stream(seed, "missing").random(responses.shape) < self.missing] = np.nan
        return Mixture.of(rows.values, self.family, self.k, columns=self.columns), rows.labels

    def posterior(self, mixture: Mixture, seed: int) -> Posterior:
        return Posterior(mixture, self.prior, seed)


def run_replicate(cell: Cell, replicate: int) -> Record:
    """A replicate that fails is an outcome like any other."""
    seed = cell.seed_of(replicate)
    try:
        outcome = _outcome(cell, seed)
    except (MemoryError, ImportError, OSError):  # the machine's failing: another run may succeed
        raise
    except Exception as error:
        outcome = {"status": "failed", "error": f"{type(error).__name__}: {error}"}
    return plain(
        {"truth": cell.truth, "n": cell.n, "replicate": replicate, "seed": seed, **outcome}
    )


def _outcome(cell: Cell, seed: int) -> Record:
    mixture, labels = cell.draw(seed)
    if cell.family not in _warm:  # so that imports and compiling count in no method's cost
        again, _ = cell.draw(seed)  # so that the timed run prepares its own rows
        briefly = partial(sample_until_healthy, draws=LEAST_DRAWS, tune=LEAST_TUNE)
        check(Baseline.of(cell.posterior(again, seed), source=briefly))
        _warm.add(cell.family)

    began = perf_counter()
    own = fit_mixture(mixture, seed=seed)
    em = _em_columns(own, cell.parameters, labels)
    fitted = perf_counter()
    baseline = Baseline.of(
        cell.posterior(mixture, seed), own, partial(sample_until_healthy, **cell.sampler)
    )
    sampled = baseline.sampled
    drawn = perf_counter()
    checked = check(baseline)
    return {
        "status": "degenerate" if checked.em.degenerate else "ok",
        "verdict": checked.verdict,
        "findings": " ".join(code for code, _ in checked.findings),
        **sampled.health._asdict(),
        "estimates": em | _posterior_columns(sampled, cell.parameters),
        "em_seconds": fitted - began,
        "posterior_seconds": drawn - fitted,
        "verdict_seconds": perf_counter() - drawn,
    }


def _em_columns(result: Fit, truth: Parameters, labels: Indices) -> dict[str, Array]:
    """With Wald intervals, which are NaN where there is no standard error."""
    aligned = result.reordered(recover(result, truth, labels).order)
    flatten = result.mixture.flatten
    estimate, error = flatten(aligned.parameters), flatten(aligned.standard_errors)
    lower, upper = estimate + ndtri(TAILS)[:, None] * error
    return {"em": estimate, "em_se": error, "em_lower": lower, "em_upper": upper}


def _posterior_columns(sampled: SampledPosterior, truth: Parameters) -> dict[str, Array]:
    """Matched to the truth directly, so that a bad EM fit can't mislabel the posterior."""
    mixture = sampled.mixture
    order = sampled.order_for(mixture.unconstrain(truth)).argsort()
    pooled = sampled.draws.theta.reshaped(-1).reordered(order)
    values = mixture.flatten(mixture.constrain(pooled))
    lower, upper = np.quantile(values, TAILS, axis=0)
    return {
        "posterior": values.mean(axis=0),
        "posterior_sd": values.std(axis=0, ddof=1),
        "posterior_lower": lower,
        "posterior_upper": upper,
    }
