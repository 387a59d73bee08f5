"""A rival: another model, fitted to the same rows or to their transforms."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mixcheck.compare.rivals.transforms import Transform
from mixcheck.em import Fit
from mixcheck.em.families.named import as_options

# A larger model shows a misfit if it wins by this much BIC, and gains this much log-likelihood a
# row. The second is there because, given enough rows, any model loses.
DECISIVE, LEAST_GAIN_A_ROW = 10.0, 0.001


@dataclass(frozen=True, eq=False)
class Rival:
    """Its log-likelihood and BIC are those of the user's own values, so that all compare."""

    fit: Fit
    transforms: dict[str, Transform] = field(default_factory=dict)  # by column
    log_jacobian: float = 0.0  # of the transforms, over all the rows

    @property
    def k(self) -> int:
        return self.fit.k

    @property
    def log_likelihood(self) -> float:
        return self.fit.log_likelihood + self.log_jacobian

    @property
    def n_parameters(self) -> int:
        return self.fit.n_parameters + sum(each.n_parameters for each in self.transforms.values())

    @property
    def price(self) -> float:
        """Of one parameter, in BIC."""
        return float(np.log(self.fit.data.n_obs))

    @property
    def bic(self) -> float:
        return self.n_parameters * self.price - 2 * self.log_likelihood

    @property
    def formulas(self) -> list[str]:
        return [transform.formula(repr(name)) for name, transform in self.transforms.items()]

    @property
    def options(self) -> str:
        """Those of the command line that fit it; none if only Python can."""
        model = as_options(self.fit.family)
        return model and f"{model} -k {self.k}"

    def gain_a_row(self, other: "Rival") -> float:
        return (self.log_likelihood - other.log_likelihood) / self.fit.data.n_obs

    def refutes(self, other: "Rival") -> bool:
        """Whether it shows the other to be wrong. To win by thrift alone doesn't."""
        least_gain = LEAST_GAIN_A_ROW if self.n_parameters > other.n_parameters else 0
        return other.bic - self.bic > DECISIVE and self.gain_a_row(other) > least_gain

    def undercuts(self, other: "Rival") -> bool:
        """Whether it does without some of the other's groups, and wins.

        It is charged one parameter more, since it was picked from several after seeing the data.
        """
        is_simpler = self.k < other.k and self.n_parameters <= other.n_parameters
        return is_simpler and other.bic - self.bic > min(self.price, DECISIVE)

    def summary(self) -> dict[str, Any]:
        return {
            "model": self.fit.family.label,
            "k": self.k,
            "transforms": ", ".join(self.formulas),
            "log_likelihood": self.log_likelihood,
            "n_parameters": self.n_parameters,
            "bic": self.bic,
            "options": self.options,
        }
