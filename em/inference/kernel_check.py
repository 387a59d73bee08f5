"""Hold the kernels to SciPy. EM and the fast sampler share them, so a fault would fool both."""

from collections.abc import Iterable

import numpy as np
from scipy.special import logsumexp

from mixcheck.em.engine.loop import objective_at
from mixcheck.em.engine.native.compiled import is_built_in
from mixcheck.em.engine.objective import score
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.engine.steps import e_step
from mixcheck.em.rows import Rows, merge_equal
from mixcheck.em.streams import stream
from mixcheck.em.terms import Product

CHECKED_ROWS = 2000
CHECKED_ROWS_WITH_GAPS = 200  # since SciPy takes each pattern of missing cells by itself
TOLERANCE = 1e-6  # in the log-density of a row, relatively
ROUNDING_MARGIN = 100  # times the error that rounding the parameters alone makes
TERM_ERROR = 1e-13  # relatively, in each of the huge terms of which a log-density may be the gap
SLOPE_TOLERANCE = 1e-4  # relatively, or for each row
DIFFERENCES = (1e-4, 1e-6, 1e-8, 1e-11)  # one of these steps suits a parameter in any units


class KernelError(RuntimeError):
    """A fault in a family's kernels or in their compiled code, and not in the data."""


def check_kernel(product: Product, thetas: Iterable[Unconstrained]) -> None:
    """Compare log-densities on the raw rows, or a sample of them, at each of these points."""
    data, family, rng = product.data, product.family, stream(0, "kernel check")
    most = CHECKED_ROWS_WITH_GAPS if data.has_gaps else CHECKED_ROWS
    chosen = rng.choice(len(data.values), min(len(data.values), most), replace=False)
    rows = Rows(data.values[chosen], None if data.counts is None else data.counts[chosen] + 1)
    problem, average = product.problem_on(merge_equal(rows)), rows.weights / rows.weights.sum()
    for original in thetas:
        parameters = product.constrain(original)
        theta = product.unconstrain(parameters)
        each = family.scipy_log_density(parameters, rows.values)
        expected = logsumexp(each, b=parameters["weight"][:, None], axis=0)
        if not np.isfinite(expected).all():  # the kernel stops a little short of impossible
            continue

        by_row = product.memberships(theta, rows.values).log_density
        in_one_pass = objective_at(problem, theta) / rows.weights.sum() + product.log_jacobian
        gap = max(average @ abs(by_row - expected), abs(in_one_pass - average @ expected))
        rounding = average @ abs(by_row - product.memberships(original, rows.values).log_density)
        allowed = TOLERANCE * (1 + average @ abs(expected)) + ROUNDING_MARGIN * rounding
        allowed += TERM_ERROR * family.largest_term(parameters, rows.values)
        if gap <= allowed:
            continue
        if is_built_in(type(family)):
            advice = "Reinstall mixcheck, and report this if it remains."
        else:
            advice = (
                "Its `log_density` must write what its `distribution` gives, constants and all."
            )
        raise KernelError(
            f"The compiled {family.name} likelihood differs from SciPy's by {gap:.3g} a row, so "
            f"there can be no verdict. {advice}"
        )


def check_new_family(product: Product) -> None:
    """A user's kernels have met no tests, and a wrong gradient would give a wrong fit silently."""
    theta = product.one_component
    check_kernel(product, [theta])

    # At the fit of all the rows the gradient vanishes, but that of the lowest third doesn't.
    rows = merge_equal(product.subsample(CHECKED_ROWS, seed=0))
    rows = rows.take(slice(1 + len(rows.values) // 3))
    problem = product.problem_on(rows)
    _, statistics = e_step(problem, theta)
    (gradient,) = score(problem, theta, statistics).components

    def slope(place: int, relative_step: float) -> float:
        step = np.zeros(product.width)
        step[place] = relative_step * max(1, abs(theta.components[0, place]))
        above = objective_at(problem, theta._replace(components=theta.components + step))
        below = objective_at(problem, theta._replace(components=theta.components - step))
        return (above - below) / (2 * step[place])

    for name, parameter in product.declared.items():
        for place in range(parameter.span.start, parameter.span.stop):
            slopes = np.array([slope(place, step) for step in DIFFERENCES])
            allowed = SLOPE_TOLERANCE * (abs(gradient[place]) + rows.weights.sum())
            if not (abs(slopes - gradient[place]) <= allowed).any():
                raise KernelError(
                    f"The {product.family.name} family's derivative for {name} is "
                    f"{gradient[place]:.6g}, where its log-density has the slope {slopes[0]:.6g}. "
                    "Derivatives are by the unconstrained parameters, such as logs."
                )
