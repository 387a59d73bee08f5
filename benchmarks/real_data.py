"""Is the verdict the same from seed to seed on real data, and is the fit the best one known?

    python -m benchmarks.real_data [--seeds N] [NAME ...]

The data come from R: `apt install r-cran-mclust r-cran-mass r-cran-flexmix r-cran-mixtools
r-cran-palmerpenguins r-cran-mlbench`, and conda-forge's r-polca.
None of them played a part in setting a threshold.
"""

import argparse
import subprocess
import warnings
from collections import Counter
from io import StringIO
from typing import NamedTuple

import numpy as np
from sklearn.mixture import GaussianMixture

from mixcheck.compare.baseline import Baseline
from mixcheck.compare.checking import check
from mixcheck.compare.studies.workers import open_pool, run_all
from mixcheck.data import Array
from mixcheck.em import Binomial, Categorical, Family, Gaussian, Mixed, Mixture, Poisson
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.fitting import fit_mixture, improved
from mixcheck.models import prior_for
from mixcheck.models.posterior import Posterior

from benchmarks.verdicts import print_table

NEAR = 1.0  # in log-likelihood, or in a mode's log mass
# What else is tried, to know the best optimum.
MORE_SEARCHES, PLAIN_STARTS, PEER_STARTS = 20, 2000, 50
OTHER_SEEDS = 1000


class Case(NamedTuple):
    package: str
    data: str
    columns: str  # an expression in R
    family: Family
    k: int


FULL, COUNTS, COINS = Gaussian(), Poisson(), Binomial()
PENGUIN = "bill_length_mm, bill_depth_mm, flipper_length_mm, body_mass_g"
WITH_ISLAND = Mixed({FULL: range(4), Categorical(): [4]})
WITH_HABITS = Mixed({FULL: [0, 1], Categorical(): [2, 3, 4]})
WITH_FAMILY = Mixed({COUNTS: [0, 1], Categorical(): [2, 3]})
CASES = {
    "penguins": Case("palmerpenguins", "penguins", PENGUIN, FULL, 3),
    "wdbc": Case("mclust", "wdbc", "Texture_mean, Area_extreme, Smoothness_extreme", FULL, 2),
    "GvHD.pos": Case("mclust", "GvHD", "as.matrix(GvHD.pos)", FULL, 5),
    "EuroUnemployment": Case("mclust", "EuroUnemployment", "TUR, YUR, LUR", FULL, 2),
    "cats": Case("MASS", "cats", "Bwt, Hwt", FULL, 2),
    "Pima.tr": Case("MASS", "Pima.tr", "glu, bp, bmi", FULL, 2),
    "nlschools": Case("MASS", "nlschools", "lang, IQ", FULL, 2),
    "michelson": Case("MASS", "michelson", "Speed", FULL, 1),
    "chem": Case("MASS", "chem", "chem", FULL, 1),
    "birthwt": Case("MASS", "birthwt", "bwt", FULL, 1),
    "Boston": Case("MASS", "Boston", "rm, lstat, medv", FULL, 3),
    "fgl": Case("MASS", "fgl", "RI, Na, Al, Ca", FULL, 3),
    "survey": Case("MASS", "survey", "Wr.Hnd, Height", Gaussian("tied"), 2),
    "whiteside": Case("MASS", "whiteside", "Temp, Gas", FULL, 2),
    "epil": Case("MASS", "epil", "y", COUNTS, 3),
    "bioChemists": Case("flexmix", "bioChemists", "art", COUNTS, 3),
    "dmft": Case("flexmix", "dmft", "End", COUNTS, 2),
    "fabricfault": Case("flexmix", "fabricfault", "Faults", COUNTS, 2),
    "Mehta": Case("flexmix", "Mehta", "Response, Total", COINS, 3),
    "NOdata": Case("mixtools", "NOdata", "NO, Equivalence", FULL, 2),
    "tonedata": Case("mixtools", "tonedata", "stretchratio, tuned", FULL, 2),
    "precip": Case("datasets", "precip", "precip", FULL, 2),
    "InsectSprays": Case("datasets", "InsectSprays", "count", COUNTS, 2),
    "warpbreaks": Case("datasets", "warpbreaks", "breaks", COUNTS, 2),
    "USArrests": Case("datasets", "USArrests", "Murder, Assault, Rape", Gaussian("diag"), 2),
    "swiss": Case("datasets", "swiss", "as.matrix(swiss)", Gaussian("tied"), 3),
    "values": Case("poLCA", "values", "A, B, C, D", Categorical(), 2),
    "cheating": Case("poLCA", "cheating", "LIEEXAM, LIEPAPER, FRAUD, COPYEXAM", Categorical(), 2),
    "election": Case("poLCA", "election", "data.matrix(election[1:6])", Categorical(), 3),
    "Zoo": Case("mlbench", "Zoo", "data.matrix(Zoo[1:16])", Categorical(), 4),
    "BreastCancer": Case("mlbench", "BreastCancer", "data.matrix(table[2:10])", Categorical(), 2),
    "penguins-island": Case("palmerpenguins", "penguins", f"{PENGUIN}, island", WITH_ISLAND, 3),
    "survey-habits": Case("MASS", "survey", "Wr.Hnd, Height, Sex, Exer, Smoke", WITH_HABITS, 2),
    "bioChemists-family": Case("flexmix", "bioChemists", "art, kid5, fem, mar", WITH_FAMILY, 2),
}


