"""A run for people: in the terminal, as figures, and as one HTML page.

The names here load on first use, so that the terminal never waits for matplotlib or ArviZ.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mixcheck.report.figures import *  # noqa: F403
    from mixcheck.report.pages.run import render as render


def __getattr__(name: str) -> Any:
    if name == "render":
        return import_module("mixcheck.report.pages.run").render
    if name == "__all__":
        return ["render", *import_module("mixcheck.report.figures").__all__]
    if name.startswith("plot_") and name in __getattr__("__all__"):
        return getattr(import_module("mixcheck.report.figures"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __getattr__("__all__")
