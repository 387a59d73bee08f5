"""How every figure looks: its colours, its size, and its way into a page."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from math import ceil
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import XAxis
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.ft2font import LoadFlags
from matplotlib.ticker import LogLocator, MaxNLocator

# Okabe and Ito's colours, with two of Paul Tol's in place of yellow and black.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
MARKERS = "os^DvPX"  # seven against eight colours: 56 components before a pair repeats
INK, GREY, SILVER, PALE = "#1c2128", "#6e7781", "#aab2bb", "#d9dee3"

# A phone shows a figure 358 px wide, so at this width its text is 11 px. None may be smaller.
WIDTH, TEXT_SIZE = 4.0, 9  # inches, points
LETTER, DIGIT = 0.072, 0.08  # inches: roughly, their widths
KEY_HANDLE, KEY_LINE = 0.42, 0.19  # inches: the width of a sample in a key, and a line's height
FEWEST_TICKS = 3
POINTS_AN_INCH = 72
LONGEST_LABEL, WHOLE_LINE = 24, 36  # letters; the second is as wide as one panel of a figure
MOST_DOTS = 600  # more become a bitmap, which keeps the page small
CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
SETTINGS: dict[str, Any] = {
    "font.size": TEXT_SIZE,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": TEXT_SIZE,
    "axes.titlepad": 4,
    "axes.titley": 1,  # a fixed place spares matplotlib from measuring every tick
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 6),
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.handlelength": 1.7,
    "figure.titlesize": TEXT_SIZE,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so the reader's browser finds a font for it
    "svg.hashsalt": "mixcheck",  # the same run gives the same bytes
}


def colour(component: int) -> str:
    return COLOURS[component % len(COLOURS)]


def marker(component: int) -> str:
    return MARKERS[component % len(MARKERS)]


@cache
def _letter_width(letter: str) -> float:
    """In ems. A letter that our font lacks is taken for a square one, as in Chinese."""
    font = get_font(findfont("DejaVu Sans"))
    if not (glyph := font.get_char_index(ord(letter))):
        return 1.0
    return font.load_glyph(glyph, LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM


def letters_wide(text: str) -> float:
    """Its width, in average letters: a W is three times as wide as an i."""
    return sum(map(_letter_width, text)) * TEXT_SIZE / POINTS_AN_INCH / LETTER


def label(name: str, longest: float = LONGEST_LABEL) -> str:
    """A user's name for a figure: at most so many letters wide, valid XML, and not mathematics."""
    name = short = "".join(letter if letter.isprintable() else " " for letter in name)
    kept = min(len(name), 2 * int(longest))  # few letters are under half as wide as the average
    while letters_wide(short) > longest and kept > 1:
        kept -= 1
        short = f"{name[: ceil(kept / 2)]}…{name[len(name) - kept // 2 :]}"
    return short.replace("$", r"\$")


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return ["sans-serif", *[name for name in CJK_FONTS if name in installed][:1]]


@contextmanager
def styled() -> Iterator[None]:
    """Our settings in place of the user's, for a block or, as `@styled()`, a function."""
    with matplotlib.style.context(["default", SETTINGS | {"font.family": _fonts()}]):
        yield


@contextmanager
def ignoring(message: str) -> Iterator[None]:
    """Silence one warning of a library's, by the start of its text."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message)
        yield


class Plot(Figure):
    """A figure that pyplot doesn't know of, and that shows itself in Jupyter all the same."""

    def draw(self, renderer: Any) -> None:
        with ignoring("Glyph .* missing from font"):  # in SVG, our font only measures the text
            super().draw(renderer)

    def _repr_svg_(self) -> str:
        return to_svg(self)


