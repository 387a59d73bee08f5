"""The layout's rules, and the manual's examples."""

import ast
import re
import shlex
import sys
import tomllib
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

from mixcheck.cli import app
from mixcheck.data import EXAMPLES
from mixcheck.em import FAMILIES

ROOT = Path(__file__).parent.parent
LAYERS = ["data", "em", "models", "compare", "report", "cli"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(layer):
    for path in (ROOT / layer).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path} has a relative import"
                for alias in node.names:
                    yield [
                        *filter(None, getattr(node, "module", "").split(".")),
                        *alias.name.split("."),
                    ]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_above_it(layer):
    used = {name[1] for name in imports(layer) if name[0] == "mixcheck"}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = chain(project["dependencies"], *project["optional-dependencies"].values())
    declared = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in required}
    used = {name[0] for layer in LAYERS for name in imports(layer)}
    distributions = packages_distributions()
    for module in used - {"mixcheck", *sys.stdlib_module_names}:
        assert {name.lower().replace("_", "-") for name in distributions[module]} & declared, module


def test_em_never_imports_pymc():
    assert not {name[0] for name in imports("em")} & {"pymc", "pytensor", "nutpie", "arviz"}


def test_compare_knows_no_family_by_name():
    assert not {part.lower() for name in imports("compare") for part in name} & set(FAMILIES)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(block, namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_command_line_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("faithful", "deaths"):
        (tmp_path / f"{name}.csv").write_bytes(EXAMPLES[name].path.read_bytes())
    for line in re.findall(
        r"^\$ (?:\.venv/bin/)?(mixcheck .*)", "".join(blocks(page, "console")), re.M
    ):
        monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
        assert not app(sys.argv[1:], standalone_mode=False), line


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
