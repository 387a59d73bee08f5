"""For one column: the values at which a row's likeliest component changes.

At a cut point, two components have the same weight × density, and no other has more. So two
components may have no cut point (one outweighs the other everywhere), one, or two (a narrow one
amid a wide one).
"""

from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array, Indices
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.families.parameters import Parameters
from mixcheck.em.mixture import Mixture

GRID_POINTS, POINTS_BEYOND = 80, 8  # within the data's range, and on each side of it
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)  # of each component, so that no narrow one is missed
HALVINGS = 45  # of a step of the grid, which leaves about as many digits as a float has
DRAWS_AT_ONCE = 100
MOST_DRAWS = 2000  # that give the intervals
COMMON = 0.5  # of the draws: a cut that so many have is listed, even if the estimate lacks it
NO_COMPONENT = -1  # the label of a value that none can make, such as a negative count


class Cut(NamedTuple):
    """One cut point. For counts it lies halfway between two, so 3.5 parts 3 from 4.

    Attributes
    ----------
    below, above : the likeliest component on each side.
    em : where the estimate has it; NaN if only the posterior does.
    median, lower, upper : the posterior's median and central 95% interval, of the draws that have
        this cut. NaN if none has.
    share_of_draws : that have it. NaN if there is no posterior.
    """

    below: int
    above: int
    em: float
    median: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    share_of_draws: float = np.nan


class CutPoints(NamedTuple):
    """How one column is shared out among the components.

    Attributes
    ----------
    column : its name.
    given : the trials or exposure for which the cuts hold: the median of the rows'.
    least, greatest : the data's range, which is where cuts are looked for.
    cuts : from the lowest to the highest.
    never_likeliest : the estimate's components that are the likeliest nowhere in that range.
    """

    column: str
    given: dict[str, float]
    least: float
    greatest: float
    cuts: list[Cut]
    never_likeliest: list[int]

    def summary(self) -> dict[str, Any]:
        """As `result.json` has it."""
        return self._asdict() | {"cuts": [cut._asdict() for cut in self.cuts]}


def has_cut_points(mixture: Mixture) -> bool:
    """Whether there are several components, on one column of numbers."""
    return mixture.k > 1 and mixture.d == 1 and not mixture.data.levels


def cut_points(
    mixture: Mixture, estimate: Parameters, draws: Parameters | None = None
) -> CutPoints:
    """The cut points of a mixture that `has_cut_points`.

    Parameters
    ----------
    mixture, estimate : the model on its data, and the parameters to cut by.
    draws : of the posterior, along one leading axis, and on the estimate's labels.
    """
    column = _Column.of(mixture)
    alone = {name: values[None] for name, values in estimate.items()}
    grid = column.grid(estimate)
    own = column.crossings(alone, grid)
    cuts = [
        Cut(int(below), int(above), float(place))
        for below, above, place in zip(own.below, own.above, own.place, strict=True)
    ]
    likeliest = {*column.likeliest(alone, grid[None]).ravel(), *own.above}
    never = [component for component in range(mixture.k) if component not in likeliest]
    if draws is not None:
        cuts = _with_intervals(cuts, column, draws, grid)
    cuts.sort(key=lambda cut: cut.median if np.isnan(cut.em) else cut.em)
    name = mixture.data.responses[0]
    return CutPoints(name, column.given, float(grid[0]), float(grid[-1]), cuts, never)


class _Crossings(NamedTuple):
    """Each is a stretch of the column whose two ends have different components, in one draw."""

    draw: Indices
    low: Array
    high: Array
    below: Indices
    above: Indices

    @property
    def place(self) -> Array:
        return (self.low + self.high) / 2

    def where(self, chosen: np.ndarray) -> "_Crossings":
        return _Crossings(*(field[chosen] for field in self))


