"""No file imports another that imports it back, directly or through others."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import tradebrief

PACKAGE = Path(tradebrief.__file__).parent


def imports(text, modules):
    """Every import, in a function, under TYPE_CHECKING or through `import_module`."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in modules else node.module
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            yield from (name.value for name in node.args[:1] if isinstance(name, ast.Constant))


def circle(sources):
    graph = {
        name: (set(imports(text, sources)) & sources.keys()) - {name}
        for name, text in sources.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_files_import_each_other():
    sources = {}
    for file in PACKAGE.rglob("*.py"):
        name = ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)
        sources[name.removesuffix(".__init__")] = file.read_text(encoding="utf-8")
    assert len(sources) > 100
    assert " -> ".join(circle(sources)) == ""


@pytest.mark.parametrize(
    "back",
    [
        "from p import a",
        "def f():\n    import p.a",
        "if TYPE_CHECKING:\n    from p.a import A",
        "importlib.import_module('p.a')",
    ],
)
def test_each_kind_of_import_closes_a_circle(back):
    assert set(circle({"p": "", "p.a": "from p.b import B", "p.b": back})) == {"p.a", "p.b"}
