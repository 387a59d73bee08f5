"""Charts, for parameters whose free numbers aren't the ones that the kernels read.

Most constraints make entries of θ equal, or 0. Under any other, θ holds both the free numbers and
the entries that follow from them. EM's M-step writes both. Anything else that moves θ, such as a
sampler, moves the free ones and then derives the rest.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mixcheck.em.engine.native.compiled import (
    Address,
    IntegerMatrix,
    Matrix,
    Packed,
    Submatrix,
    borrowing,
    caller,
    compile_kernel,
    signature,
)
from mixcheck.em.engine.native.packing import unpack
from mixcheck.em.engine.state import Unconstrained

# (a parameter's slice of the components, settings): write what follows; return the log Jacobian.
DERIVE = signature(Submatrix, Packed, returns=float)
# (the same, its gradient, whether to add the log Jacobian's): add the gradient by the free numbers.
PULL_BACK = signature(Submatrix, Packed, Submatrix, bool)
# (the same, a centre's, settings): restate the values in the centre's chart, where each has just
# one place; return the log Jacobian there.
LOCATE = signature(Submatrix, Submatrix, Packed, returns=float)
call_derive, call_pull_back, call_locate = caller(DERIVE), caller(PULL_BACK), caller(LOCATE)


class CompiledChart(NamedTuple):
    span: slice  # of a component
    derive: Address
    pull_back: Address
    locate: Address
    settings: Packed


class ChartKernels(NamedTuple):
    derive: Callable[..., Any]
    pull_back: Callable[..., Any]
    locate: Callable[..., Any]
    settings: Packed

    def compiled(self, span: slice) -> CompiledChart:
        derive = compile_kernel(self.derive, DERIVE).address
        pull_back = compile_kernel(self.pull_back, PULL_BACK).address
        locate = compile_kernel(self.locate, LOCATE).address
        return CompiledChart(span, derive, pull_back, locate, self.settings)


@borrowing
def derive(charts: IntegerMatrix, theta: Unconstrained) -> float:
    """In place, by a packed CompiledChart in each row. Returns their log Jacobian."""
    log_jacobian = 0.0
    for row in range(len(charts)):
        chart = unpack(CompiledChart, charts[row])
        log_jacobian += call_derive(chart.derive, theta.components[:, chart.span], chart.settings)
    return log_jacobian


@borrowing
def pull_back(
    charts: IntegerMatrix, theta: Unconstrained, gradient: Unconstrained, with_jacobian: bool
) -> None:
    """The chain rule back through `derive`, in place."""
    for row in range(len(charts)):
        chart = unpack(CompiledChart, charts[row])
        values, slopes = theta.components[:, chart.span], gradient.components[:, chart.span]
        call_pull_back(chart.pull_back, values, chart.settings, slopes, with_jacobian)


@borrowing
def locate(charts: IntegerMatrix, components: Matrix, centre: Matrix) -> float:
    """Restate components (K, P) in a centre's charts, in place. Returns their log Jacobian."""
    log_jacobian = 0.0
    for row in range(len(charts)):
        chart = unpack(CompiledChart, charts[row])
        values, origin = components[:, chart.span], centre[:, chart.span]
        log_jacobian += call_locate(chart.locate, values, origin, chart.settings)
    return log_jacobian
