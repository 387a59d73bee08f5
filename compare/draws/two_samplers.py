"""Do the fast sampler and PyMC draw from one posterior?"""

from typing import TYPE_CHECKING

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Family

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_ERRORS = 4.0  # Monte Carlo errors by which two means may differ, with a dozen or so compared


def compare_samplers(family: Family, fast: "xr.DataTree", pymc: "xr.DataTree") -> "pd.DataFrame":
    """Posterior means of quantities that ignore the labels, and their gap in Monte Carlo errors."""
    import pandas as pd
    from arviz_stats.base import array_stats

    rows, theirs = {}, _label_free(family, pymc)
    for name, ours in _label_free(family, fast).items():
        error = np.hypot(array_stats.mcse(ours), array_stats.mcse(theirs[name]))
        z = (ours.mean() - theirs[name].mean()) / error
        rows[name] = {"fast": ours.mean(), "pymc": theirs[name].mean(), "mcse": error, "z": z}
    table = pd.DataFrame.from_dict(rows, orient="index").astype(float).rename_axis("quantity")
    return table.assign(matches=table["z"].abs() < MOST_ERRORS)


def _label_free(family: Family, idata: "xr.DataTree") -> dict[str, Array]:
    """Each (chains, draws). Of a parameter with axes, the first entry stands for all."""
    quantities = {"log-likelihood": np.asarray(idata["sample_stats"]["total_log_likelihood"])}
    for name in ("weight", *family.dims):
        values = np.asarray(idata["posterior"][name])
        first = values.reshape(*values.shape[:3], -1)[..., 0]
        if np.ptp(first[..., 0]) > 0:
            quantities[f"least {name}"] = first.min(axis=2)
            quantities[f"greatest {name}"] = first.max(axis=2)
    return quantities
