"""Standard output and error that never stop a command."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any


class _Stream:
    """Goes quiet once its reader has gone, as `head` does after a few lines."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream or io.StringIO()  # None if it was closed from the start
        if isinstance(stream, io.TextIOWrapper):  # a name may have letters that the locale lacks
            stream.reconfigure(errors="backslashreplace")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._until_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._until_closed():
            self._stream.flush()

    @contextmanager
    def _until_closed(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


@contextmanager
def forgiving_streams() -> Iterator[None]:
    stdout: Any = _Stream(sys.stdout)
    stderr: Any = _Stream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
