"""The two ways in: `observe` for numbers to fit, `read_table` for cells as they were written.

pandas and pyarrow are imported only when a table turns up, so arrays never wait for them.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import ArrayLike

from mixcheck.data.arrays import from_array, pick_columns
from mixcheck.data.errors import InputError
from mixcheck.data.examples import example_named
from mixcheck.data.observations import Observations
from mixcheck.data.table import FileOptions, Table, refuse_options
from mixcheck.data.validation import validate, with_counts, with_trials


def observe(
    X: Any,
    *,
    columns: Sequence[str | int] | None = None,
    counts: str | int | ArrayLike | None = None,
    trials: int | None = None,
    drop_missing: bool = False,
    **options: Unpack[FileOptions],
) -> Observations:
    """Validated observations from an array, DataFrame, Table, file or example's name.

    `columns` are the ones to fit; by default all but text, ids and row numbers. `counts` is a
    column's name or an array, and says how often each row occurred. `trials` is appended as a
    last column. `drop_missing` drops rows with missing cells instead of refusing them.
    """
    if counts is None and (example := example_named(X)):
        counts = example.counts
    if isinstance(columns, str | int):
        columns = [columns]
    names = None if columns is None else [str(name) for name in columns]
    counts_name = str(counts) if isinstance(counts, str | int) else None

    if _is_table(X):
        from mixcheck.data.columns import from_table

        table = _table(X, options, as_written=False)
        data = from_table(table, names, counts_name, counted=counts is not None)
    elif isinstance(X, Observations):
        refuse_options(options, "data in memory")
        if names is None and counts is None and trials is None:
            return X
        if counts is not None and X.counts is not None:
            raise InputError("These observations already have counts. Leave out --counts.")
        data = pick_columns(X, names, counts_name, named=True)
    else:
        refuse_options(options, "data in memory")
        data = pick_columns(from_array(X), names, counts_name, named=False)

    if counts is not None and counts_name is None:
        data = with_counts(data, counts)
    data = validate(data, drop_missing=drop_missing)
    return data if trials is None else with_trials(data, trials)


def read_table(source: Any, **options: Unpack[FileOptions]) -> Table:
    """Every column of anything that `observe` takes, unconverted: the id 007 stays "007"."""
    return _table(source, options, as_written=True)


def _table(source: Any, options: FileOptions, *, as_written: bool) -> Table:
    import pandas as pd

    from mixcheck.data.formats import read_file

    if example := example_named(source):
        content = bag.observations if (bag := example.bag) else example.path
        return replace(_table(content, options, as_written=as_written), source=str(source))
    if isinstance(source, str | PathLike):
        return read_file(Path(source), options, as_written=as_written)
    refuse_options(options, "data in memory")
    if isinstance(source, Table):
        return source
    if isinstance(source, Observations):
        frame = pd.DataFrame(source.values, columns=source.columns)
        return Table(frame, source.lines, source.source, notes=source.notes)
    frame = pd.DataFrame(source if _is_table(source) else from_array(source).values)
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return Table(frame.add_prefix("x"), named=False)
    return Table(frame)


def _is_table(X: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(X, str | PathLike | Table) or (
        pandas is not None and isinstance(X, pandas.DataFrame | pandas.Series)
    )
