"""What `fit` returns."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from mixcheck.data import Array, InputError, Observations, observe
from mixcheck.data.folders import plain
from mixcheck.data.table import name_by_place
from mixcheck.em import information
from mixcheck.em.family import Family, Finding, Indices, Parameters
from mixcheck.em.findings import about_estimate, degenerate_components, unsettled
from mixcheck.em.mixture import Mixture
from mixcheck.em.rows import pieces
from mixcheck.em.steps import work

if TYPE_CHECKING:
    import pandas as pd

CHEAP_WORK = 5e9  # about a second


def numbered(d: int) -> list[tuple[str, ...]]:
    """The names that the columns of an array, and of a headerless file, are given."""
    return [tuple(f"x{i}" for i in range(d)), tuple(map(name_by_place, range(d)))]


def as_html(lines: list[str], table: "pd.DataFrame") -> str:
    """How a result shows in Jupyter."""
    return "".join(f"<p>{escape(line)}</p>" for line in lines) + table.to_html()


class Diagnosis(NamedTuple):
    """What a fit showed about itself when it was saved."""

    degenerate: bool
    findings: list[Finding]


@dataclass(frozen=True, eq=False)
class Optimum:
    """One place where EM's starts ended."""

    mixture: Mixture = field(repr=False)
    table: Array = field(repr=False)
    log_likelihood: float  # of a collapse: at the last step before it
    starts: int
    converged: bool
    recorded: bool | None = field(default=None, repr=False)  # whether degenerate, if it was loaded

    @cached_property
    def parameters(self) -> Parameters:
        return self.mixture.to_parameters(self.table)

    @cached_property
    def degenerate(self) -> bool:
        if self.recorded is None:
            return len(degenerate_components(self.mixture, self.table)) > 0
        return self.recorded


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A maximum-likelihood estimate. Parameters are in the data's units, component axis first."""

    mixture: Mixture
    table: Array
    history: Array  # the log-likelihood at the start and after each step
    converged: bool
    optima: tuple[Optimum, ...]  # best first; for densities, degenerate ones last
    seed: int = 0
    path: Array | None = None
    command: str = ""  # that made it, if a command line did
    versions: dict[str, str] | None = None  # that made it, if it was loaded
    settled: bool = True  # False if the search's budget ended before it kept finding the best
    effort: float = 1  # by which that budget was multiplied
    other_objective: str = ""  # what an estimate from outside maximised, if not this likelihood
    recorded: Diagnosis | None = None  # if it was loaded; a collapse doesn't survive rounding

    @property
    def data(self) -> Observations:
        return self.mixture.data

    @property
    def family(self) -> Family:
        return self.mixture.family

    @property
    def k(self) -> int:
        return self.mixture.k

    @cached_property
    def parameters(self) -> Parameters:
        return self.mixture.to_parameters(self.table)

    @property
    def steps(self) -> list[Parameters]:
        """The parameters beside each entry of `history`, after plain steps from a given start."""
        return [] if self.path is None else [self.mixture.to_parameters(t) for t in self.path]

    @property
    def log_likelihood(self) -> float:
        return float(self.history[-1])

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def n_parameters(self) -> int:
        return self.mixture.n_parameters

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """Lower is better."""
        return self.n_parameters * float(np.log(self.data.n_obs)) - 2 * self.log_likelihood

    @cached_property
    def icl(self) -> float:
        """BIC, less twice the log-probability of each row's likeliest label, as in mclust."""
        rows, certainty = self.mixture.rows, 0.0
        for piece in pieces(len(rows.values)):
            likeliest = self.mixture.evaluate(self.table, rows.values[piece])[0].max(axis=1)
            certainty += xlogy(1 if rows.counts is None else rows.counts[piece], likeliest).sum()
        return self.bic - 2 * float(certainty)

    @cached_property
    def degenerate(self) -> bool:
        if self.recorded:
            return self.recorded.degenerate
        return len(degenerate_components(self.mixture, self.table)) > 0

    @property
    def ruled_out(self) -> bool:
        """Whether its log-likelihood means nothing: a degenerate density's has no bound."""
        return self.family.continuous and self.degenerate

    @cached_property
    def findings(self) -> list[Finding]:
        if self.recorded:
            return self.recorded.findings
        found = about_estimate(self.mixture, self.table)
        if not self.settled:
            found.append(unsettled("optimum", self.effort))
        if self.converged or self.degenerate:
            return found
        message = (
            f"EM was still climbing when it stopped, after {self.iterations} steps. "
            "Allow more with max_iter."
        )
        return [Finding("not-converged", message), *found]

    @cached_property
    def standard_errors(self) -> Parameters:
        """From the observed information: NaN at a boundary, and away from a proper optimum."""
        flat = any(found.code == "not-identifiable" for found in self.findings)
        if self.degenerate or flat or not self.converged:
            return information.no_standard_errors(self.parameters)
        return information.standard_errors(self.mixture, self.table)

    @property
    def errors_are_cheap(self) -> bool:
        """Whether to show standard errors unasked: they take two passes a parameter."""
        cost = self.n_parameters * work(self.mixture.problem, self.table)
        return cost <= CHEAP_WORK or "standard_errors" in vars(self)

    @cached_property
    def responsibilities(self) -> Array:
        """(rows, K): the probability that each row of the data came from each component."""
        return self.mixture.evaluate(self.table)[0]

    @property
    def labels(self) -> Indices:
        return self.responsibilities.argmax(axis=1)

    def read_rows(self, X: Any, **reading: Any) -> Observations:
        """New rows, with the fitted columns: by name where X has names, else by position."""
        fitted, names = self.data, self.data.columns
        is_told = reading.get("trials") is not None or reading.get("failures") is not None
        if is_told and not fitted.has_trials:
            raise InputError(f"A {self.family.name} mixture has no --trials or --failures.")
        if fitted.failures and not is_told and not isinstance(X, Observations):
            reading["failures"], is_told = fitted.failures, True
        names = names[:-1] if is_told else names
        was_nameless = names in numbered(len(names))
        rows = observe(X, columns=None if was_nameless else names, **reading)
        if len(rows.columns) != self.mixture.d:
            raise InputError(
                f"The fit has {self.mixture.d} columns, and these rows have {list(rows.columns)}."
            )
        if not was_nameless:  # the fit has settled what these columns hold
            rows = replace(rows, has_trials=fitted.has_trials)
        return self.family.check(rows)

    def predict_proba(self, X: Any, **reading: Any) -> Array:
        return self.mixture.evaluate(self.table, self.read_rows(X, **reading).values)[0]

    def predict(self, X: Any, **reading: Any) -> Indices:
        """Each row's likeliest component."""
        return self.predict_proba(X, **reading).argmax(axis=1)

    def log_density(self, X: Any, **reading: Any) -> Array:
        return self.mixture.evaluate(self.table, self.read_rows(X, **reading).values)[1]

    def reordered(self, order: ArrayLike) -> "Fit":
        """The same fit, in which component j is this one's order[j]."""
        path = None if self.path is None else self.path[:, np.asarray(order)]
        return replace(self, table=self.table[np.asarray(order)], path=path, recorded=None)

    def made_by(self, command: str) -> "Fit":
        """The same fit, caches included, with the command line that reproduces it."""
        labelled = copy(self)
        vars(labelled)["command"] = command
        return labelled

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        flatten = self.mixture.flatten
        columns = {"em": flatten(self.parameters), "em_se": flatten(self.standard_errors)}
        return pd.DataFrame(columns, index=pd.Index(self.mixture.names, name="parameter"))

    def to_dict(self) -> dict[str, Any]:
        """What `result.json` holds."""
        from mixcheck.em.saved import fit_record

        return plain(fit_record(self))

    def save(self, folder: str | Path | None = None) -> Path:
        """Write a run folder, by default a new one under runs/. `compare.load` opens it."""
        from mixcheck.em.saved import save_run

        return save_run(self, self.to_dict(), folder, "fit", {})

    def _lines(self) -> list[str]:
        state = "converged" if self.converged else "not converged"
        head = f"{self.family}, K={self.k}: log-likelihood {self.log_likelihood:.4f}, {state}."
        return [head, *self.data.account, *map(": ".join, self.findings)]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self.summary())
