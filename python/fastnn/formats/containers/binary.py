"""Parquet files and workbooks, through the libraries of the extra `tables`."""

import importlib
import json
import warnings
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress
from typing import Any

from fastnn.formats.containers.grids import known_names, table_of
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.containers.values import class_names
from fastnn.formats.spool import Spool
from fastnn.support.textio import PathLike, open_binary

_BATCH_ROWS = 1024


class Cell(str):
    """A workbook's number, date or truth value, as the text that CSV would hold. `value` is the original."""

    value: Any


def tables_library(module: str, path: PathLike) -> Any:
    """Imports a library of the extra `tables`, which reading or writing `path` needs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ImportError(
            f"{path} needs {module.partition('.')[0]}; run: pip install 'fastnn-cpu[tables]'"
        ) from None


def read_parquet(path: PathLike, asked: Set[str]) -> Table:
    """The table in a Parquet file, with any class names that Hugging Face's `datasets` stored there."""
    parquet = tables_library("pyarrow.parquet", path)

    def rows() -> Iterator[Any]:
        with open_binary(path) as stream, _naming_damage(path, "Parquet file"):
            file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)

    with open_binary(path) as stream, _naming_damage(path, "Parquet file"):
        schema = parquet.read_schema(stream)
    table = Table(str(path), "row", list(schema.names), Replay(lambda: enumerate(rows(), 1)))
    with suppress(LookupError, TypeError, ValueError):
        table.class_names = class_names(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    return table


def read_workbook(path: PathLike, asked: Set[str]) -> Table:
    """The table in an xlsx file: that of its only filled sheet, or of the only one with a header we know."""
    openpyxl = tables_library("openpyxl", path)
    with open_binary(path) as stream, _naming_damage(path, "xlsx workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and other things that are not cells
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheets = {sheet.title: Spool(_filled_rows(sheet)) for sheet in book.worksheets}
    tables = {title: table_of(str(path), "row", rows, asked) for title, rows in sheets.items() if rows}
    tables = {title: table for title, table in tables.items() if known_names(table.columns, asked)} or tables
    if len(tables) > 1:
        raise ValueError(
            f"{path} has data on the sheets {', '.join(map(repr, tables))}; save one as a file of its own, "
            f"or pass pandas.read_excel(path, sheet_name={next(iter(tables))!r})"
        )
    return next(iter(tables.values()), Table(str(path), "row"))


def _filled_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs store a wrong size, which would cut the rows off
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = list(map(_cell, values))
        if any(cells):
            yield number, cells


def _cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return (value or "").replace("_x000D_", "").strip()  # how Excel stores the CR of a line break
    cell = Cell(str(value).upper() if isinstance(value, bool) else value)
    cell.value = value
    return cell


@contextmanager
def _naming_damage(path: PathLike, kind: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # a damaged file makes these libraries raise errors of every type
        cause = " ".join(str(error).split())[:100]
        raise ValueError(f"{path} is cut off, damaged or no {kind} ({cause}); get a whole copy") from None
