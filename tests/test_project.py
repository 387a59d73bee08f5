"""The layout's rules, and the manual's examples."""

import ast
import inspect
import re
import shlex
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path

import pytest

from mixcheck.cli import app
from mixcheck.data import EXAMPLES
from mixcheck.em import FAMILIES

ROOT = Path(__file__).parent.parent
LAYERS = ["data", "em", "models", "report", "compare", "cli"]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def imports(layer):
    for path in (ROOT / layer).rglob("*.py"):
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


SOURCES = [path.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def module_of(path):
    return ".".join(["mixcheck", *path.with_suffix("").parts]).removesuffix(".__init__")


def test_no_import_is_circular_even_inside_a_function():
    modules, graph = set(map(module_of, SOURCES)), {}
    for path in SOURCES:
        used = graph[module_of(path)] = set()
        for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                used |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                inner = [f"{node.module}.{alias.name}" for alias in node.names]
                used |= {name if name in modules else node.module for name in inner}
    assert set(TopologicalSorter(graph).static_order()) >= modules


def test_no_folder_is_crowded_and_each_is_installed():
    sizes = Counter(path.parent for path in SOURCES)
    assert max(sizes.values()) <= 15
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert set(packages["packages"]) == {module_of(folder / "__init__.py") for folder in sizes}


def test_importing_sets_no_warning_filter():
    assert not [
        path
        for path in SOURCES
        if re.search(r"^warnings\.", (ROOT / path).read_text(encoding="utf-8"), re.M)
    ]


@pytest.mark.parametrize("layer", ["data", "em", "models", "report", "compare"])
def test_public_functions_document_each_parameter(layer):
    package = import_module(f"mixcheck.{layer}")
    for name in package.__all__:
        if inspect.isfunction(function := getattr(package, name)):
            words = set(re.findall(r"\w+", function.__doc__))
            assert set(inspect.signature(function).parameters) <= words, name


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
