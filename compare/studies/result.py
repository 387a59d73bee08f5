"""What `study` returns."""

from dataclasses import dataclass
from functools import partial
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from mixcheck.compare.studies.folder import SUMMARY, TABLES, identity
from mixcheck.compare.studies.replicate import LEVEL, Record
from mixcheck.compare.studies.spec import Spec
from mixcheck.compare.verdict import VERDICTS
from mixcheck.data import write_csv
from mixcheck.data.folders import plain, to_json, write_file
from mixcheck.report.files import report_files

if TYPE_CHECKING:
    import pandas as pd

    from mixcheck.compare.studies.judging import Rules

SHOWN: dict[str, Any] = {"index": False, "float_format": "{:.3g}".format, "max_rows": 200}


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A finished study. docs/studies.md describes each table's columns.

    Attributes
    ----------
    spec, folder : what was asked for, and where its files are.
    made_by : the version of mixcheck that ran the replicates.
    conclusion : for each truth, what the study found, in sentences.
    comparison : whether each method's intervals hold, and which errs less, by truth and n.
    results : a row for each replicate and parameter.
    summary : bias, RMSE, coverage and width, by truth, n, parameter and method.
    verdicts : the share of each, by truth and n.
    causes : how often each finding and error came up.
    cost, timings : mean seconds by truth and n, and those of each replicate.
    """

    spec: Spec
    folder: Path
    made_by: str
    conclusion: dict[str, list[str]]
    comparison: "pd.DataFrame"
    results: "pd.DataFrame"
    summary: "pd.DataFrame"
    verdicts: "pd.DataFrame"
    causes: "pd.DataFrame"
    cost: "pd.DataFrame"
    timings: "pd.DataFrame"

    level: ClassVar[float] = LEVEL  # of both methods' intervals

    @classmethod
    def of(cls, spec: Spec, folder: Path, records: list[Record], made_by: str) -> "Study":
        """From a record for each of the spec's tasks, in their order."""
        from mixcheck.compare.studies import conclusion, judging, pairing, tables  # import pandas

        results, replicates = tables.result_table(spec, records), tables.replicate_table(records)
        by_parameters = pairing.paired_by_parameters(spec, results)
        summary = tables.summary_table(results, by_parameters)
        comparison = judging.comparison_table(results, by_parameters)
        return cls(
            spec,
            folder,
            made_by,
            conclusion=conclusion.conclude(comparison, summary),
            comparison=comparison,
            results=results,
            summary=summary,
            verdicts=tables.verdict_table(replicates),
            causes=tables.cause_table(replicates),
            cost=tables.cost_table(replicates),
            timings=replicates[tables.REPLICATE + tables.SECONDS],
        )

    @property
    def rules(self) -> "Rules":
        """The thresholds behind the conclusion."""
        from mixcheck.compare.studies.judging import RULES

        return RULES

    @property
    def headline(self) -> str:
        total, failed, degenerate = self.verdicts[["replicates", "failed", "degenerate"]].sum()
        return f"Of {total:,} replicates, {failed:,} failed and {degenerate:,} were degenerate."

    def to_dict(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        names = ("summary", "verdicts", "causes", "cost", "comparison")
        tables = {name: getattr(self, name).to_dict("records") for name in names}
        return plain(identity(self.spec, self.made_by) | tables | {"conclusion": self.conclusion})

    def write(self) -> None:
        """Write the tables and the report into its folder."""
        for name in TABLES:
            write_file(self.folder / f"{name}.csv", partial(write_csv, getattr(self, name)))
        text = to_json(self.to_dict())
        write_file(self.folder / SUMMARY, lambda path: path.write_text(text, "utf-8"))
        for name, write in report_files(self).items():
            write_file(self.folder / name, write)

    def __repr__(self) -> str:
        tables = [table.to_string(**SHOWN) for table in self._shown_tables()]
        return "\n\n".join(["\n".join(self._shown_lines()), *tables])

    def _repr_html_(self) -> str:
        lines = [f"<p>{escape(line)}</p>" for line in self._shown_lines()]
        return "".join(lines + [table.to_html(**SHOWN) for table in self._shown_tables()])

    def _shown_lines(self) -> list[str]:
        lines = [self.headline]
        for truth, statements in self.conclusion.items():
            lines.append(f"{truth}: {' '.join(statements)}")
        return lines

    def _shown_tables(self) -> list["pd.DataFrame"]:
        """A share has its interval, in place of a standard error that is 0 at 100%."""
        shares_errors = [f"{name}_mcse" for name in VERDICTS]
        return [
            self.verdicts.drop(columns=shares_errors),
            self.summary.drop(columns="coverage_mcse"),
        ]
