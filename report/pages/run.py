"""A run as one HTML page. The words are in templates/, and this gathers what they need."""

import re
from typing import Any

import numpy as np

import mixcheck.report.figures as figures
import mixcheck.report.figures.beside as beside
from mixcheck.data.progress import progress
from mixcheck.em.inference.latent_classes import LEAST_EFFECT
from mixcheck.em.saving import installed_versions
from mixcheck.models.diagnostics import LEAST_ESS, MOST_R_HAT
from mixcheck.models.loo import GOOD_PARETO_K, TooFewDraws
from mixcheck.models.memberships import SURE
from mixcheck.report.figures.draws import entries
from mixcheck.report.figures.influence import Influence, quick_loo
from mixcheck.report.figures.items import MOST_LINES, column_by_item
from mixcheck.report.figures.memberships import along_one_column
from mixcheck.report.figures.outcomes import CHECKED_ROWS, MOST_COLUMNS, Outcomes, telling_columns
from mixcheck.report.figures.pairs import POINTS, has_ellipses
from mixcheck.report.figures.parameters import shown_parameters
from mixcheck.report.figures.predictive import (
    checked_columns,
    faulted_columns,
    faulted_pair,
    prior_sensitivity,
)
from mixcheck.report.figures.sampler import LEAST_BFMI, sampler_order
from mixcheck.report.figures.search import LINEAR_UP_TO
from mixcheck.report.groups import answers_of, groups_of
from mixcheck.report.pages.command import command
from mixcheck.report.pages.other_fits import MOST_LISTED, about_other_fits
from mixcheck.report.pages.study import render_study
from mixcheck.report.pages.templating import fill
from mixcheck.report.runs import (
    Compared,
    Run,
    Selected,
    Studied,
    cut_points_of,
    divergences_of,
    fit_of,
    is_gibbs,
    is_given,
    leading_rows,
    rows_of,
    selection_of,
)

OPEN_ROWS, MOST_ROWS = 24, 1000  # of a table of parameters
MOST_PAIRS = 6  # of items
PARAMETERS_A_FIGURE = 6
# The library's own numbers, so that the page's sentences can't drift from them.
LIMITS = {
    "r_hat": MOST_R_HAT,
    "ess": LEAST_ESS,
    "bfmi": LEAST_BFMI,
    "pareto_k": GOOD_PARETO_K,
    "sure": SURE,
    "effect": LEAST_EFFECT,
    "linear_scale": LINEAR_UP_TO,
    "checked_rows": CHECKED_ROWS,
    "columns": MOST_COLUMNS,
    "answers": MOST_LINES,
    "answers_beside": beside.MOST_ANSWERS,
    "points_beside": 2 * beside.POINTS,
    "pairs": MOST_PAIRS,
    "listed": MOST_LISTED,
    "rows": MOST_ROWS,
}


def render(run: Run | Studied) -> str:
    """The report, as the text of one HTML page that needs no other file.

    Parameters
    ----------
    run : what `compare`, `select`, `fit` or `study` returned, or `load` opened.
    """
    if isinstance(run, Studied):
        return render_study(run)
    with progress("Writing the report"):
        context = _about_fit(run) | _parameter_rows(run) | about_other_fits(run)
        if isinstance(run, Compared):
            return fill("comparison.html", **context | _about_posterior(run) | _reweighted(run))
        return fill("selection.html" if isinstance(run, Selected) else "fit.html", **context)


def _about_fit(run: Run) -> dict[str, Any]:
    em = fit_of(run)
    return {
        "run": run,
        "em": em,
        "selection": selection_of(run),
        "has_structure_codes": _has_structure_codes(selection_of(run)),
        "compared": isinstance(run, Compared),
        "given": is_given(run),
        "figures": figures,
        "limits": LIMITS,
        "codes": [finding.code for finding in run.findings],
        "groups": groups_of(run),
        "cut_points": cut_points_of(run),
        "outcomes": Outcomes.of(run),
        "n_answers": len(answers_of(em)),
        "has_repeats": em.data.counts is not None and em.data.counts.max() > 1,
        "has_ellipses": has_ellipses(em.family, telling_columns(run)),
        "subsampled": len(em.mixture.rows.values) > 2 * POINTS,
        "along_one_column": along_one_column(run),
        "versions": em.versions or installed_versions(),
        "command": command(run),
    }


def _has_structure_codes(selection: Selected | None) -> bool:
    """Whether any model goes by one of mclust's codes, such as VVE."""
    families = selection.families if selection else []
    return any(re.search(r"\([EVI]{3}\)", family.label) for family in families)


def _parameter_rows(run: Run) -> dict[str, Any]:
    """The whole table, and the part of it that is shown unfolded."""
    em = fit_of(run)
    table = run.table if isinstance(run, Compared) else em.summary()
    table = table.assign(component=[entry.component for entry in entries(em.mixture)])
    return {
        "open_rows": rows_of(leading_rows(table, em, OPEN_ROWS)),
        "all_rows": rows_of(table.head(MOST_ROWS)),
        "n_rows": len(table),
        "shared": [name for name, listed in em.mixture.entries.items() if _is_shared(listed)],
    }


def _is_shared(listed: np.ndarray) -> bool:
    """Whether, of a parameter's entries (K, …), only the first component's are in the table."""
    return len(listed) > 1 and listed[0].any() and not listed[1:].any()


def _about_posterior(run: Compared) -> dict[str, Any]:
    shown = [entry.name for entry in shown_parameters(run)]
    return {
        "shown_parameters": shown,
        "parameter_figures": [
            figures.plot_parameters(run, shown[start : start + PARAMETERS_A_FIGURE])
            for start in range(0, len(shown), PARAMETERS_A_FIGURE)
        ],
        "switched": float((sampler_order(run) != np.arange(run.em.k)).any(axis=-1).mean()),
        "is_gibbs": is_gibbs(run),
        "divergences": divergences_of(run),
        "has_energy": "energy" in run.idata["sample_stats"],
        "checked_columns": checked_columns(run),
        "faulted_columns": faulted_columns(run),
        "faulted_pair": faulted_pair(run),
        "column_by_item": column_by_item,
    }


def _reweighted(run: Compared) -> dict[str, Any]:
    """The two checks that need Pareto smoothing, and so enough draws."""
    try:
        has_prior = run.posterior["max_prior_shift"] is not None
        sensitivity = prior_sensitivity(run) if has_prior else None
        loo = quick_loo(run)
    except TooFewDraws as refusal:
        return {"loo": None, "sensitivity": None, "refusal": str(refusal)}
    return {"loo": loo, "influence": Influence.of(run.em.data, loo), "sensitivity": sensitivity}
