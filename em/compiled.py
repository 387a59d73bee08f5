"""How mixcheck uses Numba.

The E-step, the loop and the sampler reach a family's kernels by address. So they compile once for
all families and all shapes of data, and Numba can keep them on disk.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, sigutils, types
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.ccallback import CFunc
from numba.extending import intrinsic

from mixcheck.data.interrupts import interrupts_deferred
from mixcheck.data.progress import announce

vector = types.float64[::1]
matrix = types.float64[:, ::1]

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}
# Each caller gets its own copy of a function, rounded its own way. Unless the copies are inlined,
# calls go to whichever was loaded first, and the last bit depends on what the process did before.
_njit: Any = partial(numba.njit, no_cfunc_wrapper=True, forceinline=True, **OPTIONS)


@cache
def _compiled_source(folder: Path) -> str:
    """A digest of all the compiled code that a function in this folder may have inlined."""
    paths = sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")})
    sources = [source for path in paths if b"em.compiled" in (source := path.read_bytes())]
    return hashlib.sha256(b"".join(sources)).hexdigest()


@cache
def _announce_compiling(why: str) -> None:
    announce(f"Compiling for this machine, {why}…")


class _CacheFile(IndexDataCacheFile):
    """Numba writes the index before the code, and reuses file names. So if writing fails, the
    index points to older code. Here the code carries a label that says what it was made from.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, {"made_from": (self._version, self._source_stamp, key), "code": data})

    def load(self, key: Any) -> Any:
        stored, wanted = super().load(key), (self._version, self._source_stamp, key)
        is_fresh = isinstance(stored, dict) and stored["made_from"] == wanted
        return stored["code"] if is_fresh else None


class _Cache(FunctionCache):
    """Numba's cache, but stale when any compiled file changes, and rebuilt when damaged."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        folder = Path(function.__code__.co_filename).parent
        stamp = (self._impl.locator.get_source_stamp(), _compiled_source(folder))
        self._cache_file = _CacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            loaded = super().load_overload(sig, target_context)
        except (pickle.UnpicklingError, EOFError, ValueError, RuntimeError, OSError):
            with suppress(OSError):
                self.flush()
            loaded = None
        if loaded is None:
            _announce_compiling("on first use only")
        return loaded

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # on a full disk, the next run compiles again
            super().save_overload(sig, data)


class _NoCache(NullCache):
    def load_overload(self, sig: Any, target_context: Any) -> None:
        _announce_compiling("as no cache folder is writable (set NUMBA_CACHE_DIR to one)")


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # Numba found no folder that it can write to
        return _NoCache()


def jit[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, release the GIL, and keep the result on disk."""
    compiled = _njit(nogil=True)(function)
    compiled._cache = _cache_for(function)
    # LLVM calls back into Python, and an exception raised there is printed and forgotten.
    compiled.compile = interrupts_deferred()(compiled.compile)
    return compiled


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls."""
    return _njit(no_cpython_wrapper=True)(function)


class Kernel:
    """A function that compiles when its address is first asked for."""

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        self._function = function
        self._signature = sigutils.normalize_signature(signature)

    @cached_property
    def compiled(self) -> Any:
        compiled: Any = CFunc(self._function, self._signature, {}, dict(OPTIONS))
        compiled._cache = _cache_for(self._function)
        with interrupts_deferred():
            compiled.compile()
        return compiled

    @property
    def address(self) -> int:
        return self.compiled.address


def kernel(signature: Any) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, signature)


def caller(signature: Any) -> Any:
    """Make `call(address, arguments)`, with which compiled code calls a kernel."""
    typed = signature.return_type(types.intp, types.Tuple(signature.args))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        arguments = cgutils.unpack_tuple(builder, values[1])
        returned = context.get_value_type(signature.return_type)
        pointer = ir.FunctionType(returned, [a.type for a in arguments]).as_pointer()
        return builder.call(builder.inttoptr(values[0], pointer), arguments)

    @intrinsic
    def call(_: Any, address: Any, arguments: Any) -> Any:
        return typed, generate

    return call


def _pointer_to(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.intp), generate


pointer_to: Any = intrinsic(_pointer_to)