def panels(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float = 3.0,
    width: float = WIDTH,
    left: float = 0.8,
    top: float = 0.35,
    bottom: float = 0.5,
    gap: tuple[float, float] = (0.6, 0.55),
    widths: list[float] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row. Lengths are in inches, and `gap` is (across, down).

    The margins are fixed because matplotlib's layout engines take longer than the drawing.
    """
    figure, right = Plot(figsize=(width, height)), 0.2
    across = (width - left - right - gap[0] * (columns - 1)) / columns
    down = (height - top - bottom - gap[1] * (rows - 1)) / rows
    grid = figure.add_gridspec(
        rows,
        columns,
        left=left / width,
        right=1 - right / width,
        top=1 - top / height,
        bottom=bottom / height,
        wspace=gap[0] / across,
        hspace=gap[1] / down,
        width_ratios=widths,
    )
    axes = [figure.add_subplot(grid[i]) for i in range(rows * columns)]
    for ax in axes:
        ax.xaxis.set_major_locator(ticks(across / 0.7))
        ax.yaxis.set_major_locator(ticks(down / 0.4))
    return figure, axes


class _Ticks(MaxNLocator):
    """Along an x axis, it drops every other tick if their numbers would touch."""

    def __call__(self) -> Any:
        places = super().__call__()
        if not isinstance(self.axis, XAxis) or len(places) < 2:
            return places
        ax = self.axis.axes
        inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
        room = inches * (places[1] - places[0]) / np.ptp(ax.get_xlim())
        longest = max(len(f"{place:g}") for place in places)
        return places if room > DIGIT * (longest + 0.5) else places[1::2]


def ticks(room: float = 6, *, integer: bool = False) -> MaxNLocator:
    """Round ticks, at most about `room` of them."""
    return _Ticks(max(FEWEST_TICKS, int(room)), steps=[1, 2, 5, 10], integer=integer, min_n_ticks=2)


def log_axis(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, without the slow minor ticks and typeset powers."""
    ax.set(**{f"{which}scale": "log"})
    ax.minorticks_off()
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(LogLocator(numticks=5))
    axis.set_major_formatter("{x:g}")


def tag(ax: Axes, component: int, x: float, y: float, lift: float = 8) -> None:
    """Write a component's number `lift` points above a place, so colour is never the only cue."""
    disc = {"boxstyle": "circle,pad=0.12", "fc": "white", "ec": colour(component), "alpha": 0.9}
    above: dict[str, Any] = {"xytext": (0, lift), "textcoords": "offset points"}
    ax.annotate(str(component), (x, y), bbox=disc, zorder=5, ha="center", va="center", **above)


def legend(figure: Figure, entries: Mapping[str, Artist], columns: int = 4) -> None:
    """A key along the top, where it hides nothing. The figure grows if it needs more lines."""
    widths = [KEY_HANDLE + LETTER * letters_wide(name) for name in entries]

    def width_of_key(columns: int) -> float:
        return sum(column.max(initial=0) for column in np.array_split(widths, columns))

    while columns > 1 and width_of_key(columns) > figure.get_figwidth():
        columns -= 1
    lines = ceil(len(entries) / columns)
    _add_room_on_top(figure, KEY_LINE * (lines - 1))
    spacing: dict[str, Any] = {"columnspacing": 1.1, "handletextpad": 0.5, "borderaxespad": 0.1}
    columns = ceil(len(entries) / lines)  # no more than those lines need
    figure.legend(entries.values(), entries, loc="upper center", ncols=columns, **spacing)


def _add_room_on_top(figure: Figure, inches: float) -> None:
    shrinkage = figure.get_figheight() / (figure.get_figheight() + inches)
    figure.set_figheight(figure.get_figheight() + inches)
    for ax in figure.axes:
        left, bottom, width, height = ax.get_position().bounds
        ax.set_position((left, bottom * shrinkage, width, height * shrinkage))


@styled()
def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=170, metadata={"Date": None})
    return text.getvalue()


def embed(figure: Figure) -> str:
    """The figure as the `src` of an <img>, inside which nothing can run or be fetched."""
    return "data:image/svg+xml;base64," + b64encode(to_svg(figure).encode()).decode()
