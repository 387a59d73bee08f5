"""What a family of components provides. The loop owns weights, row counts, starts and stopping.

Kernels see a mixture as a *table*: one row a component, holding its unconstrained parameters and,
last, its log weight. *Statistics* also have a row a component, with its expected row count last.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numba.core import types
from numpy.typing import ArrayLike, NDArray

from mixcheck.data import Array, InputError, Observations
from mixcheck.em.compiled import Kernel, matrix, vector

type Parameters = dict[str, Array]
type Indices = NDArray[np.intp]

# (component, block of rows, out): write each row's log-density.
LOG_DENSITY = types.void(vector, matrix, vector)
# (component, settings, block of rows, each row's share, statistics): add to the statistics.
ACCUMULATE = types.void(vector, vector, matrix, vector, vector)
# (table, settings, statistics, out): write the next table, or the log-likelihood's gradient.
FROM_STATISTICS = types.void(matrix, vector, matrix, matrix)
# (table, settings, gradient): return the log prior, and add its gradient.
LOG_PRIOR = types.float64(matrix, vector, matrix)

EMPTY, LONE = 1e-3, 1.5  # the expected rows of a component that holds none, and only one
AMPLE_ROWS = 10  # for each component


class Kernels(NamedTuple):
    log_density: Kernel
    accumulate: Kernel
    maximise: Kernel  # the M-step; a component that has collapsed gets NaN
    score: Kernel


class Finding(NamedTuple):
    """Something to know about a fit: its cause, the evidence, and what to do next."""

    code: str
    message: str


class Units(NamedTuple):
    """Kernels work on z, where a user's row is x = centre + scale @ z."""

    centre: Array
    scale: Array  # lower triangular
    inverse: Array

    @classmethod
    def identity(cls, d: int) -> "Units":
        return cls(np.zeros(d), np.eye(d), np.eye(d))

    @property
    def log_jacobian(self) -> float:
        """Add this to a log-density of z to get that of x."""
        return -float(np.log(self.scale.diagonal()).sum())


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    dims: ClassVar[dict[str, tuple[str, ...]]]  # each parameter's axes after the component's
    kernels: ClassVar[Kernels]
    other_forms: ClassVar[dict[str, tuple[str, ...]]] = {}  # in which draws may give a parameter
    continuous: ClassVar[bool] = False  # if so, it expects no ties
    has_trials: ClassVar[bool] = False  # whether rows are successes, then trials

    @property
    def location(self) -> str:
        """The parameter whose first coordinate orders the components."""
        return next(iter(self.dims))

    @property
    def options(self) -> dict[str, str]:
        """The arguments that make this family again."""
        return {}

    @property
    def settings(self) -> Array:
        """The options, as the kernels read them."""
        return np.zeros(0)

    @abstractmethod
    def check(self, data: Observations) -> Observations:
        """Refuse rows that this family can't produce, and put the columns in its order."""

    def units(self, data: Observations) -> Units:
        """Choose the units to fit in, and refuse data that have none."""
        return Units.identity(len(data.columns))

    def rows_needed(self, d: int, k: int) -> int:
        return k

    @abstractmethod
    def encode(self, values: Array, units: Units) -> Array:
        """The rows as the kernels read them, (kernel columns, rows)."""

    @abstractmethod
    def views(self, values: Array, units: Units) -> list[Array]:
        """Spaces in which starts look for clusters, each (coordinates, rows)."""

    @abstractmethod
    def check_parameters(self, parameters: Parameters) -> None:
        """Refuse values that the family doesn't allow."""

    @abstractmethod
    def to_components(self, parameters: Parameters, units: Units) -> Array:
        """Unconstrained parameters, (K, P)."""

    @abstractmethod
    def to_parameters(self, components: Array, units: Units) -> Parameters:
        """The inverse of `to_components`, with any leading axes."""

    def slots(self, k: int, d: int) -> Indices:
        """(K, P) labels: entries with one label are one free parameter, and −1 is fixed at 0."""
        return np.arange(k)[:, None]

    def free_entries(self, k: int, d: int) -> dict[str, NDArray[np.bool_]]:
        """Which entries of each parameter are worth a row in a table."""
        return {name: np.ones((k,) + (d,) * len(dims), bool) for name, dims in self.dims.items()}

    @abstractmethod
    def draw(
        self, parameters: Parameters, labels: Indices, rng: np.random.Generator, like: Array | None
    ) -> Array:
        """One row from each label's component. `like` has rows whose fixed columns to reuse."""

    @abstractmethod
    def scipy_log_density(self, parameters: Parameters, values: Array) -> Array:
        """(K, rows), by SciPy and from the user's own numbers: the check on the kernel."""

    @abstractmethod
    def residuals(self, parameters: Parameters, values: Array) -> Array:
        """(K, random columns, rows): each value less its mean, in standard deviations.

        Not finite where a component leaves a row nothing to chance.
        """

    @abstractmethod
    def tail_probability(self, parameters: Parameters, sizes: Array, values: Array) -> Array:
        """(K, rows): the chance that a component fitted to `sizes` rows throws one as far out."""

    def log_width(self, components: Array, d: int) -> float:
        """The log volume that one row each leaves open for these components, up to a constant.

        It is −½ log |Fisher information|. It only guides a search, so 0 will do for few parameters.
        """
        return 0.0

    def spread_advice(self, wider: bool) -> str:
        """What to try when a component's rows spread more, or less, than this family lets them."""
        if wider:
            return "The rows are overdispersed: raise K, or run `select`."
        return (
            "Mixing only adds spread, so no K will mend this. Check that the counts are of "
            "independent events, or fit them as Gaussian."
        )

    def bounds(self, d: int) -> dict[str, tuple[ArrayLike, ArrayLike]]:
        """The least and the greatest value of the parameters that have any."""
        return {}

    def collapses_onto_ties(self, d: int) -> bool:
        """Whether rows that share one column's value let the likelihood grow without bound."""
        return False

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

    def spurious(self, parameters: Parameters, sizes: Array) -> NDArray[np.bool_]:
        """Which components of a finite optimum describe an accident of a few rows."""
        few_rows = round(sizes.sum()) <= AMPLE_ROWS * len(sizes)  # then one row may be enough
        return sizes < (EMPTY if few_rows else LONE)

    def snap_to_edge(self, components: Array) -> Array:
        """Put each entry on the nearest edge of its range, where it has one."""
        return components

    def findings(self, parameters: Parameters, data: Observations) -> list[Finding]:
        """What only this family can tell about an estimate."""
        return []
