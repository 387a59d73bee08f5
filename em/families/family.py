"""What a family of components provides. docs/families.md builds one, step by step.

A family must give its `name`, `continuous`, `parameters`, `distribution` and `kernels`. All else
has a default that follows from those. The engine owns weights, row counts, starts and stopping.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixcheck.data import Array, Indices, InputError, Observations
from mixcheck.data.observations import Levels
from mixcheck.em.families.counts import check_counts
from mixcheck.em.families.m_steps import ClosedForm, Encoding, Newton
from mixcheck.em.families.parameters import Parameter, Parameters, Units

type Given = Mapping[str, Array]  # by role: what is known of each row beforehand, such as trials

EMPTY, LONE = 1e-3, 1.5  # the expected rows of a component that holds none, and only one
AMPLE_ROWS = 10  # for each component
VANISHED_WIDTH = 1e-8  # of a component that has collapsed, as a share of its distance from 0


class Finding(NamedTuple):
    """Something to know about a fit: its cause, the evidence, and what to do next."""

    code: str
    message: str


class Columns(NamedTuple):
    """Rows, by the role of their columns."""

    responses: Array  # (rows, d): what is random
    given: Given  # each (rows,)


class Part(NamedTuple):
    """A family on some of a model's columns."""

    family: "Family"
    places: slice = slice(None)  # of its columns
    suffix: str = ""  # after its parameters' names, where another part has the same

    def of(self, data: Observations) -> Observations:
        return data.some_columns(self.places, self.family.roles)

    def own[T](self, parameters: Mapping[str, T]) -> dict[str, T]:
        """Those of the model's parameters that it knows, by its own names."""
        forms = [form for forms in self.family.other_forms.values() for form in forms]
        names = {name: name + self.suffix for name in [*self.family.parameters, *forms]}
        names["weight"] = "weight"
        return {own: parameters[name] for own, name in names.items() if name in parameters}

    def renamed[T](self, own: Mapping[str, T]) -> dict[str, T]:
        """The inverse of `own`."""
        return {name if name == "weight" else name + self.suffix: own[name] for name in own}

    def moved[T](self, by_place: Mapping[int, T]) -> dict[int, T]:
        """From places among its own columns to those among the model's."""
        return {(self.places.start or 0) + place: value for place, value in by_place.items()}


