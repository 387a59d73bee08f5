"""On a first run, a second process compiles the sampler and the rivals, while the first does EM.

They meet only in the cache on disk. If the second is late or fails, the first compiles as usual.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from mixcheck.em import Family, family_named
from mixcheck.em.engine.native.cache import awaits_compiling
from mixcheck.em.engine.native.compiled import (
    IntegerVector,
    Matrix,
    compile_kernel,
    native_type,
)
from mixcheck.em.engine.native.threads import cores
from mixcheck.em.families.family import Part
from mixcheck.em.families.parameters import Units
from mixcheck.em.terms import Term
from mixcheck.models.samplers.fast import callbacks
from mixcheck.models.samplers.fast.target import Target, unwarp


@contextmanager
def compiling_ahead(family: Family) -> Iterator[None]:
    if cores() == 1 or not awaits_compiling(callbacks.density):
        yield
        return
    wider = {part.family.wider for part in family.parts if part.family.wider}
    command = [sys.executable, "-P", "-m", __name__, *wider]  # -P: nothing from the user's folder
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


def compile_family(family: Family) -> None:
    """Its kernels are the same for any complete rows."""
    term = Term.of(Part(family), columns=("x",), units=Units.identity(1), offset=0)
    term.compiled(term.encoding(np.ones((1, 1))), columns=slice(0, 1), first_sum=0)


if __name__ == "__main__":
    gc.disable()  # compiling makes millions of objects that live on
    compile_sampler()
    for name in sys.argv[1:]:
        compile_family(family_named(name))
