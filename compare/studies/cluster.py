"""Replicates on an existing dask.distributed cluster. Tasks and results travel as messages."""

import asyncio
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from itertools import islice
from typing import TYPE_CHECKING

from mixcheck.data import InputError
from mixcheck.data.progress import announce

if TYPE_CHECKING:
    from distributed import Client

CONNECT_SECONDS = 3
MOST_QUEUED = 2000  # a larger study is fed to the scheduler as its replicates finish


@contextmanager
def connect(address: str) -> Iterator["Client"]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            '--scheduler needs the dask extra. In a clone of mixcheck, run: pip install ".[dask]"'
        ) from None
    with ThreadPoolExecutor() as thread:  # in a notebook, this thread's event loop is taken
        answered = thread.submit(asyncio.run, _is_scheduler(address)).result()
    if not answered:
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Check that it is running, and that this is "
            "its own address, such as tcp://127.0.0.1:8786, and not its dashboard's."
        )
    with Client(address, set_as_default=False) as client:
        _check_versions(client)
        yield client


async def _is_scheduler(address: str) -> bool:
    """Ask first: given a malformed address, or another service's, a Client hangs."""
    from distributed import Security, rpc

    try:
        access = Security().get_connection_args("client")
        async with asyncio.timeout(CONNECT_SECONDS), rpc(address, connection_args=access) as other:
            return (await other.identity())["type"] == "Scheduler"
    except Exception:  # what another service sends back can fail in any way
        return False


def _check_versions(client: "Client") -> None:
    ours, theirs = version("mixcheck"), client.run(version, "mixcheck", on_error="return")
    if not theirs:
        announce("The cluster has no workers yet. Waiting for one…")
    for worker, found in theirs.items():
        if isinstance(found, ImportError | str) and found != ours:
            has = f"mixcheck {found}" if isinstance(found, str) else "no mixcheck"
            raise InputError(f"The worker at {worker} has {has}. Install mixcheck {ours} there.")


def on_cluster[R](client: "Client", work: Callable[..., R], tasks: Sequence[tuple]) -> Generator[R]:
    """The scheduler gives a dead worker's tasks to the others."""
    from distributed import KilledWorker, as_completed

    futures = (client.submit(work, *task, pure=False) for task in tasks)
    try:
        running = as_completed(list(islice(futures, MOST_QUEUED)), loop=client.loop)
        for future in running:
            yield future.result()
            future.release()
            running.update(list(islice(futures, 1)))
    except KilledWorker:
        raise InputError("One replicate killed several workers: give them more memory.") from None
    except CancelledError:
        raise InputError("The scheduler went away, or cancelled the study.") from None
    except (OSError, ImportError, RuntimeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"The cluster stopped the study ({cause}).") from None
