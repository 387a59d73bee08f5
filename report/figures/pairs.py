"""Rows of several columns, a pair at a time, with ellipses where the components have them."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from mixcheck.data import Array, Indices
from mixcheck.em import Family
from mixcheck.em.families.gaussian.elliptical import Elliptical
from mixcheck.models.datatree import stored_draws
from mixcheck.models.memberships import SURE
from mixcheck.report.alternatives import Alternative
from mixcheck.report.figures.draws import stored
from mixcheck.report.figures.outcomes import Outcomes
from mixcheck.report.runs import Compared, Run, Transform, estimate_name, fit_of
from mixcheck.report.style import (
    INK,
    MOST_DOTS,
    WHOLE_LINE,
    colour,
    label,
    legend,
    marker,
    panels,
    tag,
)

POINTS = 1500  # data with over twice as many distinct rows are subsampled
DRAWS = 1000  # that say which rows are in doubt
FAINT_ELLIPSES, FEWEST_FAINT_DRAWS = 60, 3  # to a panel
HELD = 0.95  # of a component, by its ellipse
SMALLEST_DOT, LARGEST_DOT = 1.8, 4.5  # points
CIRCLE = np.array([f(np.linspace(0, 2 * np.pi, 49)) for f in (np.cos, np.sin)])


class Layer(NamedTuple):
    """Ellipses in one style."""

    fits: list[Alternative]
    style: dict[str, Any]


def pairs(run: Run, columns: list[int]) -> Figure:
    """A triangle of panels, one for each pair of the columns."""
    em, outcomes, side = fit_of(run), Outcomes.of(run), len(columns) - 1
    rows = em.mixture.product.subsample(POINTS, seed=0).values
    values, (labels, doubtful) = outcomes(rows), _labels(run, rows)
    layers = _ellipse_layers(run, side) if has_ellipses(em.family, columns) else {}

    figure, axes = panels(side, side, height=3.4 if side == 1 else 3.9, gap=(0.25, 0.15))
    for place, ax in enumerate(axes):
        down, across = divmod(place, side)
        if across > down:
            ax.remove()
            continue
        pair = [columns[across], columns[down + 1]]
        draw_rows(ax, values[:, pair], labels, side)
        rings = _draw_rings(ax, values[:, pair], doubtful, side)
        if has_ellipses(em.family, pair):
            for layer in layers.values():
                draw_ellipses(ax, layer.fits, pair, layer.style)
        if place == 0:
            _number_components(ax, Alternative.of(em), pair, values[:, pair], labels)
        x_name, y_name = (label(outcomes.names[column], WHOLE_LINE / side) for column in pair)
        ax.set(xlabel=x_name, ylabel=y_name)
        ax.label_outer()

    key: dict[str, Artist] = {
        name: Line2D([], [], color=INK, lw=style["linewidth"], ls=style.get("linestyle", "-"))
        for name, (_, style) in layers.items()
    }
    legend(figure, key | {"in doubt": rings})
    return figure


def _dots(n_rows: int, panels_across: int) -> dict[str, Any]:
    """The more crowded a panel, the smaller its dots."""
    size = np.clip(60 / np.sqrt(n_rows * panels_across), SMALLEST_DOT, LARGEST_DOT)
    return {"markersize": float(size), "rasterized": n_rows * panels_across > MOST_DOTS}


def draw_rows(ax: Axes, points: Array, labels: Indices, panels_across: int) -> None:
    """Each in its component's colour and shape."""
    dots = _dots(len(points), panels_across)
    for k in np.unique(labels):
        ax.plot(*points[labels == k].T, marker(k), color=colour(k), mew=0, **dots)


def _draw_rings(ax: Axes, points: Array, ringed: NDArray[np.bool_], panels_across: int) -> Artist:
    dots = _dots(len(points), panels_across)
    size = dots.pop("markersize")
    (rings,) = ax.plot(
        *points[ringed].T, "o", mfc="none", mec=INK, mew=size / 6, ms=1.8 * size, **dots
    )
    return rings


