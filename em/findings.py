"""What an estimate shows about itself, before any posterior."""

import numpy as np

from mixcheck.data import Array
from mixcheck.em.discrete import EDGE
from mixcheck.em.family import Finding, Indices
from mixcheck.em.loop import climb
from mixcheck.em.mixture import Mixture
from mixcheck.em.tables import weights_of
from mixcheck.em.ties import FEWEST_ROWS, Ties, find_spike

OUTLYING = 15.0  # how far an outlier's log-density is below that of 99% of the other rows
MOSTLY = 0.9  # of a degenerate component's rows
ABOUT_TIES = "On ties the likelihood has no bound. Model those rows apart, or leave the column out."


def about_estimate(mixture: Mixture, table: Array) -> list[Finding]:
    """Every finding that needs neither a search nor a posterior, but for convergence."""
    own = mixture.family.findings(mixture.to_parameters(table), mixture.data)
    degenerate = _degenerate(mixture, table) or _spike(mixture)
    twins = [] if degenerate or own else _twins(mixture, table)
    return [*own, *degenerate, *twins, *_boundary(mixture, table)]


def unsettled(sought: str, effort: float) -> Finding:
    return Finding(
        "unsettled-search",
        f"The search used up its budget without finding its best {sought} again and again, so "
        "there may well be a better one. Lower K, simplify the model, or search for longer with "
        f"an effort of {10 * effort:g} (--effort).",
    )


def degenerate_components(mixture: Mixture, table: Array) -> Indices:
    return np.flatnonzero(mixture.degenerate(climb(mixture.problem, table, 0)))


def _degenerate(mixture: Mixture, table: Array) -> list[Finding]:
    return [
        Finding("degenerate-component", f"Component {c} {why_degenerate(mixture, table, c)}")
        for c in degenerate_components(mixture, table)
    ]


def why_degenerate(mixture: Mixture, table: Array, component: int) -> str:
    """The cause and the cure, as the rest of a sentence about the component."""
    rows = _rows_of(mixture, table, component)
    if not len(rows):
        return "holds no rows. Lower K."
    return "rests on " + (
        _ties(mixture, rows)
        or _outliers(mixture, table, component, rows)
        or f"{mixture.data.where(rows)} alone, which can't support it. "
        "Lower K, or simplify the model."
    )


def _spike(mixture: Mixture) -> list[Finding]:
    """It distorts a proper optimum too."""
    if mixture.k == 1 or not mixture.family.collapses_onto_ties(mixture.d):
        return []
    if (spike := find_spike(mixture.data)) is None:
        return []
    message = (
        "No component of this fit has collapsed, but one can, onto "
        f"{spike.describe(mixture.data)}. {ABOUT_TIES}"
    )
    return [Finding("degenerate-component", message)]


def _rows_of(mixture: Mixture, table: Array, component: int) -> Indices:
    held = mixture.evaluate(table)[0][:, component] > 0.5
    return np.flatnonzero(held if mixture.data.counts is None else held & (mixture.data.counts > 0))


def _ties(mixture: Mixture, rows: Indices) -> str:
    """A value that most of these rows share."""
    data = mixture.data
    if (len(rows) if data.counts is None else data.counts[rows].sum()) < FEWEST_ROWS:
        return ""
    for column, values in enumerate(data.values[rows].T):
        distinct, tallies = np.unique(values, return_counts=True)
        if tallies.max() > MOSTLY * len(rows):
            return f"{Ties(column, distinct[tallies.argmax()]).describe(data)}. {ABOUT_TIES}"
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
