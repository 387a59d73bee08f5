"""What `select` returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.selecting.grid import SAME_BIC
from mixcheck.data.folders import plain
from mixcheck.em import Family, Finding, Fit
from mixcheck.em.families.named import depends_on_units, has_structure
from mixcheck.em.result import as_html
from mixcheck.report.files import report_files
from mixcheck.report.runs import rows_of

if TYPE_CHECKING:
    import pandas as pd

TOO_CLOSE = 6.0  # in BIC: less is short of strong evidence (Kass and Raftery, 1995)


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Fits with different numbers of components, and perhaps different families.

    Attributes
    ----------
    table : a row for each K, with its log-likelihood, AIC, BIC and ICL; for items, entropy and G².
        With several families, its index is (model, k).
    best, best_k : the fit with the lowest BIC that isn't degenerate, and its K.
    findings : the best fit's; any rival that beats it; and whether the range of K was too short.
    families : those that were tried.
    behind, too_close : how far each model's BIC is above the best; and those that are within 6.
    """

    table: "pd.DataFrame"
    best: Fit
    findings: list[Finding]
    families: list[Family]

    @property
    def best_k(self) -> int:
        return self.best.k

    @property
    def behind(self) -> "pd.Series":
        """Each row's BIC less the best; NaN if it is degenerate."""
        bic = self.table["bic"].mask(self.table["degenerate"])
        return (bic - bic.min()).rename("behind")

    @property
    def too_close(self) -> "pd.Series":
        """A model that has several names stands once."""
        close = self.behind[self.behind < TOO_CLOSE].sort_values(kind="stable")
        return close[close.diff() > SAME_BIC]

    @property
    def chosen(self) -> str:
        """Such as "K=3", or "gaussian (VVE), K=3" among several families."""
        return _name({"model": self.best.family.label, "k": self.best_k}, self.families)

    @property
    def remarks(self) -> list[str]:
        """Sentences on what the choice leaves open."""
        sentences = []
        if close := rows_of(self.too_close.to_frame()):
            behind = [f"{_name(row, self.families)} (+{row['behind']:.1f})" for row in close]
            sentences.append(f"Too close to call, by BIC: {'; '.join(behind)}.")
        if depends_on_units(self.best.family) and len(self.best.mixture.product.measured) > 1:
            sentences.append(
                "The best structure depends on the columns' units, and was fitted in yours."
            )
        if has_structure(self.best.family) and len(self.families) == 1:
            sentences.append(
                "One covariance structure was tried. `--covariance all` (in Python, "
                'covariance="all") chooses among all of mclust\'s.'
            )
        return sentences

    def choice(self) -> dict[str, Any]:
        """The part of `result.json` that isn't about the best fit."""
        families = [{"family": each.name, "options": each.options} for each in self.families]
        return plain(
            {
                "best_k": self.best_k,
                "table": rows_of(self.table),
                "too_close": rows_of(self.too_close.to_frame()),
                "families": families,
            }
        )

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds: the choice, then the best fit."""
        findings = [finding._asdict() for finding in self.findings]
        return self.choice() | self.best.to_dict() | {"findings": findings}

    def save(self, folder: str | Path | None = None, *, report: bool = True) -> Path:
        """Write a run, which `load` opens.

        Parameters
        ----------
        folder : by default, a new one under runs/. Only an earlier run's files are replaced.
        report : whether to write report.html too.

        Returns
        -------
        The folder.
        """
        pages = report_files(self) if report else {}
        return self.best.save_as("select", self.to_dict(), folder, pages)

    def _lines(self) -> list[str]:
        return [
            f"BIC chooses {self.chosen}.",
            *self.remarks,
            *map(": ".join, self.findings),
            *self.best.data.account,
        ]

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), self.table.to_string()])

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self.table)


def _name(row: dict[str, Any], families: list[Family]) -> str:
    return f"{row['model']}, K={row['k']}" if len(families) > 1 else f"K={row['k']}"
