"""The base of every layer and model."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fastnn.backend import available_threads
from fastnn.backend.streams import side_by_side
from fastnn.parameter import Parameter

_MOST_READERS = 4  # each holds a whole matrix as float32 while it packs it


class Module:
    """Owns parameters: its own attributes, and those of the modules, lists and dicts that it holds."""

    def members(self) -> Iterator[tuple[str, "Module | Parameter"]]:
        """Every module and parameter below this one, by dotted name. A shared one appears once."""
        return _walk(self, "", {id(self)})

    def parameters(self) -> dict[str, Parameter]:
        """Every parameter by its dotted name, such as "0.weight". Gradients have the same keys."""
        return {name: member for name, member in self.members() if isinstance(member, Parameter)}

    def modules(self) -> list["Module"]:
        """This module and all below it."""
        return [self, *(member for _, member in self.members() if isinstance(member, Module))]

    def adopt(self, values: Mapping[str, Parameter]) -> list[str]:
        """Takes each parameter's values from its namesake, and returns the names that have none."""
        parameters = self.parameters()
        for name in parameters.keys() & values.keys():
            parameters[name].adopt(values[name])
        return [name for name in parameters if name not in values]

    def set_precision(self, precision: str) -> None:
        """Sets how the products of this module and of all below it are computed."""
        for module in self.modules():
            if isinstance(module, Multiplier):
                module.precision = precision

    def prepare(self) -> None:
        """Reads and packs now what inference would fetch on first use."""
        precisions = {
            id(matrix): module.precision
            for module in self.modules()
            if isinstance(module, Multiplier)
            for matrix in module.matrices()
        }

        def fetch() -> None:
            for parameter in waiting:
                precision = precisions.get(id(parameter))
                _ = parameter.packed(precision) if precision else parameter.data

        # The threads share one iterator, and the largest go first so that all end together.
        waiting = iter(sorted(self.parameters().values(), key=lambda each: -math.prod(each.shape)))
        side_by_side([fetch] * min(available_threads(), _MOST_READERS))


class Multiplier(Module):
    """A layer that multiplies by matrices of its own."""

    precision = "float32"

    def matrices(self) -> list[Parameter]:
        """The parameters that are multiplied by, and so can be held packed."""
        raise NotImplementedError


_MEMBERS = (Module, Parameter)
_HOLDERS = (*_MEMBERS, list, tuple, dict)


def _walk(holder: Any, prefix: str, seen: set[int]) -> Iterator[tuple[str, Module | Parameter]]:
    fields = vars(holder) if isinstance(holder, Module) else holder
    for key, value in fields.items() if isinstance(fields, dict) else enumerate(fields):
        if not isinstance(value, _HOLDERS) or id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, _MEMBERS):
            yield f"{prefix}{key}", value
        if not isinstance(value, Parameter):
            yield from _walk(value, f"{prefix}{key}.", seen)
