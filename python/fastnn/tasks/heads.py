"""Giving a task's head the values that were stored with its encoder."""

from collections.abc import Sequence

from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.tasks.source import Source


def stored_outputs(source: Source, role: str, task: str) -> int:
    """The size of the stored head, which a model must have to be loaded for a task."""
    weight = source.encoder.heads.get(f"{role}.weight")
    if weight is None:
        raise ValueError(
            f"the head for {task} is missing from {source.name}; "
            "load a model that was trained for that, or pass this one to train as base="
        )
    return len(weight)


def fill(head: Module, source: Source) -> None:
    """Gives the head its stored values."""
    if missing := head.adopt(source.encoder.heads):
        raise ValueError(f"the head of {source.name} is missing {missing[0]}; get the model again")


def inherit(head: Module, source: Source, role: str, rows: Sequence[int] | None) -> bool:
    """Starts a new head from the stored layers that fit it, and tells whether all did.

    `rows` are the stored outputs that its last layer, `role`, goes on from.
    """
    own, fitting = head.parameters(), {}
    for name, stored in source.encoder.heads.items():
        if not name.startswith(f"{role}."):
            fitting[name] = stored
        elif rows is not None:
            fitting[name] = Parameter(stored.read()[list(rows)])
    return not head.adopt(
        {name: p for name, p in fitting.items() if name in own and own[name].shape == p.shape}
    )
