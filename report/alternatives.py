"""Other accounts of the same rows: EM's other optima, the posterior's modes, and better models."""

from collections.abc import Mapping
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em import Fit, Mixture, Parameters
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.search.coreset import Coreset
from mixcheck.em.search.matching import match
from mixcheck.report.runs import Compared, Rival, Transform

MOST_DRAWN = 23  # beside the estimate
VISIBLE_MASS = 0.005  # of a mode that is worth drawing


class Alternative(NamedTuple):
    """A fitted mixture, with what to call it in a figure."""

    title: str
    detail: str
    mixture: Mixture
    theta: Unconstrained
    transforms: Mapping[str, Transform] = {}  # by column: it was fitted to these values

    @classmethod
    def of(cls, em: Fit, title: str = "", detail: str = "") -> "Alternative":
        return cls(title, detail, em.mixture, em.theta)

    @property
    def parameters(self) -> Parameters:
        return self.mixture.constrain(self.theta)

    def transform_of(self, column: int) -> Transform | None:
        return self.transforms.get(self.mixture.data.columns[column])

    def responsibilities(self, rows: Array) -> Array:
        """(rows, K), for rows in the user's own units."""
        values = rows.copy()
        for column in range(self.mixture.d):
            if transform := self.transform_of(column):
                values[:, column] = transform.of(rows[:, column])
        return self.mixture.memberships(self.theta, values).responsibilities


def aligned_optima(em: Fit) -> list[Unconstrained]:
    """On the estimate's labels, so that a colour means much the same rows in each."""
    coreset = Coreset.around(em.mixture, em.theta)
    reference = coreset.responsibilities(em.theta)
    return [o.theta.reordered(coreset.match(reference, o.theta).order) for o in em.optima]


def rival_optima(run: Compared) -> list[int]:
    """The numbers of the optima that bear on the verdict, but for the estimate's own."""
    others = run.optima[~run.optima["is_estimate"]]
    bears = others["accepted"] & ("rival-optima" in dict(run.findings))
    if run.given:  # then our best is what it should have been
        bears |= (others.index == 0) & ~others["degenerate"]
    return others.index[bears].tolist()


def optima_beside_estimate(run: Compared, numbers: list[int]) -> list[Alternative]:
    em, thetas = run.em, aligned_optima(run.em)
    optima = [
        Alternative(
            f"Optimum {number}",
            f"{run.optima['rows_moved'][number]:.0%} of rows move",
            em.mixture,
            thetas[number],
        )
        for number in numbers
    ]
    return [_estimate(run), *optima]


def mode_name(number: int) -> str:
    """A letter, so that no one takes mode 1 for optimum 1."""
    repeats, place = divmod(number, len(ascii_uppercase))
    return ascii_uppercase[place] * (repeats + 1)


def mode_masses(run: Compared) -> Array:
    """As measured where the sampler could, and else by Laplace's approximation."""
    return run.modes["mass"].fillna(run.modes["laplace_mass"]).to_numpy(float)


def mode_tops(run: Compared) -> list[Unconstrained]:
    tops = {name: np.asarray(run.idata["modes"][name]) for name in run.em.parameters}
    return list(run.em.mixture.unconstrain(tops).each())


def notable_modes(run: Compared) -> list[int]:
    """The numbers of the modes worth drawing: none, if there is only the estimate's to show."""
    is_notable = (mode_masses(run) >= VISIBLE_MASS) | run.modes["holds_estimate"].to_numpy()
    numbers = np.flatnonzero(is_notable).tolist()
    return numbers if len(numbers) > 1 or "several-modes" in dict(run.findings) else []


def modes_beside_estimate(run: Compared, numbers: list[int]) -> list[Alternative]:
    tops, masses, modes = mode_tops(run), mode_masses(run), []
    for number in numbers:
        mass = f"{masses[number]:.0%}" if masses[number] >= VISIBLE_MASS else "under 1%"
        title = f"Mode {mode_name(number)}"
        modes.append(Alternative(title, f"{mass} of the mass", run.em.mixture, tops[number]))
    return [_estimate(run), *modes]


class Nearest(NamedTuple):
    optimum: int
    distance: float  # the share of the rows that the two place differently, counting fractions


def nearest_optima(em: Fit, tops: list[Unconstrained]) -> list[Nearest]:
    """For each mode's top, the optimum that groups the rows most as it does."""
    coreset = Coreset.around(em.mixture, em.theta)
    of_optima = [coreset.responsibilities(optimum.theta) for optimum in em.optima]
    nearest = []
    for of_top in map(coreset.responsibilities, tops):
        distances = [
            match(of_top, other, coreset.counts, em.mixture.exchangeable).distance
            for other in of_optima
        ]
        nearest.append(Nearest(int(np.nanargmin(distances)), float(np.nanmin(distances))))
    return nearest


def better_beside_estimate(run: Compared) -> list[Alternative]:
    em = run.em
    own = Alternative.of(em, f"This fit: {em.family.label}", f"K={em.k}, BIC {em.bic:,.1f}")
    return [own, *map(_better, run.better_models)]


def _better(rival: Rival) -> Alternative:
    fit, scale = rival.fit, ", transformed" if rival.transforms else ""
    title, detail = f"Rival: {fit.family.label}", f"K={fit.k}{scale}, BIC {rival.bic:,.1f}"
    return Alternative(title, detail, fit.mixture, fit.theta, rival.transforms)


def _estimate(run: Compared) -> Alternative:
    return Alternative.of(run.em, "The estimate", "made elsewhere" if run.given else "by EM")
