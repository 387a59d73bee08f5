"""Several fits of the same rows, each drawn on the data, in panels that can be compared."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mixcheck.data import Array, InputError
from mixcheck.em.rows import TINY
from mixcheck.report.alternatives import (
    MOST_DRAWN,
    Alternative,
    better_beside_estimate,
    modes_beside_estimate,
    notable_modes,
    optima_beside_estimate,
    rival_optima,
)
from mixcheck.report.figures.draws import compared
from mixcheck.report.figures.fitted import Histogram
from mixcheck.report.figures.items import LINE, LONGEST_LINE, draw_profiles, name_answers
from mixcheck.report.figures.outcomes import RANKING_ROWS, Outcomes, some_rows
from mixcheck.report.figures.pairs import draw_ellipses, draw_rows, has_ellipses
from mixcheck.report.groups import answers_of
from mixcheck.report.runs import Compared
from mixcheck.report.style import KEY_LINE, WHOLE_LINE, label, legend, panels, styled, tag, ticks

POINTS = 300  # data with over twice as many distinct rows are subsampled
SIMULATED_ROWS = 30_000  # for each curve of counts
MOST_ANSWERS = 8
MARGIN = 0.12  # around the rows, as a share of their range
TITLE_ROOM = 0.45  # inches, for two lines


@styled()
def plot_rival_optima(run: Compared, numbers: Sequence[int] | None = None) -> Figure:
    """The estimate and other optima of EM, each drawn on the data.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    numbers : rows of its `optima`. By default, those that bear on the verdict.
    """
    chosen = _chosen(numbers, rival_optima(compared(run)), len(run.optima))
    (figure,) = side_by_side(run, optima_beside_estimate(run, chosen))
    return figure


@styled()
def plot_modes(run: Compared, numbers: Sequence[int] | None = None) -> Figure:
    """The estimate and the top of each of the posterior's modes, each drawn on the data.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    numbers : rows of its `modes`. By default, those with a mass that shows.
    """
    chosen = _chosen(numbers, notable_modes(compared(run)) or [0], len(run.modes))
    (figure,) = side_by_side(run, modes_beside_estimate(run, chosen))
    return figure


@styled()
def plot_better_models(run: Compared) -> Figure:
    """The estimate and any model that the findings prefer to it, each drawn on the data.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    """
    (figure,) = side_by_side(run, better_beside_estimate(compared(run)), has_long_titles=True)
    return figure


def _chosen(numbers: Sequence[int] | None, default: list[int], available: int) -> list[int]:
    if numbers is None:
        return default[:MOST_DRAWN]
    if not len(numbers) or set(numbers) - set(range(available)):
        raise InputError(f"Give a list of numbers from 0 to {available - 1}.")
    return list(numbers)


@styled()
def side_by_side(
    run: Compared,
    fits: list[Alternative],
    most_a_figure: int | None = None,
    has_long_titles: bool = False,
) -> list[Figure]:
    """A panel for each fit, all on the same axes. The first fit is the one to compare with."""
    numeric, size = Outcomes.of(run).numeric, most_a_figure or len(fits)
    batches = [fits[start : start + size] for start in range(0, len(fits), size)]
    if not numeric:
        answers = _answers_apart(run, fits)
        return [_profiles(run, batch, answers) for batch in batches]
    if len(numeric) == 1:
        histogram = Histogram.of(run, numeric[0])
        return _to_one_scale([_histograms(histogram, batch) for batch in batches])
    pair, across = _columns_apart(run, fits), 1 if has_long_titles or size == 1 else 2
    return [_scatters(run, batch, pair, across) for batch in batches]


def _disagreement(fits: list[Alternative], rows: Array, values: Array) -> Array:
    """For each column of `values`: how far the fits differ on the mean of a row's component.

    Where they hardly do, what counts is how well the column separates the first fit's components.
    """
    centred = np.ma.filled(np.ma.masked_invalid(values).anom(axis=0), 0)
    expected = []
    for fit in fits:
        gamma = fit.responsibilities(rows)
        means = gamma.T @ centred / (gamma.sum(axis=0)[:, None] + TINY)
        expected.append(gamma @ means)
    tie_break = np.var(expected[0], axis=0) / len(rows)
    return (np.var(expected, axis=0).mean(axis=0) + tie_break) / (centred.var(axis=0) + TINY)


def _columns_apart(run: Compared, fits: list[Alternative]) -> list[int]:
    outcomes, rows = Outcomes.of(run), some_rows(run.em, RANKING_ROWS)
    score = _disagreement(fits, rows, outcomes(rows)[:, outcomes.numeric])
    return sorted(outcomes.numeric[i] for i in np.argsort(-score, stable=True)[:2])


def _answers_apart(run: Compared, fits: list[Alternative]) -> list[tuple[int, int]]:
    answers, rows = answers_of(run.em), some_rows(run.em, RANKING_ROWS)
    is_given = np.transpose([rows[:, column] == level for column, level in answers])
    score = _disagreement(fits, rows, is_given.astype(float))
    return sorted(answers[i] for i in np.argsort(-score, stable=True)[:MOST_ANSWERS])


def _title(ax: Axes, fit: Alternative, longest: float) -> None:
    ax.set_title(f"{label(fit.title, longest)}\n{label(fit.detail, longest)}")


def _histograms(histogram: Histogram, fits: list[Alternative]) -> Figure:
    height = 0.6 + 1.65 * len(fits) if len(fits) > 1 else 2.8
    figure, axes = panels(len(fits), height=height, top=TITLE_ROOM, gap=(0, 0.55))
    for ax, fit in zip(axes, fits, strict=True):
        histogram.draw(ax, histogram.curves(fit, SIMULATED_ROWS))
        _title(ax, fit, WHOLE_LINE)
        ax.set_xlim(histogram.limits)
        ax.label_outer()
    return figure


def _to_one_scale(figures: list[Figure]) -> list[Figure]:
    axes = [ax for figure in figures for ax in figure.axes]
    top = max(ax.get_ylim()[1] for ax in axes)
    for ax in axes:
        ax.set_ylim(0, top)
    return figures


def _profiles(run: Compared, fits: list[Alternative], answers: list[tuple[int, int]]) -> Figure:
    height = 0.5 + len(fits) * (TITLE_ROOM + 0.1 + LINE * len(answers))
    top = TITLE_ROOM + KEY_LINE
    figure, axes = panels(len(fits), height=height + KEY_LINE, left=2.0, top=top, gap=(0, 0.55))
    keys = []
    for ax, fit in zip(axes, fits, strict=True):
        keys.append(draw_profiles(ax, fit, answers))
        name_answers(ax, run.em, answers)
        _title(ax, fit, LONGEST_LINE)
        ax.label_outer()
    legend(figure, max(keys, key=len))
    return figure


def _scatters(run: Compared, fits: list[Alternative], pair: list[int], across: int) -> Figure:
    outcomes, down = Outcomes.of(run), ceil(len(fits) / across)
    rows = run.em.mixture.product.subsample(POINTS, seed=0).values
    points = outcomes(rows)[:, pair]
    least, greatest = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = MARGIN * (greatest - least)
    x_limits, y_limits = np.transpose([least - margin, greatest + margin])
    x_name, y_name = (label(outcomes.names[column], WHOLE_LINE / across) for column in pair)

    height = 0.5 + down * (TITLE_ROOM + (2.6 if across == 1 else 1.4))
    figure, axes = panels(down, across, height=height, top=TITLE_ROOM, gap=(0.25, TITLE_ROOM))
    for place, (ax, fit) in enumerate(zip(axes, fits, strict=False)):
        labels = fit.responsibilities(rows).argmax(axis=1)
        draw_rows(ax, points, labels, panels_across=across)
        if has_ellipses(fit.mixture.family, pair):
            draw_ellipses(ax, [fit], pair, {"linewidth": 1.2, "zorder": 3}, rows)
        if across == 1:
            _number_components(ax, points, labels)
        _title(ax, fit, WHOLE_LINE / across)
        ax.set(xlim=x_limits, ylim=y_limits)
        # Ticks take most of the time to draw, so only the outer panels get them.
        if place + across >= len(fits):
            ax.set_xlabel(x_name)
            ax.xaxis.set_major_locator(ticks(4 // across))
        else:
            ax.xaxis.set_visible(False)
        if place % across == 0:
            ax.set_ylabel(y_name)
        else:
            ax.yaxis.set_visible(False)
    for spare in axes[len(fits) :]:
        spare.remove()
    return figure


def _number_components(ax: Axes, points: Array, labels: np.ndarray) -> None:
    is_drawn = np.isfinite(points).all(axis=1)
    for component in np.unique(labels[is_drawn]):
        tag(ax, component, *np.median(points[is_drawn & (labels == component)], axis=0))
