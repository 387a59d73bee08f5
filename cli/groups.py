"""Let a command take a whole group of options as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees a dataclass's fields in place of a parameter that is annotated with it."""
    own = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}

    @wraps(command)
    def regrouped(**given: Any) -> None:
        for name, group in groups.items():
            options = {field.name: given.pop(field.name) for field in fields(group)}
            given[name] = group(**options)  # type: ignore[operator]
        command(**given)

    flat: list[inspect.Parameter] = []
    for parameter in own:
        if parameter.name in groups:
            flat += inspect.signature(parameter.annotation).parameters.values()
        else:
            flat.append(parameter)
    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    regrouped.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    regrouped.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return regrouped
