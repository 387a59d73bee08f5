"""How the estimate was found: EM's run, its other optima, and the choice of K."""

from math import ceil

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mixcheck.data import InputError
from mixcheck.report.runs import Compared, Run, Selected, fit_of, selection_of
from mixcheck.report.style import (
    GREY,
    INK,
    LETTER,
    PALE,
    label,
    legend,
    letters_wide,
    log_axis,
    panels,
    styled,
    ticks,
)

MOST_STEPS = 300
LEAST_GAIN = 1e-12  # the bottom of an axis that has nothing on it
LINEAR_UP_TO = 10  # above the best, on the scale of the criteria
# In the grid of models:
ROW_HEIGHT, MOST_NUMBERED = 0.23, 9  # inches; and the most K whose cells have room for numbers
FAR_BEHIND = 1000.0  # in BIC, where the shading ends
DARK = 0.45  # of the way to that: a cell that is nearer needs white text
THOUSAND, MOST_THOUSANDS = 1000, 99


@styled()
def plot_convergence(run: Run) -> Figure:
    """The log-likelihood after each step of EM, and what each step gained.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    """
    history = fit_of(run).history
    steps = np.unique(np.linspace(0, len(history) - 1, MOST_STEPS).astype(int))
    gains = np.diff(history, prepend=np.nan)
    gaining = steps[gains[steps] > 0]
    figure, (above, below) = panels(2, left=0.9, gap=(0, 0.2))
    above.plot(steps, history[steps] - history[-1], ".-", color=INK)
    above.set_ylabel("log-likelihood,\nless its last")
    below.plot(gaining, gains[gaining], ".", color=INK)
    below.set(xlabel="step", ylabel="gain", xlim=above.get_xlim())
    if not len(gaining):
        below.set_ylim(LEAST_GAIN, 1)
    log_axis(below, "y")
    for ax in (above, below):
        ax.xaxis.set_major_locator(ticks(integer=True))
        ax.label_outer()
    return figure


@styled()
def plot_optima(run: Run) -> Figure:
    """Where EM's starts ended, and how many ended there.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    """
    em = fit_of(run)
    values, starts = np.array([(o.log_likelihood, o.starts) for o in em.optima]).T
    degenerate = np.array([optimum.degenerate for optimum in em.optima])
    accepted = np.zeros_like(degenerate)
    if isinstance(run, Compared):
        accepted = run.optima["accepted"].to_numpy()
    other = "not accepted" if isinstance(run, Compared) else "optimum"
    kinds: dict[str, tuple] = {
        "posterior accepts": (accepted, {"marker": "o"}),
        other: (~accepted & ~degenerate, {"marker": "o", "mfc": "white"}),
        "degenerate": (degenerate, {"marker": "x"}),
    }
    figure, (ax,) = panels()
    key: dict[str, Artist] = {"estimate": ax.axvline(em.log_likelihood, color=PALE, linewidth=6)}
    ax.vlines(values, 0, starts, color=GREY, linewidth=0.8)
    for name, (chosen, style) in kinds.items():
        if chosen.any():
            (key[name],) = ax.plot(values[chosen], starts[chosen], ls="", ms=6, c=INK, **style)
    low, high = ax.get_xlim() if np.ptp([*values, em.log_likelihood]) else [values[0]] * 2
    ax.set(xlabel="log-likelihood", ylabel="starts", xlim=(low - 1, high + 1))
    ax.xaxis.set_major_locator(ticks(3, integer=True))
    ax.ticklabel_format(axis="x", style="plain", useOffset=False)
    ax.set_ylim(0, 1.08 * starts.max())
    ax.yaxis.set_major_locator(ticks(integer=True))
    legend(figure, key)
    return figure


@styled()
def plot_selection(run: Run) -> Figure:
    """Each criterion's distance from its own best K. Degenerate fits are left out.

    Of several families, a grid of each one's BIC at each K.

    Parameters
    ----------
    run : what `select` returned, or `compare` with no K; or what `load` opened.
    """
    if (selection := selection_of(run)) is None:
        raise InputError(f"This figure needs what `select` returns, not a {type(run).__name__}.")
    return _plot_grid(selection) if len(selection.families) > 1 else _plot_criteria(selection)


def _plot_criteria(run: Selected) -> Figure:
    table = run.table
    figure, (ax,) = panels()
    key: dict[str, Artist] = {}
    for name, line, shade in (("bic", "o-", INK), ("icl", "s--", GREY), ("aic", "^:", GREY)):
        scores = table[name].mask(table["degenerate"])
        (key[name.upper()],) = ax.plot(table.index, scores - scores.min(), line, color=shade)
    if "elpd_diff" in table:
        lost, error = -2 * table["elpd_diff"], 2 * table["elpd_diff_se"]
        bars = ax.errorbar(table.index + 0.08, lost, error, fmt="D", c=INK, mfc="white", lw=0.7)
        key["−2 × LOO ± SE"] = bars[0]
    ax.axvline(run.best_k, color=PALE, linewidth=10, zorder=0)
    ax.set_yscale("symlog", linthresh=LINEAR_UP_TO)
    ax.yaxis.set_major_formatter("{x:,.0f}")
    top = max(ax.get_ylim()[1], LINEAR_UP_TO + 1)
    ax.set(xlabel="components, K", ylabel="above the best", ylim=(-1, top))
    ax.set_xlim(table.index.min() - 0.5, table.index.max() + 0.5)
    ax.xaxis.set_major_locator(ticks(9, integer=True))
    legend(figure, key)
    return figure


def _short(gap: float) -> str:
    """In at most three characters."""
    if round(gap) < THOUSAND:
        return f"{gap:z.0f}"
    thousands = round(gap / THOUSAND)
    return f"{thousands}k" if thousands <= MOST_THOUSANDS else "…"


def _plot_grid(run: Selected) -> Figure:
    behind = run.behind.unstack(sort=False)
    n_models, n_ks = behind.shape
    height = 0.65 + ROW_HEIGHT * n_models
    names = [label(name, 20) for name in behind.index]
    figure, (ax,) = panels(
        height=height, left=0.15 + LETTER * max(map(letters_wide, names)), top=0.1
    )
    shade = np.log1p(behind.to_numpy(float).clip(0, FAR_BEHIND)) / np.log1p(FAR_BEHIND)
    ax.pcolormesh(shade, cmap="Blues_r", vmin=0, vmax=1.05, edgecolors="white", linewidth=0.5)
    for (row, column), bic in np.ndenumerate(behind.to_numpy(float)):
        if n_ks <= MOST_NUMBERED and np.isfinite(bic):
            ink = "white" if shade[row, column] < DARK else INK
            ax.text(column + 0.5, row + 0.5, _short(bic), ha="center", va="center", color=ink)
    corner = behind.columns.get_loc(run.best_k), behind.index.get_loc(run.best.family.label)
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, color=INK, linewidth=2, clip_on=False))
    every = ceil(n_ks / MOST_NUMBERED)
    ax.set_xticks(np.arange(n_ks)[::every] + 0.5, map(str, behind.columns[::every]))
    ax.set_yticks(np.arange(n_models) + 0.5, names)
    ax.set(xlabel="components, K", ylim=(n_models, 0))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure
