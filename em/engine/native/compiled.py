"""How mixcheck uses Numba.

A *kernel* is a function that a family or a prior supplies. The engine reaches kernels by address,
so it compiles once for all families and all shapes of data, and Numba can keep it on disk.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from llvmlite import ir
from numba import njit, typeof
from numba.core import cgutils, types
from numba.core.ccallback import CFunc
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic
from numpy.random import Generator
from numpy.typing import NDArray

from mixcheck.data.interrupts import interrupts_deferred
from mixcheck.em.engine.native.cache import cache_for
from mixcheck.em.engine.native.inlining import InlinedOnly
from mixcheck.em.engine.native.memory import without_owner

type Vector = NDArray[np.float64]
type Matrix = NDArray[np.float64]
type Cube = NDArray[np.float64]
type Submatrix = NDArray[np.float64]  # some columns of a matrix
type IntegerVector = NDArray[np.int64]
type IntegerMatrix = NDArray[np.int64]
type Packed = NDArray[np.int64]  # a named tuple as one array: see `packing`
type Address = int  # of a compiled kernel; it means nothing in another process

NATIVE_TYPES: dict[Any, Any] = {
    Vector: types.float64[::1],
    Matrix: types.float64[:, ::1],
    Cube: types.float64[:, :, ::1],
    Submatrix: types.float64[:, :],
    IntegerVector: types.int64[::1],
    IntegerMatrix: types.int64[:, ::1],
    Packed: types.int64[::1],
    Address: types.int64,
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    slice: types.slice2_type,
    Generator: types.NumPyRandomGeneratorType("NumPyRandomGeneratorType"),
    None: types.void,
}

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}


@cache  # since Numba refers to the result only weakly
def _for_callers(function: Callable[..., Any], counts_references: bool, is_inlined: bool) -> Any:
    no_wrappers = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    options = {"pipeline_class": InlinedOnly, "_nrt": counts_references, **no_wrappers, **OPTIONS}
    return njit(**options, forceinline=is_inlined)(function)


class _Dispatcher(CPUDispatcher):
    """Python calls the compiled function. Compiled code gets a copy of its own."""

    counts_references, is_inlined = True, False

    @property
    def _numba_type_(self) -> Any:
        return typeof(_for_callers(self.py_func, self.counts_references, self.is_inlined))


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk."""
    options = {"nopython": True, "nogil": True, "no_cfunc_wrapper": True, **OPTIONS}
    compiled: Any = _Dispatcher(function, targetoptions=options)
    compiled._cache = cache_for(function)
    # LLVM calls back into Python, and an exception raised there is printed and forgotten.
    compiled.compile = interrupts_deferred()(compiled.compile)
    return compiled


def borrowing[F: Callable[..., Any]](function: F) -> F:
    """`jit`, for a function that makes no array and returns none, and so needn't count references.

    On a small problem, counting them would take half of the time.
    """
    compiled: Any = jit(function)
    compiled.counts_references = False
    return compiled


def jit_inlined[F: Callable[..., Any]](function: F) -> F:
    """`jit`, for a step that a tiny problem takes so often that its call counts."""
    compiled: Any = jit(function)
    compiled.is_inlined = True
    return compiled


def helper[F: Callable[..., Any]](function: F) -> F:
    """For a function that only compiled code calls."""
    return _for_callers(function, counts_references=True, is_inlined=False)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """`helper`, for one that makes no array, and whose call would be much of its cost.

    A call copies all its arguments, and keeps a loop over rows from vectorising.
    """
    return _for_callers(function, counts_references=False, is_inlined=True)


def either[F: Callable[..., Any]](function: F) -> F:
    """For a function that runs as plain Python, unless compiled code calls it and takes it in."""
    compiled = _for_callers(function, counts_references=True, is_inlined=True)
    function._numba_type_ = typeof(compiled)  # type: ignore[attr-defined]
    return function


@cache
def native_type(annotation: Any) -> Any:
    """Numba's type for one of the NATIVE_TYPES, or for a named tuple of them."""
    if annotation in NATIVE_TYPES:
        return NATIVE_TYPES[annotation]
    fields = [native_type(hint) for hint in get_type_hints(annotation).values()]
    return types.BaseTuple.from_types(fields, annotation)


def signature(*arguments: Any, returns: Any = None) -> Any:
    """Of a kernel, from the annotations of its arguments and its result."""
    return native_type(returns)(*map(native_type, arguments))


def is_built_in(definition: Any) -> bool:
    """Whether a function or a class is mixcheck's own, and not a user's."""
    return definition.__module__.startswith("mixcheck.")


_kernels: dict[Callable[..., Any], CFunc] = {}  # by function alone, as a signature is slow to hash


def compile_kernel(function: Callable[..., Any], native_signature: Any) -> Any:
    """A plain function as a C function, whose `address` stays valid while the process runs."""
    if function in _kernels:
        return _kernels[function]
    compiled: Any = CFunc(
        function, (native_signature.args, native_signature.return_type), {}, dict(OPTIONS)
    )
    # A user's kernel may use code from anywhere, so there is no telling when it has gone stale.
    if is_built_in(function):
        compiled._cache = cache_for(function)
    with interrupts_deferred():
        compiled.compile()
    return _kernels.setdefault(function, compiled)


def caller(native_signature: Any) -> Any:
    """Make `call(address, *arguments)`, with which compiled code calls a kernel."""
    arguments_type = types.StarArgTuple.from_types(native_signature.args)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, packed_arguments = values
        if not isinstance(native_signature.return_type, types.BaseTuple):  # which might hold them
            packed_arguments = without_owner(context, builder, arguments_type, packed_arguments)
        arguments = cgutils.unpack_tuple(builder, packed_arguments)
        result = context.get_value_type(native_signature.return_type)
        pointer = ir.FunctionType(result, [argument.type for argument in arguments]).as_pointer()
        return builder.call(builder.inttoptr(address, pointer), arguments)

    def call(_: Any, address: Any, *arguments: Any) -> Any:
        return native_signature.return_type(types.int64, arguments_type), generate

    return intrinsic(call)
