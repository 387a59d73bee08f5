"""Run folders, whose files appear whole or not at all, and never in place of anyone else's."""

import json
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from mixcheck.data.errors import InputError

RESULT = "result.json"
RUN_FILES = (RESULT, "data.npz", "posterior.nc", "report.html")
DEFAULT_PARENT = Path("runs")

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


def is_run(folder: Path) -> bool:
    try:
        return "mixcheck" in read_json(folder / RESULT)["versions"]
    except (InputError, KeyError, TypeError):
        return False


def check_destination(folder: Path) -> None:
    """Refuse a folder in which saving would fail, or replace what no run wrote."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder. Choose another --out.")
    taken = [name for name in RUN_FILES if (folder / name).exists()]
    if taken and not is_run(folder):
        raise InputError(
            f"{folder} has a {taken[0]} that isn't a mixcheck run's. Choose another --out."
        )


@contextmanager
def _staged(beside: Path) -> Iterator[Path]:
    staging = beside / f".mixcheck-{uuid.uuid4().hex}"
    staging.mkdir(parents=True)
    try:
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def write_file(path: Path, write: Callable[[Path], Any]) -> None:
    """Create or replace one file, whole or not at all."""
    with _staged(path.parent) as staging:
        write(staging / path.name)
        (staging / path.name).replace(path)


def write_run(folder: str | Path | None, name: str, writers: Writers) -> Path:
    """Write a run's files into `folder`, or else into a new folder under runs/ called `name`."""
    target = None if folder is None else Path(folder)
    if target:
        check_destination(target)
    parent = DEFAULT_PARENT if target is None else target if target.exists() else target.parent
    with _staged(parent) as staging:
        for file, write in writers.items():
            write(staging / file)
        if target is None:
            target = _reserve(parent, name)
        if not target.exists():
            return staging.rename(target)
        _move_in(staging, target, list(writers))
        return target


def _reserve(parent: Path, name: str) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name).strip("-")[:60] or "run"
    for number in count(1):
        folder = parent / (stem if number == 1 else f"{stem}-{number}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


def _move_in(staging: Path, target: Path, files: list[str]) -> None:
    """Replace an earlier run. The result goes in last, and Ctrl-C waits for it."""

    def finish() -> None:
        for file in reversed(RUN_FILES):
            if file not in files:
                (target / file).unlink(missing_ok=True)
            elif (staging / file).exists():
                (staging / file).replace(target / file)

    try:
        finish()
    except KeyboardInterrupt:
        finish()
        raise
