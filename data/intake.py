"""The two ways in: `observe` for numbers to fit, `read_table` for cells as they were written.

pandas and pyarrow are imported only when a table turns up, so arrays never wait for them.
"""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data.errors import InputError
from mixcheck.data.examples import example_named
from mixcheck.data.levels import labelled, with_levels
from mixcheck.data.names import Wanted, choose, fold
from mixcheck.data.observations import Observations
from mixcheck.data.reading.arrays import from_array, holds_words, pick_columns
from mixcheck.data.reading.counting import (
    as_successes_and_trials,
    with_constant_trials,
    with_counts,
    with_exposure,
    with_last_column_as_counts,
)
from mixcheck.data.reading.missing import with_codes_named, without_codes
from mixcheck.data.reading.table import FileOptions, Table, refuse_options
from mixcheck.data.validation import validate

NO_CODES = "none"  # as a missing-value code, it says that every number is real


def observe(
    X: Any,
    *,
    columns: Sequence[str | int] | None = None,
    categorical: Sequence[str | int] | bool = False,
    include: Sequence[str | int] = (),
    answers: Sequence[str] = (),
    counts: str | int | ArrayLike | None = None,
    trials: int | str | None = None,
    failures: str | int | None = None,
    exposure: str | int | ArrayLike | None = None,
    missing: str | float | Sequence[str | float] | None = None,
    drop_missing: bool = False,
    **options: Unpack[FileOptions],
) -> Observations:
    """Read and validate the rows to fit.

    Parameters
    ----------
    X : an array, a dataframe, a `Table`, a file's path or an example's name.
    columns : the columns to fit; by default all but text, ids and row numbers.
    categorical : columns to fit as categories, beside those; or True, for all but `include`. A
        family that needs this asks for it by itself.
    include : columns to fit as numbers, even if they would be left out or asked about.
    answers : words such as "N/A" that are levels of an item. A family gives its own levels.
    counts : how often each row occurred, as a column's name or an array.
    trials : binomial trials, as one number for every row or a column's name.
    failures : the column that, added to the successes, gives the trials.
    exposure : the time or size in which each row's events came, as a column's name or an array.
    missing : codes that stand for a missing cell. "none" says that numbers like −999 are real.
    drop_missing : drop rows with missing cells. By default they stay, and a fit sums those out.
    options : what settles an ambiguous file: see `FileOptions`.

    Returns
    -------
    The rows as float64 `values`, with their `columns`, any `levels`, and `notes` on what was
    left out.
    """
    if counts is None and (example := example_named(X)):
        counts = example.counts
    if trials is not None and failures is not None:
        raise InputError("Give either --trials or --failures: each follows from the other.")
    if exposure is not None and (trials is not None or failures is not None):
        raise InputError("Give --exposure for events, or --trials for successes, but not both.")
    roles = _role_columns(trials, failures, exposure, counts)
    wanted = Wanted(
        None if columns is None else _as_texts(columns),
        roles,
        items=[] if isinstance(categorical, bool) else _as_texts(categorical),
        numbers=_as_texts(include),
        others_are_items=categorical is True,
        answers=_as_texts(answers),
    )
    has_items = wanted.others_are_items or bool(wanted.items)
    stated = [] if missing is None else _as_texts(missing)
    codes = [code for code in stated if code != NO_CODES]  # but "None" may be one, among words

    if has_items and not (_is_table(X) or isinstance(X, Observations)) and holds_words(X):
        X = _table(X, options, as_written=False)
        wanted = wanted._replace(columns=wanted.columns or list(X.names))  # each one is meant
    if is_table := _is_table(X):
        from mixcheck.data.reading.columns import from_table

        table = _table(X, options, as_written=False)
        data, items = from_table(table, wanted, codes, counted=counts is not None)
    else:
        refuse_options(options, "data in memory")
        data, items = X if isinstance(X, Observations) else from_array(X), []
        if counts is not None and data.counts is not None:
            raise InputError("These observations already have counts. Leave out --counts.")
        if columns is not None or roles or has_items:
            choice = choose(wanted, data.columns, named=data is X)
            data = pick_columns(data, choice)
            items = [choice.names[p] for p in choice.items if choice.names[p] not in data.levels]
        options_on_cells = counts, trials, failures, exposure, missing
        is_unasked = data is X and all(option is None for option in options_on_cells)
        if is_unasked and not items and not (drop_missing and data.has_gaps):
            return data

    if "counts" in roles:
        data = with_last_column_as_counts(data)
    elif counts is not None:
        data = with_counts(data, counts)
    if exposure is not None:
        data = with_exposure(data, None if "exposure" in roles else exposure)
    data = validate(without_codes(data, codes), drop_missing=drop_missing)
    if NO_CODES not in map(fold, stated) and not isinstance(X, Observations):
        data = with_codes_named(data, ask=is_table)  # an array is meant as it stands
    data = with_levels(data, items)
    if trials is None and failures is None:
        return data
    if trials is not None and "trials" not in roles:
        data = with_constant_trials(data, trials)
    return as_successes_and_trials(data, from_failures=failures is not None)


def _role_columns(trials: Any, failures: Any, exposure: Any, counts: Any) -> dict[str, str]:
    """The roles that were given a column, in the order in which those follow the responses."""
    roles = {"trials": trials} if isinstance(trials, str) else {}  # a number is every row's trials
    for role, column in {"failures": failures, "exposure": exposure, "counts": counts}.items():
        if isinstance(column, str | int):
            roles[role] = str(column)
    return roles


def _as_texts(one_or_many: Any) -> list[str]:
    is_one = isinstance(one_or_many, str | int | float | np.generic)
    return [str(one_or_many)] if is_one else list(map(str, one_or_many))


def read_table(source: Any, **options: Unpack[FileOptions]) -> Table:
    """Every column as it was written: the id 007 stays "007".

    Parameters
    ----------
    source : anything that `observe` takes.
    options : what settles an ambiguous file: see `FileOptions`.

    Returns
    -------
    A `Table`, whose `frame` holds the cells.
    """
    return _table(source, options, as_written=True)


def _table(source: Any, options: FileOptions, *, as_written: bool) -> Table:
    import pandas as pd

    from mixcheck.data.reading.formats import read_file

    if example := example_named(source):
        content = bag.observations if (bag := example.bag) else example.path
        return replace(_table(content, options, as_written=as_written), source=str(source))
    if isinstance(source, str | PathLike):
        return read_file(Path(source), options, as_written=as_written)
    refuse_options(options, "data in memory")
    if isinstance(source, Table):
        return source
    if isinstance(source, Observations):
        cells = labelled(source.values, source.levels_by_place)
        frame = pd.DataFrame(cells, columns=source.columns).infer_objects()
        return Table(frame, source.lines, source.source, notes=source.notes)
    if not _is_table(source):
        source = np.asarray(source) if holds_words(source) else from_array(source).values
    elif not isinstance(source, pd.DataFrame | pd.Series):
        source = _to_pandas(source)
    frame = pd.DataFrame(source)
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        return Table(frame.add_prefix("x"), named=False)
    return Table(frame)


def _is_table(X: object) -> bool:
    if isinstance(X, np.ndarray | list | tuple | Observations):
        return False
    if isinstance(X, str | PathLike | Table) or hasattr(X, "__arrow_c_stream__"):
        return True
    import narwhals as nw

    return isinstance(nw.from_native(X, pass_through=True), nw.DataFrame | nw.LazyFrame)


def _to_pandas(source: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        return frame.to_pandas().rename(frame.name or None)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        frame = nw.from_arrow(source, backend="pyarrow")
    return frame.lazy().collect().to_pandas()
