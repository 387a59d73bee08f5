"""Gaussian parameters in the forms that other libraries give them."""

from typing import Any

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.em.families.gaussian.decomposed.parameter import matrix_kind
from mixcheck.em.families.gaussian.structures import COVARIANCES, STRUCTURES, Covariance, lower
from mixcheck.em.families.parameters import Parameters

TELLING_RIDGE = 0.05  # as a share of a component's least variance in any direction


def from_scikit_learn(estimator: Any, structure: Covariance) -> Parameters | None:
    """A fitted GaussianMixture's or BayesianGaussianMixture's parameters."""
    if not hasattr(estimator, "covariances_"):
        return None
    if COVARIANCES[estimator.covariance_type] != structure:
        raise InputError(
            f"The estimate's covariances are {estimator.covariance_type}, and the model's "
            f"{structure.name}. Use Gaussian({estimator.covariance_type!r})."
        )
    covariance = structure.expand(estimator.covariances_, *estimator.means_.shape)
    return {"weight": estimator.weights_, "mean": estimator.means_, "covariance": covariance}


def regulariser(estimator: Any) -> str:
    """What a scikit-learn estimator adds to the likelihood, if it matters."""
    if hasattr(estimator, "weight_concentration_prior_"):
        return (
            "It is a variational Bayes fit under priors of its own. For maximum likelihood, use "
            "GaussianMixture."
        )
    if ridge := getattr(estimator, "reg_covar", 0):
        structure = COVARIANCES[estimator.covariance_type]
        covariance = structure.expand(estimator.covariances_, *estimator.means_.shape)
        if ridge > TELLING_RIDGE * np.linalg.eigvalsh(covariance).min():
            return (
                f"Its reg_covar of {ridge:g} is a large part of a component's variance. Lower it, "
                "or standardise the columns."
            )
    return ""


def simpler(parameters: Parameters, structure: Covariance) -> str:
    """Whether the covariances obey a stricter structure than the model's."""
    covariance = parameters["covariance"]
    k, d, _ = covariance.shape
    others = [*COVARIANCES.values(), *STRUCTURES.values()]  # so by its name, if it has one
    for other in sorted(others, key=lambda other: other.n_parameters(k, d)):
        is_simpler = other.n_parameters(k, d) < structure.n_parameters(k, d)
        if is_simpler and matrix_kind(other).holds(covariance, may_be_rounded=False):
            return f"Its covariances are {other.name}. Check it with --covariance {other.name}."
    return ""


def unscaled(
    parameters: Parameters, origin: Array, matrix: Array, structure: Covariance
) -> Parameters:
    covariance = matrix @ parameters["covariance"] @ matrix.T
    if not matrix_kind(structure).holds(covariance):
        raise InputError(
            f"Covariances that are {structure.name} after the pipeline's steps aren't so in the "
            "data's units. Give the transformed data, and the pipeline's last step."
        )
    return parameters | {"mean": origin + parameters["mean"] @ matrix.T, "covariance": covariance}


def with_matrices(given: Parameters, name: str, k: int, d: int) -> Parameters:
    """Draws with `name` as (draws, K, d, d), from that, an `sd` or a `cholesky` factor.

    The components may share it, and a factor may be packed as PyMC packs it.
    """
    parameters = dict(given)
    form = next(form for form in (name, "sd", "cholesky") if form in given)
    spread = parameters.pop(form)
    shape, packed = spread.shape[1:], d * (d + 1) // 2
    if form == "sd" and shape in [(), (k,), (k, 1), (k, d)]:
        variances = spread.reshape(len(spread), shape[0] if shape else 1, -1, 1) ** 2
        covariance = variances * np.eye(d)
    elif form != "sd" and (
        shape in [(d, d), (k, d, d)] or (d == 1 and shape in [(), (k,), (k, 1)])
    ):
        matrices = spread.reshape(len(spread), -1, d, d)
        covariance = matrices @ matrices.mT if form == "cholesky" else matrices
    elif form == "cholesky" and shape in [(packed,), (k, packed)]:
        roots = np.zeros((*spread.shape[:-1], d, d))
        roots[..., lower(d)] = spread
        covariance = (roots @ roots.mT).reshape(len(spread), -1, d, d)
    else:
        wanted = f"({k}, {d}) or ({k},)" if form == "sd" else f"({k}, {d}, {d}) or ({d}, {d})"
        raise InputError(f"A draw of the {form} must have shape {wanted}, not {shape}.")
    return parameters | {name: np.broadcast_to(covariance, (len(spread), k, d, d))}
