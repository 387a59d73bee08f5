"""Let ArviZ draw on our axes. Left to make its own, it would go through pyplot."""

from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixcheck.report.figures.draws import Entry, thinning
from mixcheck.report.runs import Compared
from mixcheck.report.style import panels

SAMPLE_DIMS = ["chain", "draw"]


def collection(data: xr.Dataset, axes: list[Axes], **aesthetics: Any) -> azp.PlotCollection:
    """The axes go along the data's `column` dimension. Data without one take a single axes."""
    plots = xr.Dataset({"figure": np.array(axes[0].figure, object)})
    if "column" in data.dims:
        plots["plot"] = xr.DataArray(np.array(axes, object), {"column": data["column"].values})
    else:
        plots["plot"] = np.array(axes[0], object)
    return azp.PlotCollection(data, xr.DataTree(plots), backend="matplotlib", **aesthetics)


def stacked(titles: list[str], top: float = 0.55) -> tuple[Figure, list[Axes]]:
    """A titled panel for each, one above the other."""
    height = 0.7 + 1.4 * max(len(titles), 1.6)
    figure, axes = panels(len(titles), height=height, left=0.9, top=top, gap=(0, 0.6))
    for ax, title in zip(axes, titles, strict=True):
        ax.set_title(title)
    return figure, axes


def dataset(name: str, values: np.ndarray, dims: list[str]) -> xr.Dataset:
    """One variable, with each dimension numbered."""
    return xr.Dataset(
        {name: (dims, values)}, dict(zip(dims, map(range, values.shape), strict=True))
    )


def posterior_of(run: Compared, chosen: list[Entry], most: int) -> xr.Dataset:
    """A column for each parameter, with at most `most` draws a chain."""
    draws = np.stack([entry.draws(run)[:, thinning(run, most)] for entry in chosen], axis=-1)
    return dataset("value", draws, [*SAMPLE_DIMS, "column"])


def tree(**groups: xr.Dataset) -> xr.DataTree:
    return xr.DataTree.from_dict(groups)
