"""What `compare` returns."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.rivals.better import better_models
from mixcheck.compare.rivals.rival import Rival
from mixcheck.compare.selecting.result import Selection
from mixcheck.compare.verdict import Verdict
from mixcheck.data import Array
from mixcheck.data.folders import POSTERIOR, plain
from mixcheck.em import Finding, Fit
from mixcheck.em.inference.cut_points import MOST_DRAWS, CutPoints, cut_points, has_cut_points
from mixcheck.em.result import as_html
from mixcheck.models import Prior
from mixcheck.models.datatree import stored_draws
from mixcheck.models.memberships import compare_memberships, posterior_memberships
from mixcheck.report.files import report_files
from mixcheck.report.runs import rows_of

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

LARGE_DRAWS = 10_000_000  # numbers
PACKED = {"zlib": True, "complevel": 1, "shuffle": False}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """An estimate and the posterior, on the same labels.

    Attributes
    ----------
    verdict, reason : "agree", "disagree", "misfit" or "inconclusive", and why in a sentence.
    findings : what to know and do, each a `code` and a `message`.
    table : a row for each parameter, with the estimate beside the posterior's mean and interval.
    em : the estimate that was checked. Its `optima` are from our own search.
    given : whether the estimate came from outside.
    idata : the relabelled draws, as an ArviZ DataTree.
    prior : None if the draws are under the user's own.
    posterior : the sampler's settings and health.
    optima : a row for each of `em.optima`, with the posterior's view of it.
    modes : a row for each of the posterior's modes.
    rivals : a row for each other model that was tried, best first. One at most `wins`.
    bootstrap : the replicates that were asked for, and those that failed.
    selection : what chose the model, if no K was given.
    """

    verdict: Verdict
    reason: str
    findings: list[Finding]
    table: "pd.DataFrame"
    em: Fit
    given: bool
    idata: "xr.DataTree"
    prior: Prior | None
    posterior: dict[str, Any]
    optima: "pd.DataFrame"
    modes: "pd.DataFrame"
    rivals: "pd.DataFrame"
    bootstrap: dict[str, int] | None = None
    selection: Selection | None = None
    recorded_memberships: dict[str, Any] | None = None  # if it was loaded, as they are slow

    @cached_property
    def posterior_responsibilities(self) -> Array:
        """(rows, K): each fitted row's posterior probability of each component."""
        return posterior_memberships(self.em.mixture, self.idata, self.em.data.values)

    @cached_property
    def memberships(self) -> dict[str, Any]:
        """The share of rows that both fits label alike, and the rows most in doubt."""
        return self.recorded_memberships or compare_memberships(
            self.em.data, self.em.responsibilities, self.posterior_responsibilities
        )

    @cached_property
    def cut_points(self) -> CutPoints | None:
        """For one column: where the likeliest component changes, with the posterior's intervals."""
        mixture = self.em.mixture
        if not has_cut_points(mixture):
            return None
        draws = mixture.constrain(stored_draws(mixture, self.idata, MOST_DRAWS))
        return cut_points(mixture, self.em.parameters, draws)

    @cached_property
    def better_models(self) -> list[Rival]:
        """The models that the findings prefer to this one, fitted again."""
        return better_models(self.em, self.rivals, self.findings)

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds."""
        own = {
            "findings": [finding._asdict() for finding in self.findings],
            "posterior": self.posterior,
            "table": rows_of(self.table),
            "verdict": self.verdict,
            "reason": self.reason,
            "given": self.given,
            "prior": self.prior and self.prior.numbers,
            "optima": rows_of(self.optima),
            "modes": rows_of(self.modes),
            "rivals": rows_of(self.rivals),
            "memberships": self.memberships,
            "cut_points": self.cut_points and self.cut_points.summary(),
            "bootstrap": self.bootstrap,
            "selection": self.selection and self.selection.choice(),
        }
        return self.em.to_dict(slow_errors=True) | plain(own)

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
        # Large draws are mostly the zeros of diagonal covariances.
        draws = self.idata["posterior"].data_vars
        packed = {name: PACKED for name, values in draws.items() if values.size > LARGE_DRAWS}
        # HDF5 is built in memory: on a full disk the library can't be trusted to fail cleanly.
        content = self.idata.to_netcdf(engine="h5netcdf", encoding={"/posterior": packed})
        files = {POSTERIOR: partial(Path.write_bytes, data=content)}
        pages = report_files(self) if report else {}
        return self.em.save_as("compare", self.to_dict(), folder, {**files, **pages})

    def _lines(self) -> list[str]:
        return [
            *([f"BIC chose {self.selection.chosen}."] if self.selection else []),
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
