"""Run folders, whose files appear whole or not at all, and never in place of anyone else's."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.data.errors import InputError
from mixcheck.data.interrupts import interrupts_deferred

RESULT, DATA, POSTERIOR, REPORT = "result.json", "data.npz", "posterior.nc", "report.html"
RUN_FILES = (RESULT, DATA, POSTERIOR, REPORT)
OUR_TITLE = " · mixcheck</title>".encode()
DEFAULT_PARENT = Path("runs")
STAGING, LOCK = "mixcheck-unfinished", "mixcheck-unfinished.lock"  # in plain sight, after a kill

type Writers = Mapping[str, Callable[[Path], Any]]


def plain(value: Any) -> Any:
    """The value in JSON's own types, with None for numbers that JSON lacks."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def to_json(record: Mapping[str, Any]) -> str:
    return json.dumps(plain(record), indent=1) + "\n"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} isn't valid JSON: {error}.") from None


def run_record(folder: Path) -> dict[str, Any] | None:
    """What the folder's result.json holds, if a run wrote it."""
    with suppress(InputError, KeyError, TypeError):
        if "mixcheck" in (record := read_json(folder / RESULT))["versions"]:
            return record
    return None


def read_own(folder: Path, record: Mapping[str, Any], name: str) -> bytes:
    """One of a run's files, as it was saved. Release 0.1.0 recorded no digests to check."""
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {folder / name}: {error.strerror}.") from None
    if "files" in record and record["files"].get(name) != hashlib.sha256(content).hexdigest():
        raise InputError(
            f"{folder / name} doesn't belong to the {RESULT} beside it: it is damaged, or from "
            "another run. Restore it, or make the run again in a new folder."
        )
    return content


def _own_files(folder: Path) -> list[str]:
    """The files that the run in this folder wrote, and that nobody has changed since."""
    if (record := run_record(folder)) is None:
        return []
    present = [name for name in (DATA, POSTERIOR, REPORT) if (folder / name).is_file()]
    if "files" in record:
        return [RESULT, *(n for n in present if record["files"].get(n) == _digest(folder / n))]
    page = (folder / REPORT).read_bytes() if REPORT in present else b""  # 0.1.0 listed no files
    written = {DATA: True, POSTERIOR: "verdict" in record, REPORT: OUR_TITLE in page}
    return [RESULT, *(name for name in present if written[name])]


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_destination(folder: Path, names: Collection[str]) -> None:
    """Refuse a folder in which saving these files would fail, or replace what no run wrote."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Choose another --out.")
    if folder.exists():
        with _staged(folder):  # so as not to see another run half moved in
            _replaceable(folder, names)


def _replaceable(folder: Path, names: Collection[str]) -> list[str]:
    """The earlier run's files, if no one else's is in the way of `names`."""
    own = _own_files(folder)
    for name in names if own else RUN_FILES:
        if name not in own and os.path.lexists(folder / name):
            raise InputError(
                f"{folder} has a {name} that isn't as a mixcheck run wrote it. "
                "Move it, or save the run with another --out."
            )
    return own


@contextmanager
def _staged(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, for one writer at a time."""
    from filelock import FileLock

    staging = folder / STAGING
    with FileLock(folder / LOCK):
        try:
            shutil.rmtree(staging, ignore_errors=True)  # what a killed writer left
            staging.mkdir()
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            with suppress(OSError):  # Windows removes it on release instead
                (folder / LOCK).unlink()


def write_file(path: Path, write: Callable[[Path], Any]) -> None:
    """Create or replace one file, whole or not at all."""
    with _staged(path.parent) as staging:
        write(staging / path.name)
        (staging / path.name).replace(path)


def write_run(folder: str | Path | None, name: str, writers: Writers) -> Path:
    """Write a run's files into `folder`, or else into a new folder under runs/ called `name`."""
    if folder is None:
        with _staged(DEFAULT_PARENT) as staging:
            _write(staging, writers, kept={})
            return staging.rename(_unused(name))
    target = Path(folder)
    check_destination(target, ())
    is_new = not target.exists()
    try:
        with _staged(target) as staging:
            _write(staging, writers, kept={})
            _move_in(staging, target, stale=_replaceable(target, writers))
    except BaseException:
        if is_new:
            with suppress(OSError):
                target.rmdir()
        raise
    return target


def add_to_run(folder: Path, make_writers: Callable[[], Writers]) -> list[Path]:
    """Give a saved run more files. They are made while no other run can take its place."""
    with _staged(folder) as staging:
        writers = make_writers()
        own = _replaceable(folder, writers)
        kept = {name: _digest(folder / name) for name in own if name != RESULT}
        _write(staging, {RESULT: partial(shutil.copy, folder / RESULT), **writers}, kept)
        _move_in(staging, folder, stale=[name for name in writers if name in own])
    return [folder / name for name in writers]


def _write(staging: Path, writers: Writers, kept: Mapping[str, str]) -> None:
    """Write the files, and list their digests in the result, with those of the `kept` ones."""
    for name, write in writers.items():
        write(staging / name)
    files = {**kept, **{name: _digest(staging / name) for name in writers if name != RESULT}}
    record = read_json(staging / RESULT) | {"files": files}
    (staging / RESULT).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def _unused(name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "run"
    folders = (DEFAULT_PARENT / (stem if n == 1 else f"{stem}-{n}") for n in count(1))
    return next(folder for folder in folders if not os.path.lexists(folder))


def _move_in(staging: Path, target: Path, stale: list[str]) -> None:
    """At each step, the result in place lists every file beside it. Ctrl-C waits for the end."""
    with interrupts_deferred():
        for name in set(stale) - {RESULT}:
            (target / name).unlink()
        (staging / RESULT).replace(target / RESULT)
        for path in list(staging.iterdir()):
            path.replace(target / path.name)
