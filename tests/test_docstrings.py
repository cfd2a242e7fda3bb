"""`help` has something to say about every public name."""

import inspect
import re
from functools import cached_property
from types import ModuleType
from typing import ForwardRef, get_args

import pytest

import fastnn
from fastnn.encoders.elmo.pretraining import ElmoOptions
from fastnn.encoders.transformer.pretraining import PretrainingOptions

# The product names these in quotes, to import them only when it trains.
LATE_GROUPS = {group.__name__: group for group in (PretrainingOptions, ElmoOptions)}


def is_ours(value):
    return getattr(value, "__module__", "").startswith("fastnn")


def members(value):
    """The public names of a module, or the methods and properties that fastnn gives a class."""
    if isinstance(value, ModuleType):
        own = [
            name for name, item in vars(value).items() if getattr(item, "__module__", "") == value.__name__
        ]
        found = {name: getattr(value, name) for name in getattr(value, "__all__", own)}
    elif inspect.isclass(value):
        found = {
            name: getattr(value, name)
            for owner in filter(is_ours, value.__mro__)
            for name, item in vars(owner).items()
            if inspect.isfunction(item) or isinstance(item, classmethod | property | cached_property)
        }
    else:
        found = {}
    return {name: item for name, item in found.items() if not name.startswith("_")}


def walk(name, value):
    yield name, value
    for member, item in members(value).items():
        yield from walk(f"{name}.{member}", item)


def docstring(value):
    """A method may inherit its text. A class may not, nor keep the signature that Python fills in."""
    if not inspect.isclass(value):
        return inspect.getdoc(value)
    return None if (value.__doc__ or "").startswith(f"{value.__name__}(") else value.__doc__


def options(value):
    """The keys of a function's `**options: Unpack[...]`."""
    hints = value.__annotations__ if inspect.isroutine(value) else {}
    for group in get_args(hints.get("options")):
        yield from (
            LATE_GROUPS[group.__forward_arg__] if isinstance(group, ForwardRef) else group
        ).__annotations__


@pytest.fixture(params=fastnn.__all__)
def public(request):
    """An exported name and all that it holds."""
    if request.param == "MLPClassifier":
        pytest.importorskip("sklearn")
    return dict(walk(request.param, getattr(fastnn, request.param)))


def test_public_names_have_docstrings(public):
    assert [name for name, value in public.items() if not docstring(value)] == []


def test_docstrings_name_the_options_that_signatures_hide(public):
    untold = [
        f"{name}({option}=)"
        for name, value in public.items()
        for option in options(value)
        if not re.search(rf"\b{option}\b", docstring(value))
    ]
    assert untold == []


def test_the_walk_reaches_inherited_methods_and_their_options():
    found = dict(walk("Bert", fastnn.Bert))
    assert {"Bert.save", "Bert.max_length"} < found.keys()
    assert {"mask_rate", "seed", "precision"} < set(options(found["Bert.train"]))
