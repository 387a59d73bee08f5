"""The two sets of kernels that a family can give. `engine.kernels` says what each must do."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from mixcheck.em.engine import newton
from mixcheck.em.engine.native.compiled import Packed, compile_kernel
from mixcheck.em.engine.native.packing import NOTHING, pack
from mixcheck.em.families.parameters import Parameter

type Kernel = Callable[..., Any]  # a plain function, in the part of Python that Numba compiles


class ClosedForm(NamedTuple):
    """For a family with sufficient statistics, and an M-step that follows from them."""

    log_density: Kernel
    accumulate: Kernel
    maximise: Kernel
    score: Kernel
    n_sums: int  # the statistics of one component
    settings: Packed = NOTHING  # what the kernels need to know of the family's options


class Newton(NamedTuple):
    """For a family with no closed M-step. Each of its parameters is one number a component."""

    log_density: Kernel
    add_derivatives: Kernel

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
