"""Observations from a table."""

from collections.abc import Sequence
from dataclasses import replace

from mixcheck.data.arrays import from_array, pick_columns
from mixcheck.data.observations import Observations
from mixcheck.data.table import Table


def from_table(
    table: Table, columns: Sequence[str] | None, counts: str | None, *, counted: bool
) -> Observations:
    data = from_array(table.frame)
    data = replace(data, columns=table.names, lines=table.lines, source=table.source)
    return pick_columns(data, columns, counts, named=table.named)
