"""`select`: how many components?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.comparison import report_files, rows_of
from mixcheck.compare.loo import loo as leave_one_out
from mixcheck.compare.loo import total_se
from mixcheck.compare.reference import sample_reference
from mixcheck.data import InputError
from mixcheck.data.folders import plain
from mixcheck.data.progress import progress
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em.bootstrap import likelihood_ratio_p
from mixcheck.em.fitting import fit_for_comparison, fit_mixture
from mixcheck.em.mixture import check_k, whole_number
from mixcheck.em.result import as_html
from mixcheck.em.saved import save_run
from mixcheck.models import prior_for
from mixcheck.models.posterior import Posterior
from mixcheck.models.priors import PriorLike

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("log_likelihood", "n_parameters", "aic", "bic", "icl", "converged", "degenerate")


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    table: "pd.DataFrame"  # a row for each K
    best: Fit  # the lowest BIC that isn't degenerate

    @property
    def best_k(self) -> int:
        return self.best.k

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds: the choice, then the best fit."""
        return plain({"best_k": self.best_k, "table": rows_of(self.table)}) | self.best.to_dict()

    def save(self, folder: str | Path | None = None, *, report: bool = True) -> Path:
        """Write a run folder, by default a new one under runs/. `load` opens it."""
        return save_run(
            self.best, self.to_dict(), folder, "select", report_files(self) if report else {}
        )

    def _lines(self) -> list[str]:
        return [
            f"BIC chooses K={self.best_k}.",
            *map(": ".join, self.best.findings),
            *self.best.data.account,
        ]

    def __repr__(self) -> str:
        return "\n".join([*self._lines(), self.table.to_string()])

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self.table)


def select(
    X: Any,
    family: Family,
    k: Iterable[int] | int = range(1, 7),
    *,
    bootstrap: int = 0,
    loo: bool = False,
    prior: PriorLike = None,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Fit each K (a single number means 1 up to it) and compare them.

    `bootstrap` is a number of replicates for the likelihood-ratio test of each K against the one
    before. `loo` samples each posterior for PSIS-LOO.
    """
    import pandas as pd

    wanted = sorted(
        {check_k(j) for j in (k if isinstance(k, Iterable) else range(1, check_k(k) + 1))}
    )
    if not wanted:
        raise InputError("Give at least one K, such as -k 1-6.")
    whole_number("seed", seed, 0)
    first, chosen = Mixture.of(X, family, wanted[0], **reading), prior_for(family, prior)
    ks = [j for j in wanted if family.rows_needed(first.d, j) <= first.data.n_obs]
    if ks != wanted:
        note = f"K above {ks[-1]} was left out: there are too few rows."
        first = replace(first, data=replace(first.data, notes=(*first.data.notes, note)))
    posteriors = [Posterior(first.with_k(j), chosen, seed) for j in ks if loo]  # refuses early

    fits = []
    with progress("Fitting each K", len(ks)) as update:
        for j in ks:
            fits.append(fit_for_comparison(first.with_k(j), seed))
            update(len(fits))
    proper = [result for result in fits if not result.degenerate]
    if not proper:
        raise InputError(f"Every K gives a degenerate fit. {fits[0].findings[0].message}")
    winner = min(proper, key=lambda result: result.bic)
    best = fits[fits.index(winner)] = fit_mixture(winner.mixture, seed=seed)

    columns: dict[str, list[Any]] = {name: [getattr(f, name) for f in fits] for name in COLUMNS}
    if whole_number("bootstrap", bootstrap, 0):
        tests = [
            None if a.degenerate or b.degenerate else likelihood_ratio_p(a, b, bootstrap, seed)
            for a, b in pairwise(fits)
        ]
        columns["lrt_p"] = [float("nan") if p is None else p for p in [None, *tests]]
    if loo:
        columns |= _loo_columns(posteriors)
    return Selection(pd.DataFrame(columns, index=pd.Index(ks, name="k")), best)


def _loo_columns(posteriors: list[Posterior]) -> dict[str, list[Any]]:
    scores, healthy = [], []
    for posterior in posteriors:
        reference = sample_reference(posterior, draws=1000, tune=500, target_accept=0.95)
        scores.append(leave_one_out(posterior.mixture, reference.idata))
        healthy.append(not reference.health.faults)
    top = max(scores, key=lambda score: score.elpd)
    return {
        "elpd_loo": [score.elpd for score in scores],
        "elpd_se": [score.se for score in scores],
        "elpd_diff": [score.elpd - top.elpd for score in scores],
        "elpd_diff_se": [total_se(score.pointwise - top.pointwise, top.rows) for score in scores],
        "p_loo": [score.p_loo for score in scores],
        "pareto_warnings": [score.pareto_warnings for score in scores],
        "sampler_healthy": healthy,
    }
