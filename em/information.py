"""Curvature at an optimum, and the standard errors that follow from it."""

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.family import Parameters
from mixcheck.em.findings import at_edge
from mixcheck.em.mixture import Mixture
from mixcheck.em.steps import Problem, e_step, log_prior, score, work
from mixcheck.em.threads import spread

STEP = 1e-6
SINGULAR = 1e-8  # the least eigenvalue of the information, scaled to a unit diagonal
MOST_PARAMETERS = 2000


def gradient(mixture: Mixture, problem: Problem, table: Array) -> Array:
    """The objective's gradient, by free parameter."""
    by_entry = score(problem, table, e_step(problem, table)[1])
    log_prior(problem, table, by_entry)
    return mixture.gather(by_entry)


def information(mixture: Mixture, problem: Problem, table: Array) -> Array:
    """Minus the objective's Hessian: central differences of its exact gradient."""
    size = mixture.free(abs(table))

    def column(step: Array) -> Array:
        below, above = (gradient(mixture, problem, mixture.move(table, s)) for s in (-step, step))
        return (below - above) / (2 * step.max())

    each = spread if work(problem, table) > 200_000 else map
    columns = []
    with progress("Measuring the curvature", len(size)) as update:
        for done in each(column, np.diag(STEP * np.maximum(1, size))):
            columns.append(done)
            update(len(columns))
    return (np.array(columns) + np.transpose(columns)) / 2


def scaled_spectrum(curvature: Array) -> tuple[Array, Array]:
    """Eigenvalues λ and directions V, free of units, for which curvature⁻¹ = V diag(1/λ) Vᵀ."""
    scale = np.sqrt(abs(curvature.diagonal())) + 1e-100
    eigenvalues, directions = np.linalg.eigh(curvature / scale / scale[:, None])
    return eigenvalues, directions / scale[:, None]


def no_standard_errors(parameters: Parameters) -> Parameters:
    return {name: np.full(values.shape, np.nan) for name, values in parameters.items()}


def standard_errors(mixture: Mixture, table: Array) -> Parameters:
    """From the observed information, by the delta method. NaN where there is none."""
    missing = no_standard_errors(mixture.to_parameters(table))
    edge = at_edge(mixture, table)
    inside = np.setdiff1d(np.arange(mixture.n_parameters), mixture.slots[edge, :-1])
    if not 0 < len(inside) <= MOST_PARAMETERS:
        return missing
    curvature = information(mixture, mixture.problem, table)[np.ix_(inside, inside)]
    if not np.isfinite(curvature).all():
        return missing
    eigenvalues, directions = scaled_spectrum(curvature)
    if eigenvalues[0] < SINGULAR:
        return missing
    small = 1e-5 / abs(directions).max(axis=0)
    variance = {name: np.zeros(values.shape) for name, values in missing.items()}
    step = np.zeros((2, mixture.n_parameters))
    for eigenvalue, direction, length in zip(eigenvalues, directions.T, small, strict=True):
        step[:, inside] = -length * direction, length * direction
        for name, (below, above) in mixture.to_parameters(mixture.move(table, step)).items():
            variance[name] += ((above - below) / (2 * length)) ** 2 / eigenvalue
    variance[mixture.family.location][edge] = np.nan
    return {name: np.sqrt(values) for name, values in variance.items()}
