"""Can the sampler be believed? ArviZ's trace, rank, ESS and energy plots."""

from collections.abc import Sequence

import arviz_plots as azp
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.data import Array, Indices
from mixcheck.em.rows import TINY
from mixcheck.models.diagnostics import LEAST_ESS
from mixcheck.report.figures.bridge import (
    SAMPLE_DIMS,
    collection,
    dataset,
    posterior_of,
    stacked,
    tree,
)
from mixcheck.report.figures.draws import compared, stored, telling, thinning
from mixcheck.report.runs import Compared
from mixcheck.report.style import (
    COLOURS,
    GREY,
    INK,
    WHOLE_LINE,
    colour,
    ignoring,
    label,
    legend,
    panels,
    styled,
    ticks,
)

LOW_ESS = "At least one parameter has an ESS below"  # the findings say so
TRACED_DRAWS, FEWEST_TRACED = 1000, 10  # in all, and of a chain
RANKED_DRAWS, MOST_DRAWS = 1000, 16_000  # a chain
MOST_PANELS = 2
MOST_CHAINS_NAMED = 8
LEAST_BFMI = 0.3  # where ArviZ draws its line


def sampler_order(run: Compared) -> Indices:
    """(chains, draws, K): the component that each of the sampler's labels stood for.

    Its labels are arbitrary, so each is named after its component in the commonest order.
    """
    labels = stored(run, "sample_stats", "sampler_label")
    orders, counts = np.unique(labels.reshape(-1, run.em.k), axis=0, return_counts=True)
    return labels.argsort(axis=-1)[..., orders[counts.argmax()]]


