"""Fill a template from templates/. Whatever goes into one is escaped."""

from collections.abc import Iterable
from functools import cache
from math import floor, isfinite, isinf, isnan, log10
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mixcheck.report.style import colour, embed


def number(value: float | None, spec: str = ".4g") -> str:
    """With a real minus sign, and a dash for what is missing."""
    if value is None or isnan(value):
        return "–"
    text = format(value, spec)
    return (text.replace("inf", "∞") if isinf(value) else text).replace("-", "−")


def numbers(values: Iterable[float], spec: str = ".5g") -> str:
    return ", ".join(number(value, spec) for value in values)


def measured(value: float, spread: float) -> str:
    """With as many digits as its uncertainty deserves."""
    if not (isfinite(value) and value and spread > 0 and isfinite(spread)):
        return number(value, ".5g")
    decimals = 1 - floor(log10(spread))
    if decimals <= 6 and abs(value) < 1e9:
        return number(value, f"z,.{max(decimals, 0)}f")
    return number(value, f".{min(max(floor(log10(abs(value))) + decimals, 1), 9)}e")


def share(value: float) -> str:
    """A percentage that is never rounded to all or nothing."""
    if 0 < value < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < value < 1 - 1e-12 else number(value, ".1%")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mixcheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (number, numbers, measured, share, counted, embed, colour)
    environment.filters |= {function.__name__: function for function in filters}
    return environment


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)
