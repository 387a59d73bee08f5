"""A table as its owner wrote it, before any cell is taken for a number."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np
from numpy.typing import NDArray

from mixcheck.data.errors import InputError
from mixcheck.data.names import name_by_place

if TYPE_CHECKING:
    import pandas as pd


class FileOptions(TypedDict, total=False):
    """What settles an ambiguous file. None means "work it out".

    Parameters
    ----------
    header : the line that holds the column names, or 0 if none does.
    separator : one character, "tab" or "space".
    decimal : "." or ",".
    encoding : needed unless it is Unicode or cp1252.
    sheet : a workbook's sheet, by name.
    """

    header: int | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    sheet: str | None


def refuse_options(options: FileOptions, source: str, allowed: tuple[str, ...] = ()) -> None:
    """Refuse the options that would do nothing to this kind of source."""
    for name, value in options.items():
        if name not in FileOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if value is not None and name not in allowed:
            raise InputError(f"--{name} doesn't apply to {source}. Leave it out.")


@dataclass(frozen=True, eq=False)
class Table:
    """Every column of a source. `read_table` leaves the cells of a text file as text.

    Attributes
    ----------
    frame : the cells.
    lines : each row's line in its file, from 1.
    source : the file's or example's name.
    named : False when there was no header, and the names are ours.
    decimal : the decimal mark, if the user stated it.
    notes : on the lines that were skipped.
    may_be_decimals : whether lines like 3,6 were taken for two columns, on a guess.
    """

    frame: "pd.DataFrame"
    lines: NDArray[np.int64] | None = None
    source: str = ""
    named: bool = True
    decimal: str | None = None
    notes: tuple[str, ...] = ()
    may_be_decimals: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        """Column names on one line, without stray spaces. A blank one is named by its place."""
        return tuple(
            " ".join(str(name).split()) or name_by_place(place)
            for place, name in enumerate(self.frame.columns)
        )
