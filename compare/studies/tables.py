"""A study's replicates as tables. Each `_mcse` column is the Monte Carlo error of its namesake."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixcheck.compare.studies.monte_carlo import binomial_interval
from mixcheck.compare.studies.replicate import COLUMNS_OF, Record
from mixcheck.compare.studies.spec import Spec
from mixcheck.compare.verdict import VERDICTS
from mixcheck.models.diagnostics import Health

CELL = ["truth", "n"]
REPLICATE = [*CELL, "replicate"]
ESTIMATES = [*COLUMNS_OF["em"], *COLUMNS_OF["posterior"]]
TEXT = ["status", "verdict", "findings", "error"]
SECONDS = ["em_seconds", "posterior_seconds", "verdict_seconds"]


def replicate_table(records: Sequence[Record]) -> pd.DataFrame:
    """A row for each replicate."""
    table = pd.DataFrame(records, columns=[*REPLICATE, "seed", *TEXT, *Health._fields, *SECONDS])
    table = table.astype(dict.fromkeys([*Health._fields, *SECONDS], float))
    return table.assign(**{name: table[name].astype("str").fillna("") for name in TEXT})


def result_table(spec: Spec, records: Sequence[Record]) -> pd.DataFrame:
    """A row for each replicate and parameter. A failed replicate's estimates are NaN."""
    owners, numbers = [], []
    for place, ((cell, _), record) in enumerate(zip(spec.tasks, records, strict=True)):
        truth = cell.true_values
        estimates = record.get("estimates") or dict.fromkeys(ESTIMATES, [None] * len(truth))
        owners += [place] * len(truth)
        numbers.append(np.array([[*truth.values()], *map(estimates.get, ESTIMATES)], float))
    table = replicate_table(records).iloc[owners].reset_index(drop=True)
    table["parameter"] = [name for cell, _ in spec.tasks for name in cell.true_values]
    table[["true_value", *ESTIMATES]] = np.hstack(numbers).T
    return table[
        [*REPLICATE, "parameter", "true_value", *ESTIMATES, *TEXT, *Health._fields, "seed"]
    ]


def by_replicate(rows: pd.DataFrame, column: str) -> np.ndarray:
    """(replicates, parameters): a column of the results of one truth and n."""
    return rows[column].to_numpy().reshape(rows["replicate"].nunique(), -1)


def covers(results: pd.DataFrame, method: str) -> pd.Series:
    """With no interval there is no cover. Leaving those out would flatter the method."""
    return results["true_value"].between(results[f"{method}_lower"], results[f"{method}_upper"])


def _means(values: pd.DataFrame, by: pd.DataFrame) -> pd.DataFrame:
    """Each column's mean in each group, beside its standard error. NaN is left out of both."""
    groups = values.astype(float).groupby([by[name] for name in by], sort=False)
    both = groups.mean().join(groups.sem().add_suffix("_mcse"))
    return both[[name + suffix for name in values for suffix in ("", "_mcse")]]


def _accuracy(results: pd.DataFrame, method: str) -> pd.DataFrame:
    by, truth = results[[*CELL, "parameter", "true_value"]], results["true_value"]
    lower, upper = results[f"{method}_lower"], results[f"{method}_upper"]
    error, failed = results[method] - truth, results["status"] == "failed"
    measures = {
        "bias": error,
        "rmse": error**2,
        "coverage": covers(results, method).astype(float).mask(failed),
        "width": upper - lower,
    }
    table = _means(pd.DataFrame(measures), by)
    table["rmse"] **= 0.5
    table["rmse_mcse"] /= 2 * table["rmse"].where(table["rmse"] > 0, 1)  # the delta method
    counts = by.assign(
        replicates=1,
        failed=failed,
        degenerate=results["status"] == "degenerate",
        no_interval=measures["width"].isna() & ~failed,
    )
    table = table.join(counts.groupby(list(by), sort=False).sum())
    return _with_interval(table, "coverage", trials=table["replicates"] - table["failed"])


def _with_interval(table: pd.DataFrame, share: str, trials: pd.Series) -> pd.DataFrame:
    lower, upper = binomial_interval(table[share], trials)
    return table.assign(**{f"{share}_lower": lower, f"{share}_upper": upper})


def summary_table(results: pd.DataFrame, by_parameters: pd.DataFrame) -> pd.DataFrame:
    """A row for each truth, n, parameter and method. `by_parameters` is the other pairing."""
    tables = []
    for method in COLUMNS_OF:
        table = _accuracy(results, method)
        table["rmse_by_parameters"] = _accuracy(by_parameters, method)["rmse"]
        table = table.reset_index()
        table.insert(table.columns.get_loc("true_value"), "method", method)
        tables.append(table)
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def verdict_table(replicates: pd.DataFrame) -> pd.DataFrame:
    """A row for each truth and n. Shares are of all its replicates, the failed ones included."""
    by, status = replicates[CELL], replicates["status"]
    counts = by.assign(replicates=1, failed=status == "failed", degenerate=status == "degenerate")
    shares = _means(pd.DataFrame({name: replicates["verdict"] == name for name in VERDICTS}), by)
    table = counts.groupby(CELL, sort=False).sum().join(shares).reset_index()
    for name in VERDICTS:
        table = _with_interval(table, name, trials=table["replicates"])
    return table


def cost_table(replicates: pd.DataFrame) -> pd.DataFrame:
    """A row for each truth and n: the seconds that a replicate takes on one core."""
    return _means(replicates[SECONDS], replicates[CELL]).reset_index()


def cause_table(replicates: pd.DataFrame) -> pd.DataFrame:
    """How many replicates of each truth and n had each finding, or failed with each error."""
    causes = [
        [error] if error else findings.split()
        for findings, error in zip(replicates["findings"], replicates["error"], strict=True)
    ]
    each = replicates[CELL].assign(cause=causes).explode("cause").dropna()
    return each.groupby([*CELL, "cause"], sort=False).size().reset_index(name="replicates")
