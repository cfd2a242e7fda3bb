"""Lines or a table in, and results out: to standard output, or with -o into a table."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from fastnn.cli.lines import Input, Lines
from fastnn.cli.messages import remark
from fastnn.cli.output import Output
from fastnn.cli.parser import Request
from fastnn.cli.targets import check_target
from fastnn.support.textio import format_suffix, open_binary

Compute = Callable[[list[Any]], Sequence[Sequence[Any]]]  # from texts to the cells of their results


def open_input(request: Request) -> Input:
    """FILE as a table if its name or --text-column says so, and else as lines."""
    suffix, is_named = format_suffix(request.given.get("file", "-")), "text_column" in request.given
    if not is_named and suffix in ("", ".txt"):  # which need not wait for the readers of tables to load
        return Lines(request)
    from fastnn.cli.rows import Rows, is_lines
    from fastnn.formats.containers import TABLE_SUFFIXES

    is_table = is_named or (not is_lines(request) if suffix == ".tsv" else suffix in TABLE_SUFFIXES)
    return Rows(request) if is_table else Lines(request)


def check_output(request: Request, source: Input, *other_suffixes: str) -> None:
    """Refuses a bad -o before any work."""
    if "output" in request.given:
        from fastnn.formats.table_writers import SUFFIXES

        check_target(request.given["output"], [source.source], [*other_suffixes, *SUFFIXES])


def is_flat(request: Request) -> bool:
    """Whether the results go to a format whose cells hold no lists."""
    return format_suffix(request.given.get("output", "")) in (".csv", ".tsv", ".xlsx")


def deliver(request: Request, source: Input, keys: Sequence[str], compute: Compute, output: Output) -> None:
    """Gives each line or row its results, under `keys`. A terminal shows them beside the text alone."""
    path = request.given.get("output")
    if path is None and (output.is_table or source.table is None):
        for texts in source.blocks(printing=True):
            with source.naming():
                results = zip(texts, compute(texts), strict=True)
            output.write({"text": _shown(text), **dict(zip(keys, row, strict=True))} for text, row in results)
        return

    from fastnn.formats.table_writers import TableFile, distinct_names, json_value

    columns = [*source.columns, *_beside(source.columns, keys)]
    blocks = _joined(source, compute, len(keys), printing=path is None)
    if path is None:
        names = distinct_names(columns)
        for block in blocks:
            output.write(dict(zip(names, map(json_value, row), strict=True)) for row in block)
        return
    TableFile(path, columns, **_style(request, source)).write(blocks)
    remark(f"Saved to {path}")


def _shown(text: str | tuple[str, str]) -> str:
    return text if isinstance(text, str) else "\t".join(text) if any(map(str.strip, text)) else text[0]


def _beside(columns: Sequence[str], keys: Sequence[str]) -> Sequence[str]:
    """Names for the results that replace none of the table's own columns."""
    taken = {name.casefold() for name in columns}
    while not taken.isdisjoint(keys):
        keys = [f"predicted_{key}" for key in keys]
    return keys


def _joined(source: Input, compute: Compute, width: int, printing: bool) -> Iterator[list[list[Any]]]:
    """Blocks of rows with their results. A row without text gets empty cells."""
    for texts in source.blocks(printing):
        filled = [at for at, text in enumerate(texts) if _shown(text).strip()]
        with source.naming(filled):
            results = dict(zip(filled, compute([texts[at] for at in filled]), strict=True))
        yield [[*cells, *results.get(at, [None] * width)] for at, cells in enumerate(source.cells)]


def _style(request: Request, source: Input) -> dict[str, Any]:
    """What makes the output open where the input did: its semicolons, its byte-order mark and its types."""
    if source.table is None or not isinstance(source.source, Path) or not source.source.is_file():
        return {}
    suffix = format_suffix(source.source)
    if suffix == ".parquet":
        import pyarrow.parquet

        with open_binary(source.source) as stream:
            return {"types": {field.name: field.type for field in pyarrow.parquet.read_schema(stream)}}
    with open_binary(source.source) as stream:
        has_mark = stream.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))
    # Without the mark, Excel reads UTF-8 in the encoding of its own region.
    is_regional = codecs.lookup(request.given.get("encoding", "utf-8")).name != "utf-8"
    return {
        "delimiter": ";" if source.table.delimiter == ";" else ",",
        "encoding": "utf-8-sig" if has_mark or is_regional or suffix.startswith(".xls") else "utf-8",
    }
