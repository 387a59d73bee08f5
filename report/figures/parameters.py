"""Each parameter's posterior, with the estimate on it."""

from collections.abc import Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.report.figures.draws import Entry, compared, telling
from mixcheck.report.runs import Z_95, Compared, estimate_name
from mixcheck.report.style import GREY, INK, colour, legend, panels, styled, ticks

MOST_PANELS = 12
TAIL = 0.002  # of the draws, left out on each side
FEWEST_BARS, MOST_BARS = 5, 40
TITLE_LINE = 0.15  # inches
# Heights in a panel, whose histogram reaches from 0 to 1.
TOP, POSTERIOR_BAR, ESTIMATE_BAR, BOTTOM = 1.05, -0.16, -0.4, -0.58


def shown_parameters(run: Compared, names: Sequence[str] | None = None) -> list[Entry]:
    """By default, those that a finding names, and then those furthest from the posterior's mean."""
    messages = " ".join(finding.message for finding in run.findings)
    is_named = [name in messages for name in run.table.index]
    return telling(run, np.where(is_named, np.inf, run.table["z"].abs()), MOST_PANELS, names)


@styled()
def plot_parameters(run: Compared, names: Sequence[str] | None = None) -> Figure:
    """Posteriors with the estimate on them; by default, twelve that are named or furthest out.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    names : rows of its table, such as ["weight[0]"], to show instead.
    """
    chosen = shown_parameters(compared(run), names)
    across = min(len(chosen), 2)
    down = ceil(len(chosen) / across)
    titles = [entry.title(run, across) for entry in chosen]
    title_room = TITLE_LINE * max(len(title.splitlines()) for title in titles)
    figure, axes = panels(
        down,
        across,
        height=0.3 + (1.3 + title_room) * down,
        left=0.25,
        top=0.38 + title_room,
        bottom=0.42,
        gap=(0.4, 0.5 + title_room),
    )
    for ax, entry, title in zip(axes, chosen, titles, strict=False):
        _panel(ax, run, entry)
        ax.set_title(title)
    for spare in axes[len(chosen) :]:
        spare.remove()
    key = {
        "posterior's 95%": Line2D([], [], color=GREY, marker="o", linewidth=2),
        f"{estimate_name(run)} ± {Z_95} SE": Line2D([], [], color=INK, marker="D"),
    }
    legend(figure, key)
    return figure


def _panel(ax: Axes, run: Compared, entry: Entry) -> None:
    row, draws, shade = run.table.loc[entry.name], entry.draws(run), colour(entry.component)
    low, high = np.quantile(draws, [TAIL, 1 - TAIL])
    bars = int(np.clip(np.sqrt(draws.size) / 2, FEWEST_BARS, MOST_BARS))
    heights, edges = np.histogram(draws, np.linspace(low, high, bars + 1))
    ax.stairs(heights / heights.max(), edges, fill=True, fc=(shade, 0.4), ec=shade, linewidth=0.6)
    ax.plot([row["lower"], row["upper"]], [POSTERIOR_BAR] * 2, color=shade, linewidth=2)
    ax.plot(row["mean"], POSTERIOR_BAR, "o", color=shade)
    ax.plot([row["em"]] * 2, [ESTIMATE_BAR, TOP], "D-", color=INK, linewidth=0.7, markevery=[0])
    # On a flat likelihood the error bar can dwarf the posterior, so it may run off the panel.
    margin, room = Z_95 * np.nan_to_num(row["em_se"]), high - low
    ends = row["em"] + np.array([-margin, margin])
    ax.update_datalim([(end, 0) for end in ends.clip(low - room, high + room)])
    ax.set_xlim(ax.get_xlim())
    ax.plot(ends, [ESTIMATE_BAR] * 2, color=INK)
    ax.set(ylim=(BOTTOM, TOP))
    ax.xaxis.set_major_locator(ticks(3))
    ax.yaxis.set_visible(False)
    ax.spines["left"].set_visible(False)
