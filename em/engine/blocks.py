"""Rows as the kernels want them: by column, in blocks that fit the processor's cache."""

from collections.abc import Callable
from math import ceil, prod

import numpy as np

from mixcheck.data import Array
from mixcheck.em.engine.native.compiled import Cube, Matrix
from mixcheck.em.engine.native.memory import CACHE_LINE, WORD

BLOCK = 256  # rows
LANES = 16  # a vectorised loop takes this many rows at a time
BLOCKS_AT_ONCE = 128  # that NumPy handles, so that no temporary is large


def pieces(rows: int, size: int = BLOCKS_AT_ONCE * BLOCK) -> list[slice]:
    """Slices of `size` that cover so many rows."""
    return [slice(start, start + size) for start in range(0, rows, size)]


def _shape(rows: int) -> tuple[int, int]:
    """The number of blocks, and the rows in each."""
    n_blocks = ceil(rows / BLOCK)
    return n_blocks, LANES * ceil(rows / (n_blocks * LANES))


def _aligned(shape: tuple[int, ...]) -> Array:
    """`np.empty`, but from the start of a cache line, so that no vector load straddles two."""
    memory = np.empty(prod(shape) + CACHE_LINE // WORD)
    start = -memory.__array_interface__["data"][0] % CACHE_LINE // WORD
    return memory[start : start + prod(shape)].reshape(shape)


def to_blocks(values: Array, encode: Callable[[Array], Array]) -> Cube:
    """(blocks, encoded columns, rows of a block). Copies of the last row fill the last block."""
    n_blocks, width = _shape(len(values))
    if n_blocks == 1:  # a small fit would notice the rest
        padded = values.take(np.arange(width), axis=0, mode="clip")
        return np.ascontiguousarray(encode(padded), float)[None]
    *earlier, last = pieces(n_blocks, BLOCKS_AT_ONCE)

    def encoded(rows: Array) -> Cube:
        columns = encode(rows)
        return columns.reshape(len(columns), -1, width).swapaxes(0, 1)

    padded = values.take(np.arange(last.start * width, n_blocks * width), axis=0, mode="clip")
    tail = encoded(padded)
    blocks = _aligned((n_blocks, *tail.shape[1:]))
    blocks[last] = tail
    for piece in earlier:
        blocks[piece] = encoded(values[piece.start * width : piece.stop * width])
    return blocks


def counts_in_blocks(rows: int, counts: Array | None) -> Matrix:
    """(blocks, rows of a block). The copies that fill the last block count for nothing."""
    n_blocks, width = _shape(rows)
    padded = np.zeros(n_blocks * width)
    padded[:rows] = 1 if counts is None else counts
    return padded.reshape(n_blocks, width)
