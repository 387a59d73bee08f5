"""Finding the columns that the user asked for."""

from collections.abc import Sequence

from mixcheck.data.errors import InputError
from mixcheck.data.table import name_by_place

MOST_NAMES_LISTED = 12


def fold(name: object) -> str:
    """A name without the differences that nobody means: letter case and stray spaces."""
    return " ".join(str(name).split()).casefold()


def listed(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(map(repr, names[:MOST_NAMES_LISTED])) + f" and {more:,} more" * (more > 0)


def find(wanted: str, names: Sequence[str], *, numbered: bool = False) -> int:
    """The place of one column. `numbered` columns also answer to "1", "2", …"""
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


def select(
    wanted: Sequence[str], names: Sequence[str], *, named: bool, numbered: bool = False
) -> dict[int, str]:
    """The place and name of each wanted column, in the order asked.

    Columns with no names of their own take the wanted ones in order, if there are just as many.
    """
    if not wanted:
        raise InputError("--columns is empty. Name at least one column.")
    keys = {fold(name) for name in wanted}
    are_new_names = not keys <= set(map(fold, names)) and not any(map(str.isdecimal, keys))
    if not named and are_new_names and len(wanted) == len(set(wanted)) == len(names):
        return dict(enumerate(wanted))
    places = [find(name, names, numbered=numbered) for name in wanted]
    if len(set(places)) < len(places):
        raise InputError(f"--columns names a column twice: {listed(wanted)}.")
    return {place: names[place] for place in places}


def check_counts_apart(counts: int | None, chosen: dict[int, str]) -> None:
    if counts in chosen:
        raise InputError(
            f"Column {chosen[counts]!r} can't be both fitted and the row counts. "
            "Take it out of --columns or --counts."
        )
