"""`select`: how many components?"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixcheck.compare.draws.relabelled import sample_until_healthy
from mixcheck.data import InputError
from mixcheck.data.folders import plain
from mixcheck.data.progress import progress
from mixcheck.data.validation import whole_number
from mixcheck.em import Family, Finding, Fit, Mixture
from mixcheck.em.fitting import fit_mixture, improved, rough_fit, usual_tolerance
from mixcheck.em.inference.bootstrap import likelihood_ratio_p
from mixcheck.em.mixture import MOST_COMPONENTS, check_k
from mixcheck.em.result import as_html
from mixcheck.em.search.search import thorough
from mixcheck.models import prior_for
from mixcheck.models.families.named import PriorLike
from mixcheck.models.loo import loo as leave_one_out
from mixcheck.models.loo import total_se
from mixcheck.models.posterior import Posterior
from mixcheck.report.files import report_files
from mixcheck.report.runs import rows_of

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("log_likelihood", "n_parameters", "aic", "bic", "icl", "converged", "degenerate")
LOO_SAMPLER: dict[str, Any] = {"draws": 1000, "tune": 500, "target_accept": 0.95}
POLISH_STEPS, POLISH_TOLERANCE = 500, 1e3  # the second is times the usual tolerance


@dataclass(frozen=True, eq=False, repr=False)
class Selection:
    """Fits with different numbers of components.

    Attributes
    ----------
    table : a row for each K, with its log-likelihood, AIC, BIC and ICL; for items, entropy and G².
    best, best_k : the fit with the lowest BIC that isn't degenerate, and its K.
    """

    table: "pd.DataFrame"
    best: Fit

    @property
    def best_k(self) -> int:
        return self.best.k

    @property
    def findings(self) -> list[Finding]:
        """The best fit's, and whether the range of K may have been too short."""
        k, mixture = self.best_k, self.best.mixture
        has_rows = mixture.family.rows_needed(mixture.d, k + 1) <= mixture.data.fewest_seen
        if k < self.table.index.max() or k == MOST_COMPONENTS or not has_rows:
            return self.best.findings
        message = (
            f"K={k} is the largest that was tried, so a larger K may be better still. "
            f"Run `select` again, with K up to {min(2 * k, MOST_COMPONENTS)}."
        )
        return [*self.best.findings, Finding("top-of-range", message)]

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds: the choice, then the best fit."""
        choice = plain({"best_k": self.best_k, "table": rows_of(self.table)})
        findings = [finding._asdict() for finding in self.findings]
        return choice | self.best.to_dict() | {"findings": findings}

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
            f"BIC chooses K={self.best_k}.",
            *map(": ".join, self.findings),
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
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Fit each number of components, and choose by BIC.

    Parameters
    ----------
    X : an array, a dataframe, a file's path or an example's name.
    family : such as `Gaussian()`.
    k : the numbers to try. A single one means 1 up to it.
    bootstrap : a number of replicates for the likelihood-ratio test of each K against the last.
    loo : whether to sample each posterior, for PSIS-LOO.
    prior : for those posteriors: a `Prior`, or a dict of the numbers to replace in the default.
    effort : multiplies the budget of the search for the chosen K's best optimum.
    seed : the same one gives the same numbers.
    reading : `columns`, `counts`, `trials` and the other options of `mixcheck.data.observe`.

    Returns
    -------
    A `Selection`, with the `table` of criteria, `best_k`, and the `best` fit.
    """
    import pandas as pd

    listed = k if isinstance(k, Iterable) else range(1, check_k(k) + 1)
    wanted = sorted(set(map(check_k, listed)))
    if not wanted:
        raise InputError("Give at least one K, such as 1 to 6.")
    whole_number("seed", seed, 0)
    thorough(effort)  # refuses a bad one before any work
    first = Mixture.of(X, family, wanted[0], **reading)
    ks = [j for j in wanted if family.rows_needed(first.d, j) <= first.data.fewest_seen]
    if ks != wanted:
        note = f"K above {ks[-1]} was left out: there are too few rows."
        first = first.with_data(replace(first.data, notes=(*first.data.notes, note)))
    posteriors = []
    if loo or prior:  # now, so that a bad prior or too large a posterior is refused before any work
        chosen = prior_for(family, prior)
        posteriors = [Posterior(first.with_k(j), chosen, seed, effort) for j in ks] if loo else []

    fits: list[Fit] = []
    with progress("Fitting each K", len(ks)) as update:
        for j in ks:
            smaller = next((f for f in fits if f.k == j - 1 and not f.degenerate), None)
            fits.append(_polished(rough_fit(first.with_k(j), seed, smaller)))
            update(len(fits))
    proper = [result for result in fits if not result.degenerate]
    if not proper:
        raise InputError(f"Every K gives a degenerate fit. {fits[0].findings[0].message}")
    winner = min(proper, key=lambda result: result.bic)
    searched = fit_mixture(winner.mixture, seed=seed, effort=effort)
    if searched.degenerate:  # of counts, a longer search may end on a single row
        searched = fit_mixture(winner.mixture, winner.theta, seed=seed)
    best = fits[fits.index(winner)] = improved(searched, [winner.theta])

    columns: dict[str, list[Any]] = {name: [getattr(f, name) for f in fits] for name in COLUMNS}
    if classes := [result.latent_classes for result in fits if result.latent_classes]:
        columns["entropy"] = [each.entropy for each in classes]
        if classes[0].g_squared is not None:
            columns["g_squared"] = [each.g_squared for each in classes]
    if whole_number("bootstrap", bootstrap, 0):
        tests = [
            None if a.ruled_out or b.ruled_out else likelihood_ratio_p(a, b, bootstrap, seed)
            for a, b in pairwise(fits)
        ]
        columns["lrt_p"] = [float("nan") if p is None else p for p in [None, *tests]]
    if loo:
        columns |= _loo_columns(posteriors)
    return Selection(pd.DataFrame(columns, index=pd.Index(ks, name="k")), best)


def _polished(rough: Fit) -> Fit:
    """A little further, for the table: spare components would crawl on for thousands of steps."""
    if rough.degenerate:
        return rough
    tol = POLISH_TOLERANCE * usual_tolerance(rough.mixture)
    closer = fit_mixture(rough.mixture, rough.theta, max_iter=POLISH_STEPS, tol=tol)
    return rough if closer.degenerate else closer


def _loo_columns(posteriors: list[Posterior]) -> dict[str, list[Any]]:
    scores, healthy = [], []
    for posterior in posteriors:
        sampled = sample_until_healthy(posterior, **LOO_SAMPLER)
        scores.append(leave_one_out(posterior.mixture, sampled.idata))
        healthy.append(not sampled.health.faults)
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
