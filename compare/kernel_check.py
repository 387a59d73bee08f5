"""EM and the fast sampler share one compiled likelihood, so a fault in it would fool both."""

import numpy as np
from scipy.special import logsumexp

from mixcheck.data import Array
from mixcheck.em import Mixture
from mixcheck.em.rows import Rows, merge_equal
from mixcheck.em.steps import e_step
from mixcheck.em.streams import stream

CHECKED_ROWS = 2000
TOLERANCE = 1e-6  # in the log-density of a row, relatively
ROUNDING_MARGIN = 100  # times the error that rounding the parameters alone makes
COUNT_ERROR = 1e-13  # for each unit of a count, whose log-probability is a gap between huge terms


class KernelError(RuntimeError):
    """A fault in mixcheck or in its compiled code, and not in the data."""


def check_kernel(mixture: Mixture, tables: list[Array]) -> None:
    """Hold the kernel to SciPy, on the raw rows or a sample of them, at each of these tables."""
    data, rng = mixture.data, stream(0, "kernel check")
    chosen = rng.choice(len(data.values), min(len(data.values), CHECKED_ROWS), replace=False)
    rows = Rows(data.values[chosen], None if data.counts is None else data.counts[chosen] + 1)
    problem, share = mixture.problem_on(merge_equal(rows)), rows.weights / rows.weights.sum()
    for original in tables:
        parameters = mixture.to_parameters(original)
        table = mixture.to_table(parameters)
        each = mixture.family.scipy_log_density(parameters, rows.values)
        expected = logsumexp(each, b=parameters["weight"][:, None], axis=0)
        if not np.isfinite(expected).all():  # the kernel stops a little short of impossible
            continue

        by_row = mixture.evaluate(table, rows.values)[1]
        in_one_pass = e_step(problem, table)[0] / rows.weights.sum() + mixture.units.log_jacobian
        gap = max(share @ abs(by_row - expected), abs(in_one_pass - share @ expected))
        rounding = share @ abs(by_row - mixture.evaluate(original, rows.values)[1])
        allowed = TOLERANCE * (1 + share @ abs(expected)) + ROUNDING_MARGIN * rounding
        if not mixture.family.continuous:
            allowed += COUNT_ERROR * rows.values.max()
        if not gap <= allowed:
            raise KernelError(
                f"mixcheck's compiled {mixture.family.name} likelihood differs from SciPy's by "
                f"{gap:.3g} a row, so there can be no verdict. Reinstall mixcheck, and report "
                "this if it remains."
            )