def _number_components(
    ax: Axes, fit: Alternative, pair: list[int], points: Array, labels: Indices
) -> None:
    """At the top of each one's ellipse, or else of its rows."""
    for k in np.unique(labels):
        if has_ellipses(fit.mixture.family, pair):
            outline = _ellipses(fit, pair)[k]
        else:
            outline = points[(labels == k) & ~np.isnan(points).any(axis=1)]
        if len(outline):
            x, y = outline[outline[:, 1].argmax()]
            tag(ax, k, x, y, lift=0)


def has_ellipses(family: Family, columns: list[int]) -> bool:
    """Whether any two of these columns are jointly Gaussian, or Student t."""
    parts = combinations(map(family.part_with, columns), 2)
    return any(one == other and isinstance(one.family, Elliptical) for one, other in parts)


def _labels(run: Run, rows: Array) -> tuple[Indices, NDArray[np.bool_]]:
    """The estimate's label for each row, and whether it is in doubt: to the posterior, if any."""
    em = fit_of(run)
    gamma = em.mixture.memberships(em.theta, rows).responsibilities
    labels = gamma.argmax(axis=1)
    if isinstance(run, Compared):
        draws = stored_draws(em.mixture, run.idata, DRAWS)
        gamma = em.mixture.memberships(draws, rows).responsibilities
    return labels, gamma[np.arange(len(rows)), labels] < SURE


def _ellipse_layers(run: Run, panels_across: int) -> dict[str, Layer]:
    """By their names in the key."""
    em = fit_of(run)
    linewidth = 1.4 if panels_across == 1 else 0.9
    own, bold = Alternative.of(em), {"linewidth": linewidth, "zorder": 3}
    layers = {estimate_name(run): Layer([own], bold)}
    if isinstance(run, Compared):
        mean = {name: stored(run, "posterior", name).mean(axis=(0, 1)) for name in em.parameters}
        at_mean = own._replace(theta=em.mixture.unconstrain(mean))
        draws = stored_draws(em.mixture, run.idata, max(FAINT_ELLIPSES // em.k, FEWEST_FAINT_DRAWS))
        at_draws = [own._replace(theta=draw) for draw in draws.each()]
        layers["posterior mean"] = Layer([at_mean], bold | {"linestyle": "--"})
        layers["draws"] = Layer(at_draws, {"linewidth": 0.5, "alpha": 0.22, "zorder": 1})
    return layers


def _ellipses(fit: Alternative, columns: list[int]) -> Array:
    """(K, points, 2), in the units in which it was fitted."""
    part = fit.mixture.family.part_with(columns[0])
    parameters, pair = part.own(fit.parameters), np.subtract(columns, part.places.start or 0)
    assert isinstance(part.family, Elliptical)
    variances, directions = np.linalg.eigh(parameters[part.family.matrix][:, pair][:, :, pair])
    radius = part.family.ellipse_radius(parameters, HELD)
    roots = radius * directions * np.sqrt(variances.clip(0))[:, None]
    return parameters["mean"][:, None, pair] + (roots @ CIRCLE).mT


def _undone(transform: Transform, transformed: Array, seen: Array) -> Array:
    """Back in the user's units, by interpolation between the values seen. Past those, NaN."""
    known = np.unique(seen[~np.isnan(seen)])
    images = transform.of(known)
    rising = images.argsort()
    return np.interp(transformed, images[rising], known[rising], left=np.nan, right=np.nan)


def draw_ellipses(
    ax: Axes,
    fits: list[Alternative],
    pair: list[int],
    style: dict[str, Any],
    rows: Array | None = None,
) -> None:
    """Of each component of each fit. One of transformed values needs the `rows` that are drawn."""
    outlines = []
    for fit in fits:
        ellipses = _ellipses(fit, pair)
        for axis, column in enumerate(pair):
            if rows is not None and (transform := fit.transform_of(column)):
                ellipses[..., axis] = _undone(transform, ellipses[..., axis], rows[:, column])
        outlines += list(ellipses)
    colours = [colour(k) for k in range(fits[0].mixture.k)]  # repeated for each fit
    # One wild draw mustn't shrink the data to a dot.
    ax.add_collection(LineCollection(outlines, colors=colours, **style), autolim=len(fits) == 1)
