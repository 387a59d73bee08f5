"""Where a command's run goes: into its folder, and onto the terminal."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mixcheck.cli.options import Running


def check_out(out: Path | None, *, posterior: bool, report: bool) -> None:
    """Refuse an --out that can't take a run's files, before any work is done."""
    from mixcheck.data.folders import DATA, POSTERIOR, REPORT, RESULT, check_destination

    is_written = {RESULT: True, DATA: True, POSTERIOR: posterior, REPORT: report}
    if out:
        check_destination(out, [name for name in is_written if is_written[name]])


def deliver(run: Any, show: Callable[[Any], None], running: Running, **saving: bool) -> Path:
    """Save the run first, so that nothing in showing it can lose it."""
    from mixcheck.data.folders import REPORT, RESULT
    from mixcheck.report.terminal import say

    try:
        folder = run.save(running.out, **saving)
    finally:
        if not running.as_json:
            show(run)
    if running.as_json:
        sys.stdout.write((folder / RESULT).read_text(encoding="utf-8"))
    report = f" Open {folder / REPORT}" if saving.get("report") else ""
    say(f"Saved in {folder}.{report}", stderr=running.as_json)
    return folder
