"""The parameters of a fitted StepMix, which is read by its attributes and never imported."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.data.levels import level_key
from mixcheck.em.families.categorical.family import Categorical
from mixcheck.em.families.family import Family
from mixcheck.em.families.gaussian.family import Gaussian
from mixcheck.em.families.parameters import Parameters

YES_OR_NO = ("binary", "bernoulli")


class Measurement(NamedTuple):
    """One of its models, on some columns that follow one another."""

    model: str
    start: int
    d: int
    parameters: dict[str, Any]


def is_stepmix(estimator: Any) -> bool:
    return hasattr(estimator, "measurement_in_") and hasattr(estimator, "get_parameters")


def joint_objective(estimator: Any) -> str:
    """If its classes were fitted to more than these columns, a sentence that says so."""
    if not (is_stepmix(estimator) and hasattr(estimator, "structural_in_")):
        return ""
    if estimator.n_steps > 1:
        return ""
    return "Its classes were fitted along with a structural model. Use n_steps=2, or fit X alone."


def from_stepmix(estimator: Any, family: Family, d: int) -> Parameters:
    """For a family that is bound to data of d columns."""
    if estimator.measurement_in_ != d:
        raise InputError(f"The StepMix has {estimator.measurement_in_} columns, and the data {d}.")
    measurements, parameters = list(_measurements(estimator)), {"weight": estimator.weights_}
    for part in family.parts:
        columns = range(d)[part.places]
        own = [measurement for measurement in measurements if measurement.start in columns]
        is_covered = sum(measurement.d for measurement in own) == len(columns)
        kinds = {"pis" if "pis" in m.parameters else "means" for m in own}
        if is_covered and kinds == {"pis"} and isinstance(part.family, Categorical):
            parameters |= part.renamed({"probability": _probabilities(own, part.family)})
        elif is_covered and kinds == {"means"} and isinstance(part.family, Gaussian):
            parameters |= part.renamed(_gaussian(own))
        else:
            models = ", ".join(f"{m.d} {m.model}" for m in measurements)
            raise InputError(
                f"The StepMix's columns are {models}, in that order, which isn't this "
                f"{family.title} model."
            )
    return parameters


def _measurements(estimator: Any) -> Iterator[Measurement]:
    described, fitted = estimator.measurement, estimator.get_parameters()["measurement"]
    if isinstance(described, str):
        yield Measurement(described, 0, estimator.measurement_in_, fitted)
        return
    start = 0
    for key, nested in described.items():
        yield Measurement(nested["model"], start, nested["n_columns"], fitted[key])
        start += nested["n_columns"]


def _probabilities(measurements: list[Measurement], family: Categorical) -> list[list[Array]]:
    """StepMix knows a level by its code, from 0, and has a probability for each code."""
    by_code: list[Array] = []  # (K, codes) for each item
    for model, _, d, parameters in measurements:
        p = parameters["pis"]
        if model.startswith(YES_OR_NO):
            p = np.stack([1 - p, p], axis=-1)
        by_code += list(p.reshape(len(p), d, -1).swapaxes(0, 1))

    by_level = []
    for p, labels in zip(by_code, family.levels, strict=True):
        codes = list(map(level_key, labels))
        if not set(codes) <= set(range(p.shape[1])):
            raise InputError(
                f"The StepMix knows the codes 0 to {p.shape[1] - 1}, and not the levels "
                f"{list(labels)}. Give the coded data that it was fitted to."
            )
        by_level.append(p[:, np.array(codes, int)])
    return [list(component) for component in zip(*by_level, strict=True)]


def _gaussian(measurements: list[Measurement]) -> Parameters:
    from scipy.linalg import block_diag

    means = [measurement.parameters["means"] for measurement in measurements]
    blocks = zip(*map(_covariances, measurements), strict=True)
    return {"mean": np.hstack(means), "covariance": np.array([block_diag(*b) for b in blocks])}


def _covariances(measurement: Measurement) -> Array:
    """(K, d, d). With none of its own, a model has unit variances."""
    k, d = measurement.parameters["means"].shape
    compact = measurement.parameters.get("covariances", np.ones(k))
    if measurement.model not in ("gaussian_full", "gaussian_tied"):
        compact = np.reshape(compact, (k, -1, 1)) * np.eye(d)
    return np.broadcast_to(compact, (k, d, d))
