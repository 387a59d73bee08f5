"""What a family's prior provides. docs/families.md builds one.

A prior's numbers are set once, in its fields. PyMC gets them as distributions. MAP-EM gets them as
pseudo-statistics, which it adds to the E-step's before the family's own M-step. The fast sampler
gets them as a compiled log-density. Tests hold that to the PyMC model's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mixcheck.data import Array, InputError
from mixcheck.em import Family, Mixture, Newton
from mixcheck.em.engine.kernels import ADD_PSEUDO_STATISTICS, LOG_PRIOR
from mixcheck.em.engine.native.compiled import Packed, compile_kernel
from mixcheck.em.engine.native.packing import pack, pack_each
from mixcheck.em.engine.state import CompiledPrior, Problem, Unconstrained
from mixcheck.em.families.m_steps import Kernel
from mixcheck.models.families import independent
from mixcheck.models.families.distributions import Distribution, Scalar

SMALLEST, LARGEST = 1e-6, 1e12


class PriorKernels(NamedTuple):
    """`em.engine.kernels` says what each must do."""

    log_density: Kernel
    add_pseudo_statistics: Kernel
    settings: Packed
    draw: Kernel | None = None  # without it, the Gibbs sampler isn't used
    augment: Kernel | None = None

    def compiled(self) -> CompiledPrior:
        return CompiledPrior(
            compile_kernel(self.log_density, LOG_PRIOR).address,
            compile_kernel(self.add_pseudo_statistics, ADD_PSEUDO_STATISTICS).address,
            self.settings,
        )


@dataclass(frozen=True, kw_only=True)
class Prior(ABC):
    """The prior of a family's mixtures. A subclass's fields are its numbers.

    Parameters
    ----------
    concentration : of the symmetric Dirichlet on the weights.

    Attributes
    ----------
    family : the name of the family that it is for.
    lowest : the least value of any field that needn't be positive.
    """

    concentration: float = 1.0

    family: ClassVar[str]
    lowest: ClassVar[dict[str, float]] = {}

    def __post_init__(self) -> None:
        for field in fields(self):
            value, least = getattr(self, field.name), self.lowest.get(field.name, SMALLEST)
            if value is None and field.default is None:
                continue
            is_number = isinstance(value, Real) and math.isfinite(value)
            if not (is_number and least <= value <= LARGEST):
                raise InputError(
                    f"The prior's {field.name} must be a number from {least:g} to {LARGEST:g}, "
                    f"not {value!r}."
                )

    @abstractmethod
    def distributions(self, mixture: Mixture) -> dict[str, Distribution]:
        """The prior of each of the family's parameters."""

    @property
    def numbers(self) -> dict[str, Any]:
        """As `prior=` takes them."""
        return asdict(self)

    def for_part(self, family: Family) -> "Prior":
        """The prior of one of its family's parts. Only a `MixedPrior` has any but itself."""
        return self

    def likelihood(self, *args: Any, **kwargs: Any) -> Any:
        """The components as a PyMC `.dist`. It takes the parameters and roles by name."""
        raise InputError(f"The {self.family} prior needs a `likelihood`, for PyMC.")

    def marginal_log_density(self, values: Any, is_seen: Any, *args: Any, **parameters: Any) -> Any:
        """In PyTensor: (rows, K), over the cells that were seen. A family of several responses
        gives its own.

        It takes the values (rows, d) and a mask of those cells, and then the parameters by name.
        """
        import pymc as pm

        if is_seen.shape[1] > 1:
            raise InputError(f"The {self.family} prior needs a `marginal_log_density`, for PyMC.")
        # A missing cell went in as 0, which may be impossible, and would spoil the gradient.
        possible = pm.math.where(is_seen, values, values[is_seen.argmax()])
        return pm.logp(self.likelihood(**parameters), possible) * is_seen

    def pseudo_statistics(self, mixture: Mixture) -> Sequence[float]:
        """For a family with a closed M-step: the statistics that this conjugate prior is worth."""
        raise InputError(
            f"The {self.family} family has a closed M-step, so its prior must be conjugate, and "
            "give its `pseudo_statistics`."
        )

    def kernels(self, mixture: Mixture) -> PriorKernels:
        """These serve any family whose parameters are single numbers."""
        distributions, factors = self.distributions(mixture), []
        for name, kind in mixture.family.parameters.items():
            distribution = distributions.get(name)
            if not (isinstance(distribution, Scalar) and isinstance(kind, distribution.kind)):
                raise InputError(
                    f"The {self.family} prior needs a distribution for {name} that suits a "
                    f"{type(kind).__name__} parameter, not {distribution}."
                )
            address = compile_kernel(distribution.at, independent.SCALAR_AT).address
            first, second = astuple(distribution)
            power = 1 / mixture.k if kind.shared else 1
            factors.append(independent.Factor(address, first, second, power))

        own = mixture.family.kernels(mixture.d)
        statistics: Sequence[float]
        if isinstance(own, Newton):
            add, statistics = independent.add_derivatives, ()
        else:
            add, statistics = independent.add_pseudo_statistics, self.pseudo_statistics(mixture)
            if len(statistics) != own.n_sums:
                raise InputError(f"The {self.family} prior needs {own.n_sums} pseudo-statistics.")
        settings = independent.Independent(pack_each(factors), np.array(statistics, float))
        return PriorKernels(independent.log_prior, add, pack(settings))

    def kernels_by_term(self, mixture: Mixture) -> list[PriorKernels]:
        return [self.for_part(part.family).kernels(part) for part in mixture.parts]

    def added_to(self, mixture: Mixture) -> Problem:
        """The posterior, as something for EM to maximise and the sampler to explore."""
        return mixture.problem._replace(
            priors=pack_each([kernels.compiled() for kernels in self.kernels_by_term(mixture)]),
            concentration=float(self.concentration) if mixture.held_weights is None else 0.0,
        )

    def describe(self, mixture: Mixture) -> list[str]:
        """The whole model, as formulas for people."""
        family, held = mixture.family, mixture.held_weights
        if held is None:
            lines = [f"weight ~ Dirichlet({self.concentration:g})"]
        else:
            lines = [f"weight held at {held.tolist()}"]
        factors = []
        for part, alone in zip(family.parts, mixture.parts, strict=True):
            kinds = part.renamed(part.family.parameters)
            symbols = {name: name if kind.shared else f"{name}ₖ" for name, kind in kinds.items()}
            for name, own in part.renamed(self.for_part(part.family).distributions(alone)).items():
                lines += own.describe(symbols[name])
            arguments = ", ".join([*part.family.roles, *symbols.values()])
            factors.append(f"{part.family.name.capitalize()}({arguments})")
        return [*lines, f"row ~ Σₖ weightₖ · {' · '.join(factors)}"]


def log_jacobian(mixture: Mixture, theta: Unconstrained) -> Array:
    """From θ to the parameters as users see them, up to a constant, with θ's leading axes."""
    total = np.zeros(theta.leading_shape)
    if mixture.held_weights is None:
        total += theta.log_weight.sum(axis=-1)
    for kind, _, units, span in mixture.product.declared.values():
        by_component = kind.log_jacobian(theta.components[..., span], units.d)
        total += by_component[..., 0] if kind.shared else by_component.sum(axis=-1)
    return total
