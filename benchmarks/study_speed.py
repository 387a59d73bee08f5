"""A study's replicates a minute, against a plain loop over `pm.sample` and with a second worker.

    python -m benchmarks.study_speed [--replicates N] [--loop N]

Both sides sample the same data sets under the same prior, with the same chains, tuning and draws.
A study is timed as a whole process, with its start-up, EM, verdicts and report. The loop is timed
on sampling alone, after one untimed turn.
"""

import argparse
import json
import logging
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from mixcheck.compare.studies.spec import read_spec
from mixcheck.data import Array

SAMPLER = {"chains": 4, "tune": 300, "draws": 1000, "target_accept": 0.85}
SPEC = {
    "family": "binomial",
    "n": 300,
    "trials": 20,
    "truth": {"weight": [0.4, 0.6], "p": [0.3, 0.7]},
    "sampler": SAMPLER,
}
RUN_STUDY = """
import json, sys
from mixcheck.compare import study
result = study(json.loads(sys.argv[1]), sys.argv[2], workers=int(sys.argv[3]))
sys.exit(result.headline if result.verdicts["failed"].any() else 0)
"""


def study_rate(replicates: int, workers: int) -> float:
    spec = json.dumps(SPEC | {"replicates": replicates})
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", RUN_STUDY, spec, folder, str(workers)]
        began = perf_counter()
        subprocess.run(command, check=True)
        return 60 * replicates / (perf_counter() - began)


def sample_by_hand(values: Array, cores: int) -> None:
    import pymc as pm

    successes, trials = values.T.astype(int)
    with pm.Model():
        weight = pm.Dirichlet("weight", np.ones(2))
        p = pm.Beta("p", 1, 1, shape=2)
        coins = pm.Binomial.dist(n=trials[0], p=p)
        pm.Mixture("successes", w=weight, comp_dists=coins, observed=successes)
        pm.sample(
            nuts_sampler="nutpie",
            cores=cores,
            random_seed=0,
            progressbar=False,
            compute_convergence_checks=False,
            **SAMPLER,
        )


def loop_rate(replicates: int, cores: int) -> float:
    [cell] = read_spec(SPEC | {"replicates": replicates}).cells
    first, *rest = (cell.draw(cell.seed_of(i))[0].data.values for i in range(replicates + 1))
    sample_by_hand(first, cores)
    began = perf_counter()
    for values in rest:
        sample_by_hand(values, cores)
    return 60 * replicates / (perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replicates", type=int, default=400, help="in each study")
    parser.add_argument("--loop", type=int, default=10, help="replicates in each plain loop")
    arguments = parser.parse_args()
    logging.disable(logging.INFO)

    study_rate(1, 1)  # compiles, if this machine hasn't yet
    studies = {cores: study_rate(arguments.replicates, cores) for cores in (1, 2)}
    print("| Cores | Study, replicates a minute | Plain loop, replicates a minute | Ratio |")
    print("|---|---|---|---|")
    for cores, ours in studies.items():
        plain = loop_rate(arguments.loop, cores)
        print(f"| {cores} | {ours:.0f} | {plain:.1f} | {ours / plain:.1f}× |")
    print(f"\nTwo workers against one: {studies[2] / studies[1]:.2f}×")


if __name__ == "__main__":
    main()
