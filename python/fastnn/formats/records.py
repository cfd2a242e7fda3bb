"""Rows and column names from CSV, TSV, JSON Lines or Python values."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, tee
from typing import Any

from fastnn.formats.spool import Spool
from fastnn.formats.textio import PathLike, format_suffix, is_path, parse_json, read_lines

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")

_HEADER_SEARCH_ROWS = 30
_QUOTED_CELL = re.compile(r'"[^"]*(?:""[^"]*)*"')

Row = tuple[int, Sequence[Any]]
Items = Iterator[tuple[int, Any]]


@dataclass
class Table:
    """Numbered rows. Those of a file have line numbers, and Python values count from 0."""

    name: str
    unit: str
    columns: list[str] = field(default_factory=list)  # empty where rows are plain tuples
    rows: Sequence[Row] = ()  # a file's are spooled
    header_line: int | None = None  # set for delimited text, whose cells are all strings

    def place(self, number: int) -> str:
        """Names a row in an error message."""
        return f"{self.name}, {self.unit} {number}"


def column_key(name: object) -> str:
    """A column name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", str(name)).casefold()


def python_items(data: Any, name: str = "data") -> Iterator[Any]:
    """The items of a `data` argument that is not a path. A data frame gives its rows."""
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        data = data.to_dict("records")
    if isinstance(data, Mapping | bytes) or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise TypeError(f"{name} must be a path or an iterable of examples, not a {type(data).__name__}")
    items: Iterator[Any] = iter(data)
    return items


def read_items(data: Any, encoding: str, name: str) -> tuple[str, Items]:
    """The numbered items of a JSON file or of Python values, and what the numbers count."""
    if is_path(data):
        return _json_items(read_lines(data, encoding), data)
    return "item", enumerate(python_items(data, name))


def _json_items(lines: Iterable[str], name: PathLike) -> tuple[str, Items]:
    """The numbered values of JSON Lines, or of one JSON value, and what the numbers count."""
    ahead, lines = tee(lines)
    top = list(islice(filter(str.strip, ahead), 2))
    try:
        first: Any = parse_json(top[0], name) if top else None
    except ValueError:
        first = parse_json("\n".join(lines), name)
    else:
        if len(top) != 1:
            return "line", ((n, parse_json(line, name, n)) for n, line in enumerate(lines, 1) if line.strip())
    is_many = isinstance(first, list) and all(isinstance(item, list | dict) for item in first)
    return "item", enumerate(first if is_many else [first])


def read_table(data: Any, encoding: str, known: Callable[[str], bool], name: str) -> Table:
    """Reads all of `data`. `known` tells the column keys that mark a header, which may lie below a title."""
    if not is_path(data):
        table = Table(name, "item")
        table.rows = list(map(_row, _value_rows(table, enumerate(python_items(data, name)))))
    elif (suffix := format_suffix(data)) in (".xlsx", ".xls", ".ods", ".parquet"):
        raise ValueError(f"{data} is a {suffix} file; save it as CSV, TSV or JSON Lines")
    else:
        lines: Spool[str] = Spool(read_lines(data, encoding))
        start = next((line.lstrip() for line in lines if line.strip()), "")
        if suffix in JSON_SUFFIXES or start.startswith('{"'):
            unit, items = _json_items(lines, data)
            table = Table(str(data), unit)
            table.rows = Spool(_value_rows(table, items), _row)
        else:
            table = _from_delimited(str(data), lines, "\t,;|" if suffix == ".tsv" else ",;\t|", known)
    if not table.rows and not table.columns:
        raise ValueError(f"{table.name} holds no examples")
    return table


def _value_rows(table: Table, items: Items) -> Iterator[tuple[Any, ...]]:
    """What `_row` takes, for each tuple or dict. Keys are added to the table's columns."""
    positions: dict[str, int] = {}
    all_keys: tuple[Any, ...] = ()  # of an item whose values are in the columns' order
    for count, (number, item) in enumerate(items):
        if all_keys and type(item) is dict and tuple(item) == all_keys:
            yield number, tuple(item.values())
            continue
        item = item.tolist() if hasattr(item, "tolist") else item
        if not isinstance(item, tuple | list | Mapping):
            raise TypeError(f"{table.place(number)}: expected a tuple or a dict, got {item!r:.60}")
        if count and isinstance(item, tuple | list) == bool(positions):
            raise TypeError(f"{table.place(number)}: examples must be all tuples or all dicts")
        if isinstance(item, tuple | list):
            yield number, item
            continue
        cells = {}
        for key, value in item.items():
            position = positions.setdefault(str(key).strip().casefold(), len(positions))
            if position == len(table.columns):
                table.columns.append(str(key))
            cells[position] = value
        if list(cells) == list(range(len(item))):
            all_keys = tuple(item)
        yield number, list(cells.items()), len(positions)


