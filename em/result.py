"""What `fit` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mixcheck.data import Array, Indices, InputError, Observations, observe
from mixcheck.data.folders import Writers, plain
from mixcheck.data.names import are_only_places
from mixcheck.em.engine.state import Unconstrained
from mixcheck.em.estimate import Estimate
from mixcheck.em.families.family import Family, Finding
from mixcheck.em.families.parameters import Parameters
from mixcheck.em.inference.findings import unsettled
from mixcheck.em.inference.information import no_standard_errors
from mixcheck.em.inference.latent_classes import LatentClasses, dependent_pairs
from mixcheck.em.mixture import Mixture
from mixcheck.em.saving import FORMAT, installed_versions, write_files

if TYPE_CHECKING:
    import pandas as pd

CHEAP_WORK = 5e9  # multiplications: about a second


def as_html(lines: list[str], table: "pd.DataFrame") -> str:
    """How a result shows in Jupyter."""
    return "".join(f"<p>{escape(line)}</p>" for line in lines) + table.to_html()


class Recorded(NamedTuple):
    """What a fit showed when it was saved or pickled.

    A collapse doesn't survive rounding, and a pickled estimator has no rows to work the rest from.
    """

    degenerate: bool
    findings: list[Finding]
    icl: float | None = None
    standard_errors: Parameters | None = None


@dataclass(frozen=True, eq=False)
class Optimum:
    """One place where runs of EM ended.

    Attributes
    ----------
    parameters, log_likelihood : there. For a collapse, at the last step before it.
    starts : how many runs ended there.
    converged : whether the best of them had stopped gaining.
    degenerate : whether a component is collapsing, or describes an accident of a few rows.
    """

    estimate: Estimate = field(repr=False)
    log_likelihood: float
    starts: int
    converged: bool
    recorded: bool | None = field(default=None, repr=False)  # whether degenerate, if it was loaded

    @property
    def theta(self) -> Unconstrained:
        return self.estimate.theta

    @property
    def parameters(self) -> Parameters:
        return self.estimate.parameters

    @property
    def degenerate(self) -> bool:
        return self.estimate.degenerate if self.recorded is None else self.recorded

    def summary(self) -> dict[str, Any]:
        """Its attributes but the parameters, by name."""
        names = ("log_likelihood", "starts", "converged", "degenerate")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A maximum-likelihood estimate, and how EM found it.

    Attributes
    ----------
    parameters, standard_errors : dicts of arrays, in the data's units, component axis first.
    log_likelihood, aic, bic, icl : totals, with every constant. For the criteria, lower is better.
    history : the log-likelihood at the start and after each step.
    converged : whether EM stopped because it no longer gained.
    optima : where the search's runs ended, best first; for densities, degenerate ones last.
    settled : False if the search's budget ended before it kept finding the best.
    findings : what to know about the fit, each a `code` and a `message`.
    responsibilities, labels : of the fitted rows, which are in `data`.
    latent_classes : for a model with items, its class sizes, entropy, G² and pairs; else None.
    """

    estimate: Estimate
    history: Array
    converged: bool
    optima: tuple[Optimum, ...]
    seed: int = 0
    path: Unconstrained | None = None  # θ beside each entry of the history, after plain steps
    command: str = ""  # that made it, if a command line did
    versions: dict[str, str] | None = None  # that made it, if it was loaded
    settled: bool = True
    effort: float = 1  # by which the search's budget was multiplied
    other_objective: str = ""  # what an estimate from outside maximised, if not this likelihood
    recorded: Recorded | None = None

    @property
    def mixture(self) -> Mixture:
        return self.estimate.mixture

    @property
    def theta(self) -> Unconstrained:
        return self.estimate.theta

    @property
    def data(self) -> Observations:
        """A read-only copy of the fitted rows."""
        return self.mixture.data

    @property
    def family(self) -> Family:
        return self.mixture.family

    @property
    def k(self) -> int:
        return self.mixture.k

    @property
    def parameters(self) -> Parameters:
        return self.estimate.parameters

    @property
    def steps(self) -> list[Parameters]:
        """The parameters beside each entry of `history`, after plain steps from a given start."""
        return [] if self.path is None else list(map(self.mixture.constrain, self.path.each()))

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
        return self.n_parameters * float(np.log(self.data.n_obs)) - 2 * self.log_likelihood

    @property
    def icl(self) -> float:
        """BIC, less twice the log-probability of each row's likeliest label, as in mclust."""
        if self.recorded and self.recorded.icl is not None:
            return self.recorded.icl
        return self.bic - 2 * self.estimate.log_certainty

    @property
    def degenerate(self) -> bool:
        """Whether a component is collapsing, or describes an accident of a few rows."""
        return (self.recorded or self.estimate).degenerate

    @property
    def ruled_out(self) -> bool:
        """Whether its log-likelihood means nothing: a degenerate density's has no bound."""
        return self.family.continuous and self.degenerate

    @property
    def findings(self) -> list[Finding]:
        if self.recorded:
            return self.recorded.findings
        found = list(self.estimate.findings)
        if self.latent_classes and self.converged and not self.degenerate:
            found += dependent_pairs(self.latent_classes.pairs, self.k)
        if not self.settled:
            found.append(unsettled("optimum", self.effort))
        if self.converged or self.degenerate:
            return found
        message = (
            f"EM was still climbing when it stopped, after {self.iterations} steps. "
            "Allow more with max_iter."
        )
        return [Finding("not-converged", message), *found]

    @property
    def standard_errors(self) -> Parameters:
        """From the observed information: NaN at a boundary, and away from a proper optimum."""
        if self.recorded and self.recorded.standard_errors is not None:
            return self.recorded.standard_errors
        is_flat = any(finding.code == "not-identifiable" for finding in self.findings)
        if self.degenerate or is_flat or not self.converged:
            return no_standard_errors(self.parameters)
        return self.estimate.standard_errors

    @property
    def errors_are_cheap(self) -> bool:
        """Whether to show standard errors unasked: they take two passes a parameter."""
        return self.n_parameters * self.mixture.pass_work <= CHEAP_WORK

    @property
    def latent_classes(self) -> LatentClasses | None:
        return self.estimate.latent_classes

    def profiles(self, errors: bool = False) -> "pd.DataFrame":
        """A row for each level of each item, with its probability in each component.

        With `errors`, their standard errors instead.
        """
        import pandas as pd

        if not self.data.levels:
            raise InputError(f"A {self.family.name} mixture of numbers has no item profiles.")
        values = self.standard_errors if errors else self.parameters
        by_item = self.family.level_probabilities(values)
        levels = self.family.levels_by_place
        rows = [(self.data.columns[place], label) for place in by_item for label in levels[place]]
        index = pd.MultiIndex.from_tuples(rows, names=["item", "level"])
        return pd.DataFrame(np.hstack([*by_item.values()]).T, index).rename_axis(
            columns="component"
        )

    @property
    def responsibilities(self) -> Array:
        """(rows, K): the probability that each row of the data came from each component."""
        return self.estimate.responsibilities

    @property
    def labels(self) -> Indices:
        return self.mixture.likeliest(self.theta, self.data.values)

    def read_rows(self, X: Any, **reading: Any) -> Observations:
        """New rows, with the fitted columns: by name where X has names, else by position."""
        fitted = self.data
        is_told = reading.get("trials") is not None or reading.get("failures") is not None
        if is_told:
            self.family.refuse_other_roles(("trials",))
        elif is_told := reading.get("exposure") is not None:
            self.family.refuse_other_roles(("exposure",))
        elif fitted.failures and not isinstance(X, Observations):
            reading["failures"], is_told = fitted.failures, True
        names = fitted.responses if is_told else fitted.columns
        was_nameless = are_only_places(names) and not fitted.levels  # items are known by name
        rows = observe(
            X, **self.family.reading(reading | {"columns": None if was_nameless else names})
        )
        if len(rows.columns) != len(fitted.columns):
            raise InputError(
                f"The fit has {len(fitted.columns)} columns, and these rows have "
                f"{list(rows.columns)}."
            )
        if not was_nameless:  # the fit has settled what these columns hold
            rows = replace(rows, roles=fitted.roles)
        return self.family.resolve(rows)

    def predict_proba(self, X: Any, **reading: Any) -> Array:
        """(rows, K): the probability that each new row came from each component.

        X and `reading` are as in `mixcheck.data.observe`. Columns are matched by name.
        """
        values = self.read_rows(X, **reading).values
        return self.mixture.memberships(self.theta, values).responsibilities

    def predict(self, X: Any, **reading: Any) -> Indices:
        """Each new row's likeliest component. The arguments are those of `predict_proba`."""
        return self.mixture.likeliest(self.theta, self.read_rows(X, **reading).values)

    def log_density(self, X: Any, **reading: Any) -> Array:
        """Each new row's log-density. The arguments are those of `predict_proba`."""
        return self.mixture.log_density(self.theta, self.read_rows(X, **reading).values)

    def reordered(self, order: ArrayLike) -> "Fit":
        """The same fit, in which component j is this one's order[j]."""
        estimate = self.estimate
        if not np.array_equal(order, np.arange(self.k)):
            estimate = Estimate(self.mixture, self.theta.reordered(order))
        path = None if self.path is None else self.path.reordered(order)
        return replace(self, estimate=estimate, path=path, recorded=None)

    def summary(self) -> "pd.DataFrame":
        """A row for each parameter, with its estimate `em` and its standard error `em_se`."""
        import pandas as pd

        flatten = self.mixture.flatten
        columns = {"em": flatten(self.parameters), "em_se": flatten(self.standard_errors)}
        return pd.DataFrame(columns, index=pd.Index(self.mixture.names, name="parameter"))

    def to_dict(self, *, slow_errors: bool = False) -> dict[str, Any]:
        """What `result.json` holds. With `slow_errors`, standard errors however long they take."""
        data, findings = self.data, [finding._asdict() for finding in self.findings]
        has_errors = slow_errors or self.errors_are_cheap
        record = {
            "format": FORMAT,
            "family": self.family.name,
            "family_options": self.family.options,
            "k": self.k,
            "n_obs": data.n_obs,
            "columns": data.columns,
            "roles": data.roles,
            "levels": data.levels,
            "missing_cells": data.missing_cells,
            "failures": data.failures,
            "counted_by": data.counted_by,
            "source": data.source,
            "notes": data.notes,
            "held_weights": self.mixture.held_weights,
            "em": {
                "log_likelihood": self.log_likelihood,
                "bic": self.bic,
                "n_parameters": self.n_parameters,
                "iterations": self.iterations,
                "converged": self.converged,
                "settled": self.settled,
                "degenerate": self.degenerate,
                "findings": findings,
                "parameters": self.parameters,
                "standard_errors": self.standard_errors if has_errors else None,
                "latent_classes": self.latent_classes and self.latent_classes.summary(),
                "history": self.history,
                "optima": [o.summary() | {"parameters": o.parameters} for o in self.optima],
            },
            "findings": findings,
            "seed": self.seed,
            "effort": self.effort,
            "command": self.command,
            "versions": self.versions or installed_versions(),
        }
        return plain(record)

    def save(self, folder: str | Path | None = None) -> Path:
        """Write a run, which `mixcheck.compare.load` opens.

        Parameters
        ----------
        folder : by default, a new one under runs/. Only an earlier run's files are replaced.

        Returns
        -------
        The folder.
        """
        return self.save_as("fit", self.to_dict(), folder, {})

    def save_as(
        self, kind: str, record: Mapping[str, Any], folder: str | Path | None, more: Writers
    ) -> Path:
        """`save`, for a result that holds this fit, with its own record and `more` files."""
        steps = {} if self.path is None else self.mixture.constrain(self.path)
        return write_files(folder, kind, record, self.data, steps, more)

    def _lines(self) -> list[str]:
        state = "converged" if self.converged else "not converged"
        head = f"{self.family}, K={self.k}: log-likelihood {self.log_likelihood:.4f}, {state}."
        return [head, *self.data.account, *map(": ".join, self.findings)]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self.summary())
