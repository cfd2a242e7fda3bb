"""A command's FILE where it is a table: the texts of its rows, and the other cells to keep beside them."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile
from operator import itemgetter
from typing import Any

from fastnn.cli.lines import Input
from fastnn.cli.parser import Request
from fastnn.formats import layout, names
from fastnn.formats.cells import is_blank
from fastnn.formats.columns import Choice, find_texts
from fastnn.formats.containers import Container
from fastnn.formats.containers.grids import known_names
from fastnn.formats.containers.table import Row, Table
from fastnn.formats.prose import is_prose, prose_column
from fastnn.text.batch import in_groups

_BLOCK_CHARACTERS, _CELL_OVERHEAD = 100_000, 10
_SAMPLED_ROWS = 100


def is_lines(request: Request) -> bool:
    """Whether a .tsv file is only texts or pairs of them, with no header."""
    top = Container(request.given["file"], **request.pick("encoding")).top
    first = [cell.strip() for cell in top[0].split("\t")] if top else []
    if known_names(first, set()) or any(map(names.names_ids, filter(None, first))):
        return False
    below = [cell for line in top[1:] for cell in line.split("\t")]
    return len(first) <= 2 and (any(map(is_prose, first)) or not any(map(is_prose, below)))


class Rows(Input):
    """The rows of a table. A row whose text is missing stays, with an empty text."""

    table: Table

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        asked = layout.Request.of(request.given.get("text_column"), None)
        path = "/dev/stdin" if self.is_stdin else self.name
        with request.waiting():
            self.table = Container(path, columns=asked.columns, **request.pick("encoding")).table
            has_rows = _top(self.table) or (asked.texts and str(asked.texts[0]).isdecimal())
            self._choice = Choice(self.table, asked, pairs=False) if has_rows else None
        self.table = self._choice.table if self._choice else self.table
        self.unit = self.table.unit
        self._texts = self._choice.texts if self._choice else []
        is_one_text = len(self.table.columns) == 1 and is_prose(self.table.columns[0])  # and so no header
        if is_one_text and not self._texts and self.table.all_rows is not None:
            self.table, self._texts = replace(self.table, columns=[], rows=self.table.all_rows), [0]
        self.columns = self.table.columns or list(map(str, range(self._width())))

    def choose_texts(self, pairs: bool | None) -> None:
        """Finds the column of the texts, or the two of pairs. None takes whichever the table has."""
        if not (choice := self._choice):  # a table without rows still gives its header
            return
        singles = [] if pairs else [zip(names.TEXTS), zip(names.QUERIES)]
        groups = singles if pairs is False else [*singles[:1], names.PAIRS, *singles[1:]]
        self._texts = self._texts or find_texts(self.table, choice.free(), *groups)
        if not self._texts and not pairs:
            rows = [dict(zip(self.columns, row, strict=False)) for _, row in _top(self.table)]
            self._texts = [0] if len(self.columns) == 1 else prose_column(self.columns, rows)
        if not self._texts:
            missing = 'no columns "text1" and "text2"' if pairs else 'no column "text"'
            raise choice.unsettled(missing, "text_column=NAME" + " twice" * bool(pairs))
        if len(self._texts) not in ((1, 2) if pairs is None else (1 + pairs,)):
            reads, times = ("pairs of texts", "twice") if pairs else ("one text a row", "once")
            raise ValueError(f"the model reads {reads}; give --text-column {times}")

    def _width(self) -> int:
        return max((len(cells) for _, cells in self.table.rows), default=0)

    def _count(self) -> int:
        return sum(1 for _ in self._rows())

    def _read(self) -> Iterator[list[Any]]:
        width = len(self.columns)
        rows = ((number, [*islice(row, width), *[None] * (width - len(row))]) for number, row in self._rows())
        for block in in_groups(rows, _size, _BLOCK_CHARACTERS):
            self.numbers, self.cells = zip(*block, strict=True)
            texts = [tuple(self._text(row[at], number) for at in self._texts) for number, row in block]
            yield texts if len(self._texts) > 1 else [text for (text,) in texts]

    def _rows(self) -> Iterator[Row]:
        """With the rows of empty cells, which readers of training data pass over."""
        table = self.table
        if table.all_rows is None or not _top(table):
            return iter(table.rows)
        first = _top(table)[0][0]
        header = max(takewhile(first.__gt__, map(itemgetter(0), table.all_rows)), default=0)
        empty = table.empty_rows
        if not table.delimiter:  # a workbook
            numbers = map(itemgetter(0), table.all_rows)
            empty = (number for above, below in pairwise(numbers) for number in range(above + 1, below))
        return heapq.merge(table.rows, ((n, ()) for n in empty if n > header), key=itemgetter(0))

    def _text(self, cell: Any, number: int) -> str:
        if isinstance(cell, list | dict):
            place = self.table.place(number)
            raise TypeError(f"{place}: a text is a string, not {cell!r:.60}; choose another text_column=")
        return str(cell) if isinstance(cell, str) or not is_blank(cell) else ""


def _top(table: Table) -> list[Row]:
    return list(islice(table.rows, _SAMPLED_ROWS))


def _size(row: tuple[int, Sequence[Any]]) -> int:
    return sum(_CELL_OVERHEAD + (len(cell) if isinstance(cell, str | bytes | list) else 0) for cell in row[1])
