"""What a caller asks of some data, and the layout that was found in it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Column = str | int
Columns = Column | Sequence[Column] | None

LOGGER = "fastnn.data"  # told how each piece of data was read


class Request(NamedTuple):
    """The caller's arguments. `labels` are the columns of the labels, scores or tags."""

    texts: tuple[Column, ...] = ()
    labels: tuple[Column, ...] = ()
    problem: str | None = None

    @classmethod
    def of(cls, texts: Columns, labels: Columns, problem: str | None = None) -> "Request":
        def listed(columns: Columns) -> tuple[Column, ...]:
            return () if columns is None else (columns,) if isinstance(columns, Column) else tuple(columns)

        return cls(listed(texts), listed(labels), problem)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.texts + self.labels


@dataclass
class Layout:
    """How some data is read. Its `examples` are not checked yet, and can be gone through once.

    Each is (number, text, value). The text is a string, a pair or a list of words. The value is what the
    key of `columns` says: a "label", a "score", "negatives" or "tags"; or else None.
    """

    name: str
    source: str
    place: Callable[[int], str]  # names an example by its number
    examples: Iterable[tuple[int, Any, Any]]
    columns: dict[str, str]  # where each part of an example comes from
    ignored: list[str] = field(default_factory=list)
    is_written: bool = False  # numbers come as strings
    class_names: Sequence[str] = ()  # for labels or tags that are numbers
    has_a_row_a_word: bool = False

    def origins(self) -> dict[str, str]:
        """`columns` in words, such as "from column 0"."""
        return {role: f"from {'column ' * at[:1].isdecimal()}{at}" for role, at in self.columns.items()}

    def announce(self, count: int, noun: str) -> None:
        """Logs in one line how the data was read."""
        import logging

        parts = [f"{role} {origin}" for role, origin in self.origins().items()]
        if self.ignored:
            parts.append(f"ignored {', '.join(self.ignored[:8])}{', ...' * (len(self.ignored) > 8)}")
        line = f"{self.source}: {count:,} {noun}, read as {self.name}: {'; '.join(parts)}"
        logging.getLogger(LOGGER).info(line, extra={"layout": self})
