"""Imports point one way: between the packages, and between the modules of each."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import sourcevet

ROOT = Path(sourcevet.__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported(source, for_types):
    """The modules that `source` imports, also inside functions. The top level is "__init__"."""
    body = [
        each
        for each in ast.parse(source).body
        if for_types or not (isinstance(each, ast.If) and ast.unparse(each.test) == "TYPE_CHECKING")
    ]
    for node in ast.walk(ast.Module(body, [])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import would escape these tests"
            for alias in node.names:
                name = ".".join(filter(None, [getattr(node, "module", ""), alias.name]))
                top, _, name = name.partition(".")
                if top == "sourcevet":
                    yield name if name in MODULES else name.rpartition(".")[0] or "__init__"


def package_order(sources):
    """Imports for types alone count too: they tie one package to another's names."""
    graph = {}
    for name, source in sources.items():
        package = name.partition(".")[0]
        others = {each.partition(".")[0] for each in imported(source, for_types=True)}
        graph.setdefault(package, set()).update(others - {package})
    return list(TopologicalSorter(graph).static_order())


@pytest.fixture(scope="module")
def sources():
    return {name: path.read_text(encoding="utf-8") for name, path in MODULES.items()}


def test_no_packages_import_each_other(sources):
    stages = ["_table", "_tasks", "_rule", "_vet", "_audit", "_learn", "model", "_estimators"]
    assert sorted(stages, key=package_order(sources).index) == stages


@pytest.mark.parametrize(
    ("module", "addition"),
    [
        ("_errors", "if TYPE_CHECKING:\n    from sourcevet._result import Audit"),
        ("_result.audit", "def html():\n    import sourcevet"),
        ("_result.audit", "def html():\n    from sourcevet import Check"),
    ],
)
def test_an_indirect_cycle_is_caught(sources, module, addition):
    with pytest.raises(CycleError):
        package_order(sources | {module: sources[module] + addition})


def test_no_modules_import_each_other(sources):
    graph = {name: set(imported(source, for_types=False)) for name, source in sources.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("_vet.events") < order.index("_vet.run")


def test_one_module_alone_uses_dasks_internals(sources):
    public = {"dask", "dask.array", "dask.base", "dask.dataframe", "dask.sizeof", "dask.utils"}
    used = {name: re.findall(r"(?:from|import) (dask[\w.]*)", s) for name, s in sources.items()}
    assert [name for name in used if set(used[name]) - public] == ["_table.dask_beside"]


def test_a_result_shows_as_html_and_only_then_loads_the_report():
    program = """
import sys
import sourcevet.cli
assert not {"numpy", "pandas", "sklearn"} & set(sys.modules)
from sourcevet import Check
assert "sourcevet.report" not in sys.modules
assert "<iframe" in Check(10, 100)._repr_html_()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
