"""Does the model suit the data? ArviZ's predictive check, LOO and prior sensitivity."""

from collections.abc import Sequence
from math import ceil
from types import SimpleNamespace

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.em.simulation import completed, rows_like
from mixcheck.em.streams import stream
from mixcheck.models.loo import GOOD_PARETO_K, Loo, loo, smoothing
from mixcheck.report.figures.bridge import (
    SAMPLE_DIMS,
    collection,
    dataset,
    posterior_of,
    stacked,
    tree,
)
from mixcheck.report.figures.draws import compared, some_draws, stored, telling, thinning
from mixcheck.report.figures.items import plot_item_pairs
from mixcheck.report.figures.outcomes import (
    CHECKED_ROWS,
    MOST_BARS,
    Outcomes,
    some_rows,
    telling_columns,
)
from mixcheck.report.runs import Compared
from mixcheck.report.style import (
    GREY,
    INK,
    MOST_DOTS,
    SILVER,
    ignoring,
    label,
    legend,
    panels,
    styled,
    ticks,
)

CURVES, ROOTOGRAM_DRAWS = 20, 200
LOO_DRAWS = 2000  # in all
REWEIGHTED_DRAWS = 4000  # a chain
FEW_VALUES = 15  # a column with fewer distinct ones has no smooth density
UNSEEN = 1e-6  # a change in the log prior that no figure could show


@styled()
def plot_predictive(run: Compared) -> Figure:
    """The data against data simulated from posterior draws, in up to two columns.

    Items alone give `plot_item_pairs`.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    """
    outcomes, columns = Outcomes.of(compared(run)), telling_columns(run, 2)
    if not columns:
        return plot_item_pairs(run)
    whole = all(map(outcomes.is_whole, columns))
    rows = outcomes.informative(some_rows(run.em, CHECKED_ROWS))
    rng = stream(0, "report")
    rows = completed(rows, run.em.mixture, run.em.theta, rng)
    observed = outcomes(rows)[:, columns]
    countable = whole and observed.max() > 1 and np.ptp(observed) <= MOST_BARS
    replicas = np.array(
        [
            outcomes(rows_like(rows, run.em.family, draw, rng))[:, columns]
            for draw in some_draws(run, ROOTOGRAM_DRAWS if countable else CURVES)
        ]
    )
    if whole:  # which ArviZ tells by the type
        observed, replicas = observed.astype(np.int64), replicas.astype(np.int64)
    lumpy = whole or min(len(np.unique(column)) for column in observed.T) < FEW_VALUES
    figure, axes = stacked([""] * len(columns), top=0.35)
    for i, ax in enumerate(axes):
        data = tree(
            posterior_predictive=dataset("y", replicas[None, ..., i], [*SAMPLE_DIMS, "row"]),
            observed_data=dataset("y", observed[:, i], ["row"]),
        )
        key = _rootogram(data, ax) if countable else _curves(data, ax, "ecdf" if lumpy else "kde")
        ax.set_xlabel(label(outcomes.names[columns[i]], 50))
        ax.xaxis.set_major_locator(ticks(integer=whole))
    legend(figure, key)
    return figure


def _rootogram(data: xr.DataTree, ax: Axes) -> dict:
    azp.plot_ppc_rootogram(
        data,
        sample_dims=SAMPLE_DIMS,
        ci_prob=0.95,
        plot_collection=collection(data["observed_data"].to_dataset(), [ax]),
        visuals={
            "predictive_markers": False,
            "credible_interval": {"color": SILVER, "alpha": 1, "width": 5},
            "observed_markers": {"color": INK, "marker": "o", "size": 10},
            "ylabel": {"text": "rows (square-root scale)"},
            "grid": False,
            "title": False,
        },
    )
    # ArviZ draws nothing for a count that never occurred, which would hide a gap in the data.
    unseen = np.setdiff1d(data["posterior_predictive"]["y"], data["observed_data"]["y"])
    (dots,) = ax.plot(unseen, 0 * unseen, "o", color=INK, markersize=3.5, clip_on=False, zorder=3)
    return {
        "observed": dots,
        "95% of simulations": Line2D([], [], color=SILVER, linewidth=5),
    }


