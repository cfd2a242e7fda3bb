"""One table, written into any container."""

import csv
import json

import pytest

CONTAINERS = ["csv", "tsv", "jsonl", "json", "parquet", "xlsx", "frame", "dicts", "columns"]


def contained(folder, container, columns):
    """What a reader takes: a path, or Python values."""
    path, rows = folder / f"table.{container}", list(zip(*columns.values(), strict=True))
    dicts = [dict(zip(columns, row, strict=True)) for row in rows]
    match container:
        case "csv" | "tsv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, delimiter="," if container == "csv" else "\t").writerows([columns, *rows])
        case "jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in dicts))
        case "json":
            path.write_text(json.dumps(columns, indent=1))
        case "parquet":
            parquet(path, columns)
        case "xlsx":
            workbook(path, Sheet=[list(columns), *rows])
        case "frame":
            return pytest.importorskip("pandas").DataFrame(columns)
        case _:
            return dicts if container == "dicts" else columns
    return path


def parquet(path, columns, **metadata):
    table = pytest.importorskip("pyarrow").table(columns).replace_schema_metadata(metadata)
    pytest.importorskip("pyarrow.parquet").write_table(table, path)
    return path


def workbook(path, **sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
