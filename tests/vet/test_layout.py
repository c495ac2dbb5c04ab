"""Imports point one way: between the packages, and between the modules of each."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import sourcevet

ROOT = Path(sourcevet.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(path):
    """Also those inside functions, but not those for types alone."""
    body = ast.parse(path.read_text(encoding="utf-8")).body
    run = [
        each
        for each in body
        if not (isinstance(each, ast.If) and ast.unparse(each.test) == "TYPE_CHECKING")
    ]
    for node in ast.walk(ast.Module(run, [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                if name.startswith("sourcevet."):
                    name = name.removeprefix("sourcevet.")
                    yield name if name in MODULES else name.rpartition(".")[0]


@pytest.fixture(scope="module")
def imports():
    return {name: set(imported(path)) - {""} for name, path in MODULES.items()}


def test_no_packages_import_each_other(imports):
    graph = {}
    for name, others in imports.items():
        package = name.partition(".")[0]
        graph.setdefault(package, set()).update(
            {each.partition(".")[0] for each in others} - {package}
        )
    order = list(TopologicalSorter(graph).static_order())
    stages = ["_table", "_tasks", "_rule", "_vet", "_audit", "_learn", "model", "_estimators"]
    assert sorted(stages, key=order.index) == stages


def test_no_modules_import_each_other(imports):
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("_vet.events") < order.index("_vet.run")