@dataclass(frozen=True)
class Family(ABC):
    """A kind of component. Its options, if it has any, are its fields.

    In the methods, `values` are rows of the responses and then a column for each of the `roles`,
    and d is the number of responses. A missing cell is NaN, but `encode` and the kernels see none.

    Attributes
    ----------
    name : for messages and saved runs.
    continuous : True for a density, and False for the probabilities of counts.
    parameters : each parameter's kind, in the order in which kernels see them. The first one orders
        the components.
    roles : the columns that a row's distribution depends on, such as "trials".
    other_forms : other names under which a user's draws may give a parameter.
    wider : the name of a family with the same options, of which this one is a limit.
    is_transformable : whether it could as well be fitted to the values' logs or powers.
    """

    name: ClassVar[str]
    continuous: ClassVar[bool]
    parameters: ClassVar[dict[str, Parameter]]
    roles: ClassVar[tuple[str, ...]] = ()
    other_forms: ClassVar[dict[str, tuple[str, ...]]] = {}
    wider: ClassVar[str] = ""
    is_transformable: ClassVar[bool] = False

    @abstractmethod
    def distribution(self, *args: Any, **kwargs: Any) -> Any:
        """SciPy's frozen distribution of a response. It takes the parameters and roles by name."""

    @abstractmethod
    def kernels(self, d: int) -> ClosedForm | Newton:
        """The compiled side: the log-density, and the M-step or the derivatives for one."""

    # What the declarations imply

    @property
    def options(self) -> dict[str, Any]:
        """The arguments that make this family again."""
        return asdict(self)

    @property
    def title(self) -> str:
        """Such as "gaussian (full)"."""
        return "".join([self.name, *(f" ({value})" for value in self.options.values())])

    @property
    def label(self) -> str:
        """The title without any columns, to tell models of the same rows apart."""
        return " + ".join(dict.fromkeys(part.family.title for part in self.parts))

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """Each parameter's axes after the component's."""
        return {name: kind.dims for name, kind in self.parameters.items()}

    @property
    def location(self) -> str:
        """The parameter whose first coordinate orders the components."""
        return next(iter(self.parameters))

    @property
    def parts(self) -> list[Part]:
        """Those of which this family is the product. Only `Mixed` has more than itself."""
        return [Part(self)]

    def part_with(self, column: int) -> Part:
        return next(part for part in self.parts if column in range(column + 1)[part.places])

    @property
    def levels_by_place(self) -> dict[int, Levels]:
        """The labels of each of its columns that is an item."""
        return {}

    def level_probabilities(self, parameters: Parameters) -> dict[int, Array]:
        """For each of those columns, (..., K, levels)."""
        return {}

    def shapes(self, d: int) -> dict[str, tuple[int, ...]]:
        """Of one component's value of each parameter."""
        return {name: kind.shape(d) for name, kind in self.parameters.items()}

    def rows_needed(self, d: int, k: int) -> int:
        """The fewest rows that can bear K components."""
        return sum(1 if kind.shared else k for kind in self.parameters.values())

    # From the data to the kernels

    def reading(self, given: dict[str, Any]) -> dict[str, Any]:
        """The user's options for `observe`, with any that this family needs."""
        return given

    def resolve(self, data: Observations) -> Observations:
        """The data with each column's role settled. Refuses rows that this family can't make."""
        self.refuse_other_roles(data.roles)
        if data.levels:
            raise InputError(
                f"Column {next(iter(data.levels))!r} holds categories, which no {self.name} "
                "mixture has. Fit it with --categorical, or leave it out with --columns."
            )
        data = self.assign_roles(data)
        self.check(data)
        return data

    def bound_to(self, data: Observations) -> "Family":
        """With what it has to learn from the resolved data, such as the levels of items."""
        return self.with_roles(data.roles)

    def with_roles(self, roles: tuple[str, ...]) -> "Family":
        """For rows that have these roles, if any of its own is optional."""
        return self

    def shaped_like(self, parameters: Mapping[str, Any]) -> "Family":
        """As `bound_to`, from a user's parameters, where there are no data yet."""
        return self

    def refuse_other_roles(self, roles: tuple[str, ...]) -> None:
        for role in set(roles) - set(self.roles):
            options = "--trials or --failures" if role == "trials" else f"--{role}"
            raise InputError(f"A {self.name} mixture has no {options}.")

    def assign_roles(self, data: Observations) -> Observations:
        """Settle the roles that the user has left open, or ask."""
        if data.roles != self.roles:
            raise InputError(f"A {self.name} mixture needs --{self.roles[0]}.")
        return data

    def check(self, data: Observations) -> None:
        """Refuse columns and rows that this family can't make."""
        if len(data.responses) != 1:
            raise InputError(
                f"{self.name.capitalize()} data have one column, not {list(data.responses)}. "
                "Choose it with --columns, and name a column of frequencies with --counts."
            )
        if not self.continuous:
            check_counts(data)
            return
        units = Units.identity(1)
        typical = {
            n: kind.constrain(np.zeros((1, 1)), units) for n, kind in self.parameters.items()
        }
        responses, given = self.split(data.values)
        lowest, highest = self.by_component(typical, given).support()
        if len(rows := np.flatnonzero((responses <= lowest) | (responses >= highest))):
            raise InputError(
                f"Impossible values in {data.where(rows)}: {self.name} data lie strictly between "
                f"{np.nanmin(lowest):g} and {np.nanmax(highest):g}."
            )

    def split(self, values: Array) -> Columns:
        d = values.shape[1] - len(self.roles)
        return Columns(values[:, :d], dict(zip(self.roles, values.T[d:], strict=True)))

    def units(self, data: Observations) -> Units:
        """Choose the units to fit in, and refuse data that have none."""
        return Units.identity(len(data.responses))

    def encode(self, values: Array, units: Units) -> Array:
        """(encoded columns, rows): what the kernels read, worked out once."""
        return values.T

    def is_blank(self, values: Array) -> NDArray[np.bool_]:
        """Which rows say nothing of a component: they lack a role, or every response."""
        responses, given = self.split(values)
        return np.isnan(responses).all(axis=1) | np.isnan(sum(given.values()))

    def kernels_in(self, units: Units) -> ClosedForm | Newton:
        """`kernels`, for those that must know the units that they work in."""
        return self.kernels(units.d)

    def encoding_with_gaps(self, units: Units) -> Encoding:
        """For rows with missing cells. With one response, the engine just passes over those."""

        def encode(values: Array) -> Array:
            is_present = ~self.is_blank(values)
            stand_in = values[is_present.argmax()] if is_present.any() else 1
            filled = np.where(is_present[:, None], values, stand_in)
            return np.vstack([self.encode(filled, units), is_present])

        return Encoding(encode, self.kernels_in(units), is_masked=True)

    def views(self, values: Array, units: Units) -> list[Array]:
        """Spaces in which starts look for clusters, each (coordinates, rows). NaN is unknown."""
        responses = self.split(values).responses.T
        return [np.arcsinh(responses), responses]

    def guess(self, values: Array) -> dict[str, float]:
        """Rough parameters for all the rows, for a Newton step to go from. Any others start at 0,
        unconstrained. That does unless the log-density would overflow there.
        """
        return {}

    # What the SciPy distribution implies

    def by_component(self, parameters: Parameters, given: Given) -> Any:
        """The distribution of each response, (K, rows, d), or one that broadcasts to that."""
        return self._frozen({name: parameters[name][:, None] for name in self.parameters}, given)

    def marginal(self, parameters: Parameters, column: int) -> Any:
        """`by_component` for one response alone, of a family that has no roles."""
        own = {}
        for name, dims in self.dims.items():
            own[name] = parameters[name]
            for axis in range(1, 1 + len(dims)):
                own[name] = own[name].take([column], axis)
        return self.by_component(own, {})

    def _frozen(self, parameters: Parameters, given: Given) -> Any:
        """Single numbers get a last axis, so that they stand for every response."""
        arguments = {role: values[:, None] for role, values in given.items()}
        for name, values in parameters.items():
            arguments[name] = values if self.parameters[name].dims else values[..., None]
        return self.distribution(**arguments)

    def draw(
        self, parameters: Parameters, labels: Indices, given: Given, rng: np.random.Generator
    ) -> Array:
        """(rows, d): responses from each label's component."""
        by_row = self._frozen({name: parameters[name][labels] for name in self.parameters}, given)
        return np.reshape(by_row.rvs(random_state=rng), (len(labels), -1)).astype(float)

    def impute(
        self, parameters: Parameters, labels: Indices, values: Array, rng: np.random.Generator
    ) -> Array:
        """(rows, d): the responses, with each missing one drawn from its label's component."""
        responses, given = self.split(values)
        return np.where(np.isnan(responses), self.draw(parameters, labels, given, rng), responses)

    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        """(K, rows), by SciPy and from the user's own numbers: the check on the kernel."""
        responses, given = self.split(values)
        each = self.by_component(parameters, given)
        by_cell = (each.logpdf if self.continuous else each.logpmf)(responses)
        is_missing = np.isnan(responses) | self.is_blank(values)[:, None]
        return np.where(is_missing, 0, by_cell).sum(axis=2)

    def largest_term(self, parameters: Parameters, values: Array) -> float:
        """Roughly, the largest number of which that takes a log-gamma. It limits its precision."""
        return 0.0 if self.continuous else float(np.nanmax(values, initial=0))

    def residuals(self, parameters: Parameters, values: Array) -> Array:
        """(K, d, rows): each response less its mean, in standard deviations.

        Not finite where a component leaves a row nothing to chance.
        """
        responses, given = self.split(values)
        mean, variance = self.by_component(parameters, given).stats("mv")
        return np.subtract(responses.T, mean.mT, order="C") / np.sqrt(variance.mT)

    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """(K, rows): the chance that a component fitted to `sizes` rows throws one as far out."""
        responses, given = self.split(values)
        each = self.by_component(parameters, given)
        as_high = each.sf(responses if self.continuous else responses - 1)
        return np.minimum(2 * np.minimum(each.cdf(responses), as_high), 1).min(axis=2)

    # Judging an estimate

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        """Which components of a finite optimum describe an accident of a few rows."""
        k = len(sizes)
        if not self.continuous:
            few_rows = round(sizes.sum()) <= AMPLE_ROWS * k  # then one row may be enough
            return sizes < (EMPTY if few_rows else LONE)
        own_rows = self.rows_needed(1, 2) - self.rows_needed(1, 1)
        each = self.by_component(parameters, dict.fromkeys(self.roles, np.ones(1)))
        lower, upper = each.ppf([0.25, 0.75]).reshape(k, -1).T
        has_collapsed = ~(upper - lower > VANISHED_WIDTH * abs(upper))
        return has_collapsed | (sizes < own_rows + 0.5)

    def collapses_onto_ties(self, d: int) -> bool:
        """Whether rows that share one column's value let the likelihood grow without bound."""
        return self.continuous and sum(not kind.shared for kind in self.parameters.values()) > 1

    def log_width(self, components: Array, d: int) -> float:
        """The log volume that one row each leaves open for these components, up to a constant.

        It is −½ log |Fisher information|. It only guides a search, so 0 will do for few parameters.
        """
        return 0.0

    def spread_advice(self, wider: bool) -> str:
        """What to try when a component's rows spread more, or less, than this family lets them."""
        if wider:
            other = f"try --family {self.wider}" if self.wider else "run `select`"
            return f"The rows are overdispersed: raise K, or {other}."
        if self.continuous:
            return "Mixing only adds spread, so no K will mend this. Try another family."
        return (
            "Mixing only adds spread, so no K will mend this. Check that the counts are of "
            "independent events, or fit them as Gaussian."
        )

    def notes(self, data: Observations) -> list[str]:
        """What in the data may not be what the user meant to fit."""
        return []

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """What only this family can tell about an estimate."""
        return []

    # Other libraries' estimates and draws

    def from_estimator(self, estimator: Any) -> Parameters | None:
        """The parameters of another library's fitted model, if this family knows its kind."""
        return None

    def from_other_forms(self, given: Parameters, k: int, d: int) -> Parameters:
        """Draws (draws, …) of the parameters, from draws in any of their `other_forms`."""
        return dict(given)

    def unscaled(self, parameters: Parameters, origin: Array, matrix: Array) -> Parameters:
        """The parameters for rows x = origin + matrix @ z, from those that were fitted to z."""
        raise InputError(f"A {self.name} mixture can't be fitted to rescaled rows.")

    def other_objective(self, parameters: Parameters, estimator: Any) -> str:
        """If an estimate, or its estimator, shows that it maximised something else: what."""
        return ""
