"""Two guesses at where EM is heading. The loop keeps a guess only if it climbs.

SQUAREM is good at leaving a saddle or following a ridge, and Anderson's method at closing in.
Both read `memory`: memory[0] holds the latest tables, oldest first, and memory[1] their EM steps.
"""

import math

import numpy as np

from mixcheck.data import Array
from mixcheck.em.compiled import jit

REMEMBERED = 6  # steps


@jit
def is_finite(table: Array) -> bool:
    total = 0.0
    for value in table.flat:
        total += value
    return math.isfinite(total)


@jit
def remember(memory: Array, table: Array, following: Array) -> None:
    for i in range(memory.shape[2] if is_finite(following) else 0):
        for age in range(REMEMBERED - 1):
            memory[0, age, i], memory[1, age, i] = memory[0, age + 1, i], memory[1, age + 1, i]
        memory[0, -1, i], memory[1, -1, i] = table.flat[i], following.flat[i] - table.flat[i]


@jit
def squarem(previous: Array, memory: Array, reach: float) -> tuple[Array, float]:
    """Leap along the parabola through the last three tables (Varadhan and Roland, 2008)."""
    start, speed, bend = previous.reshape(-1), 0.0, 0.0
    for i in range(len(start)):
        first = memory[0, -1, i] - start[i]
        speed += first**2
        bend += (memory[1, -1, i] - first) ** 2
    length = max(1.0, min(math.sqrt(speed / (bend + 1e-300)), reach))
    leap = np.empty(len(start))
    for i in range(len(start)):
        first = memory[0, -1, i] - start[i]
        leap[i] = start[i] + 2 * length * first + length**2 * (memory[1, -1, i] - first)
    return leap.reshape(previous.shape), length


@jit
def anderson(table: Array, memory: Array) -> Array:
    """Blend the remembered tables so that their steps cancel (least squares, by Gram–Schmidt)."""
    size = table.size
    blend = np.empty((REMEMBERED, 2, size))  # differences, newest first; then the last table
    for age in range(REMEMBERED):
        last = age == REMEMBERED - 1
        whole = left = 0.0
        for i in range(size):
            for part in range(2):
                older = 0.0 if last else memory[part, -2 - age, i]
                blend[age, part, i] = memory[part, -1, i] - older
            whole += blend[age, 1, i] ** 2
        for earlier in range(age):
            overlap = 0.0
            for i in range(size):
                overlap += blend[age, 1, i] * blend[earlier, 1, i]
            for i in range(size):
                for part in range(2):
                    blend[age, part, i] -= overlap * blend[earlier, part, i]
        for i in range(size):
            left += blend[age, 1, i] ** 2
        is_new = left > 1e-10 * whole and not math.isnan(whole)
        for i in range(0 if last else size):
            for part in range(2):
                blend[age, part, i] = blend[age, part, i] / math.sqrt(left) if is_new else 0.0
    leap = np.empty(size)
    for i in range(size):
        leap[i] = blend[-1, 0, i] + blend[-1, 1, i]
    return leap.reshape(table.shape)
