"""CSV and TSV."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from itertools import islice
from typing import Any

from fastnn.formats.containers.grids import TOP_ROWS, find_header, known_names, table_of
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.names import TEXTS, column_key

_BLOCK_ROWS = 64
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\W*')
_EMPTY_CELLS = re.compile(r'(\t|"")+')
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')


def read_delimited(name: str, lines: Iterable[str], suffix: str, asked: Set[str]) -> Table:
    """The table in a file's lines, whichever of comma, semicolon, tab and | separates its cells."""
    top = list(islice(((n, line) for n, line in enumerate(lines, 1) if line.strip()), TOP_ROWS))
    skipped = top.pop(0)[0] if top and _EXCEL_HINT.fullmatch(top[0][1]) else 0
    delimiter = max("\t,;|" if suffix == ".tsv" else ",;\t|", key=lambda mark: _fit(top, mark, asked))
    if top and column_key(top[0][1]) in TEXTS:  # one column, whose texts may hold any delimiter
        delimiter = "," if suffix == ".csv" else "\t"
    quoted = Replay(lambda: _quoted_rows(name, lines, skipped, delimiter))
    rows = _tabbed_rows(lines, skipped, quoted) if delimiter == "\t" else quoted
    table = table_of(name, "line", rows, asked, delimiter)
    table.empty_rows = Replay(lambda: _empty_rows(name, lines, skipped, delimiter, rows is quoted))
    return table


def are_all_quoted(cells: Iterable[str]) -> bool:
    """Whether quotes occur in these cells, and only as spreadsheets write them."""
    return {bool(_QUOTED_CELL.fullmatch(cell)) for cell in cells if '"' in cell} == {True}


def unquoted(cell: str) -> str:
    """The text of a cell that a spreadsheet may have put in quotes."""
    return cell[1:-1].replace('""', '"').strip() if cell.startswith('"') else cell


def _fit(top: list[tuple[int, str]], delimiter: str, asked: Set[str]) -> tuple[int, int, int]:
    """How well a delimiter suits the first lines: by known names, lines that it splits, and equal widths."""
    rows: list[Row] = []
    for number, line in top:
        with suppress(csv.Error):
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            rows.append((number, [cell.strip() for cell in cells]))
    widths = Counter(len(cells) for _, cells in rows if sum(map(bool, cells)) > 1)
    if not widths:
        return 0, 0, 0
    return known_names(rows[find_header(rows, asked)][1], asked), widths.total(), max(widths.values())


def _quoted_rows(
    name: str, lines: Iterable[str], skipped: int, delimiter: str, keep: Callable[[list[str]], Any] = any
) -> Iterator[Row]:
    ended = (line + "\n" for line in islice(lines, skipped, None))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skipped + 1
    while True:
        block = []
        # A cell may hold a whole book. The limit is the whole program's, so it is lifted only meanwhile.
        usual_limit = csv.field_size_limit(2**31 - 1)
        try:
            for cells in islice(reader, _BLOCK_ROWS):
                block.append((number, list(map(str.strip, cells))))
                number = skipped + reader.line_num + 1
        except csv.Error as error:
            raise ValueError(
                f'{name}, line {number}: {error}; close each quoted cell, and write a quote inside it as ""'
            ) from None
        finally:
            csv.field_size_limit(usual_limit)
        if not block:
            return
        yield from (row for row in block if keep(row[1]))


def _empty_rows(name: str, lines: Iterable[str], skipped: int, delimiter: str, quoted: bool) -> Iterator[int]:
    """The numbers of the rows that have cells with nothing in them. A blank line has no cells."""
    if not quoted:
        return (number for number, line in enumerate(lines, 1) if _EMPTY_CELLS.fullmatch(line))
    rows = _quoted_rows(name, lines, skipped, delimiter, lambda cells: cells and not any(cells))
    return (number for number, _ in rows)


def _tabbed_rows(lines: Iterable[str], skipped: int, quoted: Iterable[Row]) -> Iterable[Row]:
    """In TSV, quotes are text, unless they all enclose cells or explain tabs and line breaks in cells."""

    def rows(holding: str = "") -> Iterator[Row]:
        for number, line in islice(enumerate(lines, 1), skipped, None):
            if holding in line and line.strip():
                yield number, list(map(str.strip, line.split("\t")))

    if are_all_quoted(cell for _, cells in rows('"') for cell in cells):
        bare = Replay(lambda: ((number, list(map(unquoted, cells))) for number, cells in rows()))
        return Replay(lambda: (row for row in bare if any(row[1])))
    width = len(next(rows("\t"), (0, ()))[1])
    if any(len(cells) != width and any(c.count('"') % 2 for c in cells) for _, cells in rows('"')):
        with suppress(ValueError):
            if all(len(cells) <= width for _, cells in quoted):
                return quoted
    return Replay(rows)
