"""JSON, JSON Lines and Python values, which include data frames and Hugging Face data sets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, tee
from typing import Any

from fastnn.formats.cells import plain
from fastnn.formats.containers.table import Items, Row, Table
from fastnn.formats.spool import Spool
from fastnn.support.textio import parse_json


def python_items(data: Any, name: str = "data") -> Iterator[Any]:
    """The items of a `data` argument that is not a path. A table of any library gives its rows as dicts."""
    if hasattr(data, "to_pylist"):  # Arrow
        data = data.to_pylist()
    elif hasattr(data, "columns") and hasattr(data, "iter_rows"):  # Polars
        data = data.iter_rows(named=True)
    elif hasattr(data, "columns") and hasattr(data, "to_dict"):
        if twice := [column for column, count in Counter(data.columns).items() if count > 1]:
            raise ValueError(f'{name} has several columns called "{twice[0]}"; rename all but one')
        data = data.to_dict("records")
    elif isinstance(data, Mapping) and any(hasattr(part, "features") for part in data.values()):
        raise TypeError(f"{name} holds several splits; pass one of them, such as [{next(iter(data))!r}]")
    elif isinstance(data, Mapping):
        data = _rows_of_columns(data) or data
    if isinstance(data, Mapping | bytes) or not (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        raise TypeError(f"{name} must be a path or an iterable of examples, not a {type(data).__name__}")
    items: Iterator[Any] = iter(data)
    return items


def json_items(lines: Iterable[str], name: str) -> tuple[str, Items]:
    """What the numbers count, and the numbered values of JSON Lines or of one JSON value."""
    ahead, lines = tee(lines)
    top = list(islice(filter(str.strip, ahead), 2))
    try:
        first: Any = parse_json(top[0], name) if top else None
    except ValueError:
        first = parse_json("\n".join(lines), name)
    else:
        if len(top) != 1:
            return "line", ((n, parse_json(line, name, n)) for n, line in enumerate(lines, 1) if line.strip())
    match first:
        case {"data": [{**row}, *_] as rows} if "paragraphs" not in row and "qas" not in row:  # not SQuAD
            first = rows
    if isinstance(first, list) and all(isinstance(item, list | dict) for item in first):
        return "item", enumerate(first)
    return "item", enumerate((isinstance(first, dict) and _rows_of_columns(first)) or [first])


def _rows_of_columns(columns: Mapping[Any, Any]) -> Iterator[dict[Any, Any]] | None:
    """The rows of {"text": [...], "label": [...]}, or of pandas' {"text": {"0": ...}, ...}."""
    cells = list(map(plain, columns.values()))
    if all(isinstance(column, dict) and column.keys() == cells[0].keys() for column in cells):
        cells = [[column[key] for key in cells[0]] for column in cells]
    if len(cells) > 1 and all(isinstance(c, list | tuple) and len(c) == len(cells[0]) for c in cells):
        return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))
    return None


def class_names(features: Any) -> dict[str, list[str]]:
    """The names behind the class numbers of each column, from a data set's features or from their JSON."""

    def names(feature: Any) -> Any:
        if isinstance(feature, list):
            return names(feature[0]) if feature else None
        fields = feature if isinstance(feature, Mapping) else getattr(feature, "__dict__", {})
        return names(fields["feature"]) if "feature" in fields else fields.get("names")

    found = {key: names(value) for key, value in features.items()} if isinstance(features, Mapping) else {}
    return {str(key): list(map(str, value)) for key, value in found.items() if isinstance(value, list)}


def table_of_items(name: str, unit: str, items: Items, from_file: bool) -> Table:
    """Tuples give a table without a header, and dicts one with a column for each key."""
    table = Table(name, unit)
    rows = _plain_rows(table, items)
    try:
        table.rows = Spool(rows) if from_file else list(rows)  # pickle holds not every Python value
    except RecursionError:
        raise ValueError(f"{name} has JSON that is nested too deeply; flatten or remove that value") from None
    return table


def _plain_rows(table: Table, items: Items) -> Iterator[Row]:
    """A row for each tuple or dict. Keys are added to the table's columns."""
    positions: dict[str, int] = {}
    all_keys: tuple[Any, ...] = ()  # of an item whose values are in the columns' order
    for count, (number, item) in enumerate(items):
        if all_keys and type(item) is dict and tuple(item) == all_keys:
            yield number, tuple(item.values())
            continue
        item = plain(item)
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
        yield number, _Sparse(cells, len(positions))


class _Sparse(Sequence[Any]):
    """The cells of a dict by column, so that rows with many different keys take no extra room."""

    def __init__(self, cells: dict[int, Any], width: int) -> None:
        self._cells, self._width = cells, width

    def __len__(self) -> int:
        return self._width

    def __getitem__(self, position: Any) -> Any:
        return self._cells.get(range(self._width)[position])
