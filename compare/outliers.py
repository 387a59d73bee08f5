"""`outliers`: a few rows that no component could have made, and that sway the fit."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.reference import Reference
from mixcheck.data import Array
from mixcheck.em import Finding, Fit, Mixture
from mixcheck.em.findings import degenerate_components
from mixcheck.em.loop import climb
from mixcheck.em.rows import Rows, pieces

CHANCE = 0.002  # that a component throws any of its rows as far out as an outlier lies
MOST_OUTLYING = 0.05  # of the rows; if more are that far out, the fault is the model's
FEWEST_ROWS = 5  # among fewer, no row stands out from "the rest"
SWAY = 2.0  # posterior SDs by which leaving them out must move a parameter
MOST_REFITS, REFIT_STEPS, REFIT_TOLERANCE = 8, 200, 0.01


def outliers(best: Fit, reference: Reference) -> Iterator[Finding]:
    """Of our best fit, so that a bad estimate isn't blamed on the rows."""
    # A component that sits on an outlier would vouch for it.
    proper = np.delete(best.table, degenerate_components(best.mixture, best.table), axis=0)
    if not len(proper):
        return
    mixture = best.mixture.with_k(len(proper)) if best.degenerate else best.mixture
    refit = _without_outliers(mixture, proper)
    if refit is None:
        return
    if best.degenerate:
        effect = "the fit spends a component on too few rows"
    else:
        before, after = reference.values(best.table), reference.values(refit)
        sway = abs(after - before) / reference.summary["sd"]
        if sway.max() < SWAY:
            return
        i = sway.argmax()
        effect = f"{mixture.names[i]} is {before[i]:.4g}, where the rest give {after[i]:.4g}"
    data = mixture.data
    far_out = _chances(mixture, refit, data.values) < CHANCE
    rows = np.flatnonzero(far_out if data.counts is None else far_out & (data.counts > 0))
    them = "it" if len(rows) == 1 else "them"
    yield Finding(
        "outliers",
        f"No component would throw a row as far out as {data.where(rows)}. With {them}, {effect}. "
        f"Look for a mistake or a missing-value code, and run compare again without {them}. "
        "If the values are right, the data have heavier tails than this model.",
    )


def _without_outliers(mixture: Mixture, table: Array) -> Array | None:
    """The table refitted without the outliers, if there are some.

    Outliers hide each other, so all the furthest rows go first, and those that fit come back.
    """
    rows, most = mixture.rows, max(MOST_OUTLYING * mixture.data.n_obs, 1)
    if mixture.data.n_obs < FEWEST_ROWS:
        return None
    furthest = _chances(mixture, table, rows.values).argsort()
    left_out = np.zeros(len(furthest), bool)
    left_out[furthest] = rows.weights[furthest].cumsum() <= most
    for _ in range(MOST_REFITS):
        kept = Rows(rows.values[~left_out], rows.weights[~left_out])
        refit = climb(mixture.problem_on(kept), table, REFIT_STEPS, REFIT_TOLERANCE)
        if mixture.degenerate(refit).any():
            return None
        far_out = _chances(mixture, refit.table, rows.values) < CHANCE
        if not 0 < rows.weights @ far_out <= most:
            return None
        if (far_out == left_out).all():
            return refit.table
        left_out = far_out
    return None


def _chances(mixture: Mixture, table: Array, values: Array) -> Array:
    """For each row: how many of the data's rows the model expects to lie at least as far out."""
    parameters = mixture.to_parameters(table)
    sizes = parameters["weight"] * mixture.data.n_obs
    return np.concatenate(
        [
            sizes @ mixture.family.tail_probability(parameters, sizes, values[piece])
            for piece in pieces(len(values))
        ]
    )
