"""Rows of several columns, a pair at a time, with ellipses where the components have them."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from mixcheck.data import Array, Indices
from mixcheck.em import Family, Parameters
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.models.datatree import stored_draws
from mixcheck.models.memberships import SURE
from mixcheck.report.figures.draws import some_draws, stored
from mixcheck.report.figures.outcomes import Outcomes
from mixcheck.report.runs import Compared, Run, fit_of
from mixcheck.report.style import INK, MOST_DOTS, WIDTH, colour, label, legend, marker, panels, tag

POINTS = 1500  # data with over twice as many distinct rows are subsampled
DRAWS = 1000  # that say which rows are in doubt
FAINT_ELLIPSES = 60  # to a panel
HELD = 0.95  # of a component, by its ellipse
CIRCLE = np.array([f(np.linspace(0, 2 * np.pi, 49)) for f in (np.cos, np.sin)])


def pairs(run: Run, columns: list[int]) -> Figure:
    em, outcomes, side = fit_of(run), Outcomes.of(run), len(columns) - 1
    rows = em.mixture.product.subsample(POINTS, seed=0).values
    values, (labels, doubtful) = outcomes(rows), _labels(run, rows)
    size = float(np.clip(70 / np.sqrt(len(rows) * side), 1.8, 5))
    layers = _ellipse_layers(run) if has_ellipses(em.family, columns) else {}

    width = WIDTH if side == 1 else WIDTH + 0.8
    figure, axes = panels(side, side, width=width, height=0.82 * width, gap=(0.12, 0.12))
    for place, ax in enumerate(axes):
        down, across = divmod(place, side)
        if across > down:
            ax.remove()
            continue
        pair = [columns[across], columns[down + 1]]
        points = values[:, pair]
        dots: dict[str, Any] = {"rasterized": len(rows) * side > MOST_DOTS}
        for k in range(em.k):
            ax.plot(*points[labels == k].T, marker(k), color=colour(k), ms=size, mew=0, **dots)
        (rings,) = ax.plot(
            *points[doubtful].T, "o", mfc="none", mec=INK, mew=size / 6, ms=1.8 * size, **dots
        )
        is_elliptical = has_ellipses(em.family, pair)
        for fits, style in layers.values() if is_elliptical else ():
            _add_ellipses(ax, [_ellipses(em.family, each, pair) for each in fits], style)
        if across == down:
            for k in np.unique(labels):
                outline = points[(labels == k) & ~np.isnan(points).any(axis=1)]
                if is_elliptical:
                    outline = _ellipses(em.family, em.parameters, pair)[k]
                if len(outline):
                    tag(ax, k, *outline[outline[:, 1].argmax()])
        x_name, y_name = (label(outcomes.names[i], 50 // side) for i in pair)
        ax.set(xlabel=x_name, ylabel=y_name)
        ax.label_outer()

    key: dict[str, Artist] = {
        name: Line2D([], [], color=INK, lw=style["linewidth"], ls=style.get("linestyle", "-"))
        for name, (_, style) in layers.items()
    }
    legend(figure, key | {"in doubt": rings})
    return figure


def has_ellipses(family: Family, columns: list[int]) -> bool:
    """Whether any two of these columns are jointly Gaussian, or Student t."""
    parts = combinations(map(family.part_with, columns), 2)
    return any(one == other and isinstance(one.family, Elliptical) for one, other in parts)


def _labels(run: Run, rows: Array) -> tuple[Indices, NDArray[np.bool_]]:
    """EM's label for each row, and whether it is in doubt: to the posterior, if there is one."""
    em = fit_of(run)
    gamma = em.mixture.memberships(em.theta, rows).responsibilities
    labels = gamma.argmax(axis=1)
    if isinstance(run, Compared):
        gamma = em.mixture.memberships(
            stored_draws(em.mixture, run.idata, DRAWS), rows
        ).responsibilities
    return labels, gamma[np.arange(len(rows)), labels] < SURE


def _ellipse_layers(run: Run) -> dict[str, tuple[list[Parameters], dict[str, Any]]]:
    """By their names in the key."""
    em = fit_of(run)
    layers: dict[str, Any] = {"EM": ([em.parameters], {"linewidth": 1.4, "zorder": 3})}
    if isinstance(run, Compared):
        mean = {name: stored(run, "posterior", name).mean(axis=(0, 1)) for name in em.family.dims}
        faint = some_draws(run, max(FAINT_ELLIPSES // em.k, 3))
        layers["posterior mean"] = [mean], {"linewidth": 1.4, "linestyle": "--", "zorder": 3}
        layers["draws"] = faint, {"linewidth": 0.5, "alpha": 0.22, "zorder": 1}
    return layers


def _ellipses(family: Family, model: Parameters, columns: list[int]) -> Array:
    """(K, points, 2)"""
    part = family.part_with(columns[0])
    parameters, pair = part.own(model), np.subtract(columns, part.places.start or 0)
    assert isinstance(part.family, Elliptical)
    variances, directions = np.linalg.eigh(parameters[part.family.matrix][:, pair][:, :, pair])
    roots = (
        part.family.ellipse_radius(parameters, HELD)
        * directions
        * np.sqrt(variances.clip(0))[:, None]
    )
    return parameters["mean"][:, None, pair] + (roots @ CIRCLE).mT


def _add_ellipses(ax: Axes, fits: list[Array], style: dict[str, Any]) -> None:
    outlines = [outline for ellipses in fits for outline in ellipses]
    colours = [colour(k) for k in range(len(fits[0]))]  # repeated for each fit
    # One wild draw mustn't shrink the data to a dot.
    ax.add_collection(LineCollection(outlines, colors=colours, **style), autolim=len(fits) == 1)
