"""The verdict's error rates, on problems drawn at random.

    python -m benchmarks.verdicts [--part problems|faults|coins] [--problems N] [--seed S]

A problem is *well-posed* if, by its truth alone, each component expects at least 40 rows and 10 for
each of its parameters, and the true parameters give at least 90% of each component's rows back to
it. Faults are planted in the same problems, and confirmed against the *oracle*, which is EM started
at the truth. Neither rule looks at a posterior or a verdict.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from mixcheck.compare.checking import Judge
from mixcheck.compare.estimates import read_estimate
from mixcheck.compare.reference import Reference, sample_reference
from mixcheck.compare.study_replicate import Cell
from mixcheck.compare.study_workers import open_pool, run_all
from mixcheck.compare.verdict import VERDICTS
from mixcheck.data import Array, InputError, bag_of_coins
from mixcheck.em import Binomial, Fit, Gaussian, Mixture, Parameters, Poisson
from mixcheck.em.covariances import COVARIANCES
from mixcheck.em.fitting import fit_mixture
from mixcheck.models import prior_for
from mixcheck.models.posterior import Posterior

LEAST_ROWS, ROWS_A_PARAMETER, LEAST_RECALL = 40, 10, 0.9
LEAST_LOSS = 1.0  # how far a fault's log-likelihood is below the oracle's
TRIES = 20  # to plant each fault


class Outcome(NamedTuple):
    group: str
    verdict: str
    case: str  # enough to find it again
    findings: str


def random_cell(rng: Generator, k: int, kind: str) -> Cell:
    """A truth that may or may not be well-posed. `kind` is a family or a covariance structure."""
    family: Any
    truth, trials = {"weight": rng.dirichlet(np.full(k, 5))}, None
    if kind == "binomial":
        family, trials = Binomial(), int(10 ** rng.uniform(1, 2.3))
        truth["p"] = rng.uniform(0.03, 0.97, k)
    elif kind == "poisson":
        family, truth["rate"] = Poisson(), 10 ** rng.uniform(-0.3, 2.5, k)
    else:
        family, d = Gaussian(kind), int(rng.integers(1, 6))
        roots = rng.normal(size=(k, d, d + 3)) * 2 ** rng.uniform(-1, 1, (k, 1, 1))
        spread = (roots @ roots.mT / (d + 3))[: 1 if family.covariance.shared else k]
        covariance = np.broadcast_to(family.covariance.constrain(spread), (k, d, d))
        unit = np.ones(d) * 10 ** rng.uniform(-4, 4, 1 if family.covariance.isotropic else d)
        mean = rng.normal(size=(k, d)) * rng.uniform(1, 6) + rng.uniform(-100, 100, d)
        truth |= {"mean": mean * unit, "covariance": covariance * np.outer(unit, unit)}
    return Cell(kind, truth, 5000, family, prior_for(family), trials=trials)


def well_posed_cell(rng: Generator, kind: str) -> Cell:
    """With 2 to 5 components, and 1 to 8 times the fewest rows that the rule allows."""
    k = int(rng.integers(2, 6))
    while True:
        cell = random_cell(rng, k, kind)
        mixture, labels = cell.draw(int(rng.integers(2**32)))
        given = mixture.evaluate(mixture.to_table(cell.parameters))[0].argmax(axis=1)
        recall = np.bincount(labels, given == labels, k) / np.bincount(labels, minlength=k).clip(1)
        if recall.min() >= LEAST_RECALL:
            each = max(LEAST_ROWS, ROWS_A_PARAMETER * len(set(mixture.slots[0, :-1]) - {-1}))
            fewest = each / cell.parameters["weight"].min()
            return replace(cell, n=int(np.ceil(fewest * 2 ** rng.uniform(0, 3))))


def _bad_start(oracle: Fit, rng: Generator) -> Array:
    """Two components in one cluster, and so none in another."""
    twice, never = rng.choice(oracle.k, 2, replace=False)
    table = oracle.table.copy()
    table[never] = table[twice]
    return oracle.mixture.move(table, rng.normal(0, 0.1, oracle.n_parameters))


def wrong_optimum(oracle: Fit, rng: Generator) -> Parameters | None:
    """A converged, proper optimum below the oracle's."""
    end = fit_mixture(oracle.mixture, _bad_start(oracle, rng))
    lower = end.log_likelihood < oracle.log_likelihood - LEAST_LOSS
    return end.parameters if lower and end.converged and not end.degenerate else None


def early_stop(oracle: Fit, rng: Generator) -> Parameters | None:
    """The hardest to catch: the last plain step that is still a fault, on the way to the oracle."""
    run = fit_mixture(oracle.mixture, _bad_start(oracle, rng), max_iter=300, accelerate=False)
    short = np.flatnonzero(run.history < oracle.log_likelihood - LEAST_LOSS)
    arrives = abs(run.log_likelihood - oracle.log_likelihood) < 0.01
    return run.steps[short[-1]] if arrives and len(short) else None


def collapsed_component(oracle: Fit, rng: Generator) -> Parameters | None:
    """It holds under 2 rows: a spike on one row if it has its own covariance, else no weight."""
    mixture, lost = oracle.mixture, rng.integers(oracle.k)
    rest = fit_mixture(mixture.with_k(oracle.k - 1), np.delete(oracle.table, lost, axis=0))
    fault = {name: np.concatenate([v, v[:1]]) for name, v in rest.parameters.items()}
    fault["weight"][-1] = 1e-6
    if isinstance(mixture.family, Gaussian) and not mixture.family.covariance.shared:
        fault["weight"][-1], fault["mean"][-1] = (
            1 / oracle.data.n_obs,
            rng.choice(oracle.data.values),
        )
        fault["covariance"][-1] *= 1e-8
    fault["weight"] /= fault["weight"].sum()
    return fault if read_estimate(fault, mixture).responsibilities[:, -1].sum() < 2 else None


