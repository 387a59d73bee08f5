"""Numba's cache on disk, made safe for functions that inline code from other files."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache

from mixcheck.data.progress import announce

ENGINE = Path(__file__).parents[1]
PACKAGE = ENGINE.parent.parent
SHARED_FOLDERS = (ENGINE, ENGINE.with_name("families"))  # from which any compiled code may import


def _subpackage(function: Callable[..., Any]) -> Path:
    """Such as models/samplers, for a function anywhere inside that."""
    folders = Path(function.__code__.co_filename).parents
    return next((folder for folder in folders if folder.parent.parent == PACKAGE), folders[0])


@cache
def _digest(folder: Path) -> str:
    """Of all the source that a function in this folder may have inlined, constants included."""
    paths = sorted({path for each in (*SHARED_FOLDERS, folder) for path in each.rglob("*.py")})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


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
        stamp = (self._impl.locator.get_source_stamp(), _digest(_subpackage(function)))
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


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # Numba found no folder that it can write to
        return _NoCache()
