"""What the families of counts share."""

import numpy as np

from mixcheck.data import Array, InputError, Observations

LARGEST_COUNT = 1e12  # past it, float64 can't hold a log-likelihood to 0.01
# Of a variance over the plain family's, relatively. SciPy has no distribution for none at all.
LEAST_EXCESS = 1e-8


def check_counts(
    data: Observations, impossible: Array | bool = False, rule: str = "from 0"
) -> None:
    """Refuse rows that aren't whole numbers from 0, or that break the family's own `rule`."""
    values = data.values
    wrong = (values < 0) | (values > np.floor(values)) | (values > LARGEST_COUNT)
    if wrong.any() or np.any(impossible):
        rows = np.flatnonzero(np.logical_or(wrong.any(axis=1), impossible))
        raise InputError(
            f"Impossible counts in {data.where(rows)}: need whole numbers {rule} (at most 10^12)."
        )
