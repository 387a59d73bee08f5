"""Arrays that cost nothing to make or to pass, since Numba doesn't count references to them."""

from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

WORD, CACHE_LINE = 8, 64  # bytes
TUPLE: Any = types.BaseTuple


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


def _scratch(_: Any, *lengths: Any) -> Any:
    """In compiled code, `scratch(rows)` or `scratch(n, rows)` is a quicker `np.empty`.

    It lies on the stack until the function ends. So it must not be returned, made in a loop, or
    larger than a block of rows.
    """
    shape_type = types.StarArgTuple.from_types([types.int64] * len(lengths))
    kind = types.Array(types.float64, len(shape_type), "C")

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        shape = cgutils.unpack_tuple(builder, *arguments)
        start = builder.alloca(ir.DoubleType(), size=reduce(builder.mul, shape))
        start.align = CACHE_LINE
        return array_at(context, builder, kind, start, shape)._getvalue()

    return kind(shape_type), generate


scratch: Any = intrinsic(_scratch)
