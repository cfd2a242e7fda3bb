"""Where the header is in a CSV, TSV or xlsx file, which may begin with a title."""

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import islice

from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.names import KNOWN, TEXTS, column_key

TOP_ROWS = 30  # the header is among these


def table_of(name: str, unit: str, rows: Iterable[Row], asked: Set[str], delimiter: str = "") -> Table:
    """The table in a grid's filled rows. `asked` holds the keys of the columns that the caller named."""
    table = Table(name, unit, all_rows=rows, delimiter=delimiter)
    if top := list(islice(rows, TOP_ROWS)):
        at = find_header(top, asked)
        cells = top[at][1]
        table.columns = list(cells[: max(n for n, cell in enumerate(cells) if cell) + 1])
        table.rows = Replay(lambda: _below_header(table, rows, at))
    return table


def known_names(cells: Sequence[str], asked: Set[str]) -> int:
    """How many of a row's cells are names of columns."""
    return sum(key in KNOWN or key in asked for key in (column_key(cell[:100]) for cell in cells if cell))


def find_header(top: Sequence[Row], asked: Set[str]) -> int:
    """Which of the first rows is the header, if there is one. The rows above it are a title."""
    wide = [at for at, (_, cells) in enumerate(top) if _filled(cells) > 1]
    if not wide:
        return 0
    first = top[wide[0]][1]
    for at in wide:
        cells = top[at][1]
        # One known name may be a cell of data, so it takes two, or more cells, to make a row a title.
        wider = _filled(cells) > _filled(first) or len(cells) > len(first)
        if known_names(cells, asked) + (wider and not known_names(first, asked)) > 1:
            return wide[0] if _has_data_above(top, at) else at
    is_one_column = column_key(top[0][1][0]) in TEXTS or not _has_one_width(top[wide[0] :])
    return 0 if is_one_column and not known_names(first, asked) else wide[0]


def _filled(cells: Sequence[str]) -> int:
    return sum(map(bool, cells))


def _has_one_width(rows: Sequence[Row]) -> bool:
    """Unlike lines of plain text, some of which happen to hold a comma."""
    return 2 * sum(len(cells) == len(rows[0][1]) for _, cells in rows) > len(rows)


def _has_data_above(top: Sequence[Row], at: int) -> bool:
    number, header = top[at]
    alike = [cells for _, cells in top[:at] if _filled(cells) == _filled(header)]
    below = {cell for _, cells in top[at + 1 :] for cell in enumerate(cells) if cell[1]}
    adjoins = len(alike) > 1 and top[at - 1][0] == number - 1
    return adjoins or any(not below.isdisjoint(enumerate(cells)) for cells in alike)


def _below_header(table: Table, rows: Iterable[Row], at: int) -> Iterator[Row]:
    rest = islice(rows, at, None)
    header_number, header = next(rest)
    width = len(table.columns)
    for row in rest:
        cells = row[1]
        if len(cells) > width and any(cells[width:]):
            remedy = f"put text that holds {table.delimiter!r} in double quotes"
            raise ValueError(
                f"{table.place(row[0])}: more cells than the {width} of {table.unit} {header_number}; "
                + (remedy if table.delimiter else "name every column")
            )
        if cells[0] != header[0] or cells[:width] != header[:width]:  # joined files repeat the header
            yield row
