"""Curvature at an optimum, and the standard errors that follow from it."""

import numpy as np

from mixcheck.data import Array
from mixcheck.data.progress import progress
from mixcheck.em.engine.charts import pull_back
from mixcheck.em.engine.native.threads import spread
from mixcheck.em.engine.objective import log_prior, score
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import THREADS_FROM, parallel_e_step, work
from mixcheck.em.families.parameters import Parameters
from mixcheck.em.free_index import FreeIndex
from mixcheck.em.mixture import Mixture

STEP = 1e-6
DELTA_STEP = 1e-5  # of the delta method
MOST_WIDTHS = 0.01  # the longest step, in standard deviations of one row
MOST_ERROR = 0.01  # in the information, relatively: past it there are no standard errors
SINGULAR = 1e-8  # the least eigenvalue of the information, scaled to a unit diagonal
LEAST_SCALE = 1e-100
MOST_PARAMETERS = 2000


def gradient(mixture: Mixture, problem: Problem, theta: Unconstrained) -> Array:
    """The objective's gradient, by free parameter."""
    return mixture.free.gather(_gradient_by_entry(mixture, problem, theta))


def _gradient_by_entry(mixture: Mixture, problem: Problem, theta: Unconstrained) -> Unconstrained:
    _, statistics = parallel_e_step(problem, theta)
    by_entry = score(problem, theta, statistics)
    log_prior(problem, theta, by_entry)
    if mixture.product.has_charts:
        pull_back(mixture.product.charts, theta, by_entry, len(problem.priors) > 0)
    return by_entry


def information(mixture: Mixture, problem: Problem, theta: Unconstrained) -> Array:
    """Minus the objective's Hessian: central differences of its exact gradient."""
    differences = _differences(mixture, mixture.free, problem, theta)
    return (differences + differences.T) / 2


def _differences(
    mixture: Mixture, free: FreeIndex, problem: Problem, theta: Unconstrained
) -> Array:
    """The information, before its two triangles are averaged."""
    size, n_obs = abs(free.values(theta)), problem.counts.sum()

    def difference(parameter: int, length: float) -> Array:
        steps = np.zeros((2, len(size)))
        steps[:, parameter] = -length, length
        ends = mixture.moved(theta, steps, free).each()
        below, above = (free.gather(_gradient_by_entry(mixture, problem, end)) for end in ends)
        return (below - above) / (2 * length)

    def column(parameter: int) -> Array:
        length = STEP * max(1, size[parameter])
        found = difference(parameter, length)
        # Huge counts make a component so narrow that the usual step would leave its rows behind.
        widths = length * np.sqrt(abs(found[parameter]) / n_obs)
        if widths > MOST_WIDTHS:
            return difference(parameter, length * MOST_WIDTHS / widths)
        return found

    each = spread if work(problem, theta) > THREADS_FROM else map
    columns = []
    with progress("Measuring the curvature", len(size)) as update:
        for done in each(column, range(len(size))):
            columns.append(done)
            update(len(columns))
    return np.array(columns)


def scaled_spectrum(curvature: Array) -> tuple[Array, Array]:
    """Eigenvalues λ and directions V, free of units, for which curvature⁻¹ = V diag(1/λ) Vᵀ."""
    scale = np.sqrt(abs(curvature.diagonal())) + LEAST_SCALE
    eigenvalues, directions = np.linalg.eigh(curvature / scale / scale[:, None])
    return eigenvalues, directions / scale[:, None]


@np.errstate(invalid="ignore")
def standard_deviation(values: Array, axis: int) -> Array:
    """Of a sample, scaled first: the square of a variance can overflow, or vanish."""
    _, exponent = np.frexp(abs(values).max(axis=axis, keepdims=True))
    scale = np.ldexp(1.0, exponent)
    return (values / scale).std(axis=axis, ddof=1) * scale.squeeze(axis)


def no_standard_errors(parameters: Parameters) -> Parameters:
    return {name: np.full(values.shape, np.nan) for name, values in parameters.items()}


@np.errstate(invalid="ignore")  # an infinite df has no difference
def standard_errors(mixture: Mixture, theta: Unconstrained) -> Parameters:
    """From the observed information, by the delta method. NaN where there is none."""
    parameters, free = mixture.constrain(theta), mixture.interior(theta)
    if not 0 < free.size <= MOST_PARAMETERS:
        return no_standard_errors(parameters)
    root = _covariance_root(_differences(mixture, free, mixture.problem, theta))
    if root is None:
        return no_standard_errors(parameters)

    centred = mixture.product.centred()  # since a far-off centre would round the small steps away
    errors = {name: np.zeros(values.shape) for name, values in parameters.items()}
    for direction in root.T:
        length = DELTA_STEP / abs(direction).max()
        steps = np.outer([-length, length], direction)
        for name, (below, above) in centred.constrain(mixture.moved(theta, steps, free)).items():
            errors[name] = np.hypot(errors[name], (above - below) / (2 * length))  # no overflow
    for name, parameter in mixture.product.declared.items():
        errors[name][parameter.kind.on_boundary(parameters[name], parameter.units.d)] = np.nan
    return errors


def _covariance_root(differences: Array) -> Array | None:
    """R, for which RRᵀ is the information's inverse; unless that is singular, or mostly error."""
    if not np.isfinite(differences).all():
        return None
    eigenvalues, directions = scaled_spectrum((differences + differences.T) / 2)
    if eigenvalues.min() < SINGULAR:
        return None
    # The triangles differ only by error, so their gap shows how far the result can be trusted.
    root = directions / np.sqrt(eigenvalues)
    return None if abs(root.T @ (differences - differences.T) @ root).max() > MOST_ERROR else root
