"""The two sets of kernels that a family can give. `engine.kernels` says what each must do."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine import newton
from mixcheck.em.engine.native.compiled import Packed, compile_kernel
from mixcheck.em.engine.native.packing import NOTHING, pack
from mixcheck.em.families.parameters import Parameter

type Kernel = Callable[..., Any]  # a plain function, in the part of Python that Numba compiles


class ClosedForm(NamedTuple):
    """For a family with sufficient statistics, and an M-step that follows from them.

    Parameters
    ----------
    log_density : (component, block, out) writes each row's log-density.
    accumulate : (component, block, gamma, sums) adds the rows' statistics, weighted by gamma.
    maximise : (expected, out) writes all the next components. NaN marks a collapse.
    score : (expected, out) writes the log-likelihood's gradient.
    n_sums : how many statistics one component has.
    settings : what the kernels need to know of the family's options, packed.
    may_overshoot : whether the M-step may go downhill, so that the loop must check it.
    """

    log_density: Kernel
    accumulate: Kernel
    maximise: Kernel
    score: Kernel
    n_sums: int
    settings: Packed = NOTHING
    may_overshoot: bool = False


class Newton(NamedTuple):
    """For a family with no closed M-step. Each of its parameters is one number a component.

    Parameters
    ----------
    log_density : (component, block, out) writes each row's log-density.
    add_derivatives : (component, block, gamma, gradient, hessian) adds those of the rows'
        log-densities, weighted by gamma. Only the Hessian's lower triangle is read.
    """

    log_density: Kernel
    add_derivatives: Kernel

    @property
    def may_overshoot(self) -> bool:
        return True

    def completed(self, parameters: Iterable[Parameter]) -> ClosedForm:
        """With the shared kernels that take a Newton step, in this process."""
        kinds = list(parameters)
        settings = newton.NewtonSettings(
            add_derivatives=compile_kernel(self.add_derivatives, newton.ADD_DERIVATIVES).address,
            shared=np.array([kind.shared for kind in kinds]),
            lowest=np.array([kind.limits.lowest for kind in kinds]),
            highest=np.array([kind.limits.highest for kind in kinds]),
        )
        return ClosedForm(
            self.log_density,
            newton.accumulate,
            newton.maximise,
            newton.score,
            newton.n_sums(len(kinds)),
            pack(settings),
        )


class Encoding(NamedTuple):
    """How some rows reach the engine."""

    encode: Callable[[Array], Array]  # from (rows, columns) to (encoded columns, rows)
    kernels: ClosedForm | Newton
    is_masked: bool = False  # whether the last encoded column says which rows to pass over
