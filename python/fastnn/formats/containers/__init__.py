"""The first step of reading data: a container gives rows, and knows nothing of what they mean."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from fastnn.formats.containers.binary import read_parquet, read_workbook
from fastnn.formats.containers.delimited import read_delimited
from fastnn.formats.containers.table import Items, Replay, Table
from fastnn.formats.containers.values import class_names, json_items, python_items, table_of_items
from fastnn.formats.names import column_key
from fastnn.formats.spool import Spool
from fastnn.support.caching import cached_property
from fastnn.support.textio import format_suffix, is_path, read_lines, source_name

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_BINARY = {".parquet": read_parquet, ".xlsx": read_workbook, ".xlsm": read_workbook}
TABLE_SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES, *_BINARY)

_TOP_LINES = 30


class Container:
    """A file, a folder or Python values. `kind` is "folder", "text", "json", "binary" or "values".

    Errors call Python values by `name`. `columns` are those that the caller named, which help to find a
    header below a title.
    """

    def __init__(
        self, data: Any, encoding: str = "utf-8", name: str = "data", columns: Iterable[str | int] = ()
    ) -> None:
        self.data, self.encoding, self.name = data, encoding, source_name(data, name)
        self._asked = {column_key(str(column)) for column in columns if not str(column).isdecimal()}
        self.suffix = format_suffix(data) if is_path(data) else ""
        if not is_path(data):
            self.kind = "values"
        elif str(data) and _is(Path.is_dir, self.path):
            self.kind = "folder"
        elif self.suffix in _BINARY:
            self.kind = "binary"
        else:
            opens_object = bool(self.top) and self.top[0].lstrip().startswith('{"')
            self.kind = "json" if opens_object or self.suffix in JSON_SUFFIXES else "text"

    @property
    def path(self) -> Path:
        return Path(self.data).expanduser()

    @cached_property
    def lines(self) -> Iterable[str]:
        """A text file's lines, any number of times. A pipe gives them only once, so they are kept."""
        lines = Replay(lambda: read_lines(self.data, self.encoding))
        return lines if _is(Path.is_file, self.path) else Spool(lines)

    @cached_property
    def top(self) -> list[str]:
        """A text file's first lines that are not empty."""
        return list(islice(filter(str.strip, self.lines), _TOP_LINES))

    @cached_property
    def table(self) -> Table:
        """The rows, with the names of their columns."""
        if self.kind == "binary":
            return _BINARY[self.suffix](self.data, self._asked)
        if self.kind in ("text", "folder"):
            return read_delimited(self.name, self.lines, self.suffix, self._asked)
        table = table_of_items(self.name, self.unit, self.items(), from_file=self.kind == "json")
        table.class_names = self.class_names
        return table

    @property
    def class_names(self) -> dict[str, list[str]]:
        """For each column that numbers its classes, their names, where a data set keeps them."""
        if self.kind == "binary":
            return self.table.class_names
        return class_names(getattr(self.data, "features", None))

    @property
    def unit(self) -> str:
        """What the numbers of the rows count."""
        return self._opened[0]

    @property
    def first(self) -> Any:
        """The first of `items`, or None."""
        return next((item for _, item in self._opened[1]), None)

    def items(self) -> Items:
        """Each row's number, and the row as it was given or as a dict. One pass, which `table` may take."""
        return chain(*self._opened[1:])

    def place(self, number: int) -> str:
        """Names a row in an error message."""
        return f"{self.name}, {self.unit} {number}"

    def line(self, number: int) -> str:
        """Names a line of a text file in an error message."""
        return f"{self.name}, line {number}"

    @cached_property
    def _opened(self) -> tuple[str, list[tuple[int, Any]], Items]:
        items: Iterator[tuple[int, Any]]
        if self.kind == "values":
            unit, items = "item", enumerate(python_items(self.data, self.name))
        elif self.kind == "json":
            unit, items = json_items(self.lines, self.name)
        else:
            table = self.table
            unit = table.unit
            padded = ((number, chain(cells, repeat(""))) for number, cells in table.rows)
            items = ((number, dict(zip(table.columns, cells, strict=False))) for number, cells in padded)
        return unit, list(islice(items, 1)), items


def _is(test: Any, path: Path) -> bool:
    try:
        return bool(test(path))
    except OSError:  # opening it names the cause
        return False
