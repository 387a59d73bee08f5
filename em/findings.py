"""What an estimate shows about itself, before any posterior."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mixcheck.data import Array
from mixcheck.em.discrete import EDGE
from mixcheck.em.family import Finding, Indices
from mixcheck.em.loop import climb
from mixcheck.em.mixture import Mixture
from mixcheck.em.tables import weights_of

if TYPE_CHECKING:
    from mixcheck.em.result import Optimum

OUTLYING = 15.0  # how far an outlier's log-density is below that of 99% of the other rows
SPIKE_ROWS, SPIKE_RATIO = 10, 4  # a spike of ties: its least size, and its lead on other values
TRAPS_EXAMINED = 3


def about_estimate(mixture: Mixture, table: Array, optima: Sequence["Optimum"]) -> list[Finding]:
    """Every finding that needs no posterior, but for convergence."""
    own = mixture.family.findings(mixture.to_parameters(table), mixture.data)
    degenerate = _degenerate(mixture, table) or _trap(mixture, optima)
    twins = [] if degenerate or own else _twins(mixture, table)
    return [*own, *degenerate, *twins, *_boundary(mixture, table)]


def degenerate_components(mixture: Mixture, table: Array) -> Indices:
    """The components that hold next to nothing, describe an accident, or are about to collapse."""
    collapsed = climb(mixture.problem, table, 0).collapsed
    sizes = weights_of(table) * mixture.data.n_obs
    lone = (sizes < 1.5) & (mixture.data.n_obs > 10 * mixture.k)
    return np.flatnonzero(collapsed | lone | mixture.spurious(table))


def _degenerate(mixture: Mixture, table: Array) -> list[Finding]:
    found = []
    for component in degenerate_components(mixture, table):
        rows = _rows_of(mixture, table, component)
        if not len(rows):
            cause = "holds no rows. Lower K."
        else:
            cause = "rests on " + (
                _ties(mixture, rows, lead=0)
                or _outliers(mixture, table, component, rows)
                or f"{mixture.data.where(rows)} alone, which can't support it. "
                "Lower K, or simplify the model."
            )
        found.append(Finding("degenerate-component", f"Component {component} {cause}"))
    return found


def _trap(mixture: Mixture, optima: Sequence["Optimum"]) -> list[Finding]:
    """Ties or outliers that drew other starts in: they distort a proper optimum too."""
    traps = sorted((o for o in optima if o.degenerate), key=lambda o: -o.starts)
    for trap in traps[:TRAPS_EXAMINED]:
        for component in degenerate_components(mixture, trap.table):
            rows = _rows_of(mixture, trap.table, component)
            cause = len(rows) and (
                _ties(mixture, rows, SPIKE_RATIO) or _outliers(mixture, trap.table, component, rows)
            )
            if cause:
                total = sum(optimum.starts for optimum in optima)
                message = f"In {trap.starts} of {total} starts a component collapsed onto {cause}"
                return [Finding("degenerate-component", message)]
    return []


def _rows_of(mixture: Mixture, table: Array, component: int) -> Indices:
    held = mixture.evaluate(table)[0][:, component] > 0.5
    return np.flatnonzero(held if mixture.data.counts is None else held & (mixture.data.counts > 0))


def _ties(mixture: Mixture, rows: Indices, lead: float) -> str:
    """A value that most of these rows share, with `lead` times the rows of any other value."""
    data = mixture.data
    if (len(rows) if data.counts is None else data.counts[rows].sum()) < SPIKE_ROWS:
        return ""
    for column, values in zip(data.columns, data.values.T, strict=True):
        distinct, position = np.unique(values, return_inverse=True)
        tallies, shared = np.bincount(position, data.counts), np.bincount(position[rows]).argmax()
        leads = tallies[shared] >= lead * np.delete(tallies, shared).max(initial=0)
        if leads and np.mean(position[rows] == shared) > 0.9:
            return (
                f"the {tallies[shared]:,.0f} rows where {column!r} is exactly "
                f"{distinct[shared]:g}. On ties the likelihood has no bound. Model those rows "
                "apart, or leave the column out."
            )
    return ""


def _outliers(mixture: Mixture, table: Array, component: int, rows: Indices) -> str:
    if mixture.k == 1 or len(rows) > max(mixture.d + 1, 3) or len(rows) == len(mixture.data.values):
        return ""
    log_density = mixture.evaluate(np.delete(table, component, axis=0))[1]
    if log_density[rows].max() > np.quantile(np.delete(log_density, rows), 0.01) - OUTLYING:
        return ""
    return (
        f"{mixture.data.where(rows)}, far from all other rows: an outlier, not a cluster. "
        "Correct it or leave it out, and fit again."
    )


def _twins(mixture: Mixture, table: Array) -> list[Finding]:
    if mixture.k == 1:
        return []
    distance = abs(table[:, None, :-1] - table[:, :-1]).max(axis=2) + np.diag([np.inf] * mixture.k)
    a, b = np.unravel_index(distance.argmin(), distance.shape)
    merged = table.copy()
    merged[[a, b], :-1] = np.average(table[[a, b], :-1], axis=0, weights=weights_of(table)[[a, b]])
    if (
        distance[a, b] > 0.1
        or abs(mixture.log_likelihood(merged) - mixture.log_likelihood(table)) > 1e-4
    ):
        return []
    message = (
        f"Components {a} and {b} are the same, so any split of their weight fits equally well. "
        "Lower K, or start them apart."
    )
    return [Finding("not-identifiable", message)]


def at_edge(mixture: Mixture, table: Array) -> Indices:
    edge = mixture.family.snap_to_edge(table[:, :-1])
    return np.flatnonzero(((abs(edge) == EDGE) & (table[:, :-1] == edge)).any(axis=1))


def _boundary(mixture: Mixture, table: Array) -> list[Finding]:
    name, components = mixture.family.location, at_edge(mixture, table)
    if not len(components):
        return []
    values = mixture.to_parameters(table)[name]
    listed = " and ".join(f"{name}[{c}] = {values[c]:g}" for c in components)
    message = (
        f"{listed}: on the edge of its range an estimate has no standard error, and a posterior "
        "always lies inside the edge. Quote the posterior's interval."
    )
    return [Finding("boundary-estimate", message)]
