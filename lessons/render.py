"""Run lessons and write each as a page that needs no network: `python lessons/render.py [1 4 …]`.

A cell that raises, or a formula that can't be typeset, ends the run with an error.
"""

import argparse
import io
import os
import re
import sys
import time
from base64 import b64encode
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import jupytext
import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image
from nbconvert import HTMLExporter
from nbconvert.preprocessors import ExecutePreprocessor
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook
from pygments.formatters import HtmlFormatter
from traitlets.config import Config

HERE = Path(__file__).resolve().parent
LESSONS = {int(path.name[:2]): path for path in sorted(HERE.glob("[0-9][0-9]_*.py"))}
FORMULA = re.compile(r"(\$\$?)(.+?)\1([.,:;)]*)", re.DOTALL)
OPERATOR = re.compile(r"\\(?:sum|prod)_(?:\w|\{.*?\})|\\int|(?=\\log)")  # set too tight by mathtext
CLAUSE = re.compile(r" (?=\\q?quad[ \\])")  # a narrow page breaks here first…
PIECE = re.compile(r" (?=\\;|= |-\\dfrac)")  # …and then before a relation or a term
SOLUTION = re.compile(r"^\*\*\d+\.\*\* ", re.MULTILINE)
FONT = FontProperties(size=14, math_fontfamily="cm")
CELL_SECONDS = 900
SVG = "image/svg+xml"
FIGURE_ZOOM = 1.1  # where there is room
SMALLEST_TEXT = 10.1  # pixels, in a figure: sooner than shrink further, it scrolls


def svg_source(svg: bytes) -> str:
    return f'src="data:{SVG};base64,{b64encode(svg).decode()}"'


def figure(svg: str) -> str:
    """A cell's figure, which fits itself to the page for as long as its text stays legible."""
    points = float(ElementTree.fromstring(svg).attrib["width"].removesuffix("pt"))
    font_points = min(map(float, re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", svg)))
    least = points * SMALLEST_TEXT / font_points
    size = f"--width: {points * FIGURE_ZOOM:.0f}pt; min-width: {least:.0f}px"
    alt = "The figure that the code above draws"
    return f'<img class="figure" {svg_source(svg.encode())} alt="{alt}" style="{size}">'


def image(tex: str) -> str:
    """A formula as an image, because nbconvert's own way is to fetch MathJax."""
    svg = io.BytesIO()
    spaced = OPERATOR.sub(r"\g<0>\\,", tex) + r"\,"  # the last keeps an italic from being clipped
    with matplotlib.rc_context({"savefig.transparent": True, "svg.hashsalt": "mixcheck"}):
        depth = math_to_image(f"${spaced}$", svg, FONT, format="svg")
    source = svg_source(svg.getvalue())
    return f'<img {source} alt="{escape(tex)}" style="vertical-align: {-depth:.1f}pt">'


def typeset(match: re.Match[str]) -> str:
    """A displayed formula is several images, between which a narrow page can break the line."""
    tex = " ".join(match[2].split())
    if match[1] == "$$":
        clauses = ("".join(map(image, PIECE.split(clause))) for clause in CLAUSE.split(tex))
        return f'<div class="formula"><span>{"</span><span>".join(clauses)}</span></div>'
    return f'<span class="inline">{image(tex)}{match[3]}</span>'


def run(lesson: Path) -> NotebookNode:
    """Execute a lesson. What it says on standard error goes to ours, and not into the page."""
    notebook = jupytext.read(lesson)
    with TemporaryDirectory() as folder:
        # A private socket, where there is one: over TCP the kernel warns that it isn't encrypted.
        socket = {"transport": "ipc", "ip": f"{folder}/kernel"} if os.name == "posix" else {}
        runner = ExecutePreprocessor(timeout=CELL_SECONDS, config=Config({"KernelManager": socket}))
        runner.preprocess(notebook, {"metadata": {"path": HERE}})
    for cell in notebook.cells:
        for output in [o for o in cell.get("outputs", []) if o.get("name") == "stderr"]:
            print(f"{lesson.name}: {output.text.strip()}", file=sys.stderr)
            cell.outputs.remove(output)
    return notebook


def split_at_solutions(notebook: NotebookNode) -> list[list[NotebookNode]]:
    """The lesson's cells, and then each solution's, from its bold number to the next one."""
    parts: list[list[NotebookNode]] = [[]]
    for cell in notebook.cells:
        if cell.cell_type == "markdown" and (number := SOLUTION.search(cell.source)):
            parts[-1].append(new_markdown_cell(cell.source[: number.start()]))
            parts.append([new_markdown_cell(cell.source[number.end() :])])
        else:
            parts[-1].append(cell)
    return parts


def title_of(notebook: NotebookNode) -> str:
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def navigation(number: int) -> str:
    """To every lesson, and by name to the one before and the one after."""
    links = " ".join(f'<a href="{path.stem}.html">{n}</a>' for n, path in LESSONS.items())
    neighbours = ""
    for other, form in ((number - 1, "← {}"), (number + 1, "{} →")):
        if path := LESSONS.get(other):
            name = form.format(escape(title_of(jupytext.read(path))))
            neighbours += f'<a href="{path.stem}.html">{name}</a>'
        else:
            neighbours += "<span></span>"
    home = '<a href="index.html">Contents and references</a>'
    return f"<nav>{home} <span>{links}</span></nav><nav>{neighbours}</nav>"


def page(notebook: NotebookNode, number: int) -> str:
    """The index has the number 0."""
    title, nav = title_of(notebook), navigation(number)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = FORMULA.sub(typeset, cell.source)
        for output in cell.get("outputs", []):
            if svg := output.get("data", {}).get(SVG):
                output.data = {"text/html": figure(svg)}
    exporter = HTMLExporter(
        template_name="basic",
        exclude_input_prompt=True,
        exclude_output_prompt=True,
        exclude_anchor_links=True,
    )
    parts = (
        new_notebook(cells=cells, metadata=notebook.metadata)
        for cells in split_at_solutions(notebook)
    )
    body, *solutions = (exporter.from_notebook_node(part)[0] for part in parts)
    for exercise, solution in enumerate(solutions, start=1):
        body += f"<details><summary>Solution {exercise}</summary>{solution}</details>"
    style = HtmlFormatter().get_style_defs(".highlight") + (HERE / "page.css").read_text("utf-8")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<link rel="icon" href="data:,"><title>{escape(title)}</title><style>{style}</style>'
        f"{nav}<main>{body}</main>{nav}</html>"
    )


def index() -> NotebookNode:
    text = re.sub(r"(\]\(\d\d_\w+)\.py\)", r"\1.html)", (HERE / "README.md").read_text("utf-8"))
    return new_notebook(cells=[new_markdown_cell(text)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, choices=LESSONS, help="by default, all")
    parser.add_argument("--out", type=Path, default=HERE.parent / "build" / "lessons")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for number in arguments.numbers or LESSONS:
        began, target = time.perf_counter(), arguments.out / f"{LESSONS[number].stem}.html"
        target.write_text(page(run(LESSONS[number]), number), "utf-8")
        print(f"{target} ({time.perf_counter() - began:.0f} s)", flush=True)
    (arguments.out / "index.html").write_text(page(index(), 0), "utf-8")


if __name__ == "__main__":
    main()
