"""A target behind the two C functions that nutpie calls."""

from typing import Any, NamedTuple

import numpy as np
from numba import carray
from numba.core import types

from mixcheck.em.engine.native.compiled import (
    Address,
    Packed,
    Vector,
    caller,
    compile_kernel,
    signature,
)
from mixcheck.em.engine.native.packing import pack, unpack
from mixcheck.em.engine.native.vectormath import isfinite
from mixcheck.models.samplers.fast.target import Target, log_density

FINE, NOT_FINITE = 0, 3  # the second tells nutpie to reject a step and go on

doubles = types.CPointer(types.float64)
EVALUATE = types.int64(types.intp, doubles, doubles, doubles, types.voidptr)
RECORD = types.int64(types.intp, types.intp, doubles, doubles, types.voidptr)
DENSITY = signature(Packed, Vector, Vector, Vector, returns=float)
call_density = caller(DENSITY)


class UserData(NamedTuple):
    """What nutpie hands back to each callback."""

    density: Address  # so that the density compiles once, and not into each of them
    n_modes: int
    target: Packed


def user_data(target: Target) -> Packed:
    address = compile_kernel(density, DENSITY).address
    return pack(UserData(address, len(target.roots), pack(target)))


def density(target: Packed, z: Vector, gradient: Vector, chance: Vector) -> float:
    return log_density(unpack(Target, target), z, gradient, chance)


def evaluate(size: int, z: Any, gradient: Any, out: Any, pointer: Any) -> int:
    """Write the log-density at z, and its gradient."""
    data = unpack(UserData, carray(pointer, 1, np.int64))
    point, slopes, chance = carray(z, size), carray(gradient, size), np.empty(data.n_modes)
    out[0] = total = call_density(data.density, data.target, point, slopes, chance)
    for slope in slopes:
        total += slope
    return FINE if isfinite(total) else NOT_FINITE


def record(size: int, recorded: int, z: Any, out: Any, pointer: Any) -> int:
    """Write what is kept of a draw: z, and then each mode's chance of having made it."""
    data = unpack(UserData, carray(pointer, 1, np.int64))
    for i in range(size):
        out[i] = z[i]
    chance = carray(out, recorded)[size:]
    if data.n_modes == 1:
        chance[0] = 1.0
    else:
        call_density(data.density, data.target, carray(z, size), np.empty(size), chance)
    return FINE
