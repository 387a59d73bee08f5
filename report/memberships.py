"""How sure each fit is of a row's component."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mixcheck.compare import Comparison, Run
from mixcheck.compare.memberships import draw_tables
from mixcheck.compare.runs import fit_of
from mixcheck.data import Array
from mixcheck.em.rows import Rows
from mixcheck.em.tables import memberships
from mixcheck.report.outcomes import Outcomes, some_rows
from mixcheck.report.style import (
    INK,
    PALE,
    colour,
    label,
    legend,
    log_axis,
    panels,
    styled,
    tag,
    ticks,
)

DRAWS, RANKED_ROWS, MARKS = 400, 10_000, 60


def along_one_column(run: Run) -> bool:
    """Whether a row's membership is a curve over its first column."""
    outcomes = Outcomes.of(run)
    return len(outcomes.names) == 1 and not np.ptp(fit_of(run).data.values[:, 1:], axis=0).any()


@styled()
def plot_memberships(run: Run) -> Figure:
    """Membership probabilities: EM's and, for a comparison, the posterior's 95% intervals.

    They are curves where one column decides them. Otherwise the rows are ranked by doubt.
    """
    figure, (ax,) = panels(height=3.2 if len(Outcomes.of(run).names) == 1 else 3.9)
    key = _curves(ax, run) if along_one_column(run) else _ranked(ax, run)
    ax.set_ylim(-0.03, 1.1)
    legend(figure, key if isinstance(run, Comparison) else {"EM": key["EM"]})
    return figure


def _drawn(run: Comparison, rows: Array) -> Array:
    """(draws, rows, K)"""
    mixture = run.em.mixture
    problem, tables = mixture.problem_on(Rows(rows, None)), draw_tables(mixture, run.idata, DRAWS)
    return np.array([memberships(problem, table, len(rows))[:, :-1] for table in tables])


def _curves(ax: Axes, run: Run) -> dict:
    em, whole = fit_of(run), Outcomes.of(run).whole
    seen = em.mixture.rows.values
    x = np.linspace(seen[:, 0].min(), seen[:, 0].max(), 200)
    x = np.unique(x.round() if whole else x)
    rows = np.column_stack([x, seen[:1, 1:].repeat(len(x), axis=0)])
    shares = em.mixture.evaluate(em.table, rows)[0]
    for k, share in enumerate(shares.T):
        ax.plot(x, share, ".-" if len(x) < MARKS else "-", color=colour(k))
        highest = np.flatnonzero(share >= 0.98 * share.max())
        middle = highest[len(highest) // 2]
        tag(ax, k, x[middle], share[middle])
    if isinstance(run, Comparison):
        for k, drawn in enumerate(_drawn(run, rows).T):
            band = np.quantile(drawn, [0.025, 0.975], axis=1)
            ax.fill_between(x, *band, color=colour(k), alpha=0.2, linewidth=0)
            ax.plot(x, drawn.mean(axis=1), "--", color=colour(k))
    ax.set(xlabel=label(em.data.columns[0], 50), ylabel="probability of each component")
    ax.xaxis.set_major_locator(ticks(integer=whole))
    return {
        "EM": Line2D([], [], color=INK),
        "posterior": Line2D([], [], color=INK, linestyle="--"),
        "its 95% band": Patch(color=PALE),
    }


def _ranked(ax: Axes, run: Run) -> dict:
    em = fit_of(run)
    rows = some_rows(em, RANKED_ROWS)
    shares = em.mixture.evaluate(em.table, rows)[0]
    ranks = np.unique(np.geomspace(1, len(rows), MARKS).round().astype(int))
    chosen = shares.max(axis=1).argsort(stable=True)[ranks - 1]
    labels = shares[chosen].argmax(axis=1)
    colours = [colour(k) for k in labels]
    if isinstance(run, Comparison):
        drawn = _drawn(run, rows[chosen])[:, np.arange(len(chosen)), labels]
        lower, upper = np.quantile(drawn, [0.025, 0.975], axis=0)
        ax.vlines(ranks, lower, upper, colors=colours, alpha=0.4, linewidth=2.5)
        ax.plot(ranks, drawn.mean(axis=0), "_", color=INK, zorder=4)
    ax.scatter(ranks, shares[chosen].max(axis=1), s=16, color=colours, zorder=3)
    log_axis(ax, "x")
    sampled = " sampled" * (len(rows) < em.data.n_obs)
    ax.set_xlabel(f"{len(rows):,}{sampled} rows, from EM's least sure")
    ax.set_ylabel("probability of EM's component")
    return {
        "EM": Line2D([], [], color=INK, marker="o", linestyle=""),
        "posterior": Line2D([], [], color=INK, marker="_", linestyle=""),
        "its 95% interval": Line2D([], [], color=PALE, linewidth=3),
    }
