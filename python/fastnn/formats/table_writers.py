"""Tables out: CSV, TSV, JSON Lines, Parquet and xlsx. Each is written a block of rows at a time."""

import csv
import datetime
import decimal
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from fastnn.formats.containers.binary import Cell, tables_library
from fastnn.formats.spool import Spool
from fastnn.storage.store import staged_file

Blocks = Iterable[Sequence[Sequence[Any]]]

_FORMULA = re.compile(r"\s*[-+=@－＋＝＠]|[\t\r]")
_NUMBER = re.compile(r"[-+]([0-9][0-9.,]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?|-+")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SHEET_ROWS, _CELL_CHARACTERS, _SHEET_INTEGERS = 1 << 20, 32_767, 10**15
_ROW_GROUP_BYTES = 1 << 23


@dataclass
class TableFile:
    """A table to write. Its format follows from the suffix of `path`."""

    path: str
    columns: Sequence[str]
    delimiter: str = ","  # of CSV
    encoding: str = "utf-8"  # of CSV and TSV
    types: Mapping[str, Any] = field(default_factory=dict)  # of Parquet's columns, where they are known

    def write(self, blocks: Blocks) -> None:
        """The file appears only once it is whole."""
        with staged_file(self.path) as staged:
            _WRITERS[Path(self.path).suffix.lower()](self, staged, blocks)


def distinct_names(columns: Iterable[str]) -> list[str]:
    """The names as keys. One that came before gets a number, as in note.1."""
    keys: dict[str, None] = {}
    for name in columns:
        options = chain([name], (f"{name}.{number}" for number in range(1, len(keys) + 1)))
        keys[next(key for key in options if key not in keys)] = None
    return list(keys)


def json_value(value: Any) -> Any:
    """A cell as JSON can hold it: dates and the like become strings, and NaN becomes None."""
    value = _original(value)
    if isinstance(value, dict):
        return {str(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(json_value, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if value is None or isinstance(value, str | int) else str(value)


def _original(cell: Any) -> Any:
    return cell.value if isinstance(cell, Cell) else cell


def _json(value: Any) -> str:
    return json.dumps(json_value(value), ensure_ascii=False)


def _as_text(cell: Any) -> str:
    value = cell if isinstance(cell, str) else json_value(cell)
    return "" if value is None else value if isinstance(value, str) else _json(value)


def _write_delimited(table: TableFile, staged: Path, blocks: Blocks) -> None:
    def harmless(cell: Any) -> str:
        """A spreadsheet takes a cell for text if it starts with an apostrophe."""
        text = _as_text(cell)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    with staged.open("w", encoding=table.encoding, errors="backslashreplace", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if staged.suffix.lower() == ".tsv" else table.delimiter)
        for block in chain([[table.columns]], blocks):
            writer.writerows(map(harmless, row) for row in block)


def _write_json_lines(table: TableFile, staged: Path, blocks: Blocks) -> None:
    keys = distinct_names(table.columns)
    with staged.open("w", encoding="utf-8", errors="backslashreplace") as file:
        for row in chain.from_iterable(blocks):
            file.write(_json(dict(zip(keys, row, strict=True))) + "\n")


def _write_workbook(table: TableFile, staged: Path, blocks: Blocks) -> None:
    openpyxl = tables_library("openpyxl", table.path)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(given: Any) -> Any:
        if _is_sheet_value(value := _original(given)):
            return value
        text = _NOT_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", _as_text(value))
        if len(text) > _CELL_CHARACTERS:
            raise ValueError(
                f"{table.path}: a workbook's cell holds {_CELL_CHARACTERS:,} characters, and {text!r:.40} "
                f"has {len(text):,}; write .csv, .jsonl or .parquet instead"
            )
        written = openpyxl.cell.WriteOnlyCell(sheet, text)
        written.data_type = "s"  # or else =A1 would be a formula, and #N/A an error
        return written if text else None

    try:
        for number, row in enumerate(chain([table.columns], chain.from_iterable(blocks))):
            if number == _SHEET_ROWS:
                raise ValueError(
                    f"{table.path}: a workbook holds {_SHEET_ROWS:,} rows; write .csv or .parquet instead"
                )
            sheet.append(list(map(cell, row)))
    finally:  # only saving removes openpyxl's own temporary file
        book.save(staged)


def _is_sheet_value(value: Any) -> bool:
    """Whether a workbook holds it as a number or a date. A long id would lose its last digits."""
    if isinstance(value, int):
        return abs(value) < _SHEET_INTEGERS
    if isinstance(value, float | decimal.Decimal):
        return math.isfinite(value)
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return is_time and not getattr(value, "tzinfo", None)


def _write_parquet(table: TableFile, staged: Path, blocks: Blocks) -> None:
    """A column's type is known only after its last row, so the blocks wait in a temporary file."""
    arrow, parquet = (tables_library(module, table.path) for module in ("pyarrow", "pyarrow.parquet"))
    keys = distinct_names(table.columns)
    types = [table.types.get(key, arrow.null()) for key in keys]
    waiting = Spool([_typed_cells(cells) for cells in zip(*block, strict=True)] for block in blocks)
    for columns in waiting:
        for at, cells in enumerate(columns):
            if keys[at] not in table.types:
                types[at] = _common_type(arrow, types[at], cells)

    def column(cells: list[Any], kind: Any) -> Any:
        if kind == arrow.string():
            cells = [None if cell is None else _as_text(cell) for cell in cells]
        return arrow.array(cells, kind)

    schema, group = arrow.schema(zip(keys, types, strict=True)), []
    with staged.open("wb") as file, parquet.ParquetWriter(file, schema) as writer:
        for number, columns in enumerate(waiting, 1):
            group.append(arrow.record_batch(list(map(column, columns, types)), schema=schema))
            if number == len(waiting) or sum(batch.nbytes for batch in group) > _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(group))
                group = []


def _typed_cells(cells: Sequence[Any]) -> list[Any]:
    """A cell that a CSV file or a workbook leaves empty has no type."""
    return [None if isinstance(cell, str) and not cell else _original(cell) for cell in cells]


def _common_type(arrow: Any, kind: Any, cells: list[Any]) -> Any:
    """The type that holds both earlier values of `kind` and these. Mixed values are kept as text."""
    try:
        schemas = [arrow.schema([("cells", each)]) for each in (kind, arrow.array(cells).type)]
        common = arrow.unify_schemas(schemas, promote_options="permissive").types[0]
    except (arrow.ArrowException, OverflowError, TypeError):
        return arrow.string()
    return arrow.string() if "struct<>" in str(common) else common  # Parquet has no empty structure


_WRITERS: dict[str, Callable[[TableFile, Path, Blocks], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
}
SUFFIXES = tuple(_WRITERS)
