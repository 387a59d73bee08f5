"""Named tuples as arrays of 8-byte words, and back.

One compiled engine serves every family, so it can't know what a family's settings hold. It carries
them packed, and the family's kernels unpack them. A tuple reaches nutpie's callbacks the same way.
The fields lie in order, and an array is its shape and then its entries.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from mixcheck.em.engine.native.compiled import IntegerMatrix, Packed, native_type
from mixcheck.em.engine.native.memory import TUPLE, WORD, array_at

NOTHING: Packed = np.zeros(0, np.int64)


def pack(record: tuple) -> Packed:
    """A named tuple whose annotations are among the NATIVE_TYPES, or are such tuples."""
    return np.frombuffer(bytearray().join(_parts(record)), np.int64)


def pack_each(records: Sequence[tuple]) -> IntegerMatrix:
    """A row for each named tuple."""
    if len(records) == 1:
        return pack(records[0])[None]
    rows = [b"".join(_parts(record)) for record in records]
    longest = max(map(len, rows), default=0)
    padded = bytearray().join(row.ljust(longest, b"\0") for row in rows)
    return np.frombuffer(padded, np.int64).reshape(len(rows), longest // WORD)


def _parts(record: tuple) -> list[Any]:
    parts: list[Any] = []
    for value, kind in zip(record, native_type(type(record)).types, strict=True):
        if kind is types.int64 or kind is types.boolean:
            parts.append(struct.pack("q", value))
        elif kind is types.float64:
            parts.append(struct.pack("d", value))
        elif kind is types.slice2_type:
            parts.append(struct.pack("qq", value.start, value.stop))
        elif isinstance(value, tuple):
            parts += _parts(value)
        else:
            entries = np.ascontiguousarray(
                value, float if kind.dtype is types.float64 else np.int64
            )
            parts += [struct.pack("q" * kind.ndim, *value.shape), entries]
    return parts


class _Reader:
    """Writes the machine code that reads packed fields, one after another."""

    def __init__(self, context: Any, builder: Any, start: Any) -> None:
        self.context, self.builder, self.place = context, builder, start

    def read(self, kind: Any) -> Any:
        if isinstance(kind, TUPLE):
            return self.context.make_tuple(self.builder, kind, [self.read(each) for each in kind])
        if isinstance(kind, types.Array):
            return self._array(kind)
        if kind is types.slice2_type:
            span = self.context.make_helper(self.builder, kind)
            span.start, span.stop = self._word(), self._word()
            span.step = self.context.get_constant(types.int64, 1)
            return span._getvalue()
        if kind is types.float64:
            return self.builder.bitcast(self._word(), self.context.get_value_type(kind))
        return self.context.cast(self.builder, self._word(), types.int64, kind)

    def _word(self) -> Any:
        word = self.builder.load(self.place)
        self.place = cgutils.gep_inbounds(self.builder, self.place, 1)
        return word

    def _array(self, kind: Any) -> Any:
        shape = [self._word() for _ in range(kind.ndim)]
        array = array_at(self.context, self.builder, kind, self.place, shape)
        self.place = self.builder.gep(self.place, [array.nitems])
        return array._getvalue()


def _unpack(_: Any, record_class: Any, packed: Any) -> Any:
    """In compiled code, `unpack(Class, packed)` gives the tuple. Its arrays are views."""
    kind = native_type(record_class.instance_class)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        _class, words = arguments
        start = context.make_array(packed)(context, builder, words).data
        return _Reader(context, builder, start).read(kind)

    return kind(record_class, packed), generate


unpack: Any = intrinsic(_unpack)
