"""The docstrings of Python's standard library, read from its source: importing would run it."""

import ast
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_LEFT_OUT = {"test", "tests", "idlelib", "lib2to3", "distutils", "encodings", "turtledemo", "pydoc_data"}


class Docstring(NamedTuple):
    name: str  # such as "shutil.copytree"
    text: str

    @property
    def is_public(self) -> bool:
        return not any(part.startswith("_") for part in self.name.split("."))

    @property
    def summary(self) -> str:
        """The first paragraph, on one line."""
        return " ".join(self.text.partition("\n\n")[0].split())


def source_files() -> dict[str, Path]:
    """By module name. Installed packages, tests and bundled programs are left out."""
    root = Path(sysconfig.get_path("stdlib"))
    files = {}
    for name in sorted(sys.stdlib_module_names - _LEFT_OUT):
        for path in [*root.glob(f"{name}.py"), *sorted((root / name).rglob("*.py"))]:
            parts = path.relative_to(root).with_suffix("").parts
            if _LEFT_OUT.isdisjoint(parts):
                files[".".join(parts).removesuffix(".__init__")] = path
    if not files:
        raise FileNotFoundError(f"the demo reads Python's own source files, and {root} has none")
    return files


def read_docstrings(module: str, path: Path) -> Iterator[Docstring]:
    """Those of a module, its functions, its classes and their methods."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # what the parser thinks of Python's own code
        return _within(ast.parse(path.read_bytes()), module)


def _within(node: ast.Module | ast.ClassDef | ast.FunctionDef, name: str) -> Iterator[Docstring]:
    if text := ast.get_docstring(node):
        yield Docstring(name, text)
    if not isinstance(node, ast.FunctionDef):
        for child in node.body:
            if isinstance(child, ast.ClassDef | ast.FunctionDef):
                yield from _within(child, f"{name}.{child.name}")