class _Column(NamedTuple):
    """The one response, in a row that has the median trials or exposure."""

    mixture: Mixture
    values: Array
    given: dict[str, float]

    @classmethod
    def of(cls, mixture: Mixture) -> "_Column":
        responses, roles = mixture.family.split(mixture.rows.values)
        values, given = responses[:, 0], {}
        for role, amounts in roles.items():
            weights = mixture.rows.weights * (amounts != 0)  # a row of no trials says nothing
            given[role] = float(np.quantile(amounts, 0.5, weights=weights, method="inverted_cdf"))
            values = values * (given[role] / np.where(amounts != 0, amounts, np.nan))
        return cls(mixture, values[np.isfinite(values)], given)

    @property
    def is_whole(self) -> bool:
        return not self.mixture.family.continuous

    def _distribution(self, parameters: Parameters) -> Any:
        (part,) = self.mixture.family.parts
        given = {role: np.array([amount]) for role, amount in self.given.items()}
        return part.family.by_component(part.own(parameters), given)

    @np.errstate(all="ignore")
    def grid(self, estimate: Parameters) -> Array:
        """Places in the data's range: evenly spread, and closer where there are rows."""
        least, greatest = self.values.min(), self.values.max()
        even = np.linspace(least, greatest, GRID_POINTS)
        places = np.append(even, np.quantile(self.values, np.linspace(0, 1, GRID_POINTS)))
        if self.is_whole:
            return np.unique(places.round())
        own = self._distribution(estimate).ppf(np.array(QUANTILES)[:, None])
        return np.union1d(places, own[(own > least) & (own < greatest)])

    def widened(self, grid: Array) -> Array:
        """By the data's range on each side, so that the range doesn't cut an interval short."""
        steps = np.linspace(0, np.ptp(grid), POINTS_BEYOND + 1)
        places = np.concatenate([grid[0] - steps, grid, grid[-1] + steps])
        return np.unique(places.round() if self.is_whole else places)

    @np.errstate(all="ignore")
    def likeliest(self, draws: Parameters, places: Array) -> Indices:
        """(draws, places): each draw's likeliest component, at that draw's own places."""
        n_draws, k = draws["weight"].shape
        pooled = {name: values.reshape(-1, *values.shape[2:]) for name, values in draws.items()}
        each = self._distribution(pooled)
        log_density = (each.logpmf if self.is_whole else each.logpdf)(
            places.repeat(k, axis=0)[..., None]
        )
        joint = np.log(draws["weight"])[..., None] + log_density.reshape(n_draws, k, -1)
        joint[np.isnan(joint)] = -np.inf
        return np.where(np.isneginf(joint).all(axis=1), NO_COMPONENT, joint.argmax(axis=1))

    def crossings(self, draws: Parameters, grid: Array) -> _Crossings:
        """Find the steps of the grid at which the label changes, and narrow each by bisection."""
        labels = []
        for piece in pieces(len(draws["weight"]), DRAWS_AT_ONCE):
            some = {name: values[piece] for name, values in draws.items()}
            labels.append(self.likeliest(some, np.tile(grid, (len(some["weight"]), 1))))
        label = np.concatenate(labels)
        draw, step = np.nonzero(np.diff(label, axis=1))
        found = _Crossings(
            draw, grid[step], grid[step + 1], label[draw, step], label[draw, step + 1]
        )
        for _ in range(HALVINGS):
            if not len(found.draw) or (self.is_whole and (found.high - found.low <= 1).all()):
                break
            found = self._halved(found, draws)
        found = found.where((found.below != NO_COMPONENT) & (found.above != NO_COMPONENT))
        return found.where(np.lexsort([found.low, found.draw]))

    def _halved(self, found: _Crossings, draws: Parameters) -> _Crossings:
        """Both halves stay if a third component turns up between the two."""
        middle = np.floor(found.place) if self.is_whole else found.place
        own = {name: values[found.draw] for name, values in draws.items()}
        label = self.likeliest(own, middle[:, None])[:, 0]
        left = found._replace(high=middle, above=label)
        right = found._replace(low=middle, below=label)
        both = _Crossings._make(np.concatenate(field) for field in zip(left, right, strict=True))
        return both.where(both.below != both.above)


def _with_intervals(cuts: list[Cut], column: _Column, draws: Parameters, grid: Array) -> list[Cut]:
    """The estimate's cuts, and any other that is common among the draws."""
    drawn, n_draws = column.crossings(draws, column.widened(grid)), len(draws["weight"])
    inside = drawn.where((drawn.place > grid[0]) & (drawn.place < grid[-1]))
    pairs = set(zip(inside.below.tolist(), inside.above.tolist(), strict=True))
    others = [
        Cut(below, above, np.nan)
        for below, above in sorted(pairs - {(cut.below, cut.above) for cut in cuts})
    ]
    common = [cut for cut in others if len(_places_of(cut, inside)) >= COMMON * n_draws]
    return [_summarised(cut, _places_of(cut, drawn), n_draws) for cut in cuts + common]


def _places_of(cut: Cut, drawn: _Crossings) -> Array:
    """In each draw that passes from the same component to the same one: where it does.

    If a draw does so twice, the place that is nearer to the cut counts.
    """
    same = drawn.where((drawn.below == cut.below) & (drawn.above == cut.above))
    nearest_first = same.where(np.argsort(abs(same.place - cut.em), stable=True))
    _, first_of_draw = np.unique(nearest_first.draw, return_index=True)
    return nearest_first.place[first_of_draw]


def _summarised(cut: Cut, places: Array, n_draws: int) -> Cut:
    if not len(places):
        return cut._replace(share_of_draws=0.0)
    # With no interpolation, a cut of counts stays halfway between two.
    lower, median, upper = np.quantile(places, [0.025, 0.5, 0.975], method="inverted_cdf").tolist()
    return cut._replace(
        median=median, lower=lower, upper=upper, share_of_draws=len(places) / n_draws
    )
