"""Every feature's time and memory at n and at 10 n rows: python -m benchmarks.features

In Python, memory is what the call adds at its peak. On the command line it is the whole process's.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from mixcheck.compare import compare, predict, select
from mixcheck.compare.draws.relabel import relabel
from mixcheck.compare.rivals.fitting import other_shapes
from mixcheck.data import observe
from mixcheck.data.progress import silence
from mixcheck.em import Categorical, Gaussian, Mixed, Mixture, bootstrap, fit
from mixcheck.em.families.gaussian.structures import COVARIANCES
from mixcheck.em.inference.information import standard_errors
from mixcheck.em.search.coreset import Coreset
from mixcheck.models import prior_for
from mixcheck.models.loo import loo
from mixcheck.models.posterior import Posterior
from mixcheck.models.samplers.fast.sampler import draw_fast
from mixcheck.report import render

from benchmarks.printing import duration, megabytes, print_cells, print_header, print_machine
from benchmarks.timing.measuring import MIXCHECK, Measured, best_of, run_process, with_peak
from benchmarks.timing.samples import (
    SEPARATED,
    Sample,
    answers,
    coins,
    events,
    gaussians,
    heavy_tails,
    wide_coins,
    wide_events,
)

WARM_UP_ROWS = 500
QUICK_SECONDS = 0.3  # a quicker call is repeated, and the best time counts
LEAST_MEMORY = 1e6  # below it, growth is the allocator's noise
REPLICATES = 50
MISSING_SHARE = 0.1

type Results = Iterator[tuple[str, Measured[Any]]]


def _call[T](work: Callable[[], T]) -> Measured[T]:
    first = with_peak(work)
    if first.seconds > QUICK_SECONDS:
        return first
    return first._replace(seconds=min(first.seconds, best_of(work, 2).seconds))


def other_models(rows: int) -> dict[str, Sample]:
    """Beside plain Gaussians."""
    normal = gaussians(rows, d=4, gap=SEPARATED)
    is_missing = np.random.default_rng(0).random(normal.values.shape) < MISSING_SHARE
    items = answers(rows)
    both = Mixed({Gaussian(): ["x0", "x1", "x2", "x3"], Categorical(): ["x4", "x5"]})
    beside = np.c_[normal.values, items.values[:, :2]]
    return {
        "VVE in 4 columns": normal._replace(family=Gaussian("VVE")),
        "4 columns with gaps": normal._replace(values=np.where(is_missing, np.nan, normal.values)),
        "Student t": heavy_tails(rows, gap=SEPARATED),
        "negative binomial": wide_events(rows),
        "beta-binomial": wide_coins(rows),
        "12 items": items,
        "4 columns and 2 items": normal._replace(values=beside, family=both),
    }


def fitting(rows: int, folder: Path) -> Results:
    data = gaussians(rows)
    yield "Read a CSV file", _call(partial(observe, data.write(folder / "rows.csv")))
    for name in COVARIANCES:
        yield f"Fit, Gaussian {name}", _call(partial(fit, data.values, Gaussian(name), data.k))
    for counts in (coins(rows), events(rows)):
        yield f"Fit, {counts.family.name}", _call(partial(fit, *counts.model))
    for name, other in other_models(rows).items():
        yield f"Fit, {name}", _call(partial(fit, *other.model))
    result = fit(data.values, data.family, data.k)
    yield "Standard errors", _call(partial(standard_errors, result.mixture, result.theta))
    yield "`predict` from a fit", _call(partial(predict, result, data.values))


def checking(rows: int, folder: Path) -> Results:
    data = gaussians(rows)
    model = data.model
    yield f"Bootstrap, {REPLICATES} replicates", _call(partial(bootstrap, fit(*model), REPLICATES))
    yield "`select`, K=1 to 6", _call(partial(select, data.values, data.family))
    every_structure = partial(select, data.values, data.family, covariance="all")
    yield "The same over 14 structures", _call(every_structure)
    yield "Rivals of other shapes", _call(partial(other_shapes, fit(*model)))

    mixture = Mixture.of(*model)
    posterior = Posterior(mixture, prior_for(data.family, None), seed=0)
    main = posterior.modes[0].top.theta
    yield "Mode search", _call(lambda: replace(posterior).modes)
    yield "Sampling", (draws := _call(partial(draw_fast, posterior)))
    theta = draws.value.theta
    yield "Relabelling", _call(lambda: relabel(Coreset.around(mixture, main), theta, main))

    yield "`compare`", (check := _call(partial(compare, *model)))
    yield "LOO", _call(partial(loo, mixture, check.value.idata))
    yield "`predict` from a comparison", _call(partial(predict, check.value, data.values))
    yield "The report", _call(partial(render, check.value))
    for name, other in other_models(rows).items():
        yield f"`compare`, {name}", _call(partial(compare, *other.model))


def command_line(rows: int, folder: Path) -> Results:
    data = gaussians(rows)
    file = data.write(folder / "rows.csv")
    commands = {
        "fit": (file, *data.options, "--out", folder / "fit"),
        "compare": (file, *data.options, "--out", folder / "compare"),
        "select": (file, "--family", data.family.name, "-k", "1-6", "--out", folder / "select"),
        "predict": (folder / "compare", file),
    }
    for name, arguments in commands.items():
        yield f"`mixcheck {name}`", run_process(MIXCHECK, name, *arguments)
    out = ("--out", folder / "other")
    yield "`mixcheck compare` with no K", run_process(MIXCHECK, "compare", file, *out)
    for name, other in other_models(rows).items():
        arguments = (other.write(file), *other.options, *out)
        yield f"`mixcheck compare`, {name}", run_process(MIXCHECK, "compare", *arguments)


# Each group with its n. The command line comes last, when the others have filled the caches.
GROUPS = {fitting: 100_000, checking: 5000, command_line: 5000}


def _print_growth(name: str, rows: int, small: Measured[Any], large: Measured[Any]) -> None:
    print_cells(
        name,
        f"{rows:,}",
        duration(small.seconds),
        duration(large.seconds),
        f"{large.seconds / small.seconds:.1f}×",
        megabytes(small.peak),
        megabytes(large.peak),
        f"{large.peak / small.peak:.1f}×" if small.peak >= LEAST_MEMORY else "–",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of every n: try 0.1 for a look")
    scale = parser.parse_args().scale

    print_header("Feature", "n", "Time", "at 10 n", "Growth", "Memory", "at 10 n", "Growth")
    with silence(), TemporaryDirectory() as one, TemporaryDirectory() as other:
        for group, usual in GROUPS.items():
            if group is not command_line:
                list(group(WARM_UP_ROWS, Path(one)))  # imports and compiles
            rows = round(usual * scale)
            pairs = zip(group(rows, Path(one)), group(10 * rows, Path(other)), strict=True)
            for (name, small), (_, large) in pairs:
                _print_growth(name, rows, small, large)
    print_machine()


if __name__ == "__main__":
    main()
