"""What the import contracts in pyproject.toml cannot say."""

import ast
from pathlib import Path

import fastnn

ROOT = Path(fastnn.__file__).parent


def module_name(path):
    return ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")


def imported(path, modules):
    """Also inside functions, and for type checkers alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in modules else node.module


def test_no_two_files_import_each_other():
    modules = {module_name(path): path for path in ROOT.rglob("*.py")}
    del modules["fastnn"]  # it names everything for type checkers, and imports it only on use
    edges = {(name, other) for name, path in modules.items() for other in imported(path, modules)}
    assert len(edges) > len(modules)
    assert not [edge for edge in edges if edge[0] < edge[1] and edge[::-1] in edges]
