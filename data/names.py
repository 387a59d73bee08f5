"""Finding the columns that the user asked for."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from mixcheck.data.errors import InputError

MOST_NAMES_LISTED = 12


def fold(name: object) -> str:
    """A name without the differences that nobody means: letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()


def name_by_place(place: int) -> str:
    """For a column of a file that has no header."""
    return f"column {place + 1}"


def are_nameless(names: Sequence[str]) -> bool:
    """Whether these are the names that an array's or a headerless file's columns are given."""
    return all(re.fullmatch(r"x(0|[1-9]\d*)|column \d+", name) for name in names)


def are_only_places(names: Sequence[str]) -> bool:
    """Whether these are all such names, in order, so that they say no more than their places."""
    places = range(len(names))
    return list(names) in ([f"x{place}" for place in places], list(map(name_by_place, places)))


def listed(names: Sequence[str]) -> str:
    return first_few(list(map(repr, names)), MOST_NAMES_LISTED)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    """Such as "a, b and 3 more"."""
    shown, more = separator.join(items[:most]), len(items) - most
    return f"{shown} and {more:,} more" if more > 0 else shown


class Wanted(NamedTuple):
    """The columns that the user named."""

    columns: list[str] | None  # to fit; None leaves the choice to us
    roles: dict[str, str]  # the column of any of "counts", "trials", "failures" and "exposure"
    items: Sequence[str] = ()  # to fit as categories, beside those columns
    numbers: Sequence[str] = ()  # to fit as numbers, likewise
    others_are_items: bool = False
    answers: Sequence[str] = ()  # that are levels of an item, though they look missing


class Choice(NamedTuple):
    """Where those columns are."""

    names: Sequence[str]  # of all columns
    columns: list[int]  # to fit, or to choose among
    roles: dict[str, int]
    certain: list[int]  # of the columns, those that the user named
    items: list[int]  # of the columns, those that hold categories


def choose(wanted: Wanted, names: Sequence[str], *, named: bool, numbered: bool = False) -> Choice:
    """Columns that aren't `named` take the wanted names in order, if there are just as many.

    `numbered` columns also answer to "1", "2", …
    """
    places: Sequence[int] = range(len(names))
    if (columns := wanted.columns) is not None:
        keys = {fold(name) for name in columns}
        are_new_names = not keys <= set(map(fold, names)) and not any(map(str.isdecimal, keys))
        if not named and are_new_names and len(columns) == len(names):
            names = columns
        places = [_find(name, names, numbered) for name in columns]
        if not places:
            raise InputError("--columns is empty. Name at least one column.")
        if len(set(places)) < len(places):
            raise InputError(f"--columns names a column twice: {listed(columns)}.")
    roles = {role: _find(name, names, numbered) for role, name in wanted.roles.items()}
    items, numbers = (
        [_find(name, names, numbered) for name in some] for some in (wanted.items, wanted.numbers)
    )
    if both := sorted(set(items) & set(numbers)):
        raise InputError(f"Column {names[both[0]]!r} is in two families. Give it to one only.")
    certain = list(dict.fromkeys([*(places if columns else []), *items, *numbers]))
    taken = [place for role, place in roles.items() if role != "counts"]
    if roles.get("counts") in taken + certain:
        raise InputError(
            f"Column {names[roles['counts']]!r} can't be both fitted and the row counts. "
            "Give it to one option only."
        )
    fitted = [place for place in (certain if columns else places) if place not in roles.values()]
    if wanted.others_are_items:
        items = [place for place in fitted if place not in numbers]
    return Choice(names, fitted, roles, certain, items)


def as_named(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Columns that the user asked for, as the observations spell them."""
    return [names[_find(name, names, numbered=are_nameless(names))] for name in wanted]


def _find(wanted: str, names: Sequence[str], numbered: bool) -> int:
    key = fold(wanted)
    if numbered and key.isdecimal():
        key = name_by_place(int(key) - 1)
    places = [place for place, name in enumerate(names) if name == wanted.strip()]
    places = places or [place for place, name in enumerate(names) if fold(name) == key]
    if len(places) > 1:
        raise InputError(f"{len(places)} columns are named {wanted!r}. Rename all but one.")
    if not places:
        hint = " There is no header, so give their numbers." if numbered else ""
        raise InputError(f"No column is named {wanted!r}. The columns are {listed(names)}.{hint}")
    return places[0]
