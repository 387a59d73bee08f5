"""The page in a browser: on a desk, on a phone and on paper."""

import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from report_runs import NAMES, RUNS, made, page

BROWSER_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIND_FAULTS = Path(__file__).with_name("legibility.js").read_text(encoding="utf-8")


class View(NamedTuple):
    width: int
    media: str
    least_text: int  # px


DESK, PHONE = View(1280, "screen", 11), View(390, "screen", 11)
PAPER = View(688, "print", 10)  # A4 less its margins; 10 px is 7.5 pt
NARROWEST = 340


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS)


@pytest.fixture
def tab(browser):
    with browser.new_page() as opened:
        yield opened


def show(tab, html, view):
    tab.emulate_media(media=view.media)
    tab.set_viewport_size({"width": view.width, "height": 800})
    tab.set_content(html)
    tab.evaluate("document.querySelectorAll('details').forEach(folded => folded.open = true)")


def faults_of(tab, html, view):
    show(tab, html, view)
    return tab.evaluate(FIND_FAULTS, view.least_text)


@pytest.mark.parametrize("name", RUNS)
def test_no_text_is_tiny_cut_off_or_overlapping(name, tab):
    for view in (DESK, PHONE, PAPER):
        assert faults_of(tab, page(name), view) == [], view


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("img { max-width: 250px }", 'px in "The data'),
        ("figcaption { font-size: 9px }", "9 px: "),
        (".scroll { overflow: visible }", "the page is"),
    ],
)
def test_a_spoilt_page_is_caught(rule, fault, tab):
    spoilt = page("faithful").replace("</style>", f"{rule}</style>")
    assert any(fault in found for found in faults_of(tab, spoilt, PHONE))


@pytest.mark.parametrize("name", ["faithful", "iris", "classes", "modes"])
def test_on_a_phone_a_name_stays_beside_its_interval(name, tab):
    show(tab, page(name), PHONE)
    table = tab.locator("#table-parameters")
    right_edges = table.locator(".range").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= PHONE.width
    before = table.locator("tbody th").first.bounding_box()["x"]
    assert table.evaluate("table => { table.scrollBy(1000, 0); return table.scrollLeft }") > 0
    assert table.locator("tbody th").first.bounding_box()["x"] == pytest.approx(before, abs=1)


@pytest.mark.parametrize("name", ["faithful", "names", "boundary", "selection", "large"])
def test_a_page_runs_nothing_fetches_nothing_and_fits_the_narrowest_phone(name, browser, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(page(name), encoding="utf-8")
    tab, events, requests = browser.new_page(viewport={"width": NARROWEST, "height": 700}), [], []
    for kind in ("console", "pageerror", "dialog"):
        tab.on(kind, lambda event: events.append(event))
    tab.route(
        "**",
        lambda route: route.continue_() if route.request.url == path.as_uri() else route.abort(),
    )
    tab.on("request", lambda request: requests.append(request.url))
    tab.goto(path.as_uri())

    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= NARROWEST
    assert tab.locator("script").count() == 0
    assert tab.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    if name == "names":
        assert NAMES[0] in tab.inner_text("main")
        assert tab.title().startswith(made(name).em.data.source)
