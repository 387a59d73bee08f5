"""The parameters worth a panel, and the draws that figures show."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.em import Mixture, Parameters
from mixcheck.models.datatree import stored_draws
from mixcheck.report.runs import Compared, Run
from mixcheck.report.style import WHOLE_LINE, label, letters_wide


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

    def title(self, run: Compared, across: int = 1) -> str:
        """For one of so many panels abreast. In a narrow one, names move to further lines."""
        names, room = run.em.mixture.labels(self.parameter, self.places), WHOLE_LINE / across + 3
        lines = [f"{label(self.parameter, WHOLE_LINE / 2)}[{self.component}"]
        for_a_name = room - 1
        if across == 1 and names:
            for_a_name = (room - letters_wide(lines[0])) / len(names) - 1
        for name in (label(name, for_a_name) for name in names):
            if across == 1 or letters_wide(f"{lines[-1]}, {name}]") <= room:
                lines[-1] += f", {name}"
            else:
                lines.append(name)
        return ",\n".join(lines) + "]"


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
