"""What the report needs of each kind of run.

A run's `save` writes its report, so `compare` imports this folder, and this one can't import it.
Its `Comparison`, `Selection`, `Study` and `Rival` have these attributes, and describe them.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Family, Finding, Fit
from mixcheck.em.inference.cut_points import CutPoints, cut_points, has_cut_points

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from mixcheck.models import Prior

TAILS, Z_95 = (0.025, 0.975), 1.96  # the ends of a 95% interval: as quantiles, and in SEs


class Transform(Protocol):
    def of(self, x: Array) -> Array: ...
    def log_slope(self, x: Array) -> Array: ...


class Rival(Protocol):
    @property
    def fit(self) -> Fit: ...
    @property
    def transforms(self) -> Mapping[str, Transform]: ...
    @property
    def bic(self) -> float: ...


@runtime_checkable
class Compared(Protocol):
    @property
    def verdict(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def findings(self) -> list[Finding]: ...
    @property
    def table(self) -> "pd.DataFrame": ...
    @property
    def em(self) -> Fit: ...
    @property
    def given(self) -> bool: ...
    @property
    def idata(self) -> "xr.DataTree": ...
    @property
    def prior(self) -> "Prior | None": ...
    @property
    def posterior(self) -> dict[str, Any]: ...
    @property
    def optima(self) -> "pd.DataFrame": ...
    @property
    def modes(self) -> "pd.DataFrame": ...
    @property
    def rivals(self) -> "pd.DataFrame": ...
    @property
    def better_models(self) -> Sequence[Rival]: ...
    @property
    def cut_points(self) -> CutPoints | None: ...
    @property
    def memberships(self) -> dict[str, Any]: ...
    @property
    def bootstrap(self) -> dict[str, int] | None: ...
    @property
    def selection(self) -> "Selected | None": ...


@runtime_checkable
class Selected(Protocol):
    @property
    def best(self) -> Fit: ...
    @property
    def best_k(self) -> int: ...
    @property
    def families(self) -> list[Family]: ...
    @property
    def behind(self) -> "pd.Series": ...
    @property
    def too_close(self) -> "pd.Series": ...
    @property
    def chosen(self) -> str: ...
    @property
    def remarks(self) -> list[str]: ...
    @property
    def table(self) -> "pd.DataFrame": ...
    @property
    def findings(self) -> list[Finding]: ...


@runtime_checkable
class Studied(Protocol):
    @property
    def spec(self) -> Any: ...
    @property
    def level(self) -> float: ...
    @property
    def headline(self) -> str: ...
    @property
    def results(self) -> "pd.DataFrame": ...
    @property
    def summary(self) -> "pd.DataFrame": ...
    @property
    def verdicts(self) -> "pd.DataFrame": ...
    @property
    def causes(self) -> "pd.DataFrame": ...
    @property
    def cost(self) -> "pd.DataFrame": ...


type Run = Fit | Compared | Selected


def fit_of(run: Run) -> Fit:
    """The fit that a run is about."""
    if isinstance(run, Fit):
        return run
    return run.em if isinstance(run, Compared) else run.best


def selection_of(run: Run) -> Selected | None:
    """What chose the run's model, if anything did."""
    if isinstance(run, Fit):
        return None
    return run.selection if isinstance(run, Compared) else run


def is_given(run: Run) -> bool:
    """Whether the estimate was made elsewhere."""
    return isinstance(run, Compared) and run.given


def is_gibbs(run: Compared) -> bool:
    """Whether the fast sampler's draws are by Gibbs sweeps, and not by NUTS."""
    return "sweeps" in run.posterior


def divergences_of(run: Compared) -> int | None:
    """None if they weren't recorded, or if the sampler follows no path that could diverge."""
    return None if is_gibbs(run) else run.posterior["divergences"]


def estimate_name(run: Run) -> str:
    """What keys and headings call the estimate. One made elsewhere may owe nothing to EM."""
    return "given fit" if is_given(run) else "EM"


def cut_points_of(run: Run) -> CutPoints | None:
    """With intervals, if the run has a posterior."""
    if isinstance(run, Compared):
        return run.cut_points
    em = fit_of(run)
    return cut_points(em.mixture, em.parameters) if has_cut_points(em.mixture) else None


def leading_rows(table: "pd.DataFrame", em: Fit, most: int) -> "pd.DataFrame":
    """Of a table of parameters: the weights, and then those furthest from the posterior's mean."""
    priority = table["z"].abs().to_numpy(copy=True) if "z" in table else np.zeros(len(table))
    priority[: em.mixture.entries["weight"].sum()] = np.inf
    return table.iloc[np.sort(np.argsort(-priority, stable=True)[:most])]


def rows_of(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    """A dict for each row, its index included."""
    return frame.reset_index().to_dict("records")
