"""What the lessons draw that the report doesn't: any step of EM, and a slider through the steps."""

import io
from base64 import b64encode
from collections.abc import Iterable

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from mixcheck.data import Array
from mixcheck.em import Parameters
from mixcheck.report.style import COLOURS, SETTINGS, colour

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
    plt.rc("figure", figsize=(6.4, 3), dpi=110)
    plt.rc("figure.constrained_layout", use=True)
    np.set_printoptions(precision=4, suppress=True)
    pd.set_option("display.precision", 4)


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
        png = io.BytesIO()
        figure.savefig(png, format="png")
        plt.close(figure)
        images.append(
            f'<img src="data:image/png;base64,{b64encode(png.getvalue()).decode()}" '
            f'alt="{label}: frame {i}" style="display: {"none" if i else "block"}">'
        )
    return HTML(
        f'<div class="slider">{"".join(images)}<input type="range" value="0" '
        f'max="{len(images) - 1}" '
        f'aria-label="{label}" autocomplete="off" style="width: 90%" oninput="{SHOW_FRAME}"></div>'
    )
