"""CSV that is safe to open in a spreadsheet."""

from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

FORMULA = r"^([\t\r]|\s*[-+=@])"
ROWS_AT_A_TIME = 100_000


def write_csv(frame: "pd.DataFrame", target: str | PathLike[str] | TextIO) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    frame : the table, whose index is left out.
    target : a path, or a text stream.
    """
    import pandas as pd  # here, so that importing mixcheck.data stays quick

    with ExitStack() as stack:
        if isinstance(target, str | PathLike):
            target = stack.enter_context(Path(target).open("w", encoding="utf-8", newline=""))
        target.write(_as_lines(pd.DataFrame([[str(name) for name in frame.columns]])))
        for start in range(0, len(frame), ROWS_AT_A_TIME):
            target.write(_as_lines(frame.iloc[start : start + ROWS_AT_A_TIME]))


def _as_lines(frame: "pd.DataFrame") -> str:
    # pyarrow's writer quotes every text cell, and pandas' is several times slower than this.
    import pyarrow.compute as pc

    lines = pc.binary_join_element_wise(*(_as_cells(column) for _, column in frame.items()), ",")
    return "".join([(line or '""') + "\n" for line in lines.to_pylist()])


def _as_cells(column: "pd.Series") -> "pa.Array":
    import pyarrow as pa
    import pyarrow.compute as pc

    from mixcheck.data.reading.cells import ANY_NOTATION

    if column.dtype.kind in "iuf":
        return pa.array(column).cast(pa.string()).fill_null("")
    cells = pa.array(column.astype("str")).cast(pa.string()).fill_null("")
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, FORMULA),
        pc.match_substring_regex(pc.utf8_trim(cells, " "), ANY_NOTATION),
    )
    cells = pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    # Semicolons and tabs too, because some spreadsheets would start a new cell there.
    return pc.if_else(pc.match_substring_regex(cells, '[,;\t"\r\n]'), quoted, cells)
