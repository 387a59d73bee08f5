"""`outliers`: a few rows that no component could have made, and that sway the fit."""

from collections.abc import Iterator

import numpy as np

from mixcheck.compare.draws.relabelled import SampledPosterior
from mixcheck.data import Array
from mixcheck.em import Finding, Fit, Mixture
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.loop import run_em
from mixcheck.em.engine.state import Unconstrained

CHANCE = 0.002  # that a component throws any of its rows as far out as an outlier lies
MOST_OUTLYING = 0.05  # of the rows; if more are that far out, the fault is the model's
FEWEST_ROWS = 5  # among fewer, no row stands out from "the rest"
SWAY = 2.0  # posterior SDs by which leaving them out must move a parameter
MOST_REFITS, REFIT_STEPS, REFIT_TOLERANCE = 8, 200, 0.01


def outliers(best: Fit, sampled: SampledPosterior) -> Iterator[Finding]:
    """Of our best fit, so that a bad estimate isn't blamed on the rows."""
    degenerate = best.estimate.degenerate_components
    if len(degenerate) == best.k:
        return
    proper = best.theta.without(degenerate)  # one that sits on an outlier would vouch for it
    mixture = best.mixture.with_k(proper.k) if best.degenerate else best.mixture
    refit = _without_outliers(mixture, proper)
    if refit is None:
        return
    if best.degenerate:
        effect = "the fit spends a component on too few rows"
    else:
        before, after = sampled.values(best.theta), sampled.values(refit)
        sway = abs(sampled.z(after) - sampled.z(before))
        if sway.max() < SWAY:
            return
        i = sway.argmax()
        effect = f"{mixture.names[i]} is {before[i]:.4g}, where the rest give {after[i]:.4g}"
    data = mixture.data
    far_out = _chances(mixture, refit, data.values) < CHANCE
    rows = np.flatnonzero(far_out & data.occurs)
    them = "it" if len(rows) == 1 else "them"
    yield Finding(
        "outliers",
        f"No component would throw a row as far out as {data.where(rows)}. With {them}, {effect}. "
        f"Look for a mistake or a missing-value code, and run compare again without {them}. "
        "If the values are right, the data have heavier tails than this model.",
    )


def _without_outliers(mixture: Mixture, theta: Unconstrained) -> Unconstrained | None:
    """θ refitted without the outliers, if there are some.

    Outliers hide each other, so all the furthest rows go first, and those that fit come back.
    """
    rows, most = mixture.rows, max(MOST_OUTLYING * mixture.data.n_obs, 1)
    if mixture.data.n_obs < FEWEST_ROWS:
        return None
    furthest = _chances(mixture, theta, rows.values).argsort()
    left_out = np.zeros(len(furthest), bool)
    left_out[furthest] = rows.weights[furthest].cumsum() <= most
    for _ in range(MOST_REFITS):
        refit = run_em(
            mixture.problem_on(rows.take(~left_out)), theta, REFIT_STEPS, REFIT_TOLERANCE
        )
        if mixture.degenerate(refit).any():
            return None
        far_out = _chances(mixture, refit.theta, rows.values) < CHANCE
        if not 0 < rows.weights @ far_out <= most:
            return None
        if (far_out == left_out).all():
            return refit.theta
        left_out = far_out
    return None


def _chances(mixture: Mixture, theta: Unconstrained, values: Array) -> Array:
    """For each row: how many of the data's rows the model expects to lie at least as far out."""
    parameters = mixture.constrain(theta)
    sizes = parameters["weight"] * mixture.data.n_obs
    return np.concatenate(
        [
            sizes @ mixture.family.tail_probability(parameters, sizes, values[piece])
            for piece in pieces(len(values))
        ]
    )