@styled()
@ignoring(LOW_ESS)
def plot_trace(run: Compared, relabelled: bool = True) -> Figure:
    """Each component's weight and location, chain after chain, with divergences as ticks.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    relabelled : False shows the labels as the sampler left them.
    """
    traces = _traces(compared(run))
    stage = "after" if relabelled else "before"
    if not relabelled:
        order = sampler_order(run)
        traces = {title: np.take_along_axis(v, order, axis=-1) for title, v in traces.items()}
    n_chains, length = (run.idata["posterior"].sizes[dim] for dim in SAMPLE_DIMS)
    diverging = np.zeros((n_chains, length), bool)
    if "diverging" in run.idata["sample_stats"]:
        diverging = stored(run, "sample_stats", "diverging")
    kept = np.arange(length)[thinning(run, max(TRACED_DRAWS // n_chains, FEWEST_TRACED))]
    coords = {"draw": (length * np.arange(n_chains)[:, None] + kept).ravel()}
    end_to_end = np.array([values[:, kept].reshape(-1, run.em.k) for values in traces.values()])
    data = dataset("value", end_to_end, ["column", "draw", "component"]).assign_coords(coords)
    # A divergence among the draws that are skipped is marked on the one before.
    marked = np.logical_or.reduceat(diverging, kept, axis=1).ravel()
    stats = dataset("diverging", marked, ["draw"]).assign_coords(coords)

    figure, axes = stacked(list(traces))
    colours = [colour(k) for k in range(run.em.k)]
    azp.plot_trace(
        tree(posterior=data, sample_stats=stats),
        sample_dims=["draw"],
        plot_collection=collection(data, axes, aes={"color": ["component"]}, color=colours),
        visuals={"trace": {"width": 0.5}, "title": False, "xlabel": False, "ticklabels": False},
    )
    for ax in axes:
        for chain in range(1, n_chains):
            ax.axvline(chain * length, color=INK, linewidth=0.5)
        ax.set_xticks(length * (np.arange(n_chains) + 0.5), map(str, range(n_chains)))
        ax.set_xlim(0, n_chains * length)
        ax.tick_params(axis="x", length=0)
    axes[-1].set_xlabel(f"chains of {length:,} draws, {stage} relabelling")
    legend(figure, _trace_key(run.em.k, bool(diverging.any())))
    return figure


def _trace_key(k: int, has_divergences: bool) -> dict[str, Artist]:
    """Past the last colour they repeat, so one entry then stands for several components."""
    key: dict[str, Artist] = {}
    for first in range(min(k, len(COLOURS))):
        numbers = ", ".join(map(str, range(first, k, len(COLOURS))))
        key[f"component {numbers}"] = Line2D([], [], color=colour(first))
    if has_divergences:
        key["divergence"] = Line2D([], [], color="black", marker="|", markersize=9, linestyle="")
    return key


def _traces(run: Compared) -> dict[str, Array]:
    """By title, each (chains, draws, K)."""
    em = run.em
    title, location = em.family.location, stored(run, "posterior", em.family.location)
    if location.ndim > 3:
        between, within = location.mean(axis=(0, 1)).var(axis=0), location.var(axis=(0, 1)).sum(0)
        estimated = em.mixture.entries[title].any(axis=0)
        apart = np.where(estimated, between / (within + TINY), -1)
        places: tuple = np.unravel_index(apart.argmax(), apart.shape)
        location = location[(..., *places)]
        title = label(f"{title} of {', '.join(em.mixture.labels(title, places))}", WHOLE_LINE)
    if not em.mixture.has_free_weights:
        return {title: location}
    return {"weight": stored(run, "posterior", "weight"), title: location}


@styled()
@ignoring("Dataset.to_array is deprecated")  # ArviZ 1.3 calls it
@ignoring(LOW_ESS)
def plot_rank(run: Compared, names: Sequence[str] | None = None) -> Figure:
    """Each chain's ranks against uniform ones; by default for the two highest R-hats.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    names : rows of its table, such as ["weight[0]"], to show instead.
    """
    chosen = telling(compared(run), run.table["r_hat"], MOST_PANELS, names)
    data = posterior_of(run, chosen, RANKED_DRAWS)
    # Greys, because colours mean components.
    greys = [
        to_hex(grey) for grey in colormaps["gray"](np.linspace(0.1, 0.75, data.sizes["chain"]))
    ]
    figure, axes = stacked([entry.title(run) for entry in chosen])
    azp.plot_rank(
        tree(posterior=data),
        sample_dims=SAMPLE_DIMS,
        plot_collection=collection(data, axes, aes={"color": ["chain"]}, color=greys),
        visuals={
            "ecdf_lines": {"width": 1},
            "title": False,
            "xlabel": False,
            "remove_axis": False,
        },
    )
    for ax in axes:
        ax.set_ylabel("gap from even")
    axes[-1].set_xlabel("rank, as a share of all draws")
    named = enumerate(greys[:MOST_CHAINS_NAMED])
    legend(figure, {f"chain {i}": Line2D([], [], color=grey) for i, grey in named})
    return figure


@styled()
def plot_ess(run: Compared, names: Sequence[str] | None = None) -> Figure:
    """The effective sample size of each quantile; by default for the two lowest.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    names : rows of its table, such as ["weight[0]"], to show instead.
    """
    least = compared(run).table[["ess_bulk", "ess_tail"]].min(axis=1)
    chosen = telling(run, -least, MOST_PANELS, names)
    data = posterior_of(run, chosen, MOST_DRAWS)
    figure, axes = stacked([entry.title(run) for entry in chosen])
    colours = [colour(entry.component) for entry in chosen]
    azp.plot_ess(
        tree(posterior=data),
        sample_dims=SAMPLE_DIMS,
        kind="quantile",
        n_points=12,
        min_ess=LEAST_ESS,
        plot_collection=collection(data, axes, aes={"color": ["column"]}, color=colours),
        visuals={"min_ess": {"linestyle": "--", "color": GREY}, "title": False, "xlabel": False},
    )
    for ax in axes:
        ax.set(ylim=(0, 1.12 * ax.get_ylim()[1]), ylabel="ESS")
    axes[-1].set_xlabel("quantile")
    legend(figure, {f"{LEAST_ESS}, the least to trust": Line2D([], [], color=GREY, ls="--")})
    return figure


@styled()
def plot_energy(run: Compared) -> Figure:
    """The energy's distribution against that of its steps, and each chain's BFMI.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    """
    energy = stored(compared(run), "sample_stats", "energy")
    figure, axes = panels(1, 2, left=0.6, gap=(0.45, 0), widths=[1, 2])
    layout = dataset("Energy", np.zeros((2, 2)), ["column", "energy"])
    layout.coords.update({"column": ["bfmi", "energy"], "energy": ["marginal", "transition"]})
    looks = {"color": [GREY, INK], "linestyle": ["-", "--"]}
    by_energy = {look: ["energy"] for look in looks}
    azp.plot_energy(
        tree(sample_stats=dataset("energy", energy, SAMPLE_DIMS)),
        sample_dims=SAMPLE_DIMS,
        kind="kde",
        backend="matplotlib",
        plot_collection=collection(layout, axes, aes=by_energy, **looks),
        visuals={"legend": False, "face": False},  # type: ignore[dict-item]
    )
    of_bfmi, of_energy = axes
    of_bfmi.set(xlim=(0, 1.15 * of_bfmi.get_xlim()[1]), xlabel="BFMI", ylabel="chain", title="")
    of_bfmi.xaxis.set_major_locator(ticks(2))
    of_bfmi.yaxis.set_major_locator(ticks(integer=True))
    of_energy.set(xlabel="energy, less its mean", ylabel="density", title="", yticks=[])
    of_energy.yaxis.set_visible(True)
    of_energy.spines["left"].set_visible(True)
    key = {"all draws": Line2D([], [], c=GREY), "one step": Line2D([], [], c=INK, ls="--")}
    legend(figure, key)
    return figure
