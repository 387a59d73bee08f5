"""A study's figures. Bars reach two Monte Carlo errors either way."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from mixcheck.report.style import COLOURS, GREY, INK, label, legend, marker, panels, styled

METHODS = {"em": ("EM", COLOURS[1]), "posterior": ("posterior", COLOURS[0])}
OUTCOMES = {
    "agree": COLOURS[2],
    "inconclusive": COLOURS[1],
    "misfit": COLOURS[3],
    "disagree": COLOURS[5],
    "failed": INK,
}
MEASURES = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage", "width": "Interval width"}
MOST_LINES = 12  # of one method in a panel; the tables have every parameter
MOST_TICKS = 5


def _cell_rows(cells: pd.DataFrame) -> tuple[Figure, Axes]:
    """A figure with a line for each truth and n, from the top down."""
    names = [
        f"{label(truth, 16)}, n = {n:,}" for truth, n in cells[["truth", "n"]].itertuples(False)
    ]
    left = 0.25 + 0.062 * max(map(len, names))
    figure, [ax] = panels(height=1.0 + 0.24 * len(names), left=left)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    return figure, ax


@styled()
def verdict_bars(verdicts: pd.DataFrame) -> Figure:
    figure, ax = _cell_rows(verdicts)
    shares = verdicts.assign(failed=verdicts["failed"] / verdicts["replicates"])
    start = np.zeros(len(shares))
    for outcome, colour in OUTCOMES.items():
        ax.barh(range(len(shares)), shares[outcome], left=start, color=colour)
        start = start + shares[outcome].to_numpy()
    ax.set(xlim=(0, 1), xlabel="share of the replicates")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, {outcome: Patch(color=colour) for outcome, colour in OUTCOMES.items()})
    return figure


@styled()
def cost_dots(cost: pd.DataFrame) -> Figure:
    figure, ax = _cell_rows(cost)
    key: dict[str, Artist] = {}
    for place, (method, (name, colour)) in enumerate(METHODS.items()):
        seconds, error = cost[f"{method}_seconds"], cost[f"{method}_seconds_mcse"]
        ax.errorbar(seconds, range(len(cost)), xerr=2 * error, fmt=marker(place), color=colour)
        key[name] = Line2D([], [], marker=marker(place), linestyle="", color=colour)
    if cost["em_seconds"].notna().any():  # with every replicate failed, there is nothing to scale
        least, most = cost["em_seconds"].min(), cost["posterior_seconds"].max()
        ax.set(xscale="log", xlim=(min(least, most) / 4, max(least, most) * 4))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel("seconds a replicate, on one core")
    legend(figure, key)
    return figure


@styled()
def accuracy_panels(summary: pd.DataFrame, level: float) -> Figure:
    """Each measure against n, for one truth's parameters of one kind."""
    sizes = summary["n"].unique()
    parameters = summary["parameter"].unique()[:MOST_LINES]
    figure, axes = panels(2, 2, height=4.2, top=0.55, left=0.55, gap=(0.55, 0.6))
    # Side by side at each n, so that no bar hides another.
    offsets = iter(np.linspace(-0.2, 0.2, len(METHODS) * len(parameters)))
    for method, (_, colour) in METHODS.items():
        for number, parameter in enumerate(parameters):
            line = summary[(summary["method"] == method) & (summary["parameter"] == parameter)]
            x = np.arange(len(sizes)) + next(offsets)
            for ax, measure in zip(axes, MEASURES, strict=True):
                bar = 2 * line[f"{measure}_mcse"]
                ax.errorbar(x, line[measure], bar, marker=marker(number), ms=3, lw=0.7, c=colour)
    step = ceil(len(sizes) / MOST_TICKS)
    for ax, title in zip(axes, MEASURES.values(), strict=True):
        ax.set_xticks(range(0, len(sizes), step), [f"{n:,}" for n in sizes[::step]])
        ax.set(title=title, xlim=(-0.5, len(sizes) - 0.5))
    bias, rmse, coverage, width = axes
    for ax, ideal in ((bias, 0), (coverage, level)):
        ax.axhline(ideal, color=GREY, linewidth=0.8, linestyle="--", zorder=0)
    for ax in (rmse, width):
        ax.set_ylim(bottom=0)
    for ax in (coverage, width):
        ax.set_xlabel("n")
    coverage.set_ylim(max(0, coverage.get_ylim()[0]), 1.02)
    coverage.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend(figure, {name: Line2D([], [], color=colour) for name, colour in METHODS.values()})
    return figure
