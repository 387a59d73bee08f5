"""The speed table's rows for whole processes, as a user waits for them."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mixcheck.data import EXAMPLES, read_table, write_csv
from mixcheck.em import family_named

from benchmarks.printing import duration, megabytes
from benchmarks.timing.lines import Check, Line, Means, equal_means, goal, race, slowdown
from benchmarks.timing.measuring import MIXCHECK, Measured, run_process
from benchmarks.timing.samples import SEPARATED, Sample, gaussians

WARM_RUNS = 2


class Targets(NamedTuple):
    cold: float
    warm: float


class Runs(NamedTuple):
    cold: Measured[str]
    warm: Measured[str]


def _cold_then_warm(*command: object) -> Runs:
    """The first run fills empty caches of its own, and the later ones use them."""
    with TemporaryDirectory() as caches:
        environment = {
            "NUMBA_CACHE_DIR": f"{caches}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={caches}/pytensor",
        }
        cold, *warm = (run_process(*command, **environment) for _ in range(1 + WARM_RUNS))
    return Runs(cold, min(warm, key=lambda run: run.seconds))


def _means(summary: list[dict[str, float]], name: str) -> Means:
    table = pd.DataFrame(summary)
    rows = table[table["parameter"].str.startswith(f"{name}[")]
    error = rows["sd"] / rows["ess_bulk"] ** 0.5
    return Means(rows["mean"].to_numpy(), error.to_numpy(), rows["r_hat"].max())


def whole_process(name: str, targets: dict[str, Targets]) -> Iterator[Line]:
    """`targets` is by sampler, and the script by hand is timed once for them all."""
    example = EXAMPLES[name]
    with TemporaryDirectory() as folder:
        file = Path(folder, "rows.csv")
        write_csv(read_table(name).frame, file)
        script = (
            sys.executable,
            "-m",
            "benchmarks.timing.by_hand",
            file,
            example.family,
            example.k,
        )
        theirs = _cold_then_warm(*script)
        for sampler, target in targets.items():
            options = ("--sampler", sampler, "--no-report", "--out", Path(folder, sampler))
            ours = _cold_then_warm(MIXCHECK, "compare", name, *options, "--json")
            for caches, us, them, times in (
                ("empty", ours.cold, theirs.cold, target.cold),
                ("warm", ours.warm, theirs.warm, target.warm),
            ):
                work = f"`compare {name} --sampler {sampler} --no-report`, {caches} caches"
                location = family_named(example.family).location
                our_means = _means(json.loads(us.value)["table"], location)
                check = equal_means(our_means, _means(json.loads(them.value), "location"))
                yield race(work, us.seconds, "a script by hand", them.seconds, times, check)


def _warm_compare(*arguments: object) -> Measured[dict[str, Any]]:
    with TemporaryDirectory() as folder:
        command = (MIXCHECK, "compare", *arguments, "--no-report", "--out", folder, "--json")
        runs = [run_process(*command) for _ in range(1 + WARM_RUNS)]
    quickest = min(runs, key=lambda run: run.seconds)
    return Measured(json.loads(quickest.value), quickest.seconds)


def _healthy(result: dict[str, Any]) -> Check:
    sampler = result["posterior"]
    evidence = f"R-hat {sampler['max_r_hat']:.3f}, ESS {sampler['min_ess_bulk']:.0f}"
    return Check(sampler["healthy"], evidence)


def spare_component(name: str, most_times: float) -> Iterator[Line]:
    k = EXAMPLES[name].k
    spare, right = _warm_compare(name, "-k", k + 1), _warm_compare(name, "-k", k)
    work = f"`compare {name} -k {k + 1}`"
    yield slowdown(work, spare.seconds, f"K={k}", right.seconds, most_times, _healthy(spare.value))


def wide_compare(file: Path, k: int, most_times: float) -> Iterator[Line]:
    wide, plain = _warm_compare(file, "-k", k), _warm_compare("faithful")
    work = f"`compare {file.name} -k {k}`"
    yield slowdown(work, wide.seconds, "faithful", plain.seconds, most_times, _healthy(wide.value))


def one_cluster(rows: int, most_times: float) -> Iterator[Line]:
    """As K=3, against three clusters of as many rows."""
    three = gaussians(rows, gap=SEPARATED)
    one = three._replace(values=np.random.default_rng(0).normal(size=three.values.shape))
    with TemporaryDirectory() as folder:
        spare, right = (
            _warm_compare(data.write(Path(folder, "rows.csv")), *data.options)
            for data in (one, three)
        )
    verdict = spare.value["verdict"]
    work, check = f"`compare`, one cluster, {one.size}", Check(verdict == "inconclusive", verdict)
    yield slowdown(work, spare.seconds, "three clusters", right.seconds, most_times, check)


def large_compare(data: Sample, most_gigabytes: float) -> Iterator[Line]:
    """From a CSV file to the report, with warm caches."""
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.csv"), Path(folder, "run")
        command = (MIXCHECK, "compare", file, *data.options, "--out", out, "--json")
        data._replace(values=data.values[:1000]).write(file)
        run_process(*command)  # compiles
        data.write(file)
        run = run_process(*command)
        verdict, reported = json.loads(run.value)["verdict"], (out / "report.html").exists()
    yield Line(
        f"`compare` with its report, {data.size}",
        f"{megabytes(run.peak)} in {duration(run.seconds)}",
        "",
        target=goal(f"under {most_gigabytes:g} GB", run.peak < most_gigabytes * 1e9),
        check=Check(verdict == "agree" and reported, verdict if reported else "no report"),
    )
