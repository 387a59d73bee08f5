"""What `compare` returns."""

from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.memberships import compare_memberships, posterior_memberships
from mixcheck.compare.verdict import Verdict
from mixcheck.data import Array
from mixcheck.data.folders import POSTERIOR, Writers, plain
from mixcheck.em import Finding, Fit
from mixcheck.em.result import as_html
from mixcheck.em.saved import save_run
from mixcheck.models import Prior

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

LARGE_DRAWS = 10_000_000  # numbers
PACKED = {"zlib": True, "complevel": 1, "shuffle": False}


def report_files(run: Any) -> Writers:
    """The report is a later layer, so it joins a run's folder through an entry point."""
    # Rendered now, so that the folder is locked and half-written only for a moment.
    pages = {point.name: point.load()(run) for point in entry_points(group="mixcheck.reports")}
    return {
        name: partial(Path.write_text, data=page, encoding="utf-8") for name, page in pages.items()
    }


def rows_of(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    return frame.reset_index().to_dict("records")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """An estimate and the posterior, on the same labels. docs/python.md describes each field."""

    verdict: Verdict
    reason: str
    findings: list[Finding]
    table: "pd.DataFrame"  # a row a parameter
    em: Fit  # the estimate that was checked; its `optima` are from our own search
    given: bool  # whether the estimate came from outside
    idata: "xr.DataTree"  # relabelled
    prior: Prior | None  # None if the draws are under the user's own
    posterior: dict[str, Any]  # the sampler's settings and health
    optima: "pd.DataFrame"  # a row for each of em.optima, with the posterior's view of it
    modes: "pd.DataFrame"  # a row for each of the posterior's modes
    bootstrap: dict[str, int] | None = None  # the replicates asked for, and those that failed

    @cached_property
    def posterior_responsibilities(self) -> Array:
        return posterior_memberships(self.em.mixture, self.idata, self.em.data.values)

    @cached_property
    def memberships(self) -> dict[str, Any]:
        """The share of rows that both fits label alike, and the rows most in doubt."""
        return compare_memberships(
            self.em.data, self.em.responsibilities, self.posterior_responsibilities
        )

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds."""
        own = {
            "findings": [finding._asdict() for finding in self.findings],
            "posterior": self.posterior,
            "table": rows_of(self.table),
            "verdict": self.verdict,
            "reason": self.reason,
            "given": self.given,
            "prior": self.prior and asdict(self.prior),
            "optima": rows_of(self.optima),
            "modes": rows_of(self.modes),
            "memberships": self.memberships,
            "bootstrap": self.bootstrap,
        }
        return self.em.to_dict() | plain(own)

    def save(self, folder: str | Path | None = None, *, report: bool = True) -> Path:
        """Write a run folder, by default a new one under runs/. `load` opens it."""
        # Large draws are mostly the zeros of diagonal covariances.
        draws = self.idata["posterior"].data_vars
        packed = {name: PACKED for name, values in draws.items() if values.size > LARGE_DRAWS}
        # HDF5 is built in memory: on a full disk the library can't be trusted to fail cleanly.
        content = self.idata.to_netcdf(engine="h5netcdf", encoding={"/posterior": packed})
        files = {POSTERIOR: partial(Path.write_bytes, data=content)}
        pages = report_files(self) if report else {}
        return save_run(self.em, self.to_dict(), folder, "compare", {**files, **pages})

    def _lines(self) -> list[str]:
        return [
            f"Verdict: {self.verdict}. {self.reason}",
            *map(": ".join, self.findings),
            *self.posterior["unknowns"],
            *self.em.data.account,
        ]

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), self._shown().to_string()])

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self._shown())

    def _shown(self) -> "pd.DataFrame":
        columns = ["em", "em_se", "map", "mean", "sd", "lower", "upper", "z", "r_hat", "ess_bulk"]
        return self.table[columns].map("{:.4g}".format)