def _curves(data: xr.DataTree, ax: Axes, kind: str) -> dict:
    predicted = data["posterior_predictive"].to_dataset().stack(sample=SAMPLE_DIMS)
    with ignoring(".* look binary"):  # single tosses are, and an ECDF is apt
        azp.plot_ppc_dist(
            data,
            sample_dims=SAMPLE_DIMS,
            kind=kind,
            num_samples=predicted.sizes["sample"],
            plot_collection=collection(predicted, [ax], aes={"overlay_ppc": ["sample"]}),
            visuals={
                "predictive_dist": {"color": SILVER, "alpha": 0.7, "width": 0.7},
                "observed_dist": {"color": INK},
                "title": False,
                "remove_axis": False,
            },
        )
    ax.set_ylabel("density" if kind == "kde" else "share of rows up to here")
    return {"observed": Line2D([], [], color=INK), "simulated": Line2D([], [], color=SILVER)}


def quick_loo(run: Compared) -> Loo:
    """On thinned draws: LOO on all of them would take longer than the rest of the page."""
    posterior = run.idata["posterior"].to_dataset()
    thinned = posterior.isel(draw=thinning(run, ceil(LOO_DRAWS / posterior.sizes["chain"])))
    return loo(run.em.mixture, tree(posterior=thinned, modes=run.idata["modes"].to_dataset()))


@styled()
def plot_loo(run: Compared, scores: Loo | None = None) -> Figure:
    """Each distinct row's Pareto k.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    scores : from `mixcheck.models.loo.loo`, if that has been run already.
    """
    shape = (scores or quick_loo(compared(run))).pareto_k
    finite = shape[np.isfinite(shape)]
    top = max(finite.max(initial=0), 1)
    pareto_k = xr.DataArray(np.nan_to_num(shape, nan=top, posinf=top), dims="row")
    figure, (ax,) = panels(height=3.5, left=0.8)
    azp.plot_khat(
        SimpleNamespace(pareto_k=pareto_k),
        plot_collection=collection(pareto_k.to_dataset(name="pareto_k"), [ax]),
        visuals={"khat": {"color": INK, "size": 8, "rasterized": len(shape) > MOST_DOTS}},
    )
    ax.set(xlabel="distinct rows", ylabel="Pareto k")
    ax.xaxis.set_major_locator(ticks(integer=True))
    limit = ax.axhline(GOOD_PARETO_K, color=GREY, linestyle="--")
    legend(figure, {f"{GOOD_PARETO_K}, the most to trust": limit})
    return figure


@styled()
@ignoring("DataTree.ds is deprecated")  # ArviZ 1.3 calls it
@smoothing()
def plot_prior_sensitivity(run: Compared, names: Sequence[str] | None = None) -> Figure:
    """Posterior means with the prior or likelihood raised to a power; by default the two that
    the prior moves most.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    names : rows of its table, such as ["weight[0]"], to show instead.
    """
    chosen = telling(run, compared(run).table["prior_shift"].abs(), 2, names)
    data = posterior_of(run, chosen, REWEIGHTED_DRAWS)
    kept = thinning(run, REWEIGHTED_DRAWS)
    totals = {
        group: stored(run, "sample_stats", f"total_{group}")[:, kept]
        for group in ("log_prior", "log_likelihood")
    }
    if np.ptp(totals["log_prior"]) < UNSEEN:  # ArviZ can't smooth a flat prior's equal weights
        totals["log_prior"] = stream(0, "report").normal(0, UNSEEN, totals["log_prior"].shape)
    groups = {group: dataset("total", total, SAMPLE_DIMS) for group, total in totals.items()}
    figure, axes = stacked([entry.title(run) for entry in chosen])
    looks = {"prior": (INK, "o"), "likelihood": (SILVER, "s")}
    visuals: dict = {"title": False, "legend": False, "mcse": {"color": GREY, "linestyle": ":"}}
    for name, (shade, shape) in looks.items():
        visuals[f"{name}_lines"] = {"color": shade}
        visuals[f"{name}_markers"] = {"color": shade, "marker": shape}
    azp.plot_psense_quantities(
        tree(posterior=data.assign(spare=data["value"]), **groups),  # it fails on a lone variable
        var_names=["value"],
        sample_dims=SAMPLE_DIMS,
        quantities=["mean"],
        plot_collection=collection(
            data.expand_dims(quantities=["mean"]), axes, aes={"overlay": ["quantities"]}
        ),
        aes_by_visuals={"prior_lines": ["overlay"], "likelihood_lines": ["overlay"]},
        visuals=visuals,
    )
    for ax in axes:
        ax.set(xlabel="power, α" if ax is axes[-1] else "", ylabel="posterior mean")
    key = {name: Line2D([], [], c=shade, marker=shape) for name, (shade, shape) in looks.items()}
    legend(figure, key | {"± 2 Monte Carlo SE": Line2D([], [], color=GREY, linestyle=":")})
    return figure
