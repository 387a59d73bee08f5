"""How every figure looks: its colours, its size, and its way into a page."""

import io
import warnings
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import LogLocator, MaxNLocator

# Okabe and Ito's colours, with two of Paul Tol's in place of yellow and black.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
MARKERS = "os^DvPX"  # seven against eight colours: 56 components before a pair repeats
INK, GREY, SILVER, PALE = "#1c2128", "#6e7781", "#aab2bb", "#d9dee3"

WIDTH = 4.8  # inches: legible on a phone, and two abreast on a desk or on paper
LONGEST_LABEL = 24
MOST_DOTS = 600  # more become a bitmap, which keeps the page small
CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei")
SETTINGS: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9,
    "axes.titlepad": 4,
    "axes.titley": 1,  # a fixed place spares matplotlib from measuring every tick
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 6),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 4.5,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, so the reader's browser finds a font for it
    "svg.hashsalt": "mixcheck",  # the same run gives the same bytes
}


def colour(component: int) -> str:
    return COLOURS[component % len(COLOURS)]


def marker(component: int) -> str:
    return MARKERS[component % len(MARKERS)]


def label(name: str, longest: int = LONGEST_LABEL) -> str:
    """A user's name for a figure: short, valid in XML, and never read as mathematics."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[-(longest // 2 - 1) :]}"
    return name.replace("$", r"\$")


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
    height: float = 3.2,
    width: float = WIDTH,
    left: float = 0.7,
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
        ax.xaxis.set_major_locator(ticks(across / 0.6))
        ax.yaxis.set_major_locator(ticks(down / 0.4))
    return figure, axes


def ticks(room: float = 6, *, integer: bool = False) -> MaxNLocator:
    """Round ticks, at most about `room` of them."""
    return MaxNLocator(max(3, int(room)), steps=[1, 2, 5, 10], integer=integer, min_n_ticks=2)


def log_axis(ax: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, without the slow minor ticks and typeset powers."""
    ax.set(**{f"{which}scale": "log"})
    ax.minorticks_off()
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(LogLocator(numticks=5))
    axis.set_major_formatter("{x:g}")


def tag(ax: Axes, component: int, x: float, y: float) -> None:
    """Write a component's number above a point, so that colour is never the only cue."""
    disc = {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": colour(component), "alpha": 0.9}
    above: dict[str, Any] = {"xytext": (0, 6), "textcoords": "offset points", "ha": "center"}
    ax.annotate(str(component), (x, y), size=7.5, bbox=disc, zorder=5, **above)


def legend(figure: Figure, entries: Mapping[str, Artist], columns: int = 4) -> None:
    """A key along the top of the figure, where it hides nothing."""
    spacing: dict[str, Any] = {"columnspacing": 1.1, "handletextpad": 0.5, "borderaxespad": 0.1}
    figure.legend(entries.values(), entries, loc="upper center", ncols=columns, **spacing)


@styled()
def to_svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=170, metadata={"Date": None})
    return text.getvalue()


def embed(figure: Figure) -> str:
    """The figure as the `src` of an <img>, inside which nothing can run or be fetched."""
    return "data:image/svg+xml;base64," + b64encode(to_svg(figure).encode()).decode()
