"""How sure each fit is of a row's component."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mixcheck.data import Array
from mixcheck.models.datatree import stored_draws
from mixcheck.report.figures.outcomes import Outcomes, some_rows
from mixcheck.report.runs import TAILS, Compared, Run, estimate_name, fit_of
from mixcheck.report.style import (
    INK,
    PALE,
    WHOLE_LINE,
    colour,
    label,
    legend,
    log_axis,
    panels,
    styled,
    tag,
    ticks,
)

DRAWS, RANKED_ROWS, MARKS, CURVE_POINTS = 400, 10_000, 60, 200
NEAR_THE_TOP = 0.98  # of a curve: its tag goes in the middle of what is that high


def along_one_column(run: Run) -> bool:
    """Whether a row's membership is a curve over its first column."""
    outcomes = Outcomes.of(run)
    return (
        outcomes.numeric == [0]
        and len(outcomes.names) == 1
        and not np.ptp(fit_of(run).mixture.rows.values[:, 1:], axis=0).any()
    )


@styled()
def plot_memberships(run: Run) -> Figure:
    """Membership probabilities and, for a comparison, the posterior's 95% intervals of them.

    They are curves where one column decides them. Otherwise the rows are ranked by doubt.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    """
    figure, (ax,) = panels(height=3.0 if len(Outcomes.of(run).names) == 1 else 3.4)
    key = _curves(ax, run) if along_one_column(run) else _ranked(ax, run)
    ax.set_ylim(-0.03, 1.13)
    own = estimate_name(run)
    legend(figure, key if isinstance(run, Compared) else {own: key[own]})
    return figure


def _drawn(run: Compared, rows: Array) -> Array:
    """(draws, rows, K)"""
    mixture = run.em.mixture
    draws = stored_draws(mixture, run.idata, DRAWS)
    return mixture.product.memberships_by_draw(draws, rows).responsibilities


def _curves(ax: Axes, run: Run) -> dict[str, Artist]:
    em, whole = fit_of(run), Outcomes.of(run).is_whole(0)
    seen = em.mixture.rows.values
    x = np.linspace(seen[:, 0].min(), seen[:, 0].max(), CURVE_POINTS)
    x = np.unique(x.round() if whole else x)
    rows = np.column_stack([x, seen[:1, 1:].repeat(len(x), axis=0)])
    gamma = em.mixture.memberships(em.theta, rows).responsibilities
    for k, curve in enumerate(gamma.T):
        ax.plot(x, curve, ".-" if len(x) < MARKS else "-", color=colour(k))
        highest = np.flatnonzero(curve >= NEAR_THE_TOP * curve.max())
        middle = highest[len(highest) // 2]
        tag(ax, k, x[middle], curve[middle])
    if isinstance(run, Compared):
        for k, drawn in enumerate(_drawn(run, rows).T):
            band = np.quantile(drawn, TAILS, axis=1)
            ax.fill_between(x, *band, color=colour(k), alpha=0.2, linewidth=0)
            ax.plot(x, drawn.mean(axis=1), "--", color=colour(k))
    ax.set(xlabel=label(em.data.columns[0], WHOLE_LINE), ylabel="probability of each component")
    ax.xaxis.set_major_locator(ticks(5, integer=whole))
    return {
        estimate_name(run): Line2D([], [], color=INK),
        "posterior": Line2D([], [], color=INK, linestyle="--"),
        "its 95% band": Patch(color=PALE),
    }


def _ranked(ax: Axes, run: Run) -> dict[str, Artist]:
    em = fit_of(run)
    rows = some_rows(em, RANKED_ROWS)
    gamma = em.mixture.memberships(em.theta, rows).responsibilities
    ranks = np.unique(np.geomspace(1, len(rows), MARKS).round().astype(int))
    chosen = gamma.max(axis=1).argsort(stable=True)[ranks - 1]
    labels = gamma[chosen].argmax(axis=1)
    colours = [colour(k) for k in labels]
    if isinstance(run, Compared):
        drawn = _drawn(run, rows[chosen])[:, np.arange(len(chosen)), labels]
        lower, upper = np.quantile(drawn, TAILS, axis=0)
        ax.vlines(ranks, lower, upper, colors=colours, alpha=0.4, linewidth=2.5)
        ax.plot(ranks, drawn.mean(axis=0), "_", color=INK, zorder=4)
    ax.scatter(ranks, gamma[chosen].max(axis=1), s=16, color=colours, zorder=3)
    log_axis(ax, "x")
    sampled = " sampled" if len(rows) < em.data.n_obs else ""
    ax.set_xlabel(f"{len(rows):,}{sampled} rows, the least sure first")
    ax.set_ylabel("probability of its component")
    return {
        estimate_name(run): Line2D([], [], color=INK, marker="o", linestyle=""),
        "posterior": Line2D([], [], color=INK, marker="_", linestyle=""),
        "its 95% interval": Line2D([], [], color=PALE, linewidth=3),
    }
