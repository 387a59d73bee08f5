"""The page in a browser: on a desk, on a phone and on paper."""

import pytest
from legibility import VIEWS, chromium, faults, opened, show
from report_runs import NAMES, RUNS, made, page

SMALLEST_TEXT = {"desktop": 11, "phone": 11, "print": 10}  # pixels; 10 is 7.5 pt
NARROWEST = 340


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.mark.parametrize("name", RUNS)
def test_no_text_is_tiny_cut_off_or_overlapping(name, browser):
    with opened(browser, page(name)) as tab:
        for view in VIEWS:
            assert faults(tab, view, smallestText=SMALLEST_TEXT[view]) == [], view


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("img { max-width: 250px }", "tiny text in a figure"),
        ("figcaption { font-size: 9px }", "tiny text, at 9.0 px"),
        (".scroll { overflow: visible }", "overflow"),
    ],
)
def test_a_spoilt_page_is_caught(rule, fault, browser):
    with opened(browser, page("faithful").replace("</style>", f"{rule}</style>")) as tab:
        assert any(fault in found for found in faults(tab, "phone"))


@pytest.mark.parametrize("name", ["faithful", "iris", "classes", "modes"])
def test_on_a_phone_a_name_stays_beside_its_interval(name, browser):
    with opened(browser, page(name)) as tab:
        show(tab, "phone")
        tab.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        table = tab.locator("#table-parameters")
        right_edges = table.locator(".range").evaluate_all(
            "cells => cells.map(cell => cell.getBoundingClientRect().right)"
        )
        assert max(right_edges) <= tab.viewport_size["width"]
        first_name = table.locator("tbody th").first
        before = first_name.bounding_box()["x"]
        assert table.evaluate("table => { table.scrollBy(1000, 0); return table.scrollLeft }") > 0
        assert first_name.bounding_box()["x"] == pytest.approx(before, abs=1)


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
