"""Open a page in Chromium, and list what a reader would find cut off or too small."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

# (medium, width in pixels). Paper is A4, less its margins.
VIEWS = {"desktop": ("screen", 1200), "phone": ("screen", 390), "print": ("print", 688)}
LIMITS = {
    "smallestText": 10,  # pixels, as displayed
    "leastFormulaScale": 0.8,  # which leaves a subscript about that large
    "slack": 1.5,  # pixels of rounding
}
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FIND_FAULTS = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")


@contextmanager
def chromium():
    """The system's browser. The test is skipped where there is none."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-gpu", *OFFLINE])


@contextmanager
def opened(browser, html):
    with browser.new_page(offline=True) as tab:
        tab.set_content(html)
        yield tab


def show(tab, view):
    medium, width = VIEWS[view]
    tab.emulate_media(media=medium)
    tab.set_viewport_size({"width": width, "height": 800})


def faults(tab, view, **limits):
    """As if every fold were open. On a screen, a box that scrolls by itself isn't a fault."""
    show(tab, view)
    return tab.evaluate(FIND_FAULTS, LIMITS | limits | {"onPaper": view == "print"})
