"""A study's folder: whose it is, who may write to it now, and which replicates are finished."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mixcheck.compare.studies.replicate import Cell, Record
from mixcheck.compare.studies.spec import Spec
from mixcheck.data import InputError
from mixcheck.data.folders import DEFAULT_PARENT, RUN_FILES, read_json, to_json, write_file

IDENTITY, JOURNAL, LOCK = "study.json", "replicates.jsonl", ".mixcheck-study.lock"
SUMMARY = "summary.json"
TABLES = ("results", "summary", "verdicts", "timings")  # each is written as a CSV file
FILES = (IDENTITY, JOURNAL, SUMMARY, *(f"{name}.csv" for name in TABLES))


def identity(spec: Spec, made_by: str) -> dict[str, Any]:
    """What must be the same for two replicates to belong to one study. `made_by` is a version."""
    return {"format": 1, "mixcheck": made_by, "spec": spec.record}


def _identity_text(spec: Spec) -> str:
    return to_json(identity(spec, version("mixcheck")))


def default_folder(spec: Spec) -> Path:
    """The same spec finds its folder again, and any other spec gets another."""
    digest = hashlib.sha256(_identity_text(spec).encode()).hexdigest()[:8]
    stem = re.sub(r"\W+", "-", spec.name).strip("-")[:40]
    return DEFAULT_PARENT / f"{stem}-study-{digest}".lstrip("-")


def check_folder(folder: Path, spec: Spec) -> None:
    """Refuse a folder in which we would replace anything that isn't this study's."""
    taken = [name for name in (*FILES, *RUN_FILES) if os.path.lexists(folder / name)]
    if not taken:
        return
    try:
        theirs = read_json(folder / IDENTITY)
        made_by, recorded = theirs["mixcheck"], dict(theirs["spec"])
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} has a {taken[0]} that isn't a mixcheck study's. Choose another --out."
        ) from None
    if changed := [k for k in spec.record | recorded if spec.record.get(k) != recorded.get(k)]:
        raise InputError(
            f"{folder} holds a study with a different spec (changed: {', '.join(changed)}). "
            "Restore the spec to resume it, or choose another --out."
        )
    # Another version's replicates can be read, but ours mustn't be mixed in with them.
    if made_by != version("mixcheck") and unfinished(folder, spec):
        raise InputError(
            f"{folder} holds an unfinished study by mixcheck {made_by}, and this is "
            f"{version('mixcheck')}. Finish it with that version, or choose another --out."
        )


def maker_of(folder: Path) -> str:
    """The version of mixcheck that ran the replicates."""
    return str(read_json(folder / IDENTITY)["mixcheck"])


def unfinished(folder: Path, spec: Spec) -> list[tuple[Cell, int]]:
    """The spec's tasks that the journal lacks."""
    done = read_journal(folder)
    return [
        (cell, number) for cell, number in spec.tasks if (cell.truth, cell.n, number) not in done
    ]


@contextmanager
def claim(folder: Path, spec: Spec) -> Iterator[None]:
    """Make the folder this study's, and keep other commands out. A killed one holds no lock."""
    from filelock import FileLock, Timeout

    lock = FileLock(folder / LOCK, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with lock:
            check_folder(folder, spec)
            if not (folder / IDENTITY).exists():
                text = _identity_text(spec)
                write_file(folder / IDENTITY, lambda path: path.write_text(text, "utf-8"))
            yield
    except Timeout:
        raise InputError(
            f"Another command is running a study in {folder}. Wait for it, or choose another --out."
        ) from None
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"A file is in the way of {folder}. Choose another --out.") from None
    except OSError as error:
        raise InputError(f"Can't write to {folder}: {error.strerror or error}.") from None


def read_journal(folder: Path) -> dict[tuple[str, int, int], Record]:
    """The finished replicates. A line that a kill has torn is no record, so it is run again."""
    records = {}
    with suppress(FileNotFoundError), (folder / JOURNAL).open("rb") as journal:
        for line in journal:
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                records[record["truth"], record["n"], record["replicate"]] = record
    return records


def extend_journal(folder: Path, records: Iterable[Record]) -> None:
    """Write each record as soon as it arrives."""
    with (folder / JOURNAL).open("a+b") as journal:
        journal.seek(max(journal.tell() - 1, 0))
        if journal.read(1) not in (b"", b"\n"):  # end a torn line, or it would spoil the next
            journal.write(b"\n")
        for record in records:
            journal.write(json.dumps(record).encode() + b"\n")
            journal.flush()
