"""What `study` returns."""

from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mixcheck.compare.studies.folder import SUMMARY, TABLES, identity
from mixcheck.compare.studies.replicate import LEVEL, Record
from mixcheck.compare.studies.spec import Spec
from mixcheck.data import write_csv
from mixcheck.data.folders import plain, to_json, write_file
from mixcheck.report.files import report_files

if TYPE_CHECKING:
    import pandas as pd

SHOWN: dict[str, Any] = {"index": False, "float_format": "{:.3g}".format, "max_rows": 200}


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A finished study. docs/studies.md describes each table's columns.

    Attributes
    ----------
    spec, folder : what was asked for, and where its files are.
    results : a row for each replicate and parameter.
    summary : bias, RMSE, coverage and width, by truth, n, parameter and method.
    verdicts : the share of each, by truth and n.
    causes : how often each finding and error came up.
    cost, timings : mean seconds by truth and n, and those of each replicate.
    """

    spec: Spec
    folder: Path
    results: "pd.DataFrame"
    summary: "pd.DataFrame"
    verdicts: "pd.DataFrame"
    causes: "pd.DataFrame"
    cost: "pd.DataFrame"
    timings: "pd.DataFrame"

    level: ClassVar[float] = LEVEL  # of both methods' intervals

    @classmethod
    def of(cls, spec: Spec, folder: Path, records: list[Record]) -> "Study":
        """From a record for each of the spec's tasks, in their order."""
        from mixcheck.compare.studies import tables  # imports pandas

        results, replicates = tables.result_table(spec, records), tables.replicate_table(records)
        return cls(
            spec,
            folder,
            results,
            summary=tables.summary_table(results),
            verdicts=tables.verdict_table(replicates),
            causes=tables.cause_table(replicates),
            cost=tables.cost_table(replicates),
            timings=replicates[tables.REPLICATE + tables.SECONDS],
        )

    @property
    def headline(self) -> str:
        total, failed, degenerate = self.verdicts[["replicates", "failed", "degenerate"]].sum()
        return f"Of {total:,} replicates, {failed:,} failed and {degenerate:,} were degenerate."

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        names = ("summary", "verdicts", "causes", "cost")
        tables = {name: getattr(self, name).to_dict("records") for name in names}
        return plain(identity(self.spec) | tables)

    def write(self) -> None:
        """Write the tables and the report into its folder."""
        for name in TABLES:
            write_file(self.folder / f"{name}.csv", partial(write_csv, getattr(self, name)))
        text = to_json(self.to_dict())
        write_file(self.folder / SUMMARY, lambda path: path.write_text(text, "utf-8"))
        for name, write in report_files(self).items():
            write_file(self.folder / name, write)

    def __repr__(self) -> str:
        tables = [table.to_string(**SHOWN) for table in (self.verdicts, self.summary)]
        return "\n\n".join([self.headline, *tables])

    def _repr_html_(self) -> str:
        tables = [table.to_html(**SHOWN) for table in (self.verdicts, self.summary)]
        return "".join([f"<p>{escape(self.headline)}</p>", *tables])
