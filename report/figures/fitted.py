"""The data with the fits drawn over them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from mixcheck.data import Array, InputError
from mixcheck.em import Family, Fit, Parameters
from mixcheck.em.inference.cut_points import Cut
from mixcheck.em.simulation import rows_like
from mixcheck.em.streams import stream
from mixcheck.report.alternatives import Alternative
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
from mixcheck.report.runs import TAILS, Compared, Run, estimate_name, fit_of
from mixcheck.report.style import (
    GREY,
    INK,
    PALE,
    WHOLE_LINE,
    colour,
    label,
    legend,
    panels,
    styled,
    tag,
    ticks,
)

DRAWS, CURVE_POINTS = 200, 300
SIMULATED_ROWS = 200_000  # for each curve of counts
FEWEST_BARS = 8
TALLEST_CURVE = 2  # times the tallest bar: a collapsed component mustn't flatten the data
HEADROOM = 1.2  # times the highest point, for the components' numbers


@styled()
def plot_data(run: Run, columns: Sequence[str] | None = None, cuts: Sequence[Cut] = ()) -> Figure:
    """The data with the estimate and, for a comparison, the posterior.

    One column gives a histogram, and more give each pair of them. By default these are the four
    that separate the components best. Items alone give `plot_profiles`.

    Parameters
    ----------
    run : what `fit`, `compare` or `select` returned, or `load` opened.
    columns : the names of those to show instead.
    cuts : to mark on a histogram, such as a comparison's `cut_points.cuts`.
    """
    outcomes = Outcomes.of(run)
    if not outcomes.numeric:
        return plot_profiles(run, columns)
    places = {outcomes.names[place]: place for place in outcomes.numeric}
    if columns is not None and (not len(columns) or set(columns) - set(places)):
        raise InputError(f"Give a list of the columns {list(places)}.")
    chosen = telling_columns(run) if columns is None else [places[name] for name in columns]
    return pairs(run, chosen) if len(chosen) > 1 else _one_column(run, chosen[0], cuts)


class Curves(NamedTuple):
    x: Array
    rows: Array  # (curves, x): how many a bar there should hold


class Histogram(NamedTuple):
    """One column's bars, and what any fit expects of them."""

    em: Fit
    column: int
    edges: Array
    observed: Array

    @classmethod
    def of(cls, run: Run, column: int) -> "Histogram":
        em, outcomes = fit_of(run), Outcomes.of(run)
        values, counts = outcomes(em.mixture.rows.values)[:, column], em.mixture.rows.weights
        values, counts = values[np.isfinite(values)], counts[np.isfinite(values)]
        whole = outcomes.is_whole(column)
        most = MOST_BARS // 2 if outcomes.per else MOST_BARS  # ratios heap at simple fractions
        bars = most if whole else int(np.clip(3 * np.sqrt(em.data.n_obs), FEWEST_BARS, most))
        edges = bin_edges(values, bars, whole)
        return cls(em, column, edges, np.histogram(values, edges, weights=counts)[0])

    @property
    def is_smooth(self) -> bool:
        return not Outcomes.of(self.em).is_whole(self.column) and not self.em.family.roles

    @property
    def bar_width(self) -> float:
        return self.edges[1] - self.edges[0]

    @property
    def limits(self) -> tuple[float, float]:
        return self.edges[0] - self.bar_width, self.edges[-1] + self.bar_width

    def curves(self, fit: Alternative, simulated_rows: int = SIMULATED_ROWS) -> Curves:
        """One for each of a fit's components."""
        family, parameters = fit.mixture.family, fit.parameters
        if not self.is_smooth:
            alone = [parameters | {"weight": only} for only in np.eye(fit.mixture.k)]
            x, rows = self._simulated(family, alone, simulated_rows)
            return Curves(x, parameters["weight"][:, None] * rows)
        if transform := fit.transform_of(self.column):  # which may be undefined past the data
            seen = self.em.mixture.rows.values[:, self.column]
            x = np.linspace(np.nanmin(seen), np.nanmax(seen), CURVE_POINTS)
            slope = np.exp(transform.log_slope(x))
            return Curves(x, slope * self._expected(family, parameters, transform.of(x)))
        peaks = family.marginal(parameters, self.column).median().ravel()
        x = np.union1d(np.linspace(*self.limits, CURVE_POINTS), peaks)  # so no spike is missed
        return Curves(x, self._expected(family, parameters, x))

    def totals(self, draws: list[Parameters]) -> Curves:
        """One for each of the posterior's draws."""
        if not self.is_smooth:
            return self._simulated(self.em.family, draws, SIMULATED_ROWS // len(draws))
        x = np.linspace(*self.limits, CURVE_POINTS)
        pooled = {name: np.concatenate([draw[name] for draw in draws]) for name in draws[0]}
        by_component = self._expected(self.em.family, pooled, x)
        return Curves(x, by_component.reshape(len(draws), self.em.k, -1).sum(axis=1))

    def _expected(self, family: Family, parameters: Parameters, x: Array) -> Array:
        density = family.marginal(parameters, self.column).pdf(x[:, None])[..., 0]
        return self.observed.sum() * self.bar_width * parameters["weight"][:, None] * density

    def _simulated(self, family: Family, models: list[Parameters], rows_each: int) -> Curves:
        """By simulation, which any family can do, with any trials or exposure."""
        outcomes, rng = Outcomes.of(self.em), stream(0, "report")
        real = outcomes.informative(some_rows(self.em, SIMULATED_ROWS))
        real = real[np.isfinite(outcomes(real)[:, self.column])]
        tallies = []
        for parameters in models:
            replica = rows_like(rng.choice(real, rows_each), family, parameters, rng)
            tallies.append(np.histogram(outcomes(replica)[:, self.column], self.edges)[0])
        middles = self.edges[:-1] + self.bar_width / 2
        return Curves(middles, np.array(tallies) * self.observed.sum() / rows_each)

    def draw(self, ax: Axes, components: Curves) -> Artist:
        """The bars, each component's curve, and their sum, which is returned for a key."""
        outcomes, tallest = Outcomes.of(self.em), self.observed.max()
        x, total = components.x, components.rows.sum(axis=0)
        highest = np.clip(np.nanmax(total), tallest, TALLEST_CURVE * tallest)
        ax.stairs(self.observed, self.edges, fill=True, color=PALE)
        ax.vlines(self.edges, 0, tallest, color="white", linewidth=0.6)
        for k, curve in enumerate(components.rows):
            ax.plot(x, curve, color=colour(k), linewidth=2.4, alpha=0.85)
            tag(ax, k, x[curve.argmax()], min(curve.max(), highest))
        (line,) = ax.plot(x, total, "-" if self.is_smooth else ".-", color=INK, linewidth=0.9)
        name = label(outcomes.names[self.column], WHOLE_LINE)
        ax.set(xlabel=name, ylabel="rows", ylim=(0, HEADROOM * highest))
        ax.xaxis.set_major_locator(ticks(5, integer=outcomes.is_whole(self.column)))
        return line


def _one_column(run: Run, column: int, cuts: Sequence[Cut]) -> Figure:
    histogram = Histogram.of(run, column)
    figure, (ax,) = panels()
    total = histogram.draw(ax, histogram.curves(Alternative.of(fit_of(run))))
    key = {"observed": Patch(color=PALE), estimate_name(run): total}
    if isinstance(run, Compared):
        x, drawn = histogram.totals(some_draws(run, DRAWS))
        (key["posterior"],) = ax.plot(x, drawn.mean(axis=0), "--", color=INK, linewidth=1.1)
        if histogram.is_smooth:
            band = np.quantile(drawn, TAILS, axis=0)
            key["its 95% band"], _ = ax.plot(x, band.T, ":", color=INK, linewidth=0.7)
    if cuts:
        key["cut point"] = _mark_cuts(ax, cuts)
    legend(figure, key)
    return figure


def _mark_cuts(ax: Axes, cuts: Sequence[Cut]) -> Artist:
    """A line at each, with its interval across the top: at two heights, as neighbours overlap."""
    ax.set_xlim(ax.get_xlim())  # an interval may reach far past the data
    for number, cut in enumerate(cuts):
        height = (0.95 if number % 2 else 0.99) * ax.get_ylim()[1]
        ax.hlines(height, cut.lower, cut.upper, color=GREY, linewidth=3)
        line = ax.vlines(cut.em, 0, height, color=GREY, linewidth=1.2, linestyle="-.")
    return line
