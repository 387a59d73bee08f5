"""Anyone's estimate, as a `Fit` on our data. We compute its likelihood ourselves."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.data import InputError
from mixcheck.data.folders import RESULT, read_json
from mixcheck.data.names import fold
from mixcheck.em import Fit, Mixture
from mixcheck.em.result import numbered


def read_estimate(estimate: Any, mixture: Mixture) -> Fit:
    """From our own result or estimator, a scikit-learn GaussianMixture, a dict or a JSON file."""
    estimate = getattr(estimate, "result_", estimate)
    if isinstance(estimate, str | PathLike):
        path = Path(estimate)
        estimate = read_json(path / RESULT if path.is_dir() else path)
    if isinstance(estimate, Fit):
        columns, parameters = estimate.data.columns, estimate.parameters
    elif isinstance(estimate, Mapping) and isinstance(estimate.get("em"), Mapping):
        columns, parameters = estimate.get("columns", ()), estimate["em"].get("parameters")
    elif isinstance(estimate, Mapping):
        columns, parameters = (), dict(estimate)
    elif (converted := mixture.family.from_estimator(estimate)) is not None:
        columns, parameters = getattr(estimate, "feature_names_in_", ()), converted
    else:
        raise InputError(
            f"Can't read a {mixture.family.name} estimate from a {type(estimate).__name__}. Give a "
            f"fitted model, or a dict or JSON object of {['weight', *mixture.family.dims]}."
        )
    _check_columns(tuple(columns), mixture)
    if mixture.held_weights is None and mixture.k > 1 and "weight" not in (parameters or {}):
        raise InputError("The estimate has no 'weight'.")
    table = mixture.to_table(mixture.read(parameters))
    log_likelihood = mixture.log_likelihood(table)
    if not np.isfinite(log_likelihood):
        raise InputError(
            "The estimate is too far from these data to have a likelihood. Check its units."
        )
    given = Fit(mixture, table, np.array([log_likelihood]), False, ())
    if isinstance(estimate, Fit) and np.isclose(
        estimate.log_likelihood, log_likelihood, rtol=1e-10
    ):
        return replace(given, history=estimate.history)
    return given


def _check_columns(columns: tuple[str, ...], mixture: Mixture) -> None:
    ours, nameless = mixture.data.columns, [(), *numbered(mixture.d)]
    if columns in nameless or ours in nameless:
        return
    theirs_folded, ours_folded = list(map(fold, columns)), list(map(fold, ours))
    if theirs_folded != ours_folded and set(theirs_folded) & set(ours_folded):
        raise InputError(
            f"The estimate is for the columns {list(columns)}, and the data have {list(ours)}. "
            "Choose the same ones, in the same order, with --columns."
        )
