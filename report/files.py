"""The report as a file of a run's folder."""

from functools import partial
from pathlib import Path

from mixcheck.data.folders import REPORT, Writers
from mixcheck.report.runs import Run, Studied


def report_files(run: Run | Studied) -> Writers:
    """It is rendered now, so that the folder is locked and half-written only for a moment."""
    from mixcheck.report.pages.run import render  # slow to import

    return {REPORT: partial(Path.write_text, data=render(run), encoding="utf-8")}
