"""mixcheck beside its peers, on the same data in one run: python -m benchmarks.speed [ROW ...]

The exit status is 1 if two answers differ. A missed target is only reported.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from mixcheck.data import observe, silence

from benchmarks.printing import print_cells, print_header, print_machine
from benchmarks.timing.em_rows import (
    class_fit,
    class_step,
    coin_fit,
    deaths,
    gaussian_fit,
    memory,
    predict_memory,
    step,
    step_with_gaps,
    watermelon,
)
from benchmarks.timing.lines import Line
from benchmarks.timing.process_rows import (
    Targets,
    large_compare,
    one_cluster,
    spare_component,
    whole_process,
    wide_compare,
)
from benchmarks.timing.r_peers import r_versions
from benchmarks.timing.sampler_rows import draws_of, gaussian_draws
from benchmarks.timing.samples import (
    SEPARATED,
    answers,
    coins,
    gaussians,
    heavy_tails,
    wide_coins,
    wide_events,
)
from benchmarks.timing.select_rows import FOUR, selection
from benchmarks.timing.wider_rows import overdispersed_fit, student_step

WINE = Path(__file__).parents[1] / "tests" / "real" / "wine.csv"


def table(scale: float = 1.0) -> dict[str, Callable[[], Iterator[Line]]]:
    """Each row with its size and its targets. A row prints a line for each peer."""

    def n(rows: int) -> int:
        return round(rows * scale)

    return {
        "step-2d": lambda: step(n(1_000_000), d=2, k=3, target=25),
        "step-10d": lambda: step(n(200_000), d=10, k=8, target=10),
        "step-50d": lambda: step(n(50_000), d=50, k=10, target=10),
        "step-missing": lambda: step_with_gaps(n(200_000), most_times=3),
        "step-classes": lambda: class_step(n(100_000), target=8),
        "step-student-t": lambda: student_step(n(200_000), target=10),
        "watermelon": lambda: watermelon(target=2),
        "fit-gaussian": lambda: gaussian_fit(n(1_000_000), target=2),
        "fit-coins": lambda: coin_fit(n(100_000), target=100),
        "fit-classes": lambda: class_fit(n(2000), target=5),
        "fit-wide-coins": lambda: overdispersed_fit(wide_coins(n(100_000)), target=10),
        "fit-wide-events": lambda: overdispersed_fit(wide_events(n(100_000)), target=10),
        "deaths": lambda: deaths(most_steps=100),
        "select-all": lambda: selection("5 columns, K=4", gaussians(n(5000), 5, 4).values, 2),
        "select-four": lambda: selection(
            "5 columns, K=4", gaussians(n(5000), 5, 4).values, 2, FOUR
        ),
        "select-wine": lambda: selection("wine", observe(WINE).values, 2),
        "draws-gaussian": lambda: gaussian_draws(n(3000), by_hand=8, bayesm=5),
        "draws-gaussian-large": lambda: gaussian_draws(n(30_000), by_hand=12, bayesm=7),
        "draws-coins": lambda: draws_of(coins(n(3000)), by_hand=6),
        "draws-coins-large": lambda: draws_of(coins(n(100_000)), by_hand=100),
        "draws-classes": lambda: draws_of(answers(n(3000)), by_hand=10),
        "draws-student-t": lambda: draws_of(heavy_tails(n(3000), gap=SEPARATED), by_hand=10),
        "draws-wide-coins": lambda: draws_of(wide_coins(n(3000)), by_hand=10),
        "draws-wide-events": lambda: draws_of(wide_events(n(3000)), by_hand=10),
        "process-faithful": lambda: whole_process(
            "faithful", {"fast": Targets(cold=3, warm=4), "pymc": Targets(cold=1, warm=1)}
        ),
        "process-coins": lambda: whole_process("coins", {"fast": Targets(cold=2, warm=3)}),
        "spare-faithful": lambda: spare_component("faithful", most_times=3),
        "spare-iris": lambda: spare_component("iris", most_times=3),
        "spare-large": lambda: one_cluster(n(100_000), most_times=5),
        "compare-wine": lambda: wide_compare(WINE, k=3, most_times=5),
        "memory": lambda: memory(n(10_000_000), most_times=3),
        "predict-memory": lambda: predict_memory(n(14_000_000), most_times=2),
        "compare-gaussian": lambda: large_compare(gaussians(n(100_000)), most_gigabytes=2),
        "compare-coins": lambda: large_compare(coins(n(1_000_000)), most_gigabytes=2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = list(table())
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(names)}")
    parser.add_argument("--scale", type=float, default=1, help="of the sizes: try 0.2 for a look")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.rows if name not in names]:
        parser.error(f"Unknown row {unknown[0]!r}: use {', '.join(names)}.")

    rows, answers_equal = table(arguments.scale), True
    print_header("Work", "mixcheck", "Peer", "Ratio", "Target", "Check")
    with silence():
        for name in arguments.rows or names:
            for line in rows[name]():
                print_cells(*(str(cell or "") for cell in line))
                answers_equal &= line.check is None or line.check.passed
    print_machine()
    print(r_versions())
    sys.exit(0 if answers_equal else 1)


if __name__ == "__main__":
    main()
