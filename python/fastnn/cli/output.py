"""Results on standard output: a table on a terminal, and JSON Lines anywhere else."""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from fastnn.cli.parser import Request
from fastnn.support.printable import CONTROLS, printable

if TYPE_CHECKING:
    from rich.text import Text

Record = dict[str, Any]

_GAP, _NARROWEST = 2, 12  # between columns, and of a column that wraps
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")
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
        self._table = Table(columns)
        self._rows = rows or (lambda record: [[record.get(column) for column in columns]])

    def write(self, records: Iterable[Record]) -> None:
        if self.is_table:
            self._table.add([row for record in records for row in self._rows(record)])
            sys.stdout.flush()
        else:
            write_lines(map(json_line, records))


class Table:
    """Rows may arrive in several blocks. Columns never narrow, so that the blocks line up."""

    def __init__(self, columns: Sequence[str]) -> None:
        self._columns, self._widths = columns, list(map(len, columns))
        self._numeric: set[int] = set()
        self._is_first = True

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        import rich.console  # a pipe does not wait for rich to load
        import rich.table

        if not rows:
            return
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        console = rich.console.Console()
        table = rich.table.Table(box=None, padding=(0, _GAP // 2), pad_edge=False, show_header=self._is_first)
        self._is_first = False
        self._numeric |= {
            at for row in rows for at, value in enumerate(row) if isinstance(value, int | float)
        }
        cells = [[_cell(value) for value in row] for row in rows]
        for at, name in enumerate(self._columns):
            width = self._widen(at, max(row[at].cell_len for row in cells), console.width)
            table.add_column(
                name, width=width, justify="right" if at in self._numeric else "left", overflow="fold"
            )
        for row in cells:
            table.add_row(*row)
        console.print(table, crop=False)

    def _widen(self, at: int, needed: int, screen: int) -> int:
        """The last column may take all the room that is left."""
        *others, _ = self._widths
        left = screen - sum(others) - _GAP * len(others)
        room = left if at == len(others) else screen // max(len(self._widths) - len(self._numeric), 2)
        self._widths[at] = min(max(self._widths[at], needed), max(room, _NARROWEST))
        return self._widths[at]


def _cell(value: Any) -> "Text":
    """Rich reads no markup in a Text."""
    from rich.text import Text

    if not isinstance(value, Marked):
        shown = "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
        return Text(printable(shown))
    cell, done = Text(), 0
    for mark in value.marks:
        label = mark.get("label", "")
        colour = _COLOURS[sum(map(ord, label)) % len(_COLOURS)]
        cell.append(printable(value.text[done : mark["start"]]))
        cell.append(printable(value.text[mark["start"] : mark["end"]]), f"bold underline {colour}")
        cell.append(printable(label and f" [{label}]"), colour)
        done = mark["end"]
    return cell.append(printable(value.text[done:]))


def write_lines(lines: Iterable[bytes]) -> None:
    """Bytes, since JSON is UTF-8 whatever the locale says."""
    sys.stdout.buffer.writelines(lines)
    sys.stdout.flush()


def json_line(record: Record) -> bytes:
    try:
        line = _encode(record)
    except ValueError:  # JSON has no NaN or infinity
        from fastnn.formats.table_writers import json_value

        line = _encode(json_value(record))
    if not line.isprintable():
        line = CONTROLS.sub(lambda code: f"\\u{ord(code[0]):04x}", line)
    return line.encode() + b"\n"
