"""Does the model suit the data? ArviZ's predictive check and prior sensitivity."""

from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mixcheck.em.rows import TINY
from mixcheck.em.simulation import completed, rows_like
from mixcheck.em.streams import stream
from mixcheck.models.loo import smoothing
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
    SILVER,
    WHOLE_LINE,
    ignoring,
    label,
    legend,
    styled,
    ticks,
)

CURVES, ROOTOGRAM_DRAWS = 20, 200
MOST_PANELS = 2
POWERS = (0.8, 1.25)  # to which the prior is raised. Further out, reweighting is unreliable
REWEIGHTED_DRAWS = 4000  # a chain
FEW_VALUES = 15  # a column with fewer distinct ones has no smooth density
UNSEEN = 1e-6  # a change in the log prior that no figure could show


def faulted_columns(run: Compared) -> list[int]:
    """The numeric ones that `poor-fit` names: one, or two whose correlation is wrong."""
    outcomes, complaint = Outcomes.of(run), dict(run.findings).get("poor-fit", "")
    return [place for place in outcomes.numeric if repr(outcomes.names[place]) in complaint]


def faulted_pair(run: Compared) -> tuple[str, ...]:
    """The two columns whose correlation `poor-fit` complains of, if it does. An item comes last."""
    data, complaint = run.em.data, dict(run.findings).get("poor-fit", "")
    named = [name for name in data.responses if repr(name) in complaint]
    for first, second in permutations(named, 2):
        if f"{first!r} and {second!r} have correlation" in complaint:
            return (second, first) if first in data.levels else (first, second)
    return ()


def checked_columns(run: Compared) -> list[int]:
    """Any that are faulted, and then those that separate the components best."""
    wanted = dict.fromkeys(faulted_columns(run) + telling_columns(run, MOST_PANELS))
    return sorted(list(wanted)[:MOST_PANELS])


@styled()
def plot_predictive(run: Compared) -> Figure:
    """The data against data simulated from posterior draws, in up to two columns.

    Items alone give `plot_item_pairs`.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    """
    outcomes, columns = Outcomes.of(compared(run)), checked_columns(run)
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
    has_few_values = min(len(np.unique(column)) for column in observed.T) < FEW_VALUES
    lumpy = whole or has_few_values or run.em.mixture.product.spike  # which smoothing would hide
    figure, axes = stacked([""] * len(columns), top=0.35)
    for i, ax in enumerate(axes):
        data = tree(
            posterior_predictive=dataset("y", replicas[None, ..., i], [*SAMPLE_DIMS, "row"]),
            observed_data=dataset("y", observed[:, i], ["row"]),
        )
        key = _rootogram(data, ax) if countable else _curves(data, ax, "ecdf" if lumpy else "kde")
        ax.set_xlabel(label(outcomes.names[columns[i]], WHOLE_LINE))
        ax.xaxis.set_major_locator(ticks(5, integer=whole))
    legend(figure, key)
    return figure


@ignoring("Found chain dimension")  # ArviZ 1.3 misreads its own table when there are few counts
def _rootogram(data: xr.DataTree, ax: Axes) -> dict[str, Artist]:
    azp.plot_ppc_rootogram(
        data,
        sample_dims=SAMPLE_DIMS,
        ci_prob=0.95,
        plot_collection=collection(data["observed_data"].to_dataset(), [ax]),
        visuals={
            "predictive_markers": False,
            "credible_interval": {"color": SILVER, "alpha": 1, "width": 5},
            "observed_markers": {"color": INK, "marker": "o", "size": 10},
            "ylabel": {"text": "rows (root scale)"},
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


def _curves(data: xr.DataTree, ax: Axes, kind: str) -> dict[str, Artist]:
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
    ax.set_ylabel("density" if kind == "kde" else "share up to here")
    return {"observed": Line2D([], [], color=INK), "simulated": Line2D([], [], color=SILVER)}


class Sensitivity(NamedTuple):
    """The figure, and the largest move that it shows at the prior's higher power."""

    figure: Figure
    parameter: str
    shift: float  # in posterior SDs
    power: float


def plot_prior_sensitivity(run: Compared, names: Sequence[str] | None = None) -> Figure:
    """How far posterior means move, in SDs, as the prior or the likelihood is raised to a power.

    Parameters
    ----------
    run : what `compare` returned, or `load` opened.
    names : rows of its table, such as ["weight[0]"], to show. By default, the two that the prior
        moves most.
    """
    return prior_sensitivity(compared(run), names).figure


@styled()
@ignoring("DataTree.ds is deprecated")  # ArviZ 1.3 calls it
@smoothing()
def prior_sensitivity(run: Compared, names: Sequence[str] | None = None) -> Sensitivity:
    chosen = telling(run, run.table["prior_shift"].abs(), MOST_PANELS, names)
    draws = posterior_of(run, chosen, REWEIGHTED_DRAWS)
    data = (draws - draws.mean(SAMPLE_DIMS)) / (draws.std(SAMPLE_DIMS) + TINY)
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
        visuals[f"{name}_lines"] = {"color": shade, "gid": name}
        visuals[f"{name}_markers"] = {"color": shade, "marker": shape}
    azp.plot_psense_quantities(
        tree(posterior=data.assign(spare=data["value"]), **groups),  # it fails on a lone variable
        var_names=["value"],
        sample_dims=SAMPLE_DIMS,
        quantities=["mean"],
        alphas=POWERS,
        plot_collection=collection(
            data.expand_dims(quantities=["mean"]), axes, aes={"overlay": ["quantities"]}
        ),
        aes_by_visuals={"prior_lines": ["overlay"], "likelihood_lines": ["overlay"]},
        visuals=visuals,
    )
    for ax in axes:
        ax.set(xlabel="times that it counts" if ax is axes[-1] else "", ylabel="move, in SDs")
    key = {name: Line2D([], [], c=shade, marker=shape) for name, (shade, shape) in looks.items()}
    legend(figure, key | {"noise": Line2D([], [], color=GREY, linestyle=":")})

    # Read off the figure itself, so that no caption can differ from it.
    of_prior = [line for ax in axes for line in ax.lines if line.get_gid() == "prior"]
    shifts = np.abs([np.ravel(line.get_ydata())[-1] for line in of_prior])
    return Sensitivity(figure, chosen[shifts.argmax()].name, float(shifts.max()), max(POWERS))
