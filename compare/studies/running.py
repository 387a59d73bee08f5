"""`study`: EM against the posterior, over many data sets with a known truth."""

from collections.abc import Mapping
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any

from mixcheck.compare.studies.folder import (
    check_folder,
    claim,
    default_folder,
    extend_journal,
    maker_of,
    read_journal,
    unfinished,
)
from mixcheck.compare.studies.replicate import run_replicate
from mixcheck.compare.studies.result import Study
from mixcheck.compare.studies.spec import Spec, read_spec
from mixcheck.compare.studies.workers import Pool, open_pool, run_all
from mixcheck.data import InputError
from mixcheck.data.progress import announce

RESUME = "The finished replicates are kept: run it again to resume."


def study(
    spec: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Study:
    """Run, or resume, a comparison of EM with the posterior on many simulated data sets.

    Parameters
    ----------
    spec : a TOML file's path, or a dict, with `family`, `n`, `replicates` and `truth`.
    out : where its files go. By default, a folder under runs/ that is this spec's alone.
    workers : the processes on this machine. By default, one a core.
    scheduler : the address of a Dask cluster to run on instead. The results are the same.

    Returns
    -------
    A `Study`, with its `conclusion`, each replicate's `results`, their `summary` and `verdicts`.
    """
    checked = read_spec(spec)
    folder = default_folder(checked) if out is None else Path(out)
    check_folder(folder, checked)  # before we so much as put a lock there
    with open_pool(workers, scheduler) as pool, claim(folder, checked):
        _run_the_rest(checked, folder, pool)
        journal = read_journal(folder)
        records = [journal[cell.truth, cell.n, number] for cell, number in checked.tasks]
        result = Study.of(checked, folder, records, maker_of(folder))
        result.write()
    return result


def _run_the_rest(spec: Spec, folder: Path, pool: Pool) -> None:
    left, total = unfinished(folder, spec), len(spec.tasks)
    if len(left) < total:
        announce(f"{total - len(left):,} of {total:,} replicates were already finished.")
    try:
        with closing(run_all(pool, run_replicate, left)) as records:
            extend_journal(folder, records)
    except InputError as error:
        raise InputError(f"{error.message} {RESUME}") from None
    except KeyboardInterrupt:
        announce(RESUME)
        raise
