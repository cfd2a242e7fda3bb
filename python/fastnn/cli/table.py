"""A table on a terminal. Rich's own takes far longer to lay out a row than a small model to predict it."""

import sys
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.text import Text

from fastnn.cli.output import Marked
from fastnn.printable import printable

_GAP = 2
_NARROWEST = 12
_COLOURS = ("cyan", "green", "yellow", "magenta", "blue", "red")


class Table:
    """Rows may arrive in several blocks. Columns never narrow, so that the blocks line up."""

    def __init__(self, columns: Sequence[str]) -> None:
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
        self._console = Console()
        self._header = [[Text.assemble((column, "bold")) for column in columns]]
        self._widths = list(map(len, columns))
        self._is_number = [False] * len(columns)

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        if not rows:
            return
        cells = [[_cell(value) for value in row] for row in rows]
        self._widen([max(cell.cell_len for cell in column) for column in zip(*cells, strict=True)])
        for at, column in enumerate(zip(*rows, strict=True)):
            self._is_number[at] |= any(isinstance(value, int | float) for value in column)
        segments = [segment for row in self._header + cells for segment in self._lines(row)]
        self._header = []
        self._console.print(Segments(segments), crop=False)

    def _widen(self, needed: list[int]) -> None:
        """The last column may take all the room that is left."""
        screen, widths = self._console.width, self._widths
        share = screen // max(len(widths) - 1, 2)
        for at, width in enumerate(needed[:-1]):
            widths[at] = max(widths[at], min(width, max(share, _NARROWEST)))
        left = screen - sum(width + _GAP for width in widths[:-1])
        widths[-1] = min(max(widths[-1], needed[-1]), max(left, _NARROWEST))

    def _lines(self, row: list[Text]) -> Iterator[Segment]:
        wrapped = [
            [cell] if cell.cell_len <= width else list(cell.wrap(self._console, width, overflow="fold"))
            for cell, width in zip(row, self._widths, strict=True)
        ]
        for line in zip_longest(*wrapped, fillvalue=Text()):
            owed = 0
            for part, width, is_number in zip(line, self._widths, self._is_number, strict=True):
                spare = width - part.cell_len
                yield Segment(" " * (owed + spare * is_number))
                yield from part.render(self._console)
                owed = _GAP + spare * (not is_number)
            yield Segment.line()


def _cell(value: Any) -> Text:
    """Rich reads no markup in a Text."""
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
