"""What an estimate shows about itself, before any posterior."""

import numpy as np

from mixcheck.data import Indices
from mixcheck.data.names import first_few
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.family import Finding
from mixcheck.em.mixture import Mixture
from mixcheck.em.ties import FEWEST_ROWS, Ties

OUTLYING = 15.0  # how far an outlier's log-density is below that of…
LOWEST_ROWS = 0.01  # …all but this share of the other rows
MOST_OUTLIERS = 3  # on which a component rests, unless it needs more rows than that
MAJORITY = 0.5  # of a row's responsibility, for it to be a component's
MOSTLY = 0.9  # of a degenerate component's rows
# Duplicate components are this close in every unconstrained parameter, and merge at this loss.
DUPLICATE_GAP, DUPLICATE_LOSS = 0.1, 1e-4
MORE_EFFORT = 10
MOST_NAMED = 3  # of the values on a boundary
ABOUT_TIES = "On ties the likelihood has no bound. Model those rows apart, or leave the column out."


def about_estimate(mixture: Mixture, theta: Unconstrained, degenerate: Indices) -> list[Finding]:
    """The findings at θ, where the `degenerate` components are known."""
    own = mixture.family.findings(mixture.constrain(theta), mixture.data)
    collapses = [
        Finding("degenerate-component", f"Component {c} {why_degenerate(mixture, theta, c)}")
        for c in degenerate
    ] or _spike(mixture)
    duplicates = [] if collapses or own else _duplicates(mixture, theta)
    return [*own, *collapses, *duplicates, *_boundary(mixture, theta)]


def unsettled(sought: str, effort: float) -> Finding:
    return Finding(
        "unsettled-search",
        f"The search used up its budget without finding its best {sought} again and again, so "
        "there may well be a better one. Lower K, simplify the model, or search for longer with "
        f"an effort of {MORE_EFFORT * effort:g} (--effort).",
    )


def why_degenerate(mixture: Mixture, theta: Unconstrained, component: int) -> str:
    """The cause and the cure, as the rest of a sentence about the component."""
    rows = _rows_of(mixture, theta, component)
    if not len(rows):
        return "holds no rows. Lower K."
    return "rests on " + (
        _ties(mixture, rows)
        or _outliers(mixture, theta, component, rows)
        or f"{mixture.data.where(rows)} alone, which can't support it. "
        "Lower K, or simplify the model."
    )


def _spike(mixture: Mixture) -> list[Finding]:
    """It distorts a proper optimum too."""
    if mixture.k == 1 or not mixture.family.collapses_onto_ties(mixture.d):
        return []
    if (spike := mixture.product.spike) is None:
        return []
    message = (
        "No component of this fit has collapsed, but one can, onto "
        f"{spike.describe(mixture.data)}. {ABOUT_TIES}"
    )
    return [Finding("degenerate-component", message)]


def _rows_of(mixture: Mixture, theta: Unconstrained, component: int) -> Indices:
    is_held = mixture.memberships(theta).responsibilities[:, component] > MAJORITY
    return np.flatnonzero(is_held & mixture.data.occurs)


def _ties(mixture: Mixture, rows: Indices) -> str:
    """A value that most of these rows share."""
    data = mixture.data
    if (len(rows) if data.counts is None else data.counts[rows].sum()) < FEWEST_ROWS:
        return ""
    for column in mixture.product.measured:
        values = data.values[rows, column]
        distinct, tallies = np.unique(values[~np.isnan(values)], return_counts=True)
        if tallies.max(initial=0) > MOSTLY * len(rows):
            return f"{Ties(column, distinct[tallies.argmax()]).describe(data)}. {ABOUT_TIES}"
    return ""


def _outliers(mixture: Mixture, theta: Unconstrained, component: int, rows: Indices) -> str:
    are_few = len(rows) <= max(mixture.d + 1, MOST_OUTLIERS)
    if mixture.k == 1 or not are_few or len(rows) == len(mixture.data.values):
        return ""
    log_density = mixture.log_density(theta.without(component), mixture.data.values)
    if log_density[rows].max() > np.quantile(np.delete(log_density, rows), LOWEST_ROWS) - OUTLYING:
        return ""
    return (
        f"{mixture.data.where(rows)}, far from all other rows: an outlier, not a cluster. "
        "Correct it or leave it out, and fit again."
    )


def _duplicates(mixture: Mixture, theta: Unconstrained) -> list[Finding]:
    gaps = abs(theta.components[:, None] - theta.components).max(axis=2)
    np.fill_diagonal(gaps, np.inf)
    a, b = np.unravel_index(gaps.argmin(), gaps.shape)
    if gaps[a, b] > DUPLICATE_GAP:
        return []
    components = theta.components.copy()
    components[[a, b]] = np.average(components[[a, b]], axis=0, weights=theta.weight[[a, b]])
    merged = theta._replace(components=components)
    if abs(mixture.log_likelihood(merged) - mixture.log_likelihood(theta)) > DUPLICATE_LOSS:
        return []
    message = (
        f"Components {a} and {b} are the same, so any split of their weight fits equally well. "
        "Lower K, or start them apart."
    )
    return [Finding("not-identifiable", message)]


def _boundary(mixture: Mixture, theta: Unconstrained) -> list[Finding]:
    if not len(places := np.flatnonzero(mixture.on_boundary(theta))):
        return []
    values = mixture.flatten(mixture.constrain(theta))
    listed = first_few([f"{mixture.names[i]} = {values[i]:g}" for i in places], MOST_NAMED)
    message = (
        f"{listed}: on the edge of its range an estimate has no standard error, and a posterior "
        "always lies inside the edge. Quote the posterior's interval."
    )
    return [Finding("boundary-estimate", message)]
