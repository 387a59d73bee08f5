"""Is one population told from real groups, when neither has the shape that is fitted?

python -m benchmarks.populations [--problems N] [--seed S]
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import stats
from scipy.special import expit

from mixcheck.compare import compare, select
from mixcheck.compare.rivals.diagnosis import Contest
from mixcheck.compare.rivals.fitting import larger_models, other_shapes, smaller_model
from mixcheck.compare.rivals.rival import Rival
from mixcheck.compare.studies.workers import open_pool, run_all
from mixcheck.data import Array, Indices
from mixcheck.em import Binomial, Family, Gaussian, Poisson

from benchmarks.verdicts import Outcome, print_part

FEWEST_ROWS, MOST_ROWS, MOST_K = 300, 10_000, 8
OUTCOMES = ("one-population", "wrong-shape", "more-components")


class Shape(NamedTuple):
    """`rows` takes a generator, each row's group (0, 1 or 2), and the number of columns."""

    rows: Callable[[Generator, Indices, int], Array]
    family: Family
    columns: range


def _correlated_normal(rng: Generator, n: int, d: int) -> Array:
    correlation = rng.uniform(0, 0.7)
    return rng.multivariate_normal(np.zeros(d), correlation + (1 - correlation) * np.eye(d), n)


def _apart(rng: Generator, group: Indices) -> Array:
    """(rows, 1): in SDs, on the scale where a group is symmetric."""
    return rng.uniform(3.5, 6) * group[:, None]


def lognormal(rng: Generator, group: Indices, d: int) -> Array:
    z = _correlated_normal(rng, len(group), d) + _apart(rng, group)
    return np.exp(rng.uniform(0.3, 1, d) * z + rng.normal(0, 2, d))


def gamma(rng: Generator, group: Indices, d: int) -> Array:
    shape, z = 2 ** rng.uniform(0, 3, d), _correlated_normal(rng, len(group), d)
    return stats.gamma.ppf(stats.norm.cdf(z), shape) * np.exp(_apart(rng, group) / np.sqrt(shape))


def student_t(rng: Generator, group: Indices, d: int) -> Array:
    """Half of the time each column has tails of its own, as no multivariate t does."""
    df, n = rng.uniform(2.5, 8), len(group)
    stretch = np.sqrt(df / rng.chisquare(df, (n, rng.choice([1, d]))))
    return _correlated_normal(rng, n, d) * stretch + _apart(rng, group) * np.sqrt(df / (df - 2))


def negative_binomial(rng: Generator, group: Indices, d: int) -> Array:
    mean, dispersion = 2 ** rng.uniform(1, 5), 10 ** rng.uniform(-1, 0)
    means = mean * np.exp(_apart(rng, group) * np.sqrt(dispersion + 1 / mean))
    return rng.poisson(rng.gamma(1 / dispersion, dispersion * means))


def beta_binomial(rng: Generator, group: Indices, d: int) -> Array:
    """Groups need more trials and less dispersion, to be apart at all."""
    trials, dispersion = rng.integers(10, 60), 10 ** rng.uniform(-1.5, -0.5)
    p = np.full(len(group), rng.uniform(0.15, 0.85))
    if group.any():
        trials, dispersion = 2 * trials, dispersion / 3
        p = expit(rng.uniform(3.5, 5) * (group / group.max() - 0.5))
    total = 1 / dispersion - 1
    heads = rng.binomial(trials, rng.beta(p * total, (1 - p) * total))
    return np.c_[heads, np.full(len(group), trials)]


ONE, SEVERAL = range(1, 2), range(2, 5)
SHAPES = (
    *(Shape(rows, Gaussian(), d) for rows in (lognormal, gamma, student_t) for d in (ONE, SEVERAL)),
    Shape(negative_binomial, Poisson(), ONE),
    Shape(beta_binomial, Binomial(), ONE),
)


def judge(seed: int, number: int, has_groups: bool) -> Outcome:
    """At the K that BIC prefers, and only if that is above 1. Half of the groups get their own."""
    rng = np.random.default_rng([seed, number, has_groups, *b"populations"])
    turn, kind = divmod(number, len(SHAPES))
    shape, k = SHAPES[kind], 1
    while k == 1:
        n = round(np.exp(rng.uniform(np.log(FEWEST_ROWS), np.log(MOST_ROWS))))
        groups, d = rng.integers(2, 4) if has_groups else 1, rng.choice(shape.columns)
        rows = shape.rows(rng, rng.choice(groups, n, p=rng.dirichlet(np.full(groups, 8))), d)
        own = select(rows, shape.family, [groups] if has_groups and turn % 2 else MOST_K).best
        k = own.k

    rivals = [*map(Rival, larger_models(own)), *other_shapes(own)]
    findings = Contest(own, rivals, smaller_model(own)).findings  # any one bars agreement
    outcome = findings[0].code if findings else "no rival"
    if not (findings or has_groups):
        outcome = compare(rows, shape.family, k).verdict
    name = shape.rows.__name__.replace("_", " ") + (", several columns" if d > 1 else "")
    case = f"{number}: {groups} as K={k}, {d} columns, n={n}"
    return Outcome(name, outcome, case, findings[0].message if findings else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--problems", type=int, default=400, help="in each part")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    with open_pool() as pool:
        for title, has_groups in (("One population", False), ("Real groups", True)):
            tasks = [(given.seed, number, has_groups) for number in range(given.problems)]
            outcomes = list(run_all(pool, judge, tasks))
            is_miss = "one-population".__eq__ if has_groups else "one-population".__ne__
            print_part(title, outcomes, OUTCOMES, is_miss)


if __name__ == "__main__":
    main()
