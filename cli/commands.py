"""The commands. Each imports the library when it runs, so that --help is instant."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from mixcheck.cli.delivery import check_out, deliver
from mixcheck.cli.options import (
    Components,
    Data,
    Ks,
    Model,
    NoReport,
    Prior,
    Reading,
    RunFolder,
    Running,
)


def fit(
    context: Context,
    data: Data,
    *,
    components: Components,
    model: Model,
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
    running: Running,
    reading: Reading,
) -> None:
    """Fit by EM alone."""
    import mixcheck.cli.arguments as arguments
    from mixcheck import em
    from mixcheck.cli.reproducing import with_command
    from mixcheck.report.terminal import show_fit

    if verbose:
        logging.basicConfig(format="%(message)s")
        logging.getLogger("mixcheck").setLevel(logging.INFO)
    parameters = arguments.parameters(start) if start else None
    check_out(running.out, posterior=False, report=False)
    result = em.fit(
        *arguments.data_and_family(data, model, reading),
        **arguments.components(data, components),
        start=parameters,
        starts=starts,
        max_iter=max_iter,
        tol=tol,
        accelerate=not plain,
        effort=running.effort,
        seed=running.seed,
    )
    deliver(with_command(result, context, parameters), show_fit, running)


def compare(
    context: Context,
    data: Data,
    *,
    components: Components,
    model: Model,
    prior: Prior = None,
    estimate: Annotated[
        Path | None,
        Option(help="Check this fit, not ours: JSON, or mclust's .rds.", metavar="FILE"),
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
    target_accept: Annotated[
        float | None, Option(help="Sample by NUTS only. Nearer 1 takes smaller steps.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 unless the verdict is agree.")
    ] = False,
    no_report: NoReport = False,
    running: Running,
    reading: Reading,
) -> None:
    """Check a fit against the posterior, and write a report. With no -k, choose the model too."""
    import mixcheck.cli.arguments as arguments
    from mixcheck import compare as library
    from mixcheck.cli.reproducing import winners_command, with_command
    from mixcheck.models.samplers.fast.ahead import compiling_ahead
    from mixcheck.report.terminal import say, show_comparison

    check_out(running.out, posterior=True, report=not no_report)
    rows, family = arguments.data_and_family(data, model, reading)
    if sampler != "pymc" and idata is None:
        context.with_resource(compiling_ahead(family))
    check = library.compare(
        rows,
        family,
        **arguments.components(data, components, may_be_open=True, estimate=estimate),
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
        effort=running.effort,
        seed=running.seed,
    )
    check = replace(check, em=with_command(check.em, context))
    folder = deliver(check, show_comparison, running, report=not no_report)
    if command := winners_command(check.rivals, folder):
        say(f"To check the rival that wins: {command}", stderr=running.as_json)
    if strict and check.verdict != "agree":
        raise Exit(1)


def select(
    context: Context,
    data: Data,
    *,
    k: Ks = "1-6",
    model: Model,
    prior: Prior = None,
    bootstrap: Annotated[
        int, Option(help="Replicates for likelihood-ratio tests.", metavar="N")
    ] = 0,
    loo: Annotated[bool, Option("--loo", help="Sample each posterior, for PSIS-LOO.")] = False,
    no_report: NoReport = False,
    running: Running,
    reading: Reading,
) -> None:
    """Compare numbers of components, and lists of families and structures."""
    import mixcheck.cli.arguments as arguments
    from mixcheck import compare as library
    from mixcheck.cli.reproducing import with_command
    from mixcheck.report.terminal import show_selection

    check_out(running.out, posterior=False, report=not no_report)
    selection = library.select(
        *arguments.data_and_families(data, model, reading),
        arguments.k_range(k),
        covariance=arguments.structures(model) or None,
        bootstrap=bootstrap,
        loo=loo,
        prior=arguments.prior(prior),
        effort=running.effort,
        seed=running.seed,
    )
    selection = replace(selection, best=with_command(selection.best, context))
    deliver(selection, show_selection, running, report=not no_report)


def predict(
    run: RunFolder,
    data: Data,
    *,
    out: Annotated[
        Path | None, Option(help="A new file. By default, standard output.", metavar="FILE")
    ] = None,
    reading: Reading,
) -> None:
    """Write each row's component and probabilities, as CSV."""
    import mixcheck.cli.arguments as arguments
    from mixcheck import compare as library
    from mixcheck.data import InputError, write_csv
    from mixcheck.data.folders import write_file
    from mixcheck.report.terminal import say

    if out and out.exists():
        raise InputError(f"{out} exists already. Remove it, or choose another --out.")
    labelled = library.predict(run, arguments.source(data), **arguments.reading(reading))
    for note in labelled.attrs["notes"]:
        say(note, stderr=True)
    if out:
        write_file(out, lambda path: write_csv(labelled, path))
    else:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        write_csv(labelled, sys.stdout)


def report(run: RunFolder) -> None:
    """Write a run's report again, without sampling."""
    from mixcheck.compare import load
    from mixcheck.compare.runs import run_folder
    from mixcheck.compare.studies.folder import IDENTITY
    from mixcheck.data import InputError
    from mixcheck.data.folders import add_to_run
    from mixcheck.report.files import report_files
    from mixcheck.report.terminal import say

    if (run / IDENTITY).is_file():
        raise InputError(
            f"{run} holds a study. Run `mixcheck study` on its spec, with --out there."
        )
    for path in add_to_run(run_folder(run), lambda: report_files(load(run))):
        say(f"Open {path}")
