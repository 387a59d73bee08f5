"""A mixture model bound to its data: what EM, the sampler and the comparison all work on."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixcheck.data import Array, InputError, Observations, observe
from mixcheck.em import tables
from mixcheck.em.family import Family, Indices, Parameters, Units
from mixcheck.em.loop import Climb
from mixcheck.em.rows import Rows, merge_equal, pieces
from mixcheck.em.steps import Problem, e_step

MOST_COMPONENTS = 50


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise InputError(f"{name} must be a whole number from {least}, not {value!r}.")
    return int(value)


def check_k(k: Any) -> int:
    if whole_number("K", k, 1) > MOST_COMPONENTS:
        raise InputError(f"K={k} is past the limit. Use at most {MOST_COMPONENTS} components.")
    return int(k)


@dataclass(frozen=True, eq=False)
class Mixture:
    data: Observations
    family: Family
    k: int
    units: Units
    held_weights: Array | None = None

    @classmethod
    def of(
        cls, X: Any, family: Family, k: int, held_weights: ArrayLike | None = None, **reading: Any
    ) -> "Mixture":
        """Read X as `observe` does, and refuse what can't be fitted."""
        if not isinstance(family, Family):
            raise InputError(f"The family must be an object such as Gaussian(), not {family!r}.")
        k = check_k(k)
        data = family.check(observe(X, **reading)).snapshot()
        if data.has_trials and not family.has_trials:
            raise InputError(f"A {family.name} mixture has no --trials or --failures.")
        d = len(data.columns)
        if data.n_obs < family.rows_needed(d, k):
            bearable = [j for j in range(1, k) if family.rows_needed(d, j) <= data.n_obs]
            raise InputError(
                f"K={k} needs at least {family.rows_needed(d, k)} rows here, and there are "
                f"{data.n_obs}. " + (f"Use K={bearable[-1]} or less." if bearable else "Add rows.")
            )
        held = None if held_weights is None else tables.read_weights(held_weights, k)
        if held is not None and not held.all():
            raise InputError("A held weight can't be 0. Lower K instead.")
        return cls(data, family, k, family.units(data), held)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle no cache: a kernel's address means nothing in another process."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def with_k(self, k: int) -> "Mixture":
        """The same data with other, free, weights. The prepared rows are shared."""
        other = replace(self, k=k, held_weights=None)
        vars(other).update(rows=self.rows, problem=self.problem._replace(hold_weights=False))
        return other

    @property
    def d(self) -> int:
        return len(self.data.columns)

    @cached_property
    def rows(self) -> Rows:
        return merge_equal(Rows(self.data.values, self.data.counts))

    @cached_property
    def problem(self) -> Problem:
        return self.problem_on(self.rows)

    def problem_on(self, rows: Rows) -> Problem:
        held = self.held_weights is not None
        return tables.likelihood_problem(rows, self.family, self.units, held)

    @cached_property
    def log_jacobian(self) -> float:
        """Add this to the kernels' log-likelihood to get it in the user's units."""
        return self.data.n_obs * self.units.log_jacobian

    def log_likelihood(self, table: Array) -> float:
        return e_step(self.problem, table)[0] + self.log_jacobian

    def read(self, given: Mapping[str, ArrayLike]) -> Parameters:
        """Check a user's parameters against this model."""
        parameters = tables.read_parameters(given, self.family, self.k, self.d)
        if self.held_weights is None:
            return parameters
        if "weight" in given:
            rank = np.argsort(np.argsort(self.held_weights, stable=True))
            parameters = tables.reorder(parameters, parameters["weight"].argsort(stable=True)[rank])
            if not np.allclose(parameters["weight"], self.held_weights, atol=1e-3):
                raise InputError(f"The weights are held at {self.held_weights.tolist()}.")
        return parameters | {"weight": self.held_weights}

    def to_table(self, parameters: Parameters) -> Array:
        return tables.to_table(parameters, self.family, self.units)

    def to_parameters(self, table: Array) -> Parameters:
        return tables.to_parameters(table, self.family, self.units)

    def evaluate(self, table: Array, values: Array | None = None) -> tuple[Array, Array]:
        """Responsibilities and log-densities of the data's rows, or of others."""
        values = self.data.values if values is None else values
        return tables.evaluate(
            values, table.reshape(-1, *table.shape[-2:]), self.family, self.units
        )

    def likeliest(self, table: Array) -> Indices:
        """The likeliest component of each of the distinct `rows`."""
        values = self.rows.values
        return np.concatenate(
            [self.evaluate(table, values[piece])[0].argmax(axis=1) for piece in pieces(len(values))]
        )

    def degenerate(self, run: Climb) -> NDArray[np.bool_]:
        """Which components, at a run's end, are collapsing or describe an accident of few rows.

        This is the one definition: the search, the findings and saved runs all use it.
        """
        parameters = self.to_parameters(run.table)
        sizes = parameters["weight"] * self.data.n_obs
        return run.collapsed | self.family.spurious(parameters, sizes)

    def rules_out(self, run: Climb) -> bool:
        """Whether a search should pass over this end, however high it is.

        A density can gain without bound from a degenerate component. A probability can't, so there
        the highest optimum is the estimate even if it is degenerate.
        """
        if run.collapsed_at:
            return True
        return self.family.continuous and bool(self.degenerate(run).any())

    @cached_property
    def exchangeable(self) -> NDArray[np.bool_]:
        """(K, K): which labels may be swapped. Held weights tell components apart."""
        weight = np.zeros(self.k) if self.held_weights is None else self.held_weights
        return weight[:, None] == weight

    def usual_order(self, parameters: Parameters) -> Indices:
        """By first location coordinate, among the labels that may be swapped."""
        location = parameters[self.family.location].reshape(self.k, -1)[:, 0]
        group = self.exchangeable.argmax(axis=1)
        order = np.empty(self.k, np.intp)
        order[group.argsort(stable=True)] = np.lexsort([location, group])
        return order

    @cached_property
    def slots(self) -> Indices:
        """For each entry of a table, its place in the vector of free parameters; −1 if fixed."""
        components = self.family.slots(self.k, self.d)
        weights = np.full(self.k, -1)
        if self.held_weights is None:  # the log of each weight over the last
            weights[:-1] = components.max() + 1 + np.arange(self.k - 1)
        labels = np.column_stack([components, weights])
        return np.ascontiguousarray(np.unique(labels, return_inverse=True)[1] - 1)

    @property
    def n_parameters(self) -> int:
        return int(self.slots.max()) + 1

    @cached_property
    def own_parameters(self) -> int:
        """The free parameters that one component shares with no other; 0 if it is alone."""
        return len(np.setdiff1d(self.slots[0, :-1], [-1, *self.slots[-1]]))

    def move(self, table: Array, step: Array) -> Array:
        """The table after steps (..., free parameters)."""
        return table + np.where(self.slots >= 0, step[..., self.slots], 0)

    def gather(self, gradient: Array) -> Array:
        """A gradient by table entry, as one by free parameter."""
        return np.bincount(self.slots.ravel() + 1, gradient.ravel())[1:].astype(float)

    def free(self, table: Array) -> Array:
        """The entry of the table that each free parameter stands for."""
        return self.gather(table) / self.gather(np.ones(table.shape))

    @cached_property
    def entries(self) -> dict[str, NDArray[np.bool_]]:
        """The entries that are estimated, which are the rows of every printed table."""
        free_weights = np.full(self.k, self.held_weights is None and self.k > 1)
        return {"weight": free_weights, **self.family.free_entries(self.k, self.d)}

    @cached_property
    def names(self) -> list[str]:
        """Such as weight[0] and mean[1, sugar]."""
        return [
            f"{name}[{', '.join([str(k), *(self.data.columns[i] for i in columns)])}]"
            for name, chosen in self.entries.items()
            for k, *columns in np.argwhere(chosen)
        ]

    def flatten(self, parameters: Parameters) -> Array:
        """The values that `names` names, after any leading axes."""
        return np.concatenate([parameters[n][..., mask] for n, mask in self.entries.items()], -1)
