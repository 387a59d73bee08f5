"""Items: each class's profile, and pairs of items against the posterior's simulations."""

from collections.abc import Sequence
from itertools import product
from math import prod

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.data import Array, Indices, InputError
from mixcheck.em import Fit
from mixcheck.em.simulation import completed, rows_like
from mixcheck.em.streams import stream
from mixcheck.report.figures.draws import compared, some_draws, stored
from mixcheck.report.figures.outcomes import CHECKED_ROWS, some_rows
from mixcheck.report.runs import Compared, Run, fit_of
from mixcheck.report.style import (
    INK,
    PALE,
    SILVER,
    colour,
    label,
    legend,
    marker,
    panels,
    styled,
    ticks,
)

MOST_LINES = 36  # of a profile
MOST_CELLS, MOST_PAIRS = 12, 2  # of the predictive check
DRAWS = 200
LINE = 0.24  # inches
KEY_COLUMNS = 8


def profile_lines(em: Fit, items: Sequence[str] | None = None) -> list[tuple[int, int]]:
    """The column and level of each line. Of two levels, the second says it all.

    If there are too many, those stay on which the classes differ most.
    """
    if not em.data.levels:
        raise InputError("This figure needs a model with items.")
    if items is not None and (not len(items) or set(items) - set(em.data.levels)):
        raise InputError(f"Give a list of the items {list(em.data.levels)}.")
    spread = {
        (column, level): np.ptp(p[:, level])
        for column, p in em.family.level_probabilities(em.parameters).items()
        if items is None or em.data.columns[column] in items
        for level in ([1] if p.shape[1] == 2 else range(p.shape[1]))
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
    lines, top = profile_lines(em, items), 0.3 + 0.2 * np.ceil(em.k / KEY_COLUMNS)
    height = len(lines) * max(LINE, 0.09 * min(em.k, KEY_COLUMNS))
    figure, (ax,) = panels(height=top + 0.5 + max(height, 1), left=2.0, top=top)

    def by_line(parameters: dict[str, Array]) -> Array:
        """(lines, …, K)"""
        p = em.family.level_probabilities(parameters)
        return np.array([p[column][..., level] for column, level in lines])

    heights = np.arange(len(lines))[:, None] + 0.7 * (np.arange(em.k) - (em.k - 1) / 2) / em.k
    if isinstance(run, Compared):
        drawn = by_line({name: stored(run, "posterior", name) for name in em.family.dims})
        lower, upper = np.quantile(drawn, [0.025, 0.975], axis=(1, 2))
        for k in range(em.k):
            ax.hlines(heights[:, k], lower[:, k], upper[:, k], color=colour(k), alpha=0.45, lw=2.5)
    key, estimate = {}, by_line(em.parameters)
    for k in range(em.k):
        (key[str(k)],) = ax.plot(estimate[:, k], heights[:, k], marker(k), color=colour(k))

    for line, (column, _) in enumerate(lines[1:]):
        is_new_item = column != lines[line][0]
        ax.axhline(line + 0.5, color=SILVER if is_new_item else PALE, linewidth=0.6)
    names = [em.data.columns[column] for column, _ in lines]
    answers = [em.data.levels[name][level] for name, (_, level) in zip(names, lines, strict=True)]
    _name_lines(
        ax, [f"{label(n, 16)}: {label(a, 12)}" for n, a in zip(names, answers, strict=True)]
    )
    ax.set(xlabel="probability of the answer, by component", xlim=(-0.04, 1.04))
    legend(figure, key, KEY_COLUMNS)
    return figure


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
        lower, upper = np.quantile(replicas, [0.025, 0.975], axis=0) - mean
        ax.hlines(range(len(shown)), lower[shown], upper[shown], color=SILVER, linewidth=5)
        ax.plot((observed - mean)[shown], range(len(shown)), "o", color=INK)
        cells = list(product(*(em.data.levels[name] for name in names)))
        _name_lines(ax, [", ".join(label(level, 14) for level in cells[cell]) for cell in shown])
        ax.set_title(", ".join(label(name, 18) for name in names))
        ax.xaxis.set_major_locator(ticks(5, integer=True))
    axes[-1].set_xlabel("rows, less the simulations' mean")
    key = {
        "observed": Line2D([], [], color=INK, marker="o", linestyle=""),
        "95% of simulations": Line2D([], [], color=SILVER, linewidth=5),
    }
    legend(figure, key)
    return figure


def _table(em: Fit, items: tuple[str, ...], rows: Array) -> Indices:
    """The rows with each combination of these items' levels, flattened."""
    sizes = [len(em.data.levels[name]) for name in items]
    answers = [rows[:, em.data.columns.index(name)].astype(int) for name in items]
    return np.bincount(np.ravel_multi_index(answers, sizes), minlength=prod(sizes))
