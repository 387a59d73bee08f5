"""A run as one HTML page. The words are in templates/, and this gathers what they need."""

from math import ceil
from typing import Any

import numpy as np

import mixcheck.report.figures as figures
from mixcheck.data.progress import progress
from mixcheck.em import Fit, Parameters
from mixcheck.em.inference.latent_classes import LEAST_EFFECT
from mixcheck.em.saving import installed_versions
from mixcheck.models.diagnostics import LEAST_ESS, MOST_R_HAT
from mixcheck.models.loo import GOOD_PARETO_K, TooFewDraws
from mixcheck.models.memberships import SURE
from mixcheck.report.figures.draws import entries, stored
from mixcheck.report.figures.items import MOST_LINES, profile_lines
from mixcheck.report.figures.memberships import along_one_column
from mixcheck.report.figures.outcomes import CHECKED_ROWS, MOST_COLUMNS, Outcomes, telling_columns
from mixcheck.report.figures.pairs import POINTS, has_ellipses
from mixcheck.report.figures.parameters import shown_parameters
from mixcheck.report.figures.predictive import quick_loo
from mixcheck.report.figures.sampler import sampler_order
from mixcheck.report.pages.command import command
from mixcheck.report.pages.study import render_study
from mixcheck.report.pages.templating import fill
from mixcheck.report.runs import (
    Compared,
    Run,
    Selected,
    Studied,
    fit_of,
    leading_rows,
    rows_of,
    selection_of,
)

OPEN_ROWS, MOST_ROWS = 24, 1000  # of the table of parameters
MOST_LISTED = 12  # optima, modes or models
MOST_PAIRS = 6  # of items


def render(run: Run | Studied) -> str:
    """The report, as the text of one HTML page that needs no other file.

    Parameters
    ----------
    run : what `compare`, `select`, `fit` or `study` returned, or `load` opened.
    """
    if isinstance(run, Studied):
        return render_study(run)
    with progress("Writing the report"):
        context = _about_fit(run)
        if isinstance(run, Compared):
            return fill("comparison.html", **context | _about_posterior(run))
        return fill("selection.html" if isinstance(run, Selected) else "fit.html", **context)


def _about_fit(run: Run) -> dict[str, Any]:
    em, outcomes = fit_of(run), Outcomes.of(run)
    location = em.family.location
    first = em.mixture.labels(location, [0] * len(em.family.dims[location]))
    optima = [o.summary() | _outline(em, o.parameters) for o in em.optima[:MOST_LISTED]]
    return {
        "run": run,
        "em": em,
        "selection": selection_of(run),
        "most_listed": MOST_LISTED,
        "figures": figures,
        "compared": isinstance(run, Compared),
        "findings": run.findings,
        "outcomes": outcomes,
        "has_repeats": em.data.counts is not None and em.data.counts.max() > 1,
        "has_gaps": em.data.missing_cells.any(),
        "gaussian": has_ellipses(em.family, telling_columns(run)),
        "most_columns": MOST_COLUMNS,
        "subsampled": len(em.mixture.rows.values) > 2 * POINTS,
        "along_one_column": along_one_column(run),
        "sure": SURE,
        "optima": optima,
        "location": f"{location} of {', '.join(first)}" if first else location,
        "versions": em.versions or installed_versions(),
        "command": command(run),
        **_parameter_rows(run),
        **(_about_items(em) if em.data.levels else {}),
    }


def _about_items(em: Fit) -> dict[str, Any]:
    return {
        "profile_is_cut": len(profile_lines(em)) == MOST_LINES,
        "open_levels": MOST_LINES,
        "most_rows": MOST_ROWS,
        "most_pairs": MOST_PAIRS,
        "least_effect": LEAST_EFFECT,
    }


def _outline(em: Fit, parameters: Parameters) -> dict[str, Any]:
    """Enough to tell one optimum or mode from another."""
    location = parameters[em.family.location].reshape(em.k, -1)[:, 0]
    return {"weight": parameters["weight"].tolist(), "location": location.tolist()}


def _parameter_rows(run: Run) -> dict[str, Any]:
    """The whole table, and the part of it that is shown unfolded."""
    em = fit_of(run)
    table = run.table if isinstance(run, Compared) else em.summary()
    table = table.assign(component=[entry.component for entry in entries(em.mixture)])
    return {
        "open_rows": rows_of(leading_rows(table, em, OPEN_ROWS)),
        "all_rows": rows_of(table.head(MOST_ROWS)),
        "n_rows": len(table),
    }


def _about_posterior(run: Compared) -> dict[str, Any]:
    em = run.em
    shown = [entry.name for entry in shown_parameters(run)]
    half = 2 * ceil(len(shown) / 4)  # two figures abreast, each two panels wide
    outlines = [
        _outline(
            em, {name: stored(run, "modes", name)[i] for name in ("weight", em.family.location)}
        )
        for i in range(min(len(run.modes), MOST_LISTED))
    ]
    return {
        "shown_parameters": shown,
        "parameter_groups": [names for names in (shown[:half], shown[half:]) if names],
        "modes": [row | more for row, more in zip(rows_of(run.modes), outlines, strict=False)],
        "left_out": run.modes["laplace_mass"][~run.modes["sampled"]],
        "switched": float((sampler_order(run) != np.arange(em.k)).any(axis=-1).mean()),
        "recorded": list(run.idata["sample_stats"].data_vars),
        **_reweighted(run),
        "checked_rows": CHECKED_ROWS,
        "limits": {"r_hat": MOST_R_HAT, "ess": LEAST_ESS, "pareto_k": GOOD_PARETO_K},
    }


def _reweighted(run: Compared) -> dict[str, Any]:
    try:
        has_prior = run.posterior["max_prior_shift"] is not None
        sensitivity = figures.plot_prior_sensitivity(run) if has_prior else None
        return {"loo": quick_loo(run), "sensitivity": sensitivity}
    except TooFewDraws as refusal:
        return {"loo": None, "refusal": str(refusal)}
