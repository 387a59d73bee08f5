"""On a first run, a second process compiles the sampler while the first compiles EM.

They meet only in the cache on disk. If the second is late or fails, the first compiles as usual.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mixcheck.em.engine.native.cache import awaits_compiling
from mixcheck.em.engine.native.compiled import (
    IntegerVector,
    Matrix,
    compile_kernel,
    native_type,
)
from mixcheck.em.engine.native.threads import cores
from mixcheck.models.samplers.fast import callbacks
from mixcheck.models.samplers.fast.target import Target, unwarp


@contextmanager
def compiling_ahead() -> Iterator[None]:
    if cores() == 1 or not awaits_compiling(callbacks.density):
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]  # -P: import nothing from the user's folder
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as second:
        try:
            yield
        finally:
            second.terminate()


def compile_sampler() -> None:
    compile_kernel(callbacks.density, callbacks.DENSITY)
    compile_kernel(callbacks.evaluate, callbacks.EVALUATE)
    compile_kernel(callbacks.record, callbacks.RECORD)
    arguments = tuple(map(native_type, (Target, IntegerVector, Matrix)))
    unwarp.compile(arguments)  # type: ignore[attr-defined]


if __name__ == "__main__":
    compile_sampler()
