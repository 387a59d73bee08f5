"""Anyone's estimate, as a `Fit` on our data. We compute its likelihood ourselves."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.folders import RESULT, read_json
from mixcheck.data.levels import level_key
from mixcheck.data.names import are_only_places, fold
from mixcheck.em import Family, Fit, Mixture
from mixcheck.em.estimate import Estimate
from mixcheck.em.families import mclust
from mixcheck.em.families.mclust import Mclust
from mixcheck.em.families.named import has_open_structure, with_structure
from mixcheck.em.families.stepmix import from_stepmix, is_stepmix, joint_objective
from mixcheck.em.given import expected_form, read_parameters

SAME_LIKELIHOOD = 1e-10  # relatively
PROBED_ROWS = 1000  # on which a pipeline's steps are tried
LINEAR = 1e-6  # the most by which they may stray from a linear map, in SDs


def opened(estimate: Any) -> Any:
    """What a file or a run's folder holds. Any other estimate is open already."""
    if not isinstance(estimate, str | PathLike):
        return estimate
    path = Path(estimate)
    if path.suffix.lower() in mclust.SUFFIXES:
        return mclust.read_mclust(path)
    return read_json(path / RESULT if path.is_dir() else path)


def family_and_k(estimate: Any, family: Family, k: int | None) -> tuple[Family, int]:
    """The family and K, with whatever the user left open taken from an `opened` estimate.

    Given a K, one of our own fits is checked as the family stands, and may prove to be of another.
    """
    estimate, _ = _unwrapped(estimate)
    structure = getattr(estimate, "covariance_type", None)
    weights: Any = getattr(estimate, "weights_", None)
    if isinstance(estimate, Fit):
        structure, weights = estimate.family.options.get("covariance"), estimate.theta.weight
    elif isinstance(estimate, Mclust):
        structure, weights = estimate.structure, estimate.parameters["weight"]
    elif _is_record(estimate):
        structure = estimate.get("family_options", {}).get("covariance")
        weights = estimate["em"].get("parameters", {}).get("weight")
    elif isinstance(estimate, Mapping):
        weights = estimate.get("weight")

    is_ours = isinstance(estimate, Fit | Mapping)
    if structure and has_open_structure(family) and not (is_ours and k is not None):
        family = with_structure(family, structure)
    if k is None and np.ndim(weights) != 1:
        raise InputError("The estimate has no weights to tell K from. Give K with -k.")
    return family, np.size(weights) if k is None else k


def _is_record(estimate: Any) -> bool:
    """Whether it is a run's result.json."""
    return isinstance(estimate, Mapping) and isinstance(estimate.get("em"), Mapping)


def read_estimate(estimate: Any, mixture: Mixture) -> Fit:
    """From our own result or estimator, scikit-learn's, StepMix's, mclust's, or a dict.

    An estimator may be the last step of a Pipeline, or the best of a search such as GridSearchCV.
    """
    named = getattr(estimate, "feature_names_in_", None)
    estimate, steps = _unwrapped(estimate)
    if is_stepmix(estimate) and not steps:  # whose other names may be of its structural columns
        named = None
    columns, given = _columns_and_parameters(estimate, mixture)
    _check_columns(tuple(columns if named is None else named), mixture)
    family, k, d = mixture.family, mixture.k, mixture.d
    if mixture.has_free_weights and isinstance(given, Mapping) and "weight" not in given:
        raise InputError(f"The estimate has no 'weight'. {expected_form(family, k, d)}")
    if steps:
        origin, matrix = _inverse_of(steps, mixture, named)
        given = family.unscaled(read_parameters(given, family, k, d), origin, matrix)

    parameters = mixture.read(given)
    theta = mixture.unconstrain(parameters)
    log_likelihood = mixture.log_likelihood(theta)
    if not np.isfinite(log_likelihood):
        raise InputError(
            "The estimate is too far from these data to have a likelihood. Check its units."
        )
    history, other_objective = np.array([log_likelihood]), ""
    if isinstance(estimate, Fit):
        if np.isclose(estimate.log_likelihood, log_likelihood, rtol=SAME_LIKELIHOOD):
            history = estimate.history
        if estimate.mixture.held_weights is not None and mixture.has_free_weights:
            other_objective = "Its weights were held. Check it with the same --held-weights."
    if isinstance(estimate, Mclust):
        other_objective = estimate.other_objective(mixture.data.n_obs, log_likelihood)
    other_objective = (
        other_objective or joint_objective(estimate) or family.other_objective(parameters, estimate)
    )
    return Fit(
        Estimate(mixture, theta),
        history,
        converged=False,
        optima=(),
        other_objective=other_objective,
    )