def moved_parameter(oracle: Fit, rng: Generator) -> Parameters | None:
    """One parameter, four of the oracle's standard errors away and still in its range."""
    mixture, fault = oracle.mixture, {name: v.copy() for name, v in oracle.parameters.items()}
    entries = [
        (name, tuple(i)) for name, free in mixture.entries.items() for i in np.argwhere(free)
    ]
    name, place = entries[rng.integers(len(entries))]
    values = fault[name]
    moved = values[place] + rng.choice([-4, 4]) * oracle.standard_errors[name][place]
    if name == "weight":
        values *= (1 - moved) / (1 - values[place])
        values[place] = moved
    else:  # with the entries that symmetry or the covariance structure ties to it
        values[np.isclose(values, values[place], rtol=1e-10, atol=0)] = moved
    try:
        loss = oracle.log_likelihood - read_estimate(fault, mixture).log_likelihood
    except InputError:
        return None
    return fault if loss > LEAST_LOSS else None


FAULTS = (wrong_optimum, early_stop, collapsed_component, moved_parameter)


def planted(oracle: Fit, rng: Generator) -> Iterator[tuple[str, Fit]]:
    """A fault of each kind that can be confirmed. Some problems have no wrong optimum."""
    for plant in FAULTS:
        if fault := next(filter(None, (plant(oracle, rng) for _ in range(TRIES))), None):
            yield plant.__name__.replace("_", " "), read_estimate(fault, oracle.mixture)


def judge_problem(seed: int, number: int, with_faults: bool) -> list[Outcome]:
    """The verdict on our own fit, and then on each planted fault."""
    rng = np.random.default_rng([seed, number])
    kinds = ["binomial", "poisson", *COVARIANCES]
    cell = well_posed_cell(rng, kinds[number % len(kinds)])
    own_seed = int(rng.integers(2**32))
    mixture, _ = cell.draw(own_seed)
    group = " ".join([cell.family.name, *cell.family.options.values()])
    case = f"problem {number}: {group}, K={cell.k}, {mixture.d} columns, n={cell.n}"
    try:
        judge = Judge(cell.reference(mixture, own_seed))
    except InputError as error:
        return [Outcome(group, "refused", case, str(error))]
    oracle = fit_mixture(mixture, mixture.to_table(cell.parameters))
    outcomes = []
    for name, estimate in [(group, None), *(planted(oracle, rng) if with_faults else ())]:
        check = judge.check(estimate)
        findings = ", ".join(code for code, _ in check.findings)
        outcomes.append(Outcome(name, check.verdict, case, findings))
    return outcomes


def _health(reference: Reference) -> str:
    if reference.health.faults:
        return "unhealthy"
    return "healthy at once" if reference.rounds == 1 else "healthy after more draws"


def sample_bag(seed: int) -> Outcome:
    bag = bag_of_coins(seed)
    mixture = Mixture.of(bag.observations, Binomial(), len(bag.truth["p"]))
    reference = sample_reference(Posterior(mixture, prior_for(mixture.family), 0))
    gap = np.diff(bag.truth["p"]).min()
    group = "two coins within 0.05" if gap < 0.05 else "coins further apart"
    case = f"bag {seed}: p = {bag.truth['p'].round(3).tolist()}"
    return Outcome(group, _health(reference), case, " and ".join(reference.health.faults))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print()


def print_part(
    title: str, outcomes: list[Outcome], verdicts: Sequence[str], is_miss: Callable[[str], bool]
) -> None:
    """The share of each verdict by group, and then each miss with its findings."""
    print(f"## {title}\n")
    columns = list(dict.fromkeys([*verdicts, *(outcome.verdict for outcome in outcomes)]))
    rows = []
    for group in [*sorted({outcome.group for outcome in outcomes}), "all"]:
        counts = Counter(o.verdict for o in outcomes if group in (o.group, "all"))
        shares = [
            f"{counts[name]} ({counts[name] / (counts.total() or 1):.1%})" for name in columns
        ]
        rows.append([group, counts.total(), *shares])
    print_table(["", "cases", *columns], rows)
    if misses := sorted(outcome for outcome in outcomes if is_miss(outcome.verdict)):
        print_table(["", "outcome", "case", "findings"], misses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parts = ["problems", "faults", "coins"]
    parser.add_argument("--part", choices=parts, action="append", help="by default, all")
    parser.add_argument("--problems", type=int, default=210)
    parser.add_argument("--bags", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    given = parser.parse_args()
    parts = given.part or parts

    with open_pool(given.workers, given.scheduler) as pool:
        if {"problems", "faults"} & set(parts):
            tasks = [(given.seed, number, "faults" in parts) for number in range(given.problems)]
            judged = list(run_all(pool, judge_problem, tasks))
        if "problems" in parts:
            own = [outcomes[0] for outcomes in judged]
            print_part("Well-posed problems", own, VERDICTS, lambda verdict: verdict != "agree")
        if "faults" in parts:
            faults = [outcome for outcomes in judged for outcome in outcomes[1:]]
            print_part("Planted faults", faults, VERDICTS, lambda verdict: verdict == "agree")
        if "coins" in parts:
            seeds = [(given.seed * given.bags + number,) for number in range(given.bags)]
            states = ["healthy at once", "healthy after more draws", "unhealthy"]
            bags = list(run_all(pool, sample_bag, seeds))
            print_part("Bags of coins", bags, states, lambda state: state == "unhealthy")


if __name__ == "__main__":
    main()
