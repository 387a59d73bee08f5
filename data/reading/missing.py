"""Numbers that stand for "missing", such as −999."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from mixcheck.data.errors import InputError
from mixcheck.data.observations import Observations

NINES = [10**digits - 1 for digits in range(2, 10)]
USUAL_CODES = {*NINES, *(-n for n in NINES), -9, 98, 998, 99.9, 999.9, -99.9, -99.99, -999.9}
SMALLEST_CODE = min(map(abs, USUAL_CODES))
# A usual code is suspect if it lies beyond its column's other values by more than LEAST_GAP, and
# by more than their range divided by its repeats, of which MOST_REPEATS count.
LEAST_GAP, MOST_REPEATS = 3, 10
FEW_ROWS = 10  # too few to show a range


def without_codes(data: Observations, codes: list[str]) -> Observations:
    """With NaN for each code that is a number."""
    for code in codes:
        with suppress(ValueError):
            is_code = data.values == float(code.replace("−", "-").replace(",", "."))
            is_code[:, list(data.levels_by_place)] = False  # those are places, and not numbers
            data = replace(data, values=np.where(is_code, np.nan, data.values))
    return data


def with_codes_named(data: Observations, *, ask: bool) -> Observations:
    """Note each suspect number. If `ask`, refuse one that repeats, as outliers don't."""
    if data.largest_magnitude < SMALLEST_CODE:
        return data
    for name, values in zip(data.columns, data.values.T, strict=True):
        if name in data.levels:
            continue
        for code in USUAL_CODES.intersection([np.fmin.reduce(values), np.fmax.reduce(values)]):
            rows = np.flatnonzero(values == code)
            rest = values[~(np.isin(values, list(USUAL_CODES)) | np.isnan(values))]
            gap = max(code - rest.max(), rest.min() - code) if len(rest) else 0
            spread = np.ptp(rest) if len(rest) >= FEW_ROWS else abs(rest).max(initial=0)
            if gap > LEAST_GAP and gap * min(len(rows), MOST_REPEATS) > spread:
                doubt = (
                    f"{code:.10g} in column {name!r} at {data.where(rows)} looks like a code for a "
                    f"missing value. If so, give --missing {code:.10g}; if it is real, "
                    "--missing none."
                )
                if ask and len(rows) > 1:
                    raise InputError(doubt)
                data = replace(data, notes=(*data.notes, doubt))
    return data
