"""Progress on standard error, shown only once a stage has proved slow."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

BAR_AFTER_SECONDS = 1.0
LINE_AFTER_SECONDS = 3.0  # logs and notebooks get one plain line instead of a bar
LONG_SECONDS = 90.0  # a stage with so long to go says so, as soon as its pace is known

_lock = threading.Lock()
_silent = ContextVar("silent", default=False)


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    return Progress(
        *Progress.get_default_columns(),  # the last of which is the time left
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


def announce(message: str) -> None:
    if not _silent.get():
        print(message, file=sys.stderr)


@contextmanager
def silence() -> Iterator[None]:
    """Show no progress for the stages that begin inside this block. Other threads go on."""
    before = _silent.set(True)
    try:
        yield
    finally:
        _silent.reset(before)


@contextmanager
def progress(stage: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Track a stage. Call what this yields with the number of units finished so far."""
    if _silent.get():
        yield lambda finished: None
        return
    shown: list[TaskID] = []
    began, finished_before, has_warned = 0.0, 0, False

    def show() -> None:
        with _lock:
            shown.append(_bars().add_task(stage, total=total))
            _bars().start()

    def update(finished: int) -> None:
        nonlocal began, finished_before, has_warned
        if not finished_before:  # the first units may have waited for the compiler
            began, finished_before = monotonic(), finished
        elapsed, timed = monotonic() - began, finished - finished_before
        if total and timed and elapsed > LINE_AFTER_SECONDS and not has_warned:
            left = elapsed * (total - finished) / timed
            if has_warned := left > LONG_SECONDS:
                print(f"{stage} will take about {left / 60:.0f} minutes more.", file=sys.stderr)
        with _lock:
            for task in shown:
                _bars().update(task, completed=finished)

    if sys.stderr.isatty():
        timer = threading.Timer(BAR_AFTER_SECONDS, show)
    else:
        timer = threading.Timer(LINE_AFTER_SECONDS, print, [f"{stage}…"], {"file": sys.stderr})
    timer.start()
    try:
        yield update
    finally:
        timer.cancel()
        timer.join()
        with _lock:
            if shown:
                _bars().remove_task(shown.pop())
                if not _bars().tasks:
                    _bars().stop()
