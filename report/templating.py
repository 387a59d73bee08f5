"""Fill a template from templates/. Whatever goes into one is escaped."""

from functools import cache
from math import isinf, isnan
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mixcheck.report.style import colour, embed


def number(value: float | None, spec: str = ".4g") -> str:
    """With a real minus sign, and a dash for what is missing."""
    if value is None or isnan(value):
        return "–"
    text = format(value, spec)
    return (text.replace("inf", "∞") if isinf(value) else text).replace("-", "−")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mixcheck.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "embed": embed, "colour": colour}
    return environment


def fill(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)
