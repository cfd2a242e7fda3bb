"""Results on standard output: a table on a terminal, and JSON Lines anywhere else."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fastnn.cli.parser import Request
from fastnn.printable import CONTROLS

if TYPE_CHECKING:
    from fastnn.cli.table import Table

Record = dict[str, Any]

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode


class Marked(NamedTuple):
    """A cell whose text has highlighted stretches: records with a start, an end and perhaps a label."""

    text: str
    marks: Sequence[Record]


class Output:
    """One table, which may arrive in several blocks."""

    def __init__(
        self,
        request: Request,
        columns: Sequence[str],
        rows: Callable[[Record], Iterable[Sequence[Any]]] | None = None,
    ) -> None:
        """`rows` gives the cells that show a record; by default, its values for `columns`."""
        self.is_table = sys.stdout.isatty() and "json" not in request.given
        self._columns = columns
        self._rows = rows or (lambda record: [[record.get(column) for column in columns]])

    def write(self, records: Iterable[Record]) -> None:
        if self.is_table:
            self._table.add([row for record in records for row in self._rows(record)])
            sys.stdout.flush()
        else:
            write_lines(map(json_line, records))

    @cached_property
    def _table(self) -> "Table":
        from fastnn.cli.table import Table  # a pipe does not wait for rich to load

        return Table(self._columns)


def write_lines(lines: Iterable[bytes]) -> None:
    """Bytes, since JSON is UTF-8 whatever the locale says."""
    sys.stdout.buffer.writelines(lines)
    sys.stdout.flush()


def json_line(record: Record) -> bytes:
    try:
        line = _encode(record)
    except ValueError:
        line = _encode(_finite(record))
    if not line.isprintable():
        line = CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", line)
    return line.encode() + b"\n"


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
