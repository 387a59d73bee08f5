"""A mixture model bound to its data: what EM, the sampler and the comparison all work on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixcheck.data import Array, Indices, InputError, Observations, observe
from mixcheck.data.validation import whole_number
from mixcheck.em.engine.blocks import pieces
from mixcheck.em.engine.loop import EMRun
from mixcheck.em.engine.memberships import Memberships
from mixcheck.em.engine.native.compiled import is_built_in
from mixcheck.em.engine.state import Problem, Unconstrained
from mixcheck.em.engine.steps import parallel_e_step, work_a_row
from mixcheck.em.families.family import Family, Part
from mixcheck.em.families.parameters import Parameters, Range, Units
from mixcheck.em.free_index import FreeIndex
from mixcheck.em.given import read_parameters, read_weights, reorder
from mixcheck.em.inference.kernel_check import check_new_family
from mixcheck.em.rows import Rows
from mixcheck.em.terms import Product

MOST_COMPONENTS = 50
SAME_WEIGHT = 1e-3  # a given weight this close to a held one is taken for it


def check_k(k: Any) -> int:
    if whole_number("K", k, 1) > MOST_COMPONENTS:
        raise InputError(f"K={k} is past the limit. Use at most {MOST_COMPONENTS} components.")
    return int(k)


def check_family(family: Any) -> Family:
    if not isinstance(family, Family):
        raise InputError(f"The family must be an object such as Gaussian(), not {family!r}.")
    return family


def _without_blanks(data: Observations, family: Family) -> Observations:
    if not data.has_gaps:
        return data
    data = data.not_counting(family.is_blank(data.values)).snapshot()
    if not data.n_obs:
        raise InputError("There is nothing to fit: every row lacks a cell that it needs.")
    return data


def _with_notes(data: Observations, family: Family) -> Observations:
    new = [note for note in family.notes(data) if note not in data.notes]  # a saved run has them
    return replace(data, notes=(*data.notes, *new)) if new else data


def _check_enough_rows(data: Observations, family: Family, k: int) -> None:
    if len(data.columns) == sum(len(labels) == 1 for labels in data.levels.values()):
        raise InputError("There is nothing to fit: every row gives the same answers.")
    d = len(data.responses)
    needed = family.rows_needed(d, k)
    if data.n_obs < needed:
        bearable = [j for j in range(1, k) if family.rows_needed(d, j) <= data.n_obs]
        advice = f"Use K={max(bearable)} or less." if bearable else "Add rows."
        raise InputError(
            f"K={k} needs at least {needed} rows here, and there are {data.n_obs}. {advice}"
        )
    if data.fewest_seen < needed:
        emptiest = data.columns[data.missing_cells.argmax()]
        raise InputError(
            f"K={k} needs at least {needed} values in each column, and {emptiest!r} has "
            f"{data.fewest_seen}. Leave it out with --columns."
        )


@dataclass(frozen=True, eq=False)
class Mixture:
    """K weights, each times a product of terms. `Mixture.of` makes one."""

    product: Product
    k: int
    held_weights: Array | None = None

    @classmethod
    def of(
        cls, X: Any, family: Family, k: int, held_weights: ArrayLike | None = None, **reading: Any
    ) -> "Mixture":
        """Bind a model to data, and refuse what can't be fitted.

        Parameters
        ----------
        X, reading : the rows and how to read them, as in `mixcheck.data.observe`.
        family, k : the model, such as `Gaussian()` and 3.
        held_weights : weights that are fixed, and not estimated.
        """
        family, k = check_family(family), check_k(k)
        data = family.resolve(observe(X, **family.reading(reading))).snapshot()
        family = family.bound_to(data)
        data = _with_notes(_without_blanks(data, family), family)
        _check_enough_rows(data, family, k)
        held = None if held_weights is None else read_weights(held_weights, k)
        if held is not None and not held.all():
            raise InputError("A held weight can't be 0. Lower K instead.")
        mixture = cls(Product.of(data, family), k, held)
        if not all(is_built_in(type(part.family)) for part in family.parts):
            for part in mixture.parts:
                check_new_family(part.product)
        return mixture

    def with_k(self, k: int) -> "Mixture":
        """The same data with other, free, weights. The prepared rows are shared."""
        return Mixture(self.product, k)

    def can_bear(self, k: int) -> bool:
        """Whether K components are within the limit, and have rows enough."""
        return k <= MOST_COMPONENTS and self.family.rows_needed(self.d, k) <= self.data.fewest_seen

    def with_data(self, data: Observations) -> "Mixture":
        """The same model on other rows. It keeps its units, so θ means what it did."""
        return replace(self, product=replace(self.product, data=data))

    @property
    def parts(self) -> list["Mixture"]:
        """For each of the family's parts, the mixture of its columns alone."""
        if self.family.parts == [Part(self.family)]:
            return [self]
        return [replace(self, product=self.product.alone(term)) for term in self.product.terms]

    @property
    def data(self) -> Observations:
        return self.product.data

    @property
    def family(self) -> Family:
        return self.product.family

    @property
    def d(self) -> int:
        """The number of response columns."""
        return len(self.data.responses)

    @property
    def units(self) -> Units:
        """Of a mixture of one term."""
        (term,) = self.product.terms
        return term.units

    @property
    def rows(self) -> Rows:
        """The distinct rows, and their counts."""
        return self.product.rows

    # The likelihood

    @property
    def problem(self) -> Problem:
        return self._with_weights(self.product.problem)

    def problem_on(self, rows: Rows) -> Problem:
        return self._with_weights(self.product.problem_on(rows))

    def _with_weights(self, problem: Problem) -> Problem:
        return problem if self.held_weights is None else problem._replace(hold_weights=True)

    @property
    def work_a_row(self) -> int:
        return work_a_row(self.k, self.product.width, self.product.may_overshoot)

    @property
    def pass_work(self) -> int:
        """Roughly, the multiplications in one E-step."""
        return self.problem.counts.size * self.work_a_row

    @cached_property
    def log_jacobian(self) -> float:
        """Add this to the kernels' log-likelihood to get it in the user's units."""
        return self.data.n_obs * self.product.log_jacobian

    def log_likelihood(self, theta: Unconstrained) -> float:
        in_kernels_units, _ = parallel_e_step(self.problem, theta)
        return in_kernels_units + self.log_jacobian

    def memberships(self, theta: Unconstrained, values: Array | None = None) -> Memberships:
        """Of the data's rows, or of others; averaged over θ's leading axes."""
        return self.product.memberships(theta, self.data.values if values is None else values)

    def likeliest(self, theta: Unconstrained, values: Array | None = None) -> Indices:
        """The likeliest component of each of the distinct `rows`, or of others."""
        values = self.rows.values if values is None else values
        labels = np.empty(len(values), np.intp)
        for piece in pieces(len(values)):  # so that no rows × K array is held
            labels[piece] = self.memberships(theta, values[piece]).responsibilities.argmax(axis=1)
        return labels

    def log_density(self, theta: Unconstrained, values: Array) -> Array:
        """Of each of these rows."""
        log_density = np.empty(len(values))
        for piece in pieces(len(values)):
            log_density[piece] = self.memberships(theta, values[piece]).log_density
        return log_density

    def degenerate(self, run: EMRun) -> NDArray[np.bool_]:
        """Which components, at a run's end, are collapsing or describe an accident of few rows.

        This is the one definition: the search, the findings and saved runs all use it.
        """
        parameters = self.constrain(run.theta)
        sizes = parameters["weight"] * self.data.n_obs
        return run.collapsed | self.family.spurious(parameters, sizes)

    def rules_out(self, run: EMRun) -> bool:
        """Whether a search should pass over this end, however high it is.

        A density can gain without bound from a degenerate component. A probability can't, so there
        the highest optimum is the estimate even if it is degenerate.
        """
        if run.collapsed_at:
            return True
        return self.family.continuous and bool(self.degenerate(run).any())

    # The parameters

    def read(self, given: Mapping[str, ArrayLike]) -> Parameters:
        """Check a user's parameters against this model."""
        parameters = read_parameters(given, self.family, self.k, self.d)
        if self.held_weights is None:
            return parameters
        if "weight" in given:
            rank = np.argsort(np.argsort(self.held_weights, stable=True))
            parameters = reorder(parameters, parameters["weight"].argsort(stable=True)[rank])
            if not np.allclose(parameters["weight"], self.held_weights, atol=SAME_WEIGHT):
                raise InputError(f"The weights are held at {self.held_weights.tolist()}.")
        return parameters | {"weight": self.held_weights}

    def unconstrain(self, parameters: Parameters) -> Unconstrained:
        return self.product.unconstrain(parameters)

    def constrain(self, theta: Unconstrained) -> Parameters:
        return self.product.constrain(theta)

    @cached_property
    def free(self) -> FreeIndex:
        labels = [p.kind.free_index(self.k, p.units.d) for p in self.product.declared.values()]
        return FreeIndex.of(labels, self.k, hold_weights=self.held_weights is not None)

    def interior(self, theta: Unconstrained) -> FreeIndex:
        """The free parameters that are left once θ's values on the boundary stay there."""
        labels = [
            kind.interior_index(theta.components[:, span], units.d)
            for kind, _, units, span in self.product.declared.values()
        ]
        return FreeIndex.of(labels, self.k, hold_weights=self.held_weights is not None)

    def moved(
        self, theta: Unconstrained, step: Array, free: FreeIndex | None = None
    ) -> Unconstrained:
        """θ after steps (..., free parameters): all of them, or those in `free`."""
        change = (free or self.free).spread(step)
        log_weight = theta.log_weight + change.log_weight
        ends = Unconstrained.normalised(log_weight, theta.components + change.components)
        return self.product.derived(ends)

    @cached_property
    def n_parameters(self) -> int:
        return self.free.size

    @cached_property
    def own_parameters(self) -> int:
        """The free parameters that one component shares with no other; 0 if it is alone."""
        return self.free.own_size

    def on_boundary(self, theta: Unconstrained) -> NDArray[np.bool_]:
        """Which of the values that `names` names have reached the boundary of their range."""
        parameters, marks = self.constrain(theta), {"weight": np.zeros(self.k, bool)}
        for name, parameter in self.product.declared.items():
            marks[name] = parameter.kind.on_boundary(parameters[name], parameter.units.d)
        return self.flatten(marks).astype(bool)

    # The labels

    @cached_property
    def exchangeable(self) -> NDArray[np.bool_]:
        """(K, K): which labels may be swapped. Held weights tell components apart."""
        weight = np.zeros(self.k) if self.held_weights is None else self.held_weights
        return weight[:, None] == weight

    def usual_order(self, parameters: Parameters) -> Indices:
        """By first location coordinate and then the next, among the labels that may be swapped."""
        location = parameters[self.family.location].reshape(self.k, -1)
        group = self.exchangeable.argmax(axis=1)
        order = np.empty(self.k, np.intp)
        order[group.argsort(stable=True)] = np.lexsort([*location.T[::-1], group])
        return order

    def in_usual_order(self, theta: Unconstrained) -> Unconstrained:
        return theta.reordered(self.usual_order(self.constrain(theta)))

    # The rows of every printed table

    @property
    def has_free_weights(self) -> bool:
        return self.held_weights is None and self.k > 1

    @cached_property
    def entries(self) -> dict[str, NDArray[np.bool_]]:
        """Which values of each parameter are estimated."""
        entries = {"weight": np.full(self.k, self.has_free_weights)}
        for name, parameter in self.product.declared.items():
            entries[name] = parameter.kind.estimated(self.k, parameter.units.d)
        return entries

    @cached_property
    def names(self) -> list[str]:
        """Such as weight[0] and mean[1, sugar]."""
        names = []
        for name, estimated in self.entries.items():
            for component, *places in np.argwhere(estimated):
                names.append(f"{name}[{', '.join([str(component), *self.labels(name, places)])}]")
        return names

    def labels(self, name: str, places: Sequence[int]) -> list[str]:
        """Of a parameter's value at these places after the component's: columns, and levels."""
        if not places:
            return []
        parameter = self.product.declared[name]
        return parameter.kind.labels(parameter.columns, places)

    @cached_property
    def bounds(self) -> Range:
        """The least and the greatest that each value can be."""
        ranges = {"weight": Range(0, 1)}
        for name, parameter in self.product.declared.items():
            ranges[name] = parameter.kind.bounds(parameter.units.d)
        lowest, highest = {}, {}
        for name, mask in self.entries.items():
            lowest[name] = np.full(mask.shape, ranges[name].lowest)
            highest[name] = np.full(mask.shape, ranges[name].highest)
        return Range(self.flatten(lowest), self.flatten(highest))

    def comparable(self, values: Array) -> Array:
        """Flattened values, each on its kind's `comparable` scale."""
        scaled, start = values.astype(float), self.entries["weight"].sum()
        for name, parameter in self.product.declared.items():
            own = slice(start, start + self.entries[name].sum())
            scaled[..., own], start = parameter.kind.comparable(values[..., own]), own.stop
        return scaled

    def flatten(self, parameters: Parameters) -> Array:
        """The values that `names` names, after any leading axes."""
        return np.concatenate([parameters[n][..., mask] for n, mask in self.entries.items()], -1)
