"""The page's tables and figures of optima, modes and better models."""

from math import ceil
from typing import Any

from matplotlib.figure import Figure

from mixcheck.em import Fit
from mixcheck.em.engine.state import Unconstrained
from mixcheck.report.alternatives import (
    MOST_DRAWN,
    Alternative,
    aligned_optima,
    better_beside_estimate,
    mode_name,
    mode_tops,
    modes_beside_estimate,
    nearest_optima,
    notable_modes,
    optima_beside_estimate,
    rival_optima,
)
from mixcheck.report.figures.beside import side_by_side
from mixcheck.report.runs import Compared, Run, fit_of, rows_of

MOST_LISTED = 12  # optima, modes or models, beside any that are drawn
MOST_PANELS = 6  # of one figure, which must fit on a printed page


def about_other_fits(run: Run) -> dict[str, Any]:
    em = fit_of(run)
    location = em.family.location
    first = em.mixture.labels(location, [0] * len(em.family.dims[location]))
    context = {"location": f"{location} of {', '.join(first)}" if first else location}
    if not isinstance(run, Compared):
        return context | {"optima": _optima(em, drawn=[])}
    return context | _about_optima(run) | _about_modes(run) | _about_better_models(run)


def _outline(em: Fit, theta: Unconstrained) -> dict[str, Any]:
    """A first idea of an optimum or a mode."""
    parameters = em.mixture.constrain(theta)
    location = parameters[em.family.location].reshape(em.k, -1)[:, 0]
    return {"weight": parameters["weight"].tolist(), "location": location.tolist()}


def _optima(em: Fit, drawn: list[int]) -> list[dict[str, Any]]:
    return [
        {"number": number} | optimum.summary() | _outline(em, theta)
        for number, (optimum, theta) in enumerate(zip(em.optima, aligned_optima(em), strict=True))
        if number < MOST_LISTED or number in drawn
    ]


def _two_abreast(run: Compared, fits: list[Alternative]) -> list[Figure]:
    return side_by_side(run, fits, min(ceil(len(fits) / 2), MOST_PANELS))


def _about_optima(run: Compared) -> dict[str, Any]:
    rivals = rival_optima(run)
    drawn = rivals[:MOST_DRAWN]
    return {
        "optima": _optima(run.em, drawn),
        "rival_optima": rivals,
        "drawn_optima": drawn,
        "optima_figures": _two_abreast(run, optima_beside_estimate(run, drawn)) if drawn else [],
    }


def _about_modes(run: Compared) -> dict[str, Any]:
    drawn, tops = notable_modes(run)[:MOST_DRAWN], mode_tops(run)
    listed = [row for row in rows_of(run.modes) if row["mode"] in {*range(MOST_LISTED), *drawn}]
    nearest = nearest_optima(run.em, [tops[row["mode"]] for row in listed])
    return {
        "modes": [
            row
            | {"name": mode_name(row["mode"]), "nearest": optimum}
            | _outline(run.em, tops[row["mode"]])
            for row, optimum in zip(listed, nearest, strict=True)
        ],
        "left_out": run.modes["laplace_mass"][~run.modes["sampled"]],
        "drawn_modes": drawn,
        "mode_figures": _two_abreast(run, modes_beside_estimate(run, drawn)) if drawn else [],
    }


def _about_better_models(run: Compared) -> dict[str, Any]:
    em, rivals = run.em, run.rivals
    best_bic = em.bic
    if run.given:  # rivals are held against our own best fit
        best_bic += 2 * (em.log_likelihood - em.optima[0].log_likelihood)
    is_smaller = (rivals["model"] == em.family.label) & (rivals["k"] < em.k)
    is_smaller &= ~rivals["transforms"].astype(bool)
    fits = better_beside_estimate(run)
    return {
        "best_bic": best_bic,
        "smaller_scores_better": (rivals["bic"][is_smaller] < best_bic).any(),
        "better_figures": side_by_side(run, fits, most_a_figure=1) if run.better_models else [],
    }
