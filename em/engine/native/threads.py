"""Threads for compiled work. Results come back in order, so no sum depends on their number."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache

from numba import config

_this_thread = threading.local()


def cores() -> int:
    """The threads that this thread may use: NUMBA_NUM_THREADS, which defaults to every core."""
    return 1 if getattr(_this_thread, "alone", False) else config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@contextmanager
def one_core() -> Iterator[None]:
    """Keep the work inside this block on the calling thread."""
    before, _this_thread.alone = cores() == 1, True
    try:
        yield
    finally:
        _this_thread.alone = before


@cache
def _pool(process: int) -> ThreadPoolExecutor:  # one a process: threads don't survive a fork
    return ThreadPoolExecutor(cores(), initializer=setattr, initargs=(_this_thread, "alone", True))


def spread[T, R](work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """`map`, on all the cores. The work sees the caller's context, such as its `silence`."""
    if cores() == 1:
        return map(work, items)
    context = copy_context()
    return _pool(os.getpid()).map(lambda item: context.copy().run(work, item), items)