class Run(NamedTuple):
    name: str
    verdict: str
    findings: tuple[str, ...]
    log_likelihood: float
    log_mass: float  # of the heaviest peak

    @property
    def unsettled(self) -> bool:
        return "unsettled-search" in self.findings


def complete_rows(case: Case) -> Array:
    script = (
        f"data({case.data}, package='{case.package}');"
        f"table <- get0('{case.data}'); if (!is.data.frame(table)) table <- list();"
        f"write.table(na.omit(with(table, cbind({case.columns}))), row.names=F, col.names=F)"
    )
    output = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, check=True)
    return np.loadtxt(StringIO(output.stdout), ndmin=2)


def run(name: str, mixture: Mixture, seed: int) -> Run:
    baseline = Baseline.of(Posterior(mixture, prior_for(mixture.family), seed))
    checked, heaviest = check(baseline), max(mode.top.log_mass for mode in baseline.posterior.modes)
    findings = tuple(code for code, _ in checked.findings)
    return Run(name, checked.verdict, findings, checked.em.log_likelihood, heaviest)


def best_known(name: str, mixture: Mixture) -> tuple[str, float]:
    """From more searches, from many plain starts, and from where scikit-learn's starts end."""
    fits = [fit_mixture(mixture, seed=OTHER_SEEDS + seed) for seed in range(MORE_SEARCHES)]
    fits.append(fit_mixture(mixture, starts=PLAIN_STARTS))
    best = max(fits, key=lambda fit: (not fit.degenerate, fit.log_likelihood))
    if isinstance(mixture.family, Gaussian):
        best = improved(best, [_peer_end(mixture, seed) for seed in range(PEER_STARTS)])
    return name, best.log_likelihood


def _peer_end(mixture: Mixture, seed: int) -> Unconstrained:
    peer = GaussianMixture(
        mixture.k,
        covariance_type=mixture.family.options["covariance"],
        init_params=("kmeans", "random_from_data")[seed % 2],
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore"):
        return mixture.unconstrain(mixture.family.from_estimator(peer.fit(mixture.data.values)))


def print_results(mixtures: dict[str, Mixture], runs: list[Run], known: dict[str, float]) -> None:
    rows, totals = [], Counter[str]()
    for name, mixture in mixtures.items():
        own = [run for run in runs if run.name == name]
        best = max(known[name], *(run.log_likelihood for run in own))
        heaviest = max(run.log_mass for run in own)
        verdict, usual = Counter(run.verdict for run in own).most_common(1)[0]
        codes = Counter(code for run in own for code in run.findings)
        counts = {
            "usual verdict": usual,
            "best optimum": sum(run.log_likelihood > best - NEAR for run in own),
            "best optimum or unsettled": sum(
                run.log_likelihood > best - NEAR or run.unsettled for run in own
            ),
            "main mode": sum(run.log_mass > heaviest - NEAR for run in own),
            "unsettled": sum(run.unsettled for run in own),
            "disagree": sum(run.verdict == "disagree" for run in own),
        }
        totals.update(counts)
        model = mixture.family.label
        findings = ", ".join(code for code in codes if codes[code] > len(own) / 2)
        described = [name, f"{mixture.data.n_obs:,} × {mixture.d}", f"{model}, {mixture.k}"]
        rows.append([*described, f"{best:,.2f}", verdict, findings, *counts.values()])
    headings = ["Data", "Size", "Model, K", "Best known", "Verdict", "Usual findings", *totals]
    print_table(headings, [*rows, [f"All {len(runs)} runs", *[""] * 5, *totals.values()]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all")
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    cases = {name: CASES[name] for name in given.names or CASES}
    mixtures = {
        n: Mixture.of(complete_rows(case), case.family, case.k) for n, case in cases.items()
    }
    tasks = [(*named, seed) for named in mixtures.items() for seed in range(given.seeds)]
    with open_pool() as pool:
        runs = list(run_all(pool, run, tasks))
        known = dict(run_all(pool, best_known, list(mixtures.items())))
    print_results(mixtures, runs, known)


if __name__ == "__main__":
    main()
