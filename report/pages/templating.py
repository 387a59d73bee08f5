"""Fill a template from templates/. Whatever goes into one is escaped."""

import re
from collections.abc import Iterable
from functools import cache
from math import floor, inf, isfinite, isinf, isnan, log10
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from mixcheck.data.names import counted
from mixcheck.report.pages.glossary import linked_terms, with_links
from mixcheck.report.style import colour, embed

LEAST_SHARE, ROUNDING_ERROR = 0.001, 1e-9
FEWEST_DECIMALS, MOST_DECIMALS, MOST_DIGITS = -3, 6, 9  # past the first two, a power of ten is used
ONE_PERCENT = 0.01
NARROW = 0.03  # an interval of a chance that whole percentages would hide


def number(value: float | None, spec: str = ".4g") -> str:
    """With a real minus sign, and a dash for what is missing."""
    if value is None or isnan(value):
        return "–"
    text = format(value, spec)
    return (text.replace("inf", "∞") if isinf(value) else text).replace("-", "−")


def numbers(values: Iterable[float], spec: str = ".5g") -> str:
    return ", ".join(number(value, spec) for value in values)


def measured(value: float, *spreads: float) -> str:
    """With as many digits as the least of its uncertainties deserves."""
    known = [spread for spread in spreads if 0 < spread < inf]
    if not (known and value and isfinite(value)):
        return number(value, ".5g")
    decimals = 1 - floor(log10(min(known)))
    digits = floor(log10(abs(value))) + decimals
    if FEWEST_DECIMALS <= decimals <= MOST_DECIMALS:
        return number(value, f"z,.{max(decimals, 0)}f")
    return (
        number(value, f".{min(max(digits, 1), MOST_DIGITS)}e")
        .replace("e+0", "e")
        .replace("e−0", "e−")
    )


def with_code(text: str) -> Markup:
    """A message in which `this` is code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def share(value: float) -> str:
    """A percentage that reads as all or nothing only if it is."""
    if ROUNDING_ERROR < value < LEAST_SHARE:
        return "<0.1%"
    return ">99.9%" if ROUNDING_ERROR < 1 - value < LEAST_SHARE else number(value, ".1%")


def percent(value: float, width: float) -> str:
    """A chance whose interval is so wide: in whole percentages, unless they say too little."""
    is_near_an_end = ROUNDING_ERROR < min(value, 1 - value) < ONE_PERCENT
    return share(value) if is_near_an_end or width < NARROW else number(value, ".0%")


def anchors(html: Markup) -> list[str]:
    """The places in some HTML that a link can lead to."""
    return re.findall(r' id="([\w-]+)"', html)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mixcheck.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    of_numbers = (number, numbers, measured, share, percent, counted)
    others = (with_code, with_links, linked_terms, anchors, embed, colour)
    environment.filters |= {function.__name__: function for function in (*of_numbers, *others)}
    environment.tests["known"] = lambda value: not isnan(value)
    return environment


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)
