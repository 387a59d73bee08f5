"""Markdown tables that print a line at a time, and the machine that filled them."""

import math
import os
import platform
from importlib.metadata import version
from pathlib import Path

from benchmarks.timing.measuring import CORES

PACKAGES = ("mixcheck", "numpy", "numba", "scikit-learn", "pymc", "pytensor", "nutpie", "arviz")


def print_header(*titles: str) -> None:
    print_cells(*titles)
    print_cells(*["---"] * len(titles))


def print_cells(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def figure(number: float) -> str:
    """Three digits, and never an exponent for a large number."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1e3)} ms"


def megabytes(size: float) -> str:
    return "not measured" if math.isnan(size) else f"{size / 1e6:,.0f} MB"


def print_machine() -> None:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    print(f"\n{_processor()}, {CORES} cores, {memory / 1e9:.0f} GB, {platform.system()}.")
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    print(f"Python {platform.python_version()}, {packages}.")


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())
