"""Items: each class's profile, and the checks that a class leaves its items independent."""

from collections.abc import Sequence
from itertools import pairwise, product
from math import prod

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.data import Array, Indices, InputError
from mixcheck.em import Family, Fit, Parameters
from mixcheck.em.simulation import completed, rows_like
from mixcheck.em.streams import stream
from mixcheck.report.alternatives import Alternative
from mixcheck.report.figures.draws import compared, some_draws, stored
from mixcheck.report.figures.outcomes import CHECKED_ROWS, some_rows
from mixcheck.report.groups import answers_of
from mixcheck.report.runs import TAILS, Compared, Run, fit_of
from mixcheck.report.style import (
    INK,
    LETTER,
    PALE,
    SILVER,
    colour,
    label,
    legend,
    letters_wide,
    marker,
    panels,
    styled,
    ticks,
)

MOST_LINES = 36  # of a profile
MOST_CELLS, MOST_PAIRS = 12, 2  # of the predictive check
DRAWS = 200
LINE, MARK_HEIGHT = 0.24, 0.09  # inches
LONGEST_LINE = 23  # letters of its name
MOST_SPREAD_OUT = 8  # components, whose marks a line grows to hold


def profile_lines(em: Fit, items: Sequence[str] | None = None) -> list[tuple[int, int]]:
    """The column and level of each line. If there are too many, those that differ most stay."""
    if not em.data.levels:
        raise InputError("This figure needs a model with items.")
    if items is not None and (not len(items) or set(items) - set(em.data.levels)):
        raise InputError(f"Give a list of the items {list(em.data.levels)}.")
    chances = em.family.level_probabilities(em.parameters)
    spread = {
        (column, level): np.ptp(chances[column][:, level])
        for column, level in answers_of(em)
        if items is None or em.data.columns[column] in items
    }
    return sorted(sorted(spread, key=spread.__getitem__, reverse=True)[:MOST_LINES])


@styled()
def plot_profiles(run: Run, items: Sequence[str] | None = None) -> Figure:
    """Each class's chance of each answer; for a comparison, with the posterior's 95% intervals.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    items : the names of those to show.
    """
    em = fit_of(run)
    lines = profile_lines(em, items)
    figure, ax = _lined_panel(em, lines)
    if isinstance(run, Compared):
        draws = {name: stored(run, "posterior", name) for name in em.family.dims}
        lower, upper = np.quantile(_by_line(em.family, draws, lines), TAILS, axis=(1, 2))
        for k, heights in enumerate(_heights(len(lines), em.k).T):
            ax.hlines(heights, lower[:, k], upper[:, k], color=colour(k), alpha=0.45, lw=2.5)
    key = draw_profiles(ax, Alternative.of(em), lines)
    name_answers(ax, em, lines)
    legend(figure, key)
    return figure


def _lined_panel(em: Fit, lines: list[tuple[int, int]]) -> tuple[Figure, Axes]:
    """With room for the answers' names, and for a mark of each class on each line."""
    height = len(lines) * max(LINE, MARK_HEIGHT * min(em.k, MOST_SPREAD_OUT))
    left = 0.25 + LETTER * max(map(letters_wide, _answer_names(em, lines)))
    figure, (ax,) = panels(height=0.85 + max(height, 1), left=left)
    return figure, ax


def _by_line(family: Family, parameters: Parameters, lines: list[tuple[int, int]]) -> Array:
    """(lines, …, K)"""
    chances = family.level_probabilities(parameters)
    return np.array([chances[column][..., level] for column, level in lines])


def _heights(n_lines: int, k: int) -> Array:
    """(lines, K): the components are set a little apart within each line."""
    return np.arange(n_lines)[:, None] + 0.7 * (np.arange(k) - (k - 1) / 2) / k


def draw_profiles(ax: Axes, fit: Alternative, lines: list[tuple[int, int]]) -> dict[str, Artist]:
    """A mark for each component on each line. Returns their key."""
    chances = _by_line(fit.mixture.family, fit.parameters, lines)
    key: dict[str, Artist] = {}
    for k, heights in enumerate(_heights(len(lines), fit.mixture.k).T):
        (key[f"class {k}"],) = ax.plot(chances[:, k], heights, marker(k), color=colour(k))
    ax.set(xlabel="chance of the answer", xlim=(-0.05, 1.05), xticks=[0, 0.5, 1])
    return key


def name_answers(ax: Axes, em: Fit, lines: list[tuple[int, int]]) -> None:
    for line, ((before, _), (column, _)) in enumerate(pairwise(lines)):
        ax.axhline(line + 0.5, color=PALE if column == before else SILVER, linewidth=0.6)
    _name_lines(ax, _answer_names(em, lines))


