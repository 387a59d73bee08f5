"""Link the page's terms to its glossary, which is templates/glossary.toml.

The links are made after the page is written, so that they cover the findings' own sentences, and
so that no template has to know where a term first appears.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup

TAG = re.compile(r"(<[^>]*>)")
# Headings and links take no link. The others hold the user's text, as <bdi> does everywhere.
LEFT_ALONE = {"a", "h1", "h2", "h3", "summary", "bdi", "code", "pre", "tbody"}
# In a finding, the user's names are in 'quotes', in "quotes" or in [brackets].
QUOTED = r"(?<!\w)&#39;.*?&#39;(?!\w)|&#34;.*?&#34;|\[[^\]]*\]"


class Term(NamedTuple):
    key: str
    name: str
    pattern: str
    meaning: str


@cache
def _terms() -> list[Term]:
    source = files("mixcheck.report.pages") / "templates" / "glossary.toml"
    entries = tomllib.loads(source.read_text(encoding="utf-8"))
    return [Term(key, **entry) for key, entry in entries.items()]


@cache
def _any_term() -> re.Pattern[str]:
    """Each is a group, named by its key. Of two that start alike, the earlier in the file wins."""
    each = "|".join(f"(?P<{term.key}>{term.pattern})" for term in _terms())
    return re.compile(rf"{QUOTED}|(?<![\w-])(?:{each})(?![\w\[-])")


def with_links(html: Markup) -> Markup:
    """With a link at each term's first use in each section."""
    linked: set[str] = set()

    def link(match: re.Match[str]) -> str:
        if match.lastgroup is None or match.lastgroup in linked:
            return match[0]
        linked.add(match.lastgroup)
        return f'<a class="term" href="#term-{match.lastgroup}">{match[0]}</a>'

    pieces, depth = [], 0  # of the elements that are left alone
    for piece in TAG.split(str(html)):
        if tag := re.match(r"<(?P<closes>/?)(?P<name>\w+)", piece):
            if tag["name"] in LEFT_ALONE:
                depth += -1 if tag["closes"] else 1
            if tag["name"] == "h2":
                linked.clear()
        elif not depth:
            piece = _any_term().sub(link, piece)
        pieces.append(piece)
    return Markup("".join(pieces))


def linked_terms(html: Markup) -> list[Term]:
    """Those that `with_links` linked, in alphabetical order."""
    keys = set(re.findall(r'href="#term-(\w+)"', html))
    return sorted((term for term in _terms() if term.key in keys), key=lambda t: t.name.casefold())
