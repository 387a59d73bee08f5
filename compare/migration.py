"""Runs of earlier formats, as the present one has them."""

from typing import TYPE_CHECKING, Any

from mixcheck.data import Observations
from mixcheck.em import Mixture
from mixcheck.models.datatree import data_groups

if TYPE_CHECKING:
    import xarray as xr

# Format 1 used names that ArviZ reserves.
RENAMED_DIMS = {"component": "cluster", "column": "feature", "other_column": "other_feature"}
MOST_DEPTH = 10  # of nutpie's trees


def posterior_from_format_1(record: dict[str, Any]) -> dict[str, Any]:
    """The `posterior` of result.json."""
    used = {name: record[name] for name in ("draws", "tune", "chains", "target_accept")}
    return {"sampler": "fast", "settled": True, "unknowns": [], "asked": used, **record}


def memberships_from_format_1(record: dict[str, Any], data: Observations) -> dict[str, Any]:
    """The `memberships` of result.json, where each listed row stood only for itself."""
    doubtful = [
        row | {"count": 1 if data.counts is None else int(data.counts[row["row"]])}
        for row in record["doubtful"]
    ]
    return record | {"doubtful": doubtful}


def idata_from_format_1(old: "xr.DataTree", mixture: Mixture) -> "xr.DataTree":
    import xarray as xr

    groups = {}
    for name in ("posterior", "sample_stats", "modes"):
        group = old[name].to_dataset()
        groups[name] = group.rename({d: new for d, new in RENAMED_DIMS.items() if d in group.dims})
    groups["sample_stats"]["reached_max_treedepth"] = groups["sample_stats"]["depth"] >= MOST_DEPTH
    return xr.DataTree.from_dict(groups | data_groups(mixture))
