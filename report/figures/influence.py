"""How far each row sways the posterior: ArviZ's Pareto k, at the row's own line or number."""

from math import ceil
from types import SimpleNamespace
from typing import NamedTuple

import arviz_plots as azp
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixcheck.data import Array, Indices, Observations
from mixcheck.models.loo import GOOD_PARETO_K, Loo, loo
from mixcheck.report.figures.bridge import collection, tree
from mixcheck.report.figures.draws import compared, thinning
from mixcheck.report.runs import Compared
from mixcheck.report.style import GREY, INK, MOST_DOTS, SILVER, legend, panels, styled, ticks

LOO_DRAWS = 2000  # in all
FEWEST_NAMED, MOST_NAMED = 3, 8  # rows
NAME_WIDTH, NAME_HEIGHT = 0.035, 0.07  # as shares of the axes: of one digit, and of a line of text


def quick_loo(run: Compared) -> Loo:
    """On thinned draws: LOO on all of them would take longer than the rest of the page."""
    posterior = run.idata["posterior"].to_dataset()
    thinned = posterior.isel(draw=thinning(run, ceil(LOO_DRAWS / posterior.sizes["chain"])))
    return loo(run.em.mixture, tree(posterior=thinned, modes=run.idata["modes"].to_dataset()))


class Influence(NamedTuple):
    """Of the distinct rows that LOO left out, the most influential first."""

    rows: Indices  # each one's place in the data; of equal rows, the first's
    pareto_k: Array  # infinite where it couldn't be estimated

    @classmethod
    def of(cls, data: Observations, scores: Loo) -> "Influence":
        order = np.argsort(-scores.pareto_k, stable=True)
        return cls(_places_in(data, scores.rows.values)[order], scores.pareto_k[order])

    @property
    def too_high(self) -> Indices:
        return self.rows[self.pareto_k > GOOD_PARETO_K]

    @property
    def named(self) -> Indices:
        return self.rows[: np.clip(len(self.too_high), FEWEST_NAMED, MOST_NAMED)]


def _places_in(data: Observations, rows: Array) -> Indices:
    def fingerprints(values: Array) -> pd.Series:
        return pd.util.hash_pandas_object(pd.DataFrame(values), index=False)

    distinct = fingerprints(data.values)[data.occurs].drop_duplicates()
    return pd.Series(distinct.index, index=distinct).loc[fingerprints(rows)].to_numpy()


@styled()
def plot_loo(run: Compared, scores: Loo | None = None) -> Figure:
    """Each distinct row's Pareto k, at its line in the file or its row in the array.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    scores : from `mixcheck.models.loo.loo`, if that has been run already.
    """
    data = compared(run).em.data
    influence = Influence.of(data, scores or quick_loo(run))
    top = influence.pareto_k[np.isfinite(influence.pareto_k)].max(initial=1)
    heights = influence.pareto_k.clip(max=top)
    nouns, numbers = zip(*(data.where(row).split() for row in influence.rows), strict=True)
    points = np.column_stack([np.array(numbers, float), heights])

    figure, (ax,) = panels()
    pareto_k = xr.DataArray(heights, dims="row")
    azp.plot_khat(
        SimpleNamespace(pareto_k=pareto_k),
        plot_collection=collection(pareto_k.to_dataset(name="pareto_k"), [ax]),
        visuals={"khat": {"color": SILVER, "size": 8, "rasterized": len(heights) > MOST_DOTS}},
    )
    (dots,) = ax.collections
    dots.set_offsets(points)  # ArviZ can only number them in the order given
    limit = ax.axhline(GOOD_PARETO_K, color=GREY, linestyle="--")
    ax.ignore_existing_data_limits = True
    ax.update_datalim([*points, (points[0, 0], GOOD_PARETO_K)])
    ax.margins(0.1)
    ax.set(xlabel="line of the file" if "line" in nouns else "row, from 0", ylabel="Pareto k")
    ax.xaxis.set_major_locator(ticks(5, integer=True))
    named = points[: len(influence.named)]
    ax.plot(*named.T, "o", color=INK, markersize=3.5)
    _name_points(ax, named)
    legend(figure, {f"{GOOD_PARETO_K}, the most to trust": limit})
    return figure


def _name_points(ax: Axes, points: Array) -> None:
    """Each by its place on the x axis, unless that would cover the name of an earlier one.

    A name goes beside its dot, towards the middle: neighbouring rows often lie one above another.
    """
    spans, written = np.ptp([ax.get_xlim(), ax.get_ylim()], axis=1), np.empty((0, 2))
    for point in points:
        name = f"{point[0]:.0f}"
        room = spans * [2 * NAME_WIDTH * len(name), NAME_HEIGHT]
        if not (abs(written - point) < room).all(axis=1).any():
            offset, side = (4, "left") if point[0] < np.mean(ax.get_xlim()) else (-4, "right")
            ax.annotate(name, point, (offset, 0), textcoords="offset points", ha=side, va="center")
            written = np.vstack([written, point])
