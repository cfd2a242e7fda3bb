"""The rows that every container gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, TypeVar

from fastnn.formats.names import column_key

T = TypeVar("T")

Row = tuple[int, Sequence[Any]]  # its number and its cells
Items = Iterator[tuple[int, Any]]  # JSON or Python values, each with its number


class Replay(Generic[T]):
    """An iterable that calls `start` for each loop, so that a file is read again and not held."""

    def __init__(self, start: Callable[[], Iterator[T]]) -> None:
        self._start = start

    def __iter__(self) -> Iterator[T]:
        return self._start()


@dataclass
class Table:
    """Numbered rows, which can be gone through any number of times. A row may lack its last cells."""

    name: str
    unit: str  # what the rows' numbers count: "line" and "row" from 1, "item" from 0
    columns: list[str] = field(default_factory=list)  # empty where there is no header
    rows: Iterable[Row] = ()
    all_rows: Iterable[Row] | None = None  # of a CSV, TSV or xlsx file: with any title and the header
    delimiter: str = ""
    empty_rows: Iterable[int] = ()  # the numbers of CSV and TSV rows whose cells are all empty
    class_names: dict[str, list[str]] = field(default_factory=dict)  # for columns that number their classes

    @property
    def is_written(self) -> bool:
        """Whether every cell is a string, numbers included, and the header may be a row of data."""
        return self.all_rows is not None

    @property
    def keys(self) -> list[str]:
        """The columns' names, without letter case, spaces and punctuation."""
        return list(map(column_key, self.columns))

    def place(self, number: int) -> str:
        """Names a row in an error message."""
        return f"{self.name}, {self.unit} {number}"

    def column(self, at: int) -> Iterator[Any]:
        """One column's cells, with None where a row has none."""
        return (cells[at] if at < len(cells) else None for _, cells in self.rows)

    def heading(self, at: int) -> str:
        """Names a column in a message."""
        if not self.columns:
            return str(at)
        name = self.columns[at][:30]
        return f'"{name}"' if name.isprintable() else ascii(name)

    def headings(self, positions: Iterable[int] | None = None) -> str:
        """Names some columns in a message, or all of them."""
        positions = list(range(len(self.columns)) if positions is None else positions)
        return ", ".join(map(self.heading, positions[:20])) + ", ..." * (len(positions) > 20)

    def position(self, column: str | int, argument: str) -> int:
        """Where the column is that the caller's `argument` gives, by name or by position from 0."""
        exact = [at for at, name in enumerate(self.columns) if name == column]
        matches = exact or [at for at, key in enumerate(self.keys) if key == column_key(str(column))]
        if len(matches) > 1:
            raise ValueError(f'{self.name} has {len(matches)} columns called "{column}"; rename all but one')
        if matches:
            return matches[0]
        width = len(self.columns) or max(len(cells) for _, cells in islice(self.rows, 30))
        if str(column).isdecimal() and int(column) < width:
            return int(column)
        found = self.headings() or f"numbered from 0 to {width - 1}"
        raise ValueError(
            f'{self.name} has no column "{column}"; its columns are {found}. Pass one of them as {argument}='
        )
