"""The commands. Each imports the library when it runs, so that --help is instant."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Exit, Option

from mixcheck.cli import options as o


def _deliver(run: Any, show: Any, as_json: bool, out: Path | None, **saving: bool) -> None:
    from mixcheck.data.folders import REPORT, RESULT
    from mixcheck.report.terminal import say

    try:
        folder = run.save(out, **saving)  # first, so that nothing in showing it can lose the run
    finally:
        if not as_json:
            show(run)
    if as_json:
        sys.stdout.write((folder / RESULT).read_text(encoding="utf-8"))
    report = f" Open {folder / REPORT}" if saving.get("report") else ""
    say(f"Saved in {folder}.{report}", stderr=as_json)


def _files(*, posterior: bool, report: bool) -> list[str]:
    """What a command is going to write."""
    from mixcheck.data.folders import DATA, POSTERIOR, REPORT, RESULT

    written = {RESULT: True, DATA: True, POSTERIOR: posterior, REPORT: report}
    return [name for name in written if written[name]]


def demo(
    out: Annotated[
        Path | None, Option(help="Save in DIR/coins and DIR/watermelon.", metavar="DIR")
    ] = None,
    seed: o.Seed = 0,
    as_json: Annotated[bool, Option("--json", help="Print both results as JSON.")] = False,
    no_report: o.NoReport = False,
) -> None:
    """Compare and report on coins and on watermelon, and hold the fast sampler to PyMC."""
    from mixcheck import compare as library
    from mixcheck.compare.comparison import rows_of
    from mixcheck.compare.two_samplers import compare_samplers
    from mixcheck.data import EXAMPLES
    from mixcheck.data.folders import check_destination, to_json
    from mixcheck.em import family_named, recover
    from mixcheck.report import terminal

    folders = {name: out and out / name for name in ("coins", "watermelon")}
    for given in filter(None, folders.values()):
        check_destination(given, _files(posterior=True, report=not no_report))
    checks = {}
    for name, folder in folders.items():
        example = EXAMPLES[name]
        check = library.compare(name, family_named(example.family), example.k, seed=seed)
        check = replace(check, em=check.em.made_by(f"mixcheck compare {name} --seed {seed}"))
        checks[name] = check
        if as_json:
            check.save(folder, report=not no_report)
            continue
        _deliver(check, terminal.show_comparison, False, folder, report=not no_report)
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


def fit(
    context: Context,
    data: o.Data,
    k: o.K = None,
    family: o.Family = None,
    covariance: o.Covariance = None,
    held_weights: o.HeldWeights = None,
    start: Annotated[
        str | None,
        Option(help="Start from these parameters: a file, or JSON.", metavar="FILE.json"),
    ] = None,
    starts: Annotated[int | None, Option(help="The number of starts.", metavar="N")] = None,
    max_iter: Annotated[int, Option(help="The most steps from one start.", metavar="N")] = 10_000,
    tol: Annotated[
        float | None, Option(help="Stop at this gain in log-likelihood; 0 never.")
    ] = None,
    plain: Annotated[bool, Option("--plain", help="Take textbook steps, unaccelerated.")] = False,
    verbose: Annotated[bool, Option("--verbose", help="Log each step's log-likelihood.")] = False,
    effort: o.Effort = 1,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    columns: o.Columns = None,
    counts: o.Counts = None,
    trials: o.Trials = None,
    failures: o.Failures = None,
    missing: o.Missing = None,
    drop_missing: o.DropMissing = False,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Fit by EM alone."""
    options = dict(locals())
    from mixcheck import em
    from mixcheck.cli import arguments
    from mixcheck.cli.reproducing import with_command
    from mixcheck.report.terminal import show_fit

    if verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("mixcheck").setLevel(logging.INFO)
    options["start"] = arguments.parameters(start) if start else None
    result = em.fit(
        *arguments.data_and_family(options, _files(posterior=False, report=False)),
        **arguments.components(options),
        start=options["start"],
        starts=starts,
        max_iter=max_iter,
        tol=tol,
        accelerate=not plain,
        effort=effort,
        seed=seed,
    )
    _deliver(with_command(result, context, options), show_fit, as_json, out)


