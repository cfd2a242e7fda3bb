"""What every task shares: a head on an encoder."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from fastnn.encoders.model import Model
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.tasks.source import Source

T = TypeVar("T", bound="Task")


class Task(Model):
    head: Module

    def __init__(
        self, source: Source, head: Module, config: Mapping[str, Any], max_length: int | None = None
    ) -> None:
        """`config` describes the head in config.json."""
        super().__init__(source.encoder, **source.reading(max_length))
        self.head, self._config = head, dict(config)
        self.history = list(source.saved.get("history", []))
        # A copy of the encoder then brings this head along, and no earlier one.
        self.encoder.heads = self._heads()
        self.encoder.config = {**self.encoder.config, **config}

    def _heads(self) -> Mapping[str, Parameter]:
        """What is stored in the encoder's own files."""
        return self.head.parameters()

    def _prepared(self: T) -> T:
        """The last step of `load`."""
        self.encoder.network.prepare()
        self.head.prepare()
        return self

    def _parameters(self) -> Iterable[Parameter]:
        return [*super()._parameters(), *self.head.parameters().values()]

    def _write(self, folder: Path) -> None:
        self.encoder.write(folder, self.encoder.heads, self._config, self.max_length)
