"""Results on standard output: a table on a terminal, and JSON Lines anywhere else."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fastnn.cli.parser import Request
from fastnn.printable import CONTROLS, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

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
        self._widths: list[int] = []

    def write(self, records: Iterable[Record]) -> None:
        if self.is_table:
            self._draw([row for record in records for row in self._rows(record)])
            sys.stdout.flush()
        else:
            write_lines(map(json_line, records))

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        return Console()

    def _draw(self, rows: list[Sequence[Any]]) -> None:
        from rich.table import Table

        if not rows:
            return
        cells = [[_cell(value) for value in row] for row in rows]
        table = Table(box=None, pad_edge=False, show_header=not self._widths)
        # Columns never narrow, so that blocks line up. The last one takes the room that is left.
        widest = self._console.width // max(len(self._columns) - 1, 2)
        least = self._widths or [len(column) for column in self._columns]
        self._widths = [
            max(width, min(widest, max(row[at].cell_len for row in cells))) for at, width in enumerate(least)
        ]
        for at, column in enumerate(self._columns):
            table.add_column(
                column,
                width=None if column == self._columns[-1] else self._widths[at],
                justify="right" if isinstance(rows[0][at], int | float) else "left",
                overflow="fold",
            )
        for row in cells:
            table.add_row(*row)
        self._console.print(table)


def _cell(value: Any) -> "Text":
    """Rich reads no markup in a Text."""
    from rich.text import Text

    if not isinstance(value, Marked):
        shown = "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)
        return Text(printable(shown))
    cell, done = Text(), 0
    for mark in value.marks:
        label = mark.get("label", "")
        colour = ("cyan", "green", "yellow", "magenta", "blue", "red")[sum(map(ord, label)) % 6]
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
