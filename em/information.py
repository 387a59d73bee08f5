"""Curvature at an optimum, and the standard errors that follow from it."""

from dataclasses import replace

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.family import Parameters
from mixcheck.em.findings import at_edge
from mixcheck.em.mixture import Mixture
from mixcheck.em.steps import Problem, e_step, log_prior, score, work
from mixcheck.em.threads import spread

STEP = 1e-6
MOST_WIDTHS = 0.01  # the longest step, in standard deviations of one row
MOST_ERROR = 0.01  # in the information, relatively: past it there are no standard errors
SINGULAR = 1e-8  # the least eigenvalue of the information, scaled to a unit diagonal
MOST_PARAMETERS = 2000


def gradient(mixture: Mixture, problem: Problem, table: Array) -> Array:
    """The objective's gradient, by free parameter."""
    by_entry = score(problem, table, e_step(problem, table)[1])
    log_prior(problem, table, by_entry)
    return mixture.gather(by_entry)


def information(mixture: Mixture, problem: Problem, table: Array) -> Array:
    """Minus the objective's Hessian: central differences of its exact gradient."""
    differences = _differences(mixture, problem, table)
    return (differences + differences.T) / 2


def _differences(mixture: Mixture, problem: Problem, table: Array) -> Array:
    """The information, before its two triangles are averaged."""
    size = mixture.free(abs(table))

    def difference(parameter: int, length: float) -> Array:
        step = np.zeros(len(size))
        step[parameter] = length
        below, above = (gradient(mixture, problem, mixture.move(table, s)) for s in (-step, step))
        return (below - above) / (2 * length)

    def column(parameter: int) -> Array:
        length = STEP * max(1, size[parameter])
        found = difference(parameter, length)
        # Huge counts make a component so narrow that the usual step would leave its rows behind.
        widths = length * np.sqrt(abs(found[parameter]) / mixture.data.n_obs)
        if widths > MOST_WIDTHS:
            return difference(parameter, length * MOST_WIDTHS / widths)
        return found

    each = spread if work(problem, table) > 200_000 else map
    columns = []
    with progress("Measuring the curvature", len(size)) as update:
        for done in each(column, range(len(size))):
            columns.append(done)
            update(len(columns))
    return np.array(columns)


def scaled_spectrum(curvature: Array) -> tuple[Array, Array]:
    """Eigenvalues λ and directions V, free of units, for which curvature⁻¹ = V diag(1/λ) Vᵀ."""
    scale = np.sqrt(abs(curvature.diagonal())) + 1e-100
    eigenvalues, directions = np.linalg.eigh(curvature / scale / scale[:, None])
    return eigenvalues, directions / scale[:, None]


def standard_deviation(values: Array, axis: int) -> Array:
    """Of a sample, scaled first: the square of a variance can overflow, or vanish."""
    scale = np.ldexp(1.0, np.frexp(abs(values).max(axis=axis, keepdims=True))[1])
    return (values / scale).std(axis=axis, ddof=1) * scale.squeeze(axis)


def no_standard_errors(parameters: Parameters) -> Parameters:
    return {name: np.full(values.shape, np.nan) for name, values in parameters.items()}


def standard_errors(mixture: Mixture, table: Array) -> Parameters:
    """From the observed information, by the delta method. NaN where there is none."""
    missing = no_standard_errors(mixture.to_parameters(table))
    edge = at_edge(mixture, table)
    inside = np.setdiff1d(np.arange(mixture.n_parameters), mixture.slots[edge, :-1])
    if not 0 < len(inside) <= MOST_PARAMETERS:
        return missing
    differences = _differences(mixture, mixture.problem, table)[np.ix_(inside, inside)]
    if not np.isfinite(differences).all():
        return missing
    eigenvalues, directions = scaled_spectrum((differences + differences.T) / 2)
    if eigenvalues[0] < SINGULAR:
        return missing
    # The triangles differ only by error, so their gap shows how far the result can be trusted.
    root = directions / np.sqrt(eigenvalues)
    if abs(root.T @ (differences - differences.T) @ root).max() > MOST_ERROR:
        return missing
    # About 0, since a far-off centre would round the small steps away.
    centred = replace(mixture, units=mixture.units._replace(centre=np.zeros(mixture.d)))
    small = 1e-5 / abs(root).max(axis=0)
    errors = {name: np.zeros(values.shape) for name, values in missing.items()}
    step = np.zeros((2, mixture.n_parameters))
    for direction, length in zip(root.T, small, strict=True):
        step[:, inside] = -length * direction, length * direction
        for name, (below, above) in centred.to_parameters(mixture.move(table, step)).items():
            errors[name] = np.hypot(errors[name], (above - below) / (2 * length))  # no overflow
    errors[mixture.family.location][edge] = np.nan
    return errors
