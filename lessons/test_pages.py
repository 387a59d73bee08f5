"""The pages in build/lessons/, in a browser. `make lessons` runs this once it has written them."""

import re
from pathlib import Path

import pytest
from legibility import VIEWS, chromium, faults, opened, show

HERE = Path(__file__).parent
BUILT = HERE.parent / "build" / "lessons"
LESSONS = [path.stem for path in sorted(HERE.glob("[0-9][0-9]_*.py"))]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def page(name: str) -> str:
    return (BUILT / f"{name}.html").read_text("utf-8")


@pytest.fixture(scope="module", params=LESSONS)
def lesson(request):
    return request.param


@pytest.fixture(scope="module")
def tab(browser, lesson):
    with opened(browser, page(lesson)) as tab:
        yield tab


@pytest.mark.parametrize("view", VIEWS)
def test_nothing_is_cut_off_or_tiny(tab, view):
    assert faults(tab, view) == []


def test_each_exercise_has_a_solution_that_is_folded_except_on_paper(tab):
    def solutions_shown(view):
        show(tab, view)
        return tab.locator("details").evaluate_all(
            "folds => folds.map(fold => fold.querySelector('p').checkVisibility())"
        )

    exercises = tab.locator("h2:text-is('Exercises') + ol > li").count()
    assert exercises > 0
    assert solutions_shown("phone") == [False] * exercises
    assert solutions_shown("print") == [True] * exercises


def test_a_lesson_links_to_its_neighbours(lesson):
    html, place = page(lesson), LESSONS.index(lesson)
    before, after = LESSONS[:place], LESSONS[place + 1 :]
    assert set(re.findall(r'href="(\w+)\.html">←', html)) == set(before[-1:])
    assert set(re.findall(r'href="(\w+)\.html">[^<]*→', html)) == set(after[:1])


def test_the_index_is_legible(browser):
    with opened(browser, page("index")) as tab:
        assert [fault for view in VIEWS for fault in faults(tab, view)] == []


def test_the_slider_moves_and_paper_shows_its_last_step(browser):
    with opened(browser, page("02_watermelon")) as tab:
        frames, shown = tab.locator(".slider img"), tab.locator(".slider img:visible")
        tab.locator(".slider input").fill("3")
        assert shown.get_attribute("alt") == frames.nth(3).get_attribute("alt")
        show(tab, "print")
        assert shown.get_attribute("alt") == frames.last.get_attribute("alt")
