"""Saved runs: open one, and label new rows with it."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.comparison import Comparison
from mixcheck.compare.migration import (
    idata_from_format_1,
    memberships_from_format_1,
    posterior_from_format_1,
)
from mixcheck.compare.rivals.diagnosis import rivals_table
from mixcheck.compare.selecting.result import Selection
from mixcheck.data import Array, InputError, Observations, Table, read_table
from mixcheck.data.folders import POSTERIOR, RESULT, read_json, read_own, run_record
from mixcheck.data.names import fold
from mixcheck.em import Finding, Fit, family_named
from mixcheck.em.loading import read_fit
from mixcheck.em.saving import FORMAT
from mixcheck.models import prior_for
from mixcheck.models.memberships import posterior_memberships
from mixcheck.report.runs import fit_of

if TYPE_CHECKING:
    import pandas as pd

type Run = Fit | Comparison | Selection


def run_folder(path: str | Path) -> Path:
    """The folder of a run, given as itself or by its result.json."""
    folder = Path(path).parent if Path(path).name == RESULT else Path(path)
    if run_record(folder) is None:
        read_json(folder / RESULT)  # which says so, if the file is missing or isn't JSON
        raise InputError(f"{folder} isn't a mixcheck run.")
    return folder


def load(folder: str | Path) -> Run:
    """Open a run that `save` or a command wrote.

    Parameters
    ----------
    folder : the run's, or its result.json. A file in it that isn't the run's is refused by name.

    Returns
    -------
    A `Fit`, a `Comparison` or a `Selection`, as it was saved.
    """
    folder = run_folder(folder)
    record = read_json(folder / RESULT)
    if record.get("format") not in range(1, FORMAT + 1):
        raise InputError(
            f"{folder} has format {record.get('format')!r}. Upgrade mixcheck to open it."
        )
    try:
        em = read_fit(folder, record)
        if "best_k" in record:
            return _selection(record, em)
        return _comparison(folder, record, em) if "verdict" in record else em
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / RESULT} is damaged: {error!r}.") from None


def _frame(rows: list[dict[str, Any]], index: str | list[str]) -> "pd.DataFrame":
    import pandas as pd

    numbers = [{key: float("nan") if v is None else v for key, v in row.items()} for row in rows]
    return pd.DataFrame(numbers).set_index(index)


def _selection(record: dict[str, Any], best: Fit) -> Selection:
    families = [family_named(f["family"], **f["options"]) for f in record.get("families", [])]
    table = _frame(record["table"], ["model", "k"] if len(families) > 1 else "k")
    findings = [Finding(**finding) for finding in record.get("findings", [])]
    return Selection(table, best, findings, families if len(families) > 1 else [best.family])


def _comparison(folder: Path, record: dict[str, Any], em: Fit) -> Comparison:
    import xarray as xr

    content = read_own(folder, record, POSTERIOR)
    try:
        idata = xr.load_datatree(io.BytesIO(content), engine="h5netcdf")
    except (OSError, ValueError):
        raise InputError(f"{folder / POSTERIOR} is damaged.") from None
    posterior, memberships = record["posterior"], record["memberships"]
    if record["format"] == 1:
        idata = idata_from_format_1(idata, em.mixture)
        posterior = posterior_from_format_1(posterior)
        memberships = memberships_from_format_1(memberships, em.data)
    return Comparison(
        findings=[Finding(**finding) for finding in record["findings"]],
        table=_frame(record["table"], "parameter"),
        em=em,
        idata=idata,
        prior=prior_for(em.family, record["prior"]) if record["prior"] else None,
        posterior=posterior,
        optima=_frame(record["optima"], "optimum"),
        modes=_frame(record["modes"], "mode"),
        rivals=rivals_table(record.get("rivals", [])),
        selection=_selection(record["selection"], em) if record.get("selection") else None,
        recorded_memberships=memberships,
        **{key: record[key] for key in ("verdict", "reason", "given", "bootstrap")},
    )


def predict(
    run: Run | str | Path,
    X: Any,
    *,
    trials: int | str | None = None,
    failures: str | None = None,
    exposure: Any = None,
    missing: Any = None,
    drop_missing: bool = False,
    **options: Any,
) -> "pd.DataFrame":
    """Label new rows.

    Columns are matched by name. A run whose rows all had the same trials lends them to X.

    Parameters
    ----------
    run : a result, or the folder that it was saved in.
    X : the rows to label: an array, a dataframe or a file's path.
    trials, failures, exposure, missing, drop_missing, options : as in `mixcheck.data.observe`.

    Returns
    -------
    X's own columns, then each row's component and probabilities: EM's, and the posterior's.
    """
    run = load(run) if isinstance(run, str | Path) else run
    em, table = fit_of(run), read_table(X, **options)
    if trials is None and failures is None:
        trials = _usual_trials(em.data, table)
    rows = em.read_rows(
        table,
        trials=trials,
        failures=failures,
        exposure=exposure,
        missing=missing,
        drop_missing=drop_missing,
    )
    added = _labelled("", em.mixture.memberships(em.theta, rows.values).responsibilities)
    if isinstance(run, Comparison):
        added |= _labelled("posterior_", posterior_memberships(em.mixture, run.idata, rows.values))
    frame = table.frame if rows.kept is None else table.frame.iloc[rows.kept]
    prefix = ""
    while any(prefix + name in frame.columns for name in added):
        prefix += "mixcheck_"
    labelled = frame.assign(**{prefix + name: values for name, values in added.items()})
    labelled.attrs["notes"] = rows.account
    return labelled


def _usual_trials(fitted: Observations, table: Table) -> int | str | None:
    """Where the trials are, if the table doesn't give them as the fitted rows did."""
    if fitted.roles != ("trials",) or fitted.columns[-1] != "trials":
        return None
    names, trials = set(map(fold, table.names)), fitted.values[fitted.occurs, -1]
    if fitted.failures:
        return "trials" if "trials" in names and fold(fitted.failures) not in names else None
    lacks_trials = "trials" not in names and (table.named or len(names) == 1)
    return int(trials[0]) if lacks_trials and trials.min() == trials.max() else None


def _labelled(prefix: str, probabilities: Array) -> dict[str, Any]:
    each = {f"{prefix}probability_{k}": column for k, column in enumerate(probabilities.T)}
    return {f"{prefix}component": probabilities.argmax(axis=1), **each}
