"""What the best rival shows: `one-population`, `wrong-shape` or `more-components`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from mixcheck.compare.rivals.rival import Rival
from mixcheck.em import Finding, Fit

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("model", "k", "transforms", "log_likelihood", "n_parameters", "bic", "options", "wins")


@dataclass(frozen=True, eq=False)
class Contest:
    """A fit against its rivals."""

    own: Fit
    rivals: list[Rival]
    smaller: Fit | None = None  # of the fit's own family, if BIC prefers that

    @cached_property
    def yardstick(self) -> Rival:
        """The fit's family at its best K so far.

        Were it the fit itself, any rival could win by dropping a spare component.
        """
        return Rival(self.smaller or self.own)

    @cached_property
    def winner(self) -> Rival | None:
        """The best of those that beat the yardstick."""
        yardstick = self.yardstick
        winners = [r for r in self.rivals if r.refutes(yardstick) or r.undercuts(yardstick)]
        return min(winners, key=lambda rival: rival.bic, default=None)

    @property
    def is_refuted(self) -> bool:
        """Whether the model is shown to be wrong, and not only to be more than the data need."""
        return any(rival.refutes(self.yardstick) for rival in self.rivals)

    @property
    def findings(self) -> list[Finding]:
        if (winner := self.winner) is None:
            return []
        own, model = self.own, winner.fit.family.label
        margin = f"by {own.bic - winner.bic:,.1f} in BIC ({winner.bic:,.1f} against {own.bic:,.1f})"
        if winner.fit.family == own.family and not winner.transforms:
            advice = f"Run compare with K={winner.k} (-k {winner.k}), or `select` to try more."
            return [Finding("more-components", f"K={winner.k} beats K={own.k} {margin}. {advice}")]

        scale = " of transformed values" if winner.transforms else ""
        if winner.k == 1 < own.k:
            code = "one-population"
            claim = f"One {model} population{scale} beats these {own.k} groups {margin}"
            claim += ", so they may be no more than its shape"
        else:
            code = "more-components" if winner.k > own.k else "wrong-shape"
            claim = f"A {model} model{scale} with K={winner.k} beats this one {margin}"
        return [Finding(code, f"{claim}. {_advice(winner)}")]

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each rival, best first."""
        rivals = [*self.rivals, Rival(self.smaller)] if self.smaller else self.rivals
        rows = [rival.summary() | {"wins": rival is self.winner} for rival in rivals]
        return rivals_table(sorted(rows, key=lambda row: row["bic"]))


def rivals_table(rows: list[dict[str, Any]]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=COLUMNS).rename_axis("rival")


def _advice(winner: Rival) -> str:
    in_python = f"{winner.fit.family!r}, k={winner.k}"
    how = f"`{winner.options}` (in Python, {in_python})" if winner.options else f"`{in_python}`"
    if winner.transforms:
        return f"Replace the values by {', '.join(winner.formulas)}, and run compare with {how}."
    return f"Run compare with {how}."
