"""Where a study's replicates run: joblib's processes on this machine, or a Dask cluster.

Threads won't do, because over half of a small replicate holds the GIL. joblib's processes, unlike
the standard library's, don't run the caller's script again, so it needs no `__main__` guard.
"""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Protocol

from mixcheck.data import InputError
from mixcheck.data.progress import announce, progress, silence
from mixcheck.data.validation import whole_number
from mixcheck.em.engine.native.threads import cores, one_core

SLOW_START_SECONDS = 20
LINE_EVERY_SECONDS = 15
WATCH_EVERY_SECONDS = 0.5  # how soon a worker notices that its study was killed
WORKERS_A_CORE, WORKERS_ALWAYS_ALLOWED = 2, 8


class Pool(Protocol):
    def __call__[R](self, work: Callable[..., R], tasks: Sequence[tuple]) -> Generator[R]:
        """Yield work(*task) for each task, as each finishes."""


@contextmanager
def open_pool(workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    """By default, a process for each core."""
    if scheduler is None:
        yield partial(_on_this_machine, _check_workers(workers))
    elif workers is not None:
        raise InputError("Give --workers or --scheduler, not both: a cluster has its own workers.")
    else:
        from mixcheck.compare.studies.cluster import connect, on_cluster

        with connect(scheduler) as client:
            yield partial(on_cluster, client)


def run_all[R](pool: Pool, work: Callable[..., R], tasks: Sequence[tuple]) -> Generator[R]:
    """Yield work(*task) for each task, in any order, and show the progress."""
    with closing(pool(partial(_alone, work), tasks)) as results:
        with _slow_start_explained():  # apart, or compiling would inflate the time left
            first = list(islice(results, 1))
        last_line = time.monotonic()
        with progress(f"Running {len(tasks):,} replicates", len(tasks)) as update:
            for finished, result in enumerate(chain(first, results), 1):
                yield result
                update(finished)
                # Logs and notebooks have no bar.
                if time.monotonic() - last_line > LINE_EVERY_SECONDS and not sys.stderr.isatty():
                    announce(f"{finished:,} of {len(tasks):,} finished")
                    last_line = time.monotonic()


@contextmanager
def _slow_start_explained() -> Iterator[None]:
    slow = "No replicate has finished yet. On first use, workers compile for about a minute…"
    waiting = threading.Timer(SLOW_START_SECONDS, copy_context().run, [announce, slow])
    waiting.daemon = True
    waiting.start()
    try:
        with progress("Starting the workers"):
            yield
    finally:
        waiting.cancel()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (a library must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _alone[R](work: Callable[..., R], *task: Any) -> R:
    """On one core wherever it runs, so that no sum depends on the number of workers."""
    with one_core(), _blas().limit(limits=1), silence():
        return work(*task)


def _check_workers(workers: int | None) -> int:
    from joblib import cpu_count

    if workers is None:
        return min(cores(), cpu_count())
    most = max(WORKERS_ALWAYS_ALLOWED, WORKERS_A_CORE * cpu_count())
    if whole_number("workers", workers, 1) > most:
        raise InputError(f"{workers:,} workers are past this machine's limit of {most}.")
    return workers


def _on_this_machine[R](
    workers: int, work: Callable[..., R], tasks: Sequence[tuple]
) -> Generator[R]:
    from joblib import Parallel, delayed

    if min(workers, len(tasks)) <= 1:
        yield from (work(*task) for task in tasks)
        return
    parallel = Parallel(
        min(workers, len(tasks)),
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,  # a batch would hold finished replicates back from the disk
        max_nbytes=None,
        initializer=_end_with,
        initargs=(os.getpid(),),
    )
    with _ctrl_c_ignored():
        results = parallel(delayed(work)(*task) for task in tasks)
    try:
        for result in results:  # noqa: UP028  (`yield from` would close it, with a warning)
            yield result
    except BrokenExecutor:
        raise InputError(
            "A worker died, perhaps for want of memory: try fewer --workers."
        ) from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # that the other tasks were cancelled
            results.close()


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """Processes that start in this block inherit it, and leave Ctrl-C for us to answer."""
    with ExitStack() as stack:
        with suppress(ValueError):  # only the main thread may set a handler
            before = signal.signal(signal.SIGINT, signal.SIG_IGN)
            stack.callback(signal.signal, signal.SIGINT, before)
        yield


def _end_with(parent: int) -> None:
    """In a worker: don't outlive a study that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_EVERY_SECONDS)
        os._exit(1)

    if os.name == "posix":  # elsewhere an orphan keeps its parent's id, and ends when idle
        threading.Thread(target=watch, daemon=True).start()
