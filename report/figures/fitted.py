"""The data with the fits drawn over them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mixcheck.data import Array, InputError
from mixcheck.em import Parameters
from mixcheck.em.simulation import rows_like
from mixcheck.em.streams import stream
from mixcheck.report.figures.draws import some_draws
from mixcheck.report.figures.items import plot_profiles
from mixcheck.report.figures.outcomes import (
    MOST_BARS,
    Outcomes,
    bin_edges,
    some_rows,
    telling_columns,
)
from mixcheck.report.figures.pairs import pairs
from mixcheck.report.runs import Compared, Run, fit_of
from mixcheck.report.style import INK, PALE, colour, label, legend, panels, styled, tag, ticks

DRAWS, CURVE_POINTS = 200, 300
SIMULATED_ROWS = 200_000  # for each curve of counts


@styled()
def plot_data(run: Run, columns: Sequence[str] | None = None) -> Figure:
    """The data with EM's fit and, for a comparison, the posterior's.

    One column gives a histogram, and more give each pair of them. By default these are the four
    that separate the components best. Items alone give `plot_profiles`.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    columns : the names of those to show instead.
    """
    outcomes = Outcomes.of(run)
    if not outcomes.numeric:
        return plot_profiles(run, columns)
    places = {outcomes.names[place]: place for place in outcomes.numeric}
    if columns is not None and (not len(columns) or set(columns) - set(places)):
        raise InputError(f"Give a list of the columns {list(places)}.")
    chosen = telling_columns(run) if columns is None else [places[name] for name in columns]
    return pairs(run, chosen) if len(chosen) > 1 else _histogram(run, chosen[0])


def _histogram(run: Run, column: int) -> Figure:
    em, outcomes = fit_of(run), Outcomes.of(run)
    values, counts = outcomes(em.mixture.rows.values)[:, column], em.mixture.rows.weights
    values, counts = values[np.isfinite(values)], counts[np.isfinite(values)]
    whole = outcomes.is_whole(column)
    most = MOST_BARS // 2 if outcomes.per else MOST_BARS  # ratios heap at simple fractions
    bars = most if whole else int(np.clip(3 * np.sqrt(em.data.n_obs), 8, most))
    edges = bin_edges(values, bars, whole)
    observed = np.histogram(values, edges, weights=counts)[0]
    draws = some_draws(run, DRAWS) if isinstance(run, Compared) else []
    smooth = not whole and not em.family.roles
    x, parts, posterior = (_densities if smooth else _frequencies)(run, column, edges, draws)
    parts, posterior = parts * counts.sum(), posterior * counts.sum()

    figure, (ax,) = panels()
    ax.stairs(observed, edges, fill=True, color=PALE)
    ax.vlines(edges, 0, observed.max(), color="white", linewidth=0.6)
    # A collapsed component is a spike, which mustn't flatten the data.
    top = 1.08 * np.clip(parts.sum(axis=0).max(), observed.max(), 2 * observed.max())
    key = {"observed": Patch(color=PALE)} | _curves(ax, x, parts, top, dots=not smooth)
    if draws:
        (key["posterior"],) = ax.plot(x, posterior.mean(axis=0), "--", color=INK, linewidth=1.1)
    if draws and smooth:
        band = np.quantile(posterior, [0.025, 0.975], axis=0)
        key["its 95% band"], _ = ax.plot(x, band.T, ":", color=INK, linewidth=0.7)
    ax.set(xlabel=label(outcomes.names[column], 50), ylabel="rows", ylim=(0, top))
    ax.xaxis.set_major_locator(ticks(integer=whole))
    legend(figure, key)
    return figure


def _curves(ax: Axes, x: Array, parts: Array, top: float, dots: bool) -> dict[str, Line2D]:
    for k, part in enumerate(parts):
        ax.plot(x, part, color=colour(k), linewidth=2.4, alpha=0.85)
        tag(ax, k, x[part.argmax()], min(part.max(), 0.92 * top))
    (total,) = ax.plot(x, parts.sum(axis=0), ".-" if dots else "-", color=INK, linewidth=0.9)
    return {"EM": total}


def _densities(
    run: Run, column: int, edges: Array, draws: list[Parameters]
) -> tuple[Array, Array, Array]:
    """Places, and the share of the rows to a bin there: by EM's component, and by draw."""
    em, width = fit_of(run), edges[1] - edges[0]
    medians = em.family.marginal(em.parameters, column).median().ravel()
    even = np.linspace(edges[0] - width, edges[-1] + width, CURVE_POINTS)
    x = np.union1d(even, medians)  # so that a spike isn't missed

    def shares(parameters: Parameters) -> Array:
        density = em.family.marginal(parameters, column).pdf(x[:, None])[..., 0]
        return width * parameters["weight"][:, None] * density

    if not draws:
        return x, shares(em.parameters), np.zeros((0, len(x)))
    all_components = {name: np.concatenate([draw[name] for draw in draws]) for name in draws[0]}
    by_draw = shares(all_components).reshape(len(draws), em.k, -1).sum(axis=1)
    return x, shares(em.parameters), by_draw


def _frequencies(
    run: Run, column: int, edges: Array, draws: list[Parameters]
) -> tuple[Array, Array, Array]:
    """As `_densities`, by simulation, which any family can do."""
    em, outcomes, rng = fit_of(run), Outcomes.of(run), stream(0, "report")
    like = rng.choice(outcomes.informative(some_rows(em, SIMULATED_ROWS)), SIMULATED_ROWS)

    def shares(rows: Array) -> Array:
        return np.histogram(outcomes(rows)[:, column], edges)[0] / len(rows)

    parts = [
        weight * shares(rows_like(like, em.family, em.parameters | {"weight": only}, rng))
        for weight, only in zip(em.parameters["weight"], np.eye(em.k), strict=True)
    ]
    posterior = [
        shares(rows_like(like[i :: len(draws)], em.family, draw, rng))
        for i, draw in enumerate(draws)
    ]
    return (edges[:-1] + edges[1:]) / 2, np.array(parts), np.array(posterior)
