"""The stubs borrow their signatures from `Kernels`, and test_bindings.py holds the modules to those."""

import ast
from pathlib import Path

from fastnn import backend

FOLDER = Path(backend.__file__).parent


def declared_names(module):
    for node in ast.parse((FOLDER / f"{module.rpartition('.')[2]}.pyi").read_text()).body:
        match node:
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                yield from declared_names(node.module)
            case ast.ImportFrom():
                yield from (alias.asname for alias in node.names if alias.asname)
            case ast.Assign(targets=[ast.Name(id=name)]):
                assert ast.unparse(node.value) == f"_kernels.{name}"
                yield name
            case ast.FunctionDef() | ast.ClassDef():
                yield node.name


def test_a_stub_declares_what_its_module_holds(native):
    assert set(declared_names(native.__name__)) == {name for name in dir(native) if not name.startswith("_")}
