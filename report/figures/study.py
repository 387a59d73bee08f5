"""A study's figures. Each is narrow enough for a phone to show it at full size."""

from math import ceil

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from mixcheck.data import Array
from mixcheck.report.style import COLOURS, GREY, INK, Plot, label, marker, styled, ticks

METHOD_NAMES = {"em": "EM", "posterior": "posterior"}
METHOD_COLOURS = {"em": COLOURS[1], "posterior": COLOURS[0]}
METHOD_LINES = {"em": "--", "posterior": "-"}  # so that colour is never the only cue
OUTCOMES = {
    "agree": COLOURS[2],
    "inconclusive": COLOURS[1],
    "misfit": COLOURS[3],
    "disagree": COLOURS[5],
    "failed": INK,
}
MEASURES = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage", "width": "Interval width"}
WIDTH = 3.4  # inches, as are all heights
MOST_MARKERS = 6  # parameters in one figure
MOST_TICKS = 4
LONGEST_KEY = 32  # characters, which fit in the width even as capitals
SIDE_STEP = 0.2  # of the way to the next n: lines stand apart, so that no bar hides another


def _stacked(panels: int, height: float) -> tuple[Figure, list[Axes]]:
    figure = Plot(figsize=(WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(panels, sharex=True, squeeze=False).flat)


def _key(figure: Figure, entries: dict[str, Artist], columns: int) -> None:
    figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def _method_line(method: str, shape: str = "") -> Line2D:
    return Line2D([], [], color=METHOD_COLOURS[method], ls=METHOD_LINES[method], marker=shape)


def _size_axis(ax: Axes, sizes: list[int]) -> None:
    """The sizes are evenly spaced, at 0, 1, 2, …"""
    step = ceil(len(sizes) / MOST_TICKS)
    ax.set_xticks(range(0, len(sizes), step), [f"{n:,}" for n in sizes[::step]])
    ax.set(xlim=(-0.5, len(sizes) - 0.5), xlabel="n, the rows in a data set")


def _places(sizes: int, lines: int) -> Array:
    """(lines, sizes): where each line's points go along the size axis."""
    return np.arange(sizes) + np.linspace(-SIDE_STEP, SIDE_STEP, lines + 2)[1:-1, None]


def _interval_bars(rows: pd.DataFrame, name: str) -> Array:
    return np.abs([rows[f"{name}_lower"] - rows[name], rows[f"{name}_upper"] - rows[name]])


def _mark_ideal(ax: Axes, ideal: float) -> None:
    ax.axhline(ideal, color=GREY, linewidth=0.9, linestyle=":", zorder=0)


def _coverage_axis(ax: Axes, level: float) -> None:
    _mark_ideal(ax, level)
    ax.set_ylim(max(ax.get_ylim()[0], -0.02), 1.02)  # with room for a marker at either end
    ax.yaxis.set_major_locator(ticks(MOST_TICKS + 1))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


@styled()
def coverage_lines(comparison: pd.DataFrame, level: float) -> Figure:
    """Each method's coverage against n, over all of one truth's parameters."""
    figure, [ax] = _stacked(1, height=2.6)
    key: dict[str, Artist] = {}
    places = _places(len(comparison), len(METHOD_NAMES))
    for number, (method, name) in enumerate(METHOD_NAMES.items()):
        column, shape = f"{method}_coverage", marker(number)
        bars = _interval_bars(comparison, column)
        style = shape + METHOD_LINES[method]
        ax.errorbar(places[number], comparison[column], bars, fmt=style, c=METHOD_COLOURS[method])
        key[name] = _method_line(method, shape)
    _size_axis(ax, comparison["n"].tolist())
    _coverage_axis(ax, level)
    ax.set_ylabel("coverage")
    _key(figure, key, columns=2)
    return figure


@styled()
def ratio_line(comparison: pd.DataFrame) -> Figure:
    """The posterior's RMSE over EM's against n, for one truth."""
    figure, [ax] = _stacked(1, height=2.6)
    bars = _interval_bars(comparison, "rmse_ratio")
    ax.errorbar(range(len(comparison)), comparison["rmse_ratio"], bars, fmt="o-", color=INK)
    _mark_ideal(ax, 1)
    _size_axis(ax, comparison["n"].tolist())
    ax.set_ylabel("posterior's RMSE ÷ EM's")
    return figure


@styled()
def verdict_bars(verdicts: pd.DataFrame) -> Figure:
    """The share of each verdict at each n, for one truth."""
    figure, [ax] = _stacked(1, height=2.6)
    shares = verdicts.assign(failed=verdicts["failed"] / verdicts["replicates"])
    bottom = np.zeros(len(shares))
    key: dict[str, Artist] = {}
    for outcome, colour in OUTCOMES.items():
        if shares[outcome].any():
            ax.bar(range(len(shares)), shares[outcome], width=0.6, bottom=bottom, color=colour)
            bottom = bottom + shares[outcome].to_numpy()
            key[outcome] = Patch(color=colour)
    _size_axis(ax, verdicts["n"].tolist())
    ax.set(ylim=(0, 1), ylabel="share of the replicates")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _key(figure, key, columns=2)
    return figure


@styled()
def accuracy_panels(summary: pd.DataFrame, level: float) -> Figure:
    """Each measure against n, for up to MOST_MARKERS of one truth's parameters."""
    sizes, parameters = summary["n"].unique().tolist(), summary["parameter"].unique().tolist()
    figure, axes = _stacked(len(MEASURES), height=6.2 + 0.18 * len(parameters))
    panels = dict(zip(MEASURES, axes, strict=True))
    lines = summary.groupby(["method", "parameter"], sort=False)
    order = [(method, parameter) for method in METHOD_NAMES for parameter in parameters]
    for x, (method, parameter) in zip(_places(len(sizes), len(order)), order, strict=True):
        line = lines.get_group((method, parameter))
        style = marker(parameters.index(parameter)) + METHOD_LINES[method]
        for measure, ax in panels.items():
            is_share = measure == "coverage"
            bars = _interval_bars(line, measure) if is_share else 2 * line[f"{measure}_mcse"]
            ax.errorbar(x, line[measure], bars, fmt=style, lw=0.7, c=METHOD_COLOURS[method])

    for measure, title in MEASURES.items():
        panels[measure].set_title(title)
    _mark_ideal(panels["bias"], 0)
    _coverage_axis(panels["coverage"], level)
    panels["rmse"].set_ylim(bottom=0)
    panels["width"].set_ylim(bottom=0)
    _size_axis(axes[-1], sizes)
    _parameter_key(figure, parameters)
    return figure


def _parameter_key(figure: Figure, parameters: list[str]) -> None:
    """As lists, since two long names may be shortened to the same."""
    handles = [_method_line(method) for method in METHOD_NAMES]
    handles += [Line2D([], [], c=INK, ls="", marker=marker(i)) for i in range(len(parameters))]
    names = [*METHOD_NAMES.values(), *(label(name, LONGEST_KEY) for name in parameters)]
    figure.legend(handles, names, loc="outside upper left")
