"""The `demo` command."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from mixcheck.cli.delivery import check_out, deliver
from mixcheck.cli.options import NoReport, Running, Seed


def demo(
    out: Annotated[
        Path | None, Option(help="Save in DIR/coins and DIR/watermelon.", metavar="DIR")
    ] = None,
    seed: Seed = 0,
    as_json: Annotated[bool, Option("--json", help="Print both results as JSON.")] = False,
    no_report: NoReport = False,
) -> None:
    """Compare and report on coins and on watermelon, and hold the fast sampler to PyMC."""
    from mixcheck import compare as library
    from mixcheck.compare.draws.two_samplers import compare_samplers
    from mixcheck.data import EXAMPLES
    from mixcheck.data.folders import to_json
    from mixcheck.em import family_named, recover
    from mixcheck.report import terminal
    from mixcheck.report.runs import rows_of

    folders = {name: out and out / name for name in ("coins", "watermelon")}
    for folder in folders.values():
        check_out(folder, posterior=True, report=not no_report)
    checks = {}
    for name, folder in folders.items():
        example = EXAMPLES[name]
        check = library.compare(name, family_named(example.family), example.k, seed=seed)
        command = f"mixcheck compare {name} --seed {seed}"
        check = checks[name] = replace(check, em=replace(check.em, command=command))
        if as_json:
            check.save(folder, report=not no_report)
            continue
        deliver(check, terminal.show_comparison, Running(out=folder), report=not no_report)
        if bag := example.bag:
            terminal.show_recovery(recover(check.em, bag.truth, bag.labels))
        terminal.say()

    results = {}  # PyMC comes last, as it is most of the wait
    for name, check in checks.items():
        by_pymc = library.compare(name, check.em.family, check.em.k, sampler="pymc", seed=seed)
        table = compare_samplers(check.em.family, check.idata, by_pymc.idata)
        results[name] = check.to_dict() | {"samplers": rows_of(table)}
        if not as_json:
            terminal.show_samplers(name, table, by_pymc.verdict)
    if as_json:
        sys.stdout.write(to_json(results))
