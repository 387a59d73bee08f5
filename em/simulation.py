"""Rows from known parameters, and how well a fit recovers them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, Indices, InputError
from mixcheck.data.levels import labelled
from mixcheck.data.observations import has_gaps
from mixcheck.data.validation import whole_number
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.families.family import Family, Given
from mixcheck.em.families.parameters import Parameters
from mixcheck.em.given import read_parameters, reorder
from mixcheck.em.mixture import Mixture
from mixcheck.em.result import Fit
from mixcheck.em.search.matching import match

MOST_ROWS = 50_000_000

type Seed = int | np.random.SeedSequence | np.random.Generator


class Simulation(NamedTuple):
    """Simulated `values` (rows, columns), and the `labels` of the components that made them."""

    values: Array
    labels: Indices


class Recovery(NamedTuple):
    """A fit on the truth's labels.

    Attributes
    ----------
    truth, estimate : both sets of parameters, in the truth's order.
    order : true component j is the fit's order[j].
    right_share : of the rows, those whose likeliest component is the one that made them.
    """

    truth: Parameters
    estimate: Parameters
    order: Indices
    right_share: float


def simulate(
    family: Family,
    parameters: Mapping[str, ArrayLike],
    n: int,
    *,
    trials: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    seed: Seed = 0,
) -> Simulation:
    """Draw rows from a mixture.

    Parameters
    ----------
    family : such as `Gaussian()`.
    parameters : a dict like a fit's. Weights default to equal.
    n : the number of rows.
    trials : for coins, one number, or one for each row.
    exposure : for events, likewise. It becomes the second column.
    seed : a number, or a NumPy generator.

    Returns
    -------
    The `values`, and the `labels` of the components that made them. An item's values are its
    levels: 0, 1, …, unless the family has others.
    """
    family = family.shaped_like(parameters)
    truth, given = read_parameters(parameters, family), {}
    _check_size(whole_number("n", n, 1))
    if trials is not None:
        tosses = np.asarray(trials, float)
        if tosses.shape not in ((), (n,)) or not ((tosses >= 0) & (tosses % 1 == 0)).all():
            raise InputError(f"trials must be one whole number from 0, or {n} of them.")
        given["trials"] = np.broadcast_to(tosses, n)
    if exposure is not None:
        exposed = np.asarray(exposure, float)
        if exposed.shape not in ((), (n,)) or not (np.isfinite(exposed) & (exposed >= 0)).all():
            raise InputError(f"exposure must be one number from 0, or {n} of them.")
        given["exposure"], family = np.broadcast_to(exposed, n), family.with_roles(("exposure",))
        family.refuse_other_roles(("exposure",))
    if lacking := [role for role in family.roles if role not in given]:
        raise InputError(
            f"Simulating a {family.name} mixture needs {lacking[0]}: one number, or one a row."
        )
    values, labels = _draw(family, truth, n, {role: given[role] for role in family.roles}, seed)
    return Simulation(labelled(values, family.levels_by_place), labels)


def _check_size(n: int) -> None:
    if n > MOST_ROWS:
        raise InputError(f"Can't simulate {n:,} rows: the limit is {MOST_ROWS:,}.")


def _draw(family: Family, truth: Parameters, n: int, given: Given, seed: Seed) -> Simulation:
    rng = np.random.default_rng(seed)
    labels = rng.choice(len(truth["weight"]), size=n, p=truth["weight"])
    responses = family.draw(truth, labels, given, rng)
    return Simulation(np.column_stack([responses, *given.values()]) if given else responses, labels)


def rows_like(like: Array, family: Family, parameters: Parameters, seed: Seed) -> Array:
    """A row from the mixture for each of these, with the same roles and missing cells."""
    values = _draw(family, parameters, len(like), family.split(like).given, seed).values
    return np.where(np.isnan(like), np.nan, values) if has_gaps(like) else values


def completed(
    values: Array, mixture: Mixture, theta: Unconstrained, rng: np.random.Generator
) -> Array:
    """The rows, with each missing cell drawn from what θ says of it, given the row's others."""
    if not has_gaps(values):
        return values
    rows, filled = np.flatnonzero(np.isnan(values).any(axis=1)), values.copy()
    gamma = mixture.memberships(theta, values[rows]).responsibilities
    labels = (gamma.cumsum(axis=1)[:, :-1] < rng.random((len(rows), 1))).sum(axis=1)
    responses = mixture.family.impute(mixture.constrain(theta), labels, values[rows], rng)
    filled[rows, : mixture.d] = responses
    return filled


def replicate(result: Fit, seed: Seed) -> Array:
    """Data like the fit's own, drawn from its estimate."""
    _check_size(result.data.n_obs)
    return rows_like(result.data.repeated(), result.family, result.parameters, seed)


def recover(result: Fit, truth: Mapping[str, ArrayLike], labels: ArrayLike) -> Recovery:
    """Match a fit to what made its data, by the rows that its components hold.

    Parameters
    ----------
    result : a fit of simulated rows.
    truth, labels : the parameters that they were drawn from, and each row's component.

    Returns
    -------
    The `truth` and the `estimate` in one order, and the share of rows that are labelled rightly.
    """
    mixture = result.mixture
    known = read_parameters(truth, mixture.family, mixture.k, mixture.d)
    expected = mixture.memberships(mixture.unconstrain(known)).responsibilities
    every_swap = np.ones((mixture.k, mixture.k), bool)
    order = match(expected, result.responsibilities, np.ones(len(expected)), every_swap).order
    is_right = result.labels == order[np.asarray(labels)]
    return Recovery(known, reorder(result.parameters, order), order, float(is_right.mean()))