def compare(
    context: Context,
    data: o.Data,
    k: o.K = None,
    family: o.Family = None,
    covariance: o.Covariance = None,
    held_weights: o.HeldWeights = None,
    prior: o.Prior = None,
    estimate: Annotated[
        Path | None, Option(help="Check this fit, not ours.", metavar="FILE.json")
    ] = None,
    sampler: Annotated[
        str | None, Option(help="fast (the default), or pymc for pm.sample.", metavar="NAME")
    ] = None,
    idata: Annotated[
        Path | None, Option(help="Use these finished draws, and don't sample.", metavar="FILE.nc")
    ] = None,
    names: Annotated[
        str | None, Option(help="Their variables, such as weight=w,p=theta.", metavar="LIST")
    ] = None,
    bootstrap: Annotated[int, Option(help="Parametric bootstrap replicates.", metavar="N")] = 0,
    draws: Annotated[
        int | None, Option(help="Draws a chain. By default, as many as it takes.", metavar="N")
    ] = None,
    tune: Annotated[int | None, Option(help="Tuning steps a chain.", metavar="N")] = None,
    chains: Annotated[int | None, Option(help="4 by default.", metavar="N")] = None,
    target_accept: Annotated[float | None, Option(help="Nearer 1 takes smaller steps.")] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 unless the verdict is agree.")
    ] = False,
    no_report: o.NoReport = False,
    effort: o.Effort = 1,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    columns: o.Columns = None,
    counts: o.Counts = None,
    trials: o.Trials = None,
    failures: o.Failures = None,
    missing: o.Missing = None,
    drop_missing: o.DropMissing = False,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Check a fit against the posterior, and write a report."""
    options = dict(locals())
    from mixcheck import compare as library
    from mixcheck.cli import arguments
    from mixcheck.cli.reproducing import with_command
    from mixcheck.report.terminal import show_comparison

    check = library.compare(
        *arguments.data_and_family(options, _files(posterior=True, report=not no_report)),
        **arguments.components(options),
        prior=arguments.prior(prior),
        estimate=estimate,
        sampler=sampler,
        idata=idata,
        names=arguments.names(names),
        bootstrap=bootstrap,
        draws=draws,
        tune=tune,
        chains=chains,
        target_accept=target_accept,
        effort=effort,
        seed=seed,
    )
    check = replace(check, em=with_command(check.em, context, options))
    _deliver(check, show_comparison, as_json, out, report=not no_report)
    if strict and check.verdict != "agree":
        raise Exit(1)


def select(
    context: Context,
    data: o.Data,
    k: o.Ks = "1-6",
    family: o.Family = None,
    covariance: o.Covariance = None,
    prior: o.Prior = None,
    bootstrap: Annotated[
        int, Option(help="Replicates for likelihood-ratio tests.", metavar="N")
    ] = 0,
    loo: Annotated[bool, Option("--loo", help="Sample each posterior, for PSIS-LOO.")] = False,
    no_report: o.NoReport = False,
    effort: o.Effort = 1,
    seed: o.Seed = 0,
    out: o.Out = None,
    as_json: o.Json = False,
    columns: o.Columns = None,
    counts: o.Counts = None,
    trials: o.Trials = None,
    failures: o.Failures = None,
    missing: o.Missing = None,
    drop_missing: o.DropMissing = False,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Compare numbers of components."""
    options = dict(locals())
    from mixcheck import compare as library
    from mixcheck.cli import arguments
    from mixcheck.cli.reproducing import with_command
    from mixcheck.report.terminal import show_selection

    selection = library.select(
        *arguments.data_and_family(options, _files(posterior=False, report=not no_report)),
        arguments.k_range(k),
        bootstrap=bootstrap,
        loo=loo,
        prior=arguments.prior(prior),
        effort=effort,
        seed=seed,
    )
    selection = replace(selection, best=with_command(selection.best, context, options))
    _deliver(selection, show_selection, as_json, out, report=not no_report)


def predict(
    run: o.RunFolder,
    data: o.Data,
    out: Annotated[
        Path | None, Option(help="A new file. By default, standard output.", metavar="FILE")
    ] = None,
    trials: o.Trials = None,
    failures: o.Failures = None,
    missing: o.Missing = None,
    drop_missing: o.DropMissing = False,
    header: o.Header = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Write each row's component and probabilities, as CSV."""
    options = dict(locals())
    from mixcheck import compare as library
    from mixcheck.cli import arguments
    from mixcheck.data import InputError, write_csv
    from mixcheck.data.folders import write_file
    from mixcheck.report.terminal import say

    if out and out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another --out.")
    labelled = library.predict(run, arguments.source(data), **arguments.reading(options))
    for note in labelled.attrs["notes"]:
        say(note, stderr=True)
    if out:
        write_file(out, lambda path: write_csv(labelled, path))
    else:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        write_csv(labelled, sys.stdout)


def report(run: o.RunFolder) -> None:
    """Write a run's report again, without sampling."""
    from mixcheck.compare import load
    from mixcheck.compare.comparison import report_files
    from mixcheck.compare.runs import run_folder
    from mixcheck.data.folders import add_to_run
    from mixcheck.report.terminal import say

    for path in add_to_run(run_folder(run), lambda: report_files(load(run))):
        say(f"Open {path}")
