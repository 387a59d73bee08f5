"""The fit in a file that R's `saveRDS(Mclust(x))` wrote. It takes no R."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import InputError
from mixcheck.em.families.gaussian.structures import Covariance, structure_named
from mixcheck.em.families.parameters import Parameters

SUFFIXES = (".rds", ".rda", ".rdata")
# mclust reports the log-likelihood of the step before its last, so the two differ a little.
SAME_LIKELIHOOD_A_ROW = 0.01


class Mclust(NamedTuple):
    structure: Covariance
    parameters: Parameters
    columns: list[str]  # none if it had no names
    n_obs: int
    log_likelihood: float
    has_prior: bool

    def columns_among(self, ours: Sequence[str]) -> list[str]:
        """Its columns, as the data spell them: R's readers put dots in names, and X before some."""
        by_letters = {_letters(name): name for name in ours}
        return [by_letters.get(_letters(name), name) for name in self.columns]

    def other_objective(self, n_obs: int, log_likelihood: float) -> str:
        """Given what its parameters score on our rows: what else it may have maximised."""
        gap_a_row = abs(log_likelihood - self.log_likelihood) / n_obs
        if n_obs != self.n_obs or gap_a_row > SAME_LIKELIHOOD_A_ROW:
            return (
                f"mclust gave it a log-likelihood of {self.log_likelihood:,.2f} on {self.n_obs:,} "
                f"rows, and it has {log_likelihood:,.2f} on these {n_obs:,}. Give the rows that it "
                "was fitted to, in the same units."
            )
        if self.has_prior:
            return "It was fitted under a prior. Leave that out of Mclust."
        if self.structure.code == "VVE":
            return (
                "mclust's M-step for VVE can settle short of the optimum, however tight its "
                "tolerance. `fit` with --covariance VVE doesn't."
            )
        return ""


def _letters(name: str) -> str:
    return re.sub(r"^x(?=\d)", "", re.sub(r"[\W_]", "", name.casefold()))


def read_mclust(path: Path) -> Mclust:
    import rdata

    cure = "Save the fit in R with saveRDS(Mclust(x), 'fit.rds')."
    try:
        with warnings.catch_warnings(action="ignore"):  # of R's classes, which become dicts
            saved = rdata.read_rds(path)
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror or error}.") from None
    except Exception:  # the parser fails in many ways on what isn't R's
        raise InputError(f"Can't read {path} as R's data. {cure}") from None
    try:
        return _as_mclust(saved)
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} holds no Mclust fit. {cure}") from None


def _as_mclust(saved: Any) -> Mclust:
    fitted, k, d = saved["parameters"], int(saved["G"].item()), int(saved["d"].item())
    if fitted.get("Vinv") is not None:
        raise InputError("This Mclust fit has a noise component, which mixcheck's models lack.")
    if d == 1:
        covariance = np.broadcast_to(fitted["variance"]["sigmasq"], k).reshape(k, 1, 1)
    else:
        covariance = np.asarray(fitted["variance"]["sigma"]).T
    names = getattr(fitted["mean"], "indexes", {}).get("dim_0", []) if d > 1 else []
    return Mclust(
        structure=structure_named(saved["modelName"].item().replace("X", "E")),  # X is for K=1
        parameters={
            "weight": np.asarray(fitted["pro"]),
            "mean": np.asarray(fitted["mean"]).reshape(d, k).T,
            "covariance": covariance,
        },
        columns=np.asarray(names, str).tolist(),
        n_obs=int(saved["n"].item()),
        log_likelihood=saved["loglik"].item(),
        has_prior="prior" in saved["call"].elements,
    )
