"""`select --covariance all` beside Mclust at its defaults, on real data.

python -m benchmarks.structures [NAME ...]

The data come from R, as in `real_data`. Those in TUNING set the grid's numbers, and run by name.
"""

import argparse

from mixcheck.compare import select
from mixcheck.data import silence
from mixcheck.em import Gaussian

from benchmarks.real_data import CASES, FULL, Case, complete_rows
from benchmarks.timing.measuring import best_of
from benchmarks.timing.r_peers import run_r
from benchmarks.timing.select_rows import SAME_BIC
from benchmarks.verdicts import print_table


def _case(package: str, data: str, columns: str) -> Case:
    return Case(package, data, columns, FULL, 1)


TUNING = {
    "crabs": _case("MASS", "crabs", "FL, RW, CL, CW, BD"),
    "diabetes": _case("mclust", "diabetes", "glucose, insulin, sspg"),
    "iris": _case("datasets", "iris", "as.matrix(iris[1:4])"),
    "faithful": _case("datasets", "faithful", "eruptions, waiting"),
}
OTHERS = {
    "banknote": _case("mclust", "banknote", "as.matrix(banknote[-1])"),
    "thyroid": _case("mclust", "thyroid", "as.matrix(thyroid[-1])"),
    "quakes": _case("datasets", "quakes", "lat, long, depth"),
    **{
        name: case
        for name, case in CASES.items()
        if isinstance(case.family, Gaussian) and "," in case.columns
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="by default, all but TUNING")
    rows, gains = [], []
    for name in parser.parse_args().names or OTHERS:
        values = complete_rows((TUNING | OTHERS)[name])
        with silence():
            ours = best_of(lambda: select(values, Gaussian(), 9, covariance="all").best, 2)  # noqa: B023
        theirs, best = run_r("mclust", values, peer="Mclust"), ours.value
        gains.append(theirs.value["bic"] - best.bic)
        size = f"{len(values):,} × {values.shape[1]}"
        mine = f"{best.family.covariance.code}, {best.k}", f"{best.bic:,.1f}"
        peer = f"{theirs.value['model']}, {theirs.value['k']}", f"{theirs.value['bic']:,.1f}"
        peer += (f"{theirs.value['smallest']:.0f}",)
        speed = f"{theirs.seconds / ours.seconds:.2g}"
        rows.append([name, size, *mine, *peer, f"{gains[-1]:z,.1f}", speed])
    models = "Ours", "BIC", "mclust's", "BIC", "Rows in its least component"
    print_table(["Data", "Size", *models, "We gain", "Times faster"], rows)
    better, worse = sum(g > SAME_BIC for g in gains), sum(g < -SAME_BIC for g in gains)
    print(f"Of {len(gains)}, our BIC is better in {better} and worse in {worse}.")


if __name__ == "__main__":
    main()
