"""Clocks and memory gauges, for calls and for whole processes."""

import ctypes
import gc
import math
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from mixcheck.em.engine.native.threads import cores

MIXCHECK = Path(sys.executable).with_name("mixcheck")
CORES = cores()
REPEATS, PATIENCE = 5, 4.0  # repeats stop early once they have taken this many seconds

# A child's peak memory starts from its parent's, so a small process stands between them.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:])
print(f"\\n{time.perf_counter() - began}", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Measured[T](NamedTuple):
    value: T
    seconds: float
    peak: float = math.nan  # bytes


def best_of[T](work: Callable[[], T], repeats: int = REPEATS) -> Measured[T]:
    """The quickest of a few calls. Slow work is called once."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < PATIENCE:
        began = perf_counter()
        value = work()
        times.append(perf_counter() - began)
    return Measured(value, min(times))


def with_peak[T](work: Callable[[], T]) -> Measured[T]:
    """One call, and the most resident memory that it added. Only Linux with glibc can tell."""
    if platform.libc_ver()[0] != "glibc":
        return best_of(work, 1)
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # freed pages would be reused without being counted
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _high_water_mark()
    return best_of(work, 1)._replace(peak=_high_water_mark() - before)


def _high_water_mark() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def run_process(*command: object, **environment: str) -> Measured[str]:
    """A command's standard output, with the time and peak memory of its whole process."""
    words = [str(word) for word in command]
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *words],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{done.stderr}")
    output, _, cost = done.stdout.rstrip().rpartition("\n")
    seconds, peak = cost.split()
    return Measured(output, float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024))
