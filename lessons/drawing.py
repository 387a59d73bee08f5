"""What the lessons draw that the report doesn't: any step of EM, and a slider through the steps."""

from collections.abc import Iterable

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib_inline.backend_inline import set_matplotlib_formats

from mixcheck.data import Array
from mixcheck.em import Parameters
from mixcheck.report.style import COLOURS, SETTINGS, colour, embed

WIDTH = 3.6  # inches: a phone shows a figure this wide at full size
NARROW = 2.4  # three of these stand abreast on a wider page

# Inline, so that it needs neither a kernel nor a network.
SHOW_FRAME = (
    "this.parentNode.querySelectorAll('img')"
    ".forEach((frame, i) => frame.style.display = i == this.value ? 'block' : 'none')"
)


def set_style() -> None:
    """The report's colours, and numbers short enough to read."""
    plt.switch_backend(plt.get_backend())  # Jupyter's backend sets its own style when it loads
    plt.rcParams.update(SETTINGS)
    plt.rc("axes", prop_cycle=plt.cycler(color=COLOURS))
    set_matplotlib_formats("svg")
    plt.rc("figure", figsize=(WIDTH, 2.7))
    plt.rc("figure.constrained_layout", use=True)
    np.set_printoptions(precision=4, suppress=True)
    pd.set_option("display.precision", 4)


def panels(count: int) -> list[Axes]:
    """Each in a figure of its own, so that a page can set them abreast and a phone one by one."""
    size = (WIDTH, 2.8) if count <= 2 else (NARROW, 2.4)
    return [plt.figure(figsize=size).add_subplot() for _ in range(count)]


def draw_mixture(ax: Axes, X: Array, parameters: Parameters, responsibilities: Array) -> None:
    """Rows in a blend of their components' colours, and each component's ellipse at two SDs."""
    palette = np.array([to_rgb(colour(k)) for k in range(responsibilities.shape[1])])
    ax.scatter(*X.T, s=22, color=(responsibilities @ palette).clip(0, 1))
    angle = np.linspace(0, 2 * np.pi, 100)
    circle = 2 * np.array([np.cos(angle), np.sin(angle)])
    for k, mean in enumerate(parameters["mean"]):
        outline = mean[:, None] + np.linalg.cholesky(parameters["covariance"][k]) @ circle
        ax.plot(*outline, color=palette[k])
        ax.plot(*mean, "+", color=palette[k], markersize=10)
    margin = 0.3 * np.ptp(X, axis=0)
    across, down = np.column_stack([X.min(axis=0) - margin, X.max(axis=0) + margin])
    ax.set(xlim=across, ylim=down)


def slider(frames: Iterable[Figure], label: str) -> HTML:
    """Figures shown one at a time, by a slider that works in a notebook and in a saved page."""
    images = []
    for i, figure in enumerate(frames):
        shown = "none" if i else "block"
        images.append(
            f'<img src="{embed(figure)}" alt="{label}: frame {i}" style="display: {shown}">'
        )
        plt.close(figure)
    return HTML(
        f'<div class="slider">{"".join(images)}<input type="range" value="0" '
        f'max="{len(images) - 1}" '
        f'aria-label="{label}" autocomplete="off" style="width: 90%" oninput="{SHOW_FRAME}"></div>'
    )
