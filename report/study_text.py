"""What a study's page and its terminal summary both say."""

from collections.abc import Mapping
from math import ceil, floor, isnan
from typing import TYPE_CHECKING, Any, Protocol

from mixcheck.report.runs import Studied

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN = "–"
UNNAMED = "truth"  # what the tables call a spec's plain [truth]


class Concluded(Studied, Protocol):
    """What a `Study` has beside its tables."""

    @property
    def made_by(self) -> str: ...
    @property
    def conclusion(self) -> dict[str, list[str]]: ...
    @property
    def comparison(self) -> "pd.DataFrame": ...
    @property
    def rules(self) -> Any: ...


def heading(words: str, truth: str) -> str:
    """Such as "Evidence: close"."""
    return words if truth == UNNAMED else f"{words}: {truth}"


def percent(share: float) -> str:
    """It reads as all or nothing only if it is."""
    if isnan(share):
        return UNKNOWN
    text = f"{share:.0%}"
    return text if share in (0, 1) else {"0%": "<1%", "100%": ">99%"}.get(text, text)


def share_interval(row: Mapping[str, Any], name: str) -> str:
    """Such as "(91–100)". It is rounded outwards, so that it never closes up."""
    if isnan(row[name]):
        return ""
    return f"({floor(100 * row[f'{name}_lower'])}–{ceil(100 * row[f'{name}_upper'])})"


def ratio(row: Mapping[str, Any]) -> str:
    return UNKNOWN if isnan(row["rmse_ratio"]) else f"{row['rmse_ratio']:.2f}"


def ratio_interval(row: Mapping[str, Any]) -> str:
    """Such as "(0.70–0.88)", rounded outwards too."""
    lower, upper = row["rmse_ratio_lower"], row["rmse_ratio_upper"]
    if isnan(lower):
        return ""
    return f"({floor(100 * lower) / 100:.2f}–{ceil(100 * upper) / 100:.2f})"
