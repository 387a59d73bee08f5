"""The speed table's rows for whole processes, as a user waits for them."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from mixcheck.data import EXAMPLES, read_table, write_csv
from mixcheck.em import family_named

from benchmarks.lines import Check, Line, Means, equal_means, goal, race
from benchmarks.measuring import MIXCHECK, Measured, run_process
from benchmarks.printing import duration, megabytes
from benchmarks.samples import Sample

WARM_RUNS = 2


def _cold_then_warm(*command: object) -> tuple[Measured[str], Measured[str]]:
    """The first run fills empty caches of its own, and the later ones use them."""
    with TemporaryDirectory() as caches:
        environment = {
            "NUMBA_CACHE_DIR": f"{caches}/numba",
            "PYTENSOR_FLAGS": f"base_compiledir={caches}/pytensor",
        }
        cold, *warm = (run_process(*command, **environment) for _ in range(1 + WARM_RUNS))
    return cold, min(warm, key=lambda run: run.seconds)


def _means(summary: list[dict[str, float]], name: str) -> Means:
    table = pd.DataFrame(summary)
    rows = table[table["parameter"].str.startswith(f"{name}[")]
    error = rows["sd"] / rows["ess_bulk"] ** 0.5
    return Means(rows["mean"].to_numpy(), error.to_numpy(), rows["r_hat"].max())


def whole_process(name: str, warm: float, cold: float) -> Iterator[Line]:
    example = EXAMPLES[name]
    with TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.csv"), Path(folder, "run")
        write_csv(read_table(name).frame, file)
        ours = _cold_then_warm(MIXCHECK, "compare", name, "--no-report", "--out", out)
        table = json.loads((out / "result.json").read_text())["table"]
        script = (sys.executable, "-m", "benchmarks.by_hand", file, example.family, example.k)
        theirs = _cold_then_warm(*script)
    our_means = _means(table, family_named(example.family).location)
    for caches, target, us, them in zip(("empty", "warm"), (cold, warm), ours, theirs, strict=True):
        work = f"`compare {name} --no-report`, {caches} caches"
        check = equal_means(our_means, _means(json.loads(them.value), "location"))
        yield race(work, us.seconds, "a script by hand", them.seconds, target, check)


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
        check=Check(verdict == "agree" and reported, verdict + ", but no report" * (not reported)),
    )