def _answer_names(em: Fit, lines: list[tuple[int, int]]) -> list[str]:
    names = []
    for column, level in lines:
        item = em.data.columns[column]
        answer = label(
            em.data.levels[item][level], max(LONGEST_LINE // 2, LONGEST_LINE - letters_wide(item))
        )
        names.append(f"{label(item, LONGEST_LINE - letters_wide(answer))}: {answer}")
    return names


def _name_lines(ax: Axes, names: list[str]) -> None:
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


@styled()
def plot_item_pairs(run: Compared) -> Figure:
    """The tables of the two most dependent pairs of items, against simulations from the posterior.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    """
    em, rng = compared(run).em, stream(0, "report")
    if em.latent_classes is None:
        raise InputError("This figure needs a model with items.")
    pairs = [(pair.first, pair.second) for pair in em.latent_classes.pairs[:MOST_PAIRS]]
    tables: list[tuple[str, ...]] = [*pairs] or [(next(iter(em.data.levels)),)]
    rows = completed(some_rows(em, CHECKED_ROWS), em.mixture, em.theta, rng)
    tallies = [[_table(em, names, rows) for names in tables]]
    for draw in some_draws(run, DRAWS):
        replica = rows_like(rows, em.family, draw, rng)
        tallies.append([_table(em, names, replica) for names in tables])

    lines = min(MOST_CELLS, max(map(len, tallies[0])))
    height = 0.4 + len(tables) * (0.8 + LINE * lines)
    figure, axes = panels(len(tables), height=height, left=2.0, top=0.55, gap=(0, 0.75))
    for ax, names, (observed, *replicas) in zip(
        axes, tables, zip(*tallies, strict=True), strict=True
    ):
        mean = np.mean(replicas, axis=0)
        surprise = abs(observed - mean) / (np.std(replicas, axis=0) + 1)
        shown = np.sort(np.argsort(-surprise, stable=True)[:MOST_CELLS])
        lower, upper = np.quantile(replicas, TAILS, axis=0) - mean
        ax.hlines(range(len(shown)), lower[shown], upper[shown], color=SILVER, linewidth=5)
        ax.plot((observed - mean)[shown], range(len(shown)), "o", color=INK)
        cells = list(product(*(em.data.levels[name] for name in names)))
        _name_lines(
            ax,
            [", ".join(label(level, LONGEST_LINE // 2) for level in cells[cell]) for cell in shown],
        )
        ax.set_title(", ".join(label(name, LONGEST_LINE // 2) for name in names))
        ax.xaxis.set_major_locator(ticks(3, integer=True))
    axes[-1].set_xlabel("rows more than expected")
    key = {
        "observed": Line2D([], [], color=INK, marker="o", linestyle=""),
        "95% of simulations": Line2D([], [], color=SILVER, linewidth=5),
    }
    legend(figure, key)
    return figure


@styled()
def column_by_item(run: Run, column: str, item: str) -> Figure:
    """In each class, the median and the middle half of a column among the rows of each answer."""
    em = fit_of(run)
    place, item_place = em.data.columns.index(column), em.data.columns.index(item)
    rows = some_rows(em, CHECKED_ROWS)
    rows = rows[~np.isnan(rows[:, [place, item_place]]).any(axis=1)]
    labels = em.mixture.memberships(em.theta, rows).responsibilities.argmax(axis=1)
    answers = rows[:, item_place].astype(int)
    commonest = np.argsort(-np.bincount(answers), stable=True)[:MOST_CELLS]
    lines = [(item_place, level) for level in sorted(commonest.tolist())]

    figure, ax = _lined_panel(em, lines)
    for (_, level), heights in zip(lines, _heights(len(lines), em.k), strict=True):
        for k in np.unique(labels[answers == level]):
            values = rows[(answers == level) & (labels == k), place]
            lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
            ax.hlines(heights[k], lower, upper, color=colour(k), alpha=0.45, lw=2.5)
            ax.plot(median, heights[k], marker(k), color=colour(k))
    name_answers(ax, em, lines)
    ax.set_xlabel(label(column, LONGEST_LINE))
    key = {f"class {k}": Line2D([], [], c=colour(k), marker=marker(k), ls="") for k in range(em.k)}
    legend(figure, key)
    return figure


def _table(em: Fit, items: tuple[str, ...], rows: Array) -> Indices:
    """The rows with each combination of these items' levels, flattened."""
    sizes = [len(em.data.levels[name]) for name in items]
    answers = [rows[:, em.data.columns.index(name)].astype(int) for name in items]
    return np.bincount(np.ravel_multi_index(answers, sizes), minlength=prod(sizes))
