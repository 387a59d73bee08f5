"""The verdict's error rates, on problems drawn at random.

python -m benchmarks.verdicts [--part PART] [--problems N] [--seed S] [--missing SHARE] [--set SET]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mixcheck.compare.baseline import Baseline
from mixcheck.compare.checking import check
from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.compare.studies.workers import open_pool, run_all
from mixcheck.compare.verdict import VERDICTS
from mixcheck.data import bag_of_coins
from mixcheck.em import Binomial, Fit, Mixture
from mixcheck.em.fitting import fit_mixture
from mixcheck.models import prior_for
from mixcheck.models.posterior import Posterior

from benchmarks.problems.missing_cells import with_missing
from benchmarks.problems.planted_faults import planted
from benchmarks.problems.sound_problems import (
    KINDS,
    KINDS_WITH_ITEMS,
    OTHER_STRUCTURES,
    WIDER_KINDS,
    varied_problem,
    well_posed_cell,
)
from benchmarks.problems.wrong_models import (
    WRONG_AND_WIDER,
    WRONG_MODELS,
    WRONG_STRUCTURES,
    WRONG_WITH_ITEMS,
    wrong_model,
)

PARTS = ("faults", "sound", "wrong", "coins")


class ProblemSet(NamedTuple):
    kinds: Sequence[str]  # of sound problems
    wrong_models: Sequence[Callable]


SETS = {
    "numbers": ProblemSet(KINDS, WRONG_MODELS),
    "items": ProblemSet(KINDS_WITH_ITEMS, WRONG_WITH_ITEMS),
    "wider": ProblemSet(WIDER_KINDS, WRONG_AND_WIDER),
    "structures": ProblemSet(OTHER_STRUCTURES, WRONG_STRUCTURES),
}


class Outcome(NamedTuple):
    group: str
    verdict: str
    case: str  # enough to find it again
    findings: str


def _baseline(mixture: Mixture, rng: np.random.Generator) -> Baseline:
    return Baseline.of(Posterior(mixture, prior_for(mixture.family), int(rng.integers(2**32))))


def _with_missing(mixture: Mixture, share: float, rng: np.random.Generator) -> Mixture:
    values = with_missing(mixture.data.values, mixture.family, share, rng)
    return Mixture.of(values, mixture.family, mixture.k)


def _outcome(group: str, number: int, baseline: Baseline, estimate: Fit | None = None) -> Outcome:
    mixture, checked = baseline.own.mixture, check(baseline, estimate)
    model = mixture.family.label
    case = f"{number}: {model}, K={mixture.k}, {mixture.d} columns, n={mixture.data.n_obs}"
    return Outcome(group, checked.verdict, case, ", ".join(code for code, _ in checked.findings))


def judge_with_faults(seed: int, number: int, missing: float, among: ProblemSet) -> list[Outcome]:
    """The verdict on our own fit of a well-posed problem, and then on each fault planted in it."""
    rng, kind = np.random.default_rng([seed, number]), among.kinds[number % len(among.kinds)]
    cell = well_posed_cell(rng, kind)
    mixture, _ = cell.draw(int(rng.integers(2**32)))
    mixture = _with_missing(mixture, missing, rng)
    baseline, oracle = (
        _baseline(mixture, rng),
        fit_mixture(mixture, mixture.unconstrain(cell.parameters)),
    )
    estimates = [(kind, None), *planted(oracle, rng)]
    return [_outcome(name, number, baseline, estimate) for name, estimate in estimates]


def judge_sound(seed: int, number: int, missing: float, among: ProblemSet) -> Outcome:
    rng = np.random.default_rng([seed, number, *b"sound"])
    turn, kind = divmod(number, len(among.kinds))
    mixture, group = varied_problem(rng, among.kinds[kind], overlapping=turn % 2 == 1)
    return _outcome(group, number, _baseline(_with_missing(mixture, missing, rng), rng))


def judge_wrong(seed: int, number: int, missing: float, among: ProblemSet) -> Outcome:
    rng = np.random.default_rng([seed, number, *b"wrong"])
    make = among.wrong_models[number % len(among.wrong_models)]
    mixture = _with_missing(wrong_model(make, rng), missing, rng)
    return _outcome(make.__name__.replace("_", " "), number, _baseline(mixture, rng))


def _health(sampled: SampledPosterior) -> str:
    if sampled.health.faults:
        return "unhealthy"
    return "healthy at once" if sampled.rounds == 1 else "healthy after more draws"


def sample_bag(seed: int) -> Outcome:
    bag = bag_of_coins(seed)
    mixture = Mixture.of(bag.observations, Binomial(), len(bag.truth["p"]))
    sampled = sample_until_healthy(Posterior(mixture, prior_for(mixture.family), 0))
    gap = np.diff(bag.truth["p"]).min()
    group = "two coins within 0.05" if gap < 0.05 else "coins further apart"
    case = f"bag {seed}: p = {bag.truth['p'].round(3).tolist()}"
    return Outcome(group, _health(sampled), case, " and ".join(sampled.health.faults))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    for row in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)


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
    parser.add_argument("--part", choices=PARTS, action="append", help="by default, all")
    parser.add_argument("--problems", type=int, default=216, help="in each part")
    parser.add_argument("--bags", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--missing", type=float, default=0.0, help="the share of cells")
    parser.add_argument("--set", choices=SETS, default="numbers", help="the families")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--scheduler")
    given = parser.parse_args()
    parts = given.part or PARTS
    tasks = [
        (given.seed, number, given.missing, SETS[given.set]) for number in range(given.problems)
    ]

    with open_pool(given.workers, given.scheduler) as pool:
        if "faults" in parts:
            judged = list(run_all(pool, judge_with_faults, tasks))
            own = [outcomes[0] for outcomes in judged]
            print_part("Well-posed problems", own, VERDICTS, lambda verdict: verdict != "agree")
            faults = [outcome for outcomes in judged for outcome in outcomes[1:]]
            print_part("Planted faults", faults, VERDICTS, lambda verdict: verdict == "agree")
        if "sound" in parts:
            sound = list(run_all(pool, judge_sound, tasks))
            print_part("Sound problems", sound, VERDICTS, lambda verdict: verdict != "agree")
        if "wrong" in parts:
            wrong = list(run_all(pool, judge_wrong, tasks))
            print_part("Wrong models", wrong, VERDICTS, lambda verdict: verdict != "misfit")
        if "coins" in parts:
            seeds = [(given.seed * given.bags + number,) for number in range(given.bags)]
            states = ["healthy at once", "healthy after more draws", "unhealthy"]
            bags = list(run_all(pool, sample_bag, seeds))
            print_part("Bags of coins", bags, states, lambda state: state == "unhealthy")


if __name__ == "__main__":
    main()
