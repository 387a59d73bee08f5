"""Arrays that cost nothing to make or to pass, since Numba doesn't count references to them."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

WORD = 8  # bytes
TUPLE: Any = types.BaseTuple
BLOCK = 256  # the most rows that a kernel is given at once


def without_owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Machine code for the same value, with arrays whose references needn't be counted."""
    if isinstance(kind, TUPLE):
        fields = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return context.make_tuple(
            builder, kind, [without_owner(context, builder, *pair) for pair in fields]
        )
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    return value


def _lent(_: Any, kind: Any) -> Any:
    """In compiled code, `lent(argument)` is quicker to pass on. It must not be returned."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return without_owner(context, builder, kind, *arguments)

    return kind(kind), generate


lent: Any = intrinsic(_lent)


def array_at(context: Any, builder: Any, kind: Any, start: Any, shape: list[Any]) -> Any:
    """Machine code for a view of memory that something else owns."""
    strides = [context.get_constant(types.int64, WORD)]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(start, array.data.type)
    return populate_array(array, data, shape, strides, itemsize=WORD, meminfo=None)


def _scratch(_: Any, length: Any) -> Any:
    """In compiled code, `scratch(n)` is a quicker `np.empty(n)`, for n up to BLOCK.

    It lies on the stack, so it must not be returned.
    """
    kind = types.float64[::1]

    def generate(context: Any, builder: Any, _: Any, shape: Any) -> Any:
        start = cgutils.alloca_once(builder, ir.DoubleType(), size=BLOCK)
        start.align = 64  # a cache line
        return array_at(context, builder, kind, start, list(shape))._getvalue()

    return kind(types.int64), generate


scratch: Any = intrinsic(_scratch)
