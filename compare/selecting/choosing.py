"""`select`: fit each model, and choose by BIC."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from mixcheck.compare.draws.retries import sample_until_healthy
from mixcheck.compare.rivals.diagnosis import Contest
from mixcheck.compare.rivals.fitting import other_shapes
from mixcheck.compare.selecting.grid import Grid
from mixcheck.compare.selecting.result import Selection
from mixcheck.data import InputError, observe
from mixcheck.data.progress import progress
from mixcheck.data.validation import whole_number
from mixcheck.em import Family, Finding, Fit, Mixture
from mixcheck.em.families.named import has_open_structure, with_structures
from mixcheck.em.inference.bootstrap import likelihood_ratio_p
from mixcheck.em.mixture import MOST_COMPONENTS, check_family, check_k
from mixcheck.models import prior_for
from mixcheck.models.families.named import PriorLike
from mixcheck.models.loo import loo as leave_one_out
from mixcheck.models.loo import total_se
from mixcheck.models.posterior import SMALL_BUDGET, Posterior, why_too_large

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("log_likelihood", "n_parameters", "aic", "bic", "icl", "converged", "degenerate")
COMPARED_KS = list(range(1, 10))  # as in mclust


def select(
    X: Any,
    family: Family | Sequence[Family],
    k: Iterable[int] | int = range(1, 7),
    *,
    covariance: str | Sequence[str] | None = None,
    bootstrap: int = 0,
    loo: bool = False,
    prior: PriorLike = None,
    effort: float = 1,
    seed: int = 0,
    **reading: Any,
) -> Selection:
    """Fit each family with each number of components, and choose by BIC.

    Parameters
    ----------
    X : an array, a dataframe, a file's path or an example's name.
    family : such as `Gaussian()`, or a list of families for the same columns.
    k : the numbers to try. A single one means 1 up to it.
    covariance : structures to try in place of each family's own: a list, or "all".
    bootstrap : a number of replicates for the likelihood-ratio test of each K against the last.
    loo : whether to sample each posterior, for PSIS-LOO.
    prior : for those posteriors: a `Prior`, or a dict of the numbers to replace in the default.
    effort : multiplies the budget of the search for the chosen model's best optimum.
    seed : the same one gives the same numbers.
    reading : `columns`, `counts`, `trials` and the other options of `mixcheck.data.observe`.

    Returns
    -------
    A `Selection`, with the `table` of criteria, the `best` fit and its `best_k`.
    """
    listed = k if isinstance(k, Iterable) else range(1, check_k(k) + 1)
    ks = sorted(set(map(check_k, listed)))
    if not ks:
        raise InputError("Give at least one K, such as 1 to 6.")
    whole_number("bootstrap", bootstrap, 0)
    families = list(map(check_family, family if isinstance(family, list | tuple) else [family]))
    mixtures = _mixtures(X, families, ks, covariance, reading)
    posteriors = []
    for mixture in mixtures:  # now, so that a bad prior or too large a posterior is refused at once
        if loo or prior:
            chosen = prior_for(mixture.family, prior)
            posteriors += [Posterior(mixture, chosen, seed, effort)] if loo else []

    grid = Grid.of(mixtures, seed, effort)
    table, best = _table(grid), grid.best
    if bootstrap:
        tests = [_likelihood_ratio_p(*pair, bootstrap, seed) for pair in pairwise(grid.in_order)]
        table["lrt_p"] = [float("nan"), *tests]
    if loo:
        table = table.assign(**_loo_columns(posteriors))
    with progress("Trying other shapes"):  # past the range, the plain family might win again
        rivals = [rival for rival in other_shapes(best) if rival.k <= ks[-1]]
    findings = [*best.findings, *Contest(best, rivals).findings, *_top_of_range(best, ks)]
    return Selection(table, best, findings, grid.families)


def choose_model(
    X: Any, family: Family, effort: float, seed: int, reading: dict[str, Any]
) -> Selection:
    """For `compare`, which then makes the findings itself."""
    covariance = "all" if has_open_structure(family) else None
    mixtures = _mixtures(X, [family], COMPARED_KS, covariance, reading)
    checkable = [mixture for mixture in mixtures if not why_too_large(mixture)]
    if not checkable:
        raise InputError(why_too_large(mixtures[0]))
    if left_out := len(mixtures) - len(checkable):
        note = f"{left_out} models are too large to check, and weren't tried. `select` tries them."
        checkable = _noted(checkable, [note])
    grid = Grid.of(checkable, seed, effort)
    return Selection(_table(grid), grid.best, [], grid.families)


def _mixtures(
    X: Any, families: list[Family], ks: list[int], covariance: Any, reading: dict[str, Any]
) -> list[Mixture]:
    """Each model that the rows allow, by family and then by K. A note tells of the others."""
    if not families:
        raise InputError("Give at least one family, such as Gaussian().")
    data = observe(X, **families[0].reading(reading)).snapshot()
    if covariance is not None:
        families = with_structures(families, covariance, len(data.responses))
    firsts, refusals = [], {}
    for family in dict.fromkeys(families):
        try:
            firsts.append(Mixture.of(data, family, ks[0]))
        except InputError as refusal:
            if covariance is None:  # then the user has asked for each one
                raise
            refusals[family.label] = refusal
    if not firsts:
        raise next(iter(refusals.values()))
    if len({tuple(first.product.measured) for first in firsts}) > 1:
        raise InputError(
            "BIC can't compare a density with the probabilities of counts. Choose families that "
            "are all for measurements, or all for counts."
        )

    notes = []
    if refusals:
        why = next(iter(refusals.values())).message
        notes.append(f"Left out: {', '.join(refusals)}. {why}")
    if most := [max(filter(m.can_bear, ks)) for m in firsts if not m.can_bear(ks[-1])]:
        some = " for some models" if len(firsts) > 1 else ""
        notes.append(f"K above {min(most)} was left out{some}: there are too few rows.")
    return _noted([first.with_k(k) for first in firsts for k in ks if first.can_bear(k)], notes)


def _noted(mixtures: list[Mixture], notes: list[str]) -> list[Mixture]:
    """With these notes on their data. Those of one family still share their prepared rows."""
    if not notes:
        return mixtures
    noted = {
        m.family: m.with_data(replace(m.data, notes=(*m.data.notes, *notes))) for m in mixtures
    }
    return [noted[mixture.family].with_k(mixture.k) for mixture in mixtures]


def _table(grid: Grid) -> "pd.DataFrame":
    import pandas as pd

    fits = grid.in_order
    columns: dict[str, list[Any]] = {name: [getattr(f, name) for f in fits] for name in COLUMNS}
    if classes := [result.latent_classes for result in fits if result.latent_classes]:
        columns["entropy"] = [each.entropy for each in classes]
        if classes[0].g_squared is not None:
            columns["g_squared"] = [each.g_squared for each in classes]
    if len(grid.families) == 1:
        return pd.DataFrame(columns, index=pd.Index([fit.k for fit in fits], name="k"))
    columns["searched"] = [(fit.family, fit.k) in grid.searched for fit in fits]
    models = [(fit.family.label, fit.k) for fit in fits]
    return pd.DataFrame(columns, index=pd.MultiIndex.from_tuples(models, names=["model", "k"]))


def _top_of_range(best: Fit, ks: list[int]) -> list[Finding]:
    if best.k < ks[-1] or not best.mixture.can_bear(best.k + 1):
        return []
    message = (
        f"K={best.k} is the largest that was tried, so a larger K may be better still. "
        f"Run `select` again, with K up to {min(2 * best.k, MOST_COMPONENTS)}."
    )
    return [Finding("top-of-range", message)]


def _likelihood_ratio_p(smaller: Fit, larger: Fit, replicates: int, seed: int) -> float:
    if smaller.family != larger.family or smaller.ruled_out or larger.ruled_out:
        return float("nan")
    return likelihood_ratio_p(smaller, larger, replicates, seed)


def _loo_columns(posteriors: list[Posterior]) -> dict[str, list[Any]]:
    scores, healthy = [], []
    for posterior in posteriors:
        sampled = sample_until_healthy(posterior.within(SMALL_BUDGET))  # as there are many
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