def _row(plain: Sequence[Any]) -> Row:
    """From a number and cells, or from a number, (position, cell) pairs and a width."""
    return plain[0], plain[1] if len(plain) == 2 else _Sparse(dict(plain[1]), plain[2])


class _Sparse(Sequence[Any]):
    """The cells of a dict by column, so that rows with many different keys take no extra room."""

    def __init__(self, cells: dict[int, Any], width: int) -> None:
        self._cells, self._width = cells, width

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, position: Any) -> Any:
        return self._cells.get(range(self._width)[position])


def _from_delimited(name: str, lines: Sequence[str], delimiters: str, known: Callable[[str], bool]) -> Table:
    table = Table(name, "line")
    top = list(islice(((n, line) for n, line in enumerate(lines) if line.strip()), _HEADER_SEARCH_ROWS))
    if not top:
        return table
    candidates = [_find_header(top, delimiter, known) for delimiter in delimiters]
    (_, _, start), delimiter = max(zip(candidates, delimiters, strict=True), key=lambda pair: pair[0][:2])
    rows = _plain_rows(lines, start) if delimiter == "\t" else None
    filled = (row for row in rows or _quoted_rows(lines, start, delimiter, table) if any(row[1]))
    if not (first := next(filled, None)):
        return table
    table.header_line, header = first
    width = max(position for position, cell in enumerate(header) if cell) + 1
    table.columns = list(header[:width])
    # Joined files repeat the header.
    table.rows = Spool(
        (row for row in filled if row[1][:width] != header[:width] or any(row[1][width:])), _row
    )
    for number, cells in table.rows:
        if len(cells) > width and any(cells[width:]):
            raise ValueError(
                f"{table.place(number)}: more cells than the {width} of line {table.header_line}; "
                f"put text that holds {delimiter!r} in double quotes"
            )
    return table


def _find_header(
    top: list[tuple[int, str]], delimiter: str, known: Callable[[str], bool]
) -> tuple[int, int, int]:
    """(known names in the header, rows as wide as it, its index). Lines above it are a title."""
    rows = []
    for index, line in top:
        try:
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            cells = []
        rows.append((index, len(cells), [cell for cell in cells if cell.strip()]))
    wide = [row for row in rows if len(row[2]) > 1]
    if not wide:
        return -1, 0, top[0][0]

    def names(cells: list[str]) -> int:
        return sum(known(column_key(cell)) for cell in cells)

    # One known name may be a cell of data, so it takes two, or more cells, to make the first row a title.
    clear = (row for row in wide if names(row[2]) + (row[1] > wide[0][1] and not names(wide[0][2])) > 1)
    index, width, cells = next(clear, wide[0])
    return names(cells), sum(row[1] == width for row in rows), index


def _plain_rows(lines: Sequence[str], start: int) -> Iterator[Row] | None:
    """Tab-separated rows, unless quotes are needed to explain tabs and line breaks inside cells."""

    def rows(holding: str = "") -> Iterator[Row]:
        numbered = islice(enumerate(lines, 1), start, None)
        return ((n, _stripped(line.split("\t"))) for n, line in numbered if holding in line and line.strip())

    enclosed = {bool(_QUOTED_CELL.fullmatch(cell)) for _, cells in rows('"') for cell in cells if '"' in cell}
    if enclosed == {True}:  # as spreadsheets write
        return ((number, _stripped(map(_unquote, cells))) for number, cells in rows())
    width = len(next(rows())[1])
    broken = any(len(cells) != width and any(c.count('"') % 2 for c in cells) for _, cells in rows('"'))
    return None if broken else rows()


def _stripped(cells: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, cells))


def _unquote(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


def _quoted_rows(lines: Sequence[str], start: int, delimiter: str, table: Table) -> Iterator[Row]:
    ended = (line + "\n" for line in islice(lines, start, None))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = start + 1
    usual_limit = csv.field_size_limit(2**31 - 1)  # a cell may hold a whole book
    try:
        for cells in reader:
            yield number, _stripped(cells)
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f'{table.place(number)}: {error}; close each quoted cell, and write a quote inside it as ""'
        ) from None
    finally:
        csv.field_size_limit(usual_limit)