def _unwrapped(estimate: Any) -> tuple[Any, list[Any]]:
    """The estimate inside any searches and pipelines, and the steps that come before it."""
    steps = []
    while not isinstance(estimate, Fit):
        if hasattr(estimate, "best_estimator_"):
            estimate = estimate.best_estimator_
        elif hasattr(estimate, "named_steps"):
            *earlier, estimate = (step for _, step in estimate.steps)
            steps += [step for step in earlier if step not in (None, "passthrough")]
        elif hasattr(estimate, "result_"):
            estimate = estimate.result_
        else:
            break
    return estimate, steps


def _columns_and_parameters(estimate: Any, mixture: Mixture) -> tuple[Sequence[str], Any]:
    if isinstance(estimate, Mclust):
        return estimate.columns_among(mixture.data.columns), estimate.parameters
    if isinstance(estimate, Fit):
        _check_levels(estimate.data.levels, mixture)
        return estimate.data.columns, estimate.parameters
    if _is_record(estimate):
        _check_levels(estimate.get("levels", {}), mixture)
        return estimate.get("columns", ()), estimate["em"].get("parameters")
    if isinstance(estimate, Mapping):
        return (), dict(estimate)
    if is_stepmix(estimate):
        return estimate.x_names_ or (), from_stepmix(estimate, mixture.family, mixture.d)
    if (converted := mixture.family.from_estimator(estimate)) is not None:
        return (), converted
    raise InputError(
        f"Can't read a {mixture.family.name} estimate from a {type(estimate).__name__}. Give a "
        "fitted model, or a dict or JSON object. "
        + expected_form(mixture.family, mixture.k, mixture.d)
    )


def _inverse_of(steps: list[Any], mixture: Mixture, names: Any) -> tuple[Array, Array]:
    """The origin and matrix with which x = origin + matrix @ z, where the steps make z from x."""
    import pandas as pd

    values = mixture.data.values
    least, most = np.fmin.reduce(values), np.fmax.reduce(values)
    x = values[:: len(values) // PROBED_ROWS + 1]
    x = np.where(np.isnan(x), least, x)
    # Beside the rows, a step along each column, since a few rows may not span them all.
    x = np.vstack([x, x[0] + np.diag(most - least)])
    try:
        z = x if names is None else pd.DataFrame(x, columns=names)
        for step in steps:
            z = step.transform(z)
    except ValueError as error:
        raise InputError(f"The pipeline can't transform these rows: {error}") from None
    z = np.asarray(z, float)
    if z.shape == x.shape and np.isfinite(z).all():
        sd, centred = z.std(axis=0), x - x.mean(axis=0)
        standard = (z - z.mean(axis=0)) / np.where(sd > 0, sd, 1)
        slopes, *_ = np.linalg.lstsq(standard, centred)
        if (abs(standard @ slopes - centred) <= LINEAR * x.std(axis=0)).all():
            matrix = slopes.T / sd
            return x.mean(axis=0) - matrix @ z.mean(axis=0), matrix
    raise InputError(
        "The pipeline does more than rescale or rotate the columns, so its fit is no mixture of "
        "this family in the data's units. Give the transformed data, and its last step."
    )


def _check_columns(columns: tuple[str, ...], mixture: Mixture) -> None:
    ours = mixture.data.columns
    if are_only_places(columns) or are_only_places(ours):
        return
    theirs_folded, ours_folded = list(map(fold, columns)), list(map(fold, ours))
    if theirs_folded != ours_folded and set(theirs_folded) & set(ours_folded):
        raise InputError(
            f"The estimate is for the columns {list(columns)}, and the data have {list(ours)}. "
            "Choose the same ones, in the same order, with --columns."
        )


def _check_levels(levels: Mapping[str, Sequence[str]], mixture: Mixture) -> None:
    for (name, theirs), ours in zip(levels.items(), mixture.data.levels.values(), strict=False):
        if list(map(level_key, theirs)) != list(map(level_key, ours)):
            raise InputError(
                f"The estimate's levels of {name!r} are {list(theirs)}, and the data's "
                f"{list(ours)}. Check it on the rows that it was fitted to, or give the same "
                "levels as Categorical(levels=…)."
            )
