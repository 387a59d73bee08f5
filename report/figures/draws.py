"""The parameters worth a panel, and the draws that figures show."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture, Parameters
from mixcheck.models.datatree import stored_draws
from mixcheck.report.runs import Compared, Run
from mixcheck.report.style import label

ONE_LINE = 30  # characters of a panel's title


def stored(run: Compared, group: str, name: str) -> np.ndarray:
    if name not in run.idata[group]:
        raise InputError(f"This figure needs {name!r}, which these draws came without.")
    return np.asarray(run.idata[group][name])


class Entry(NamedTuple):
    """One row of the table, such as mean[1, sugar]."""

    name: str
    parameter: str
    component: int
    places: tuple[int, ...]  # along the parameter's dims

    def draws(self, run: Compared) -> Array:
        """(chains, draws)"""
        place: tuple = (..., self.component, *self.places)
        return stored(run, "posterior", self.parameter)[place]

    def title(self, run: Compared) -> str:
        columns = [label(name, 13) for name in run.em.mixture.labels(self.parameter, self.places)]
        head, tail = f"{self.parameter}[{self.component}", ", ".join(columns)
        if not columns:
            return f"{head}]"
        return f"{head}, {tail}]" if len(head + tail) < ONE_LINE - 3 else f"{head},\n{tail}]"


def entries(mixture: Mixture) -> list[Entry]:
    """In the table's order."""
    places = [
        (parameter, component, tuple(others))
        for parameter, chosen in mixture.entries.items()
        for component, *others in np.argwhere(chosen).tolist()
    ]
    return [Entry(name, *place) for name, place in zip(mixture.names, places, strict=True)]


def compared(run: Run) -> Compared:
    if not isinstance(run, Compared):
        raise InputError(f"This figure needs what `compare` returns, not a {type(run).__name__}.")
    return run


def telling(run: Compared, score: Array, most: int, names: Sequence[str] | None) -> list[Entry]:
    """The named parameters, or else the `most` with the highest score, in the table's order."""
    every = entries(run.em.mixture)
    if names is None:
        highest = np.argsort(-np.nan_to_num(np.asarray(score), nan=np.inf), stable=True)
        if run.em.k == 2 and len(every) > most:  # one weight mirrors the other
            highest = highest[[every[i].name != "weight[1]" for i in highest]]
        return [every[i] for i in sorted(highest[:most])]
    by_name = {entry.name: entry for entry in every}
    if not len(names) or set(names) - set(by_name):
        raise InputError(f"Give a list of the table's names, such as [{every[0].name!r}].")
    return [by_name[name] for name in names]


def some_draws(run: Compared, most: int) -> list[Parameters]:
    mixture = run.em.mixture
    return list(map(mixture.constrain, stored_draws(mixture, run.idata, most).each()))


def thinning(run: Compared, most: int) -> slice:
    """Leaves at most `most` draws of each chain."""
    return slice(None, None, ceil(run.idata["posterior"].sizes["draw"] / most))
