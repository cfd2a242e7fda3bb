"""Unlabelled text: plain files, tables and JSON Lines with a text column, folders, and lists of paths."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, plain
from fastnn.formats.columns import find_texts
from fastnn.formats.containers import TABLE_SUFFIXES, Container
from fastnn.formats.containers.table import Table
from fastnn.formats.containers.values import python_items
from fastnn.formats.layout import Layout
from fastnn.formats.prose import prose_column
from fastnn.support.textio import PathLike, corpus_files, format_suffix, is_path, open_binary

_FILE_NAME = re.compile(r"\S+\.(txt|csv|tsv|jsonl?|parquet|xlsx|gz|bz2|xz)", re.IGNORECASE)
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{"[^"\n]*": ?["\d\[{]')
_NAME = re.compile(r"[\w.-]{1,30}( (?i:text|body|content))?|[^\0-\x7f]{1,4}", re.ASCII)
_SAMPLED_ROWS = 100


class Files(list[Path]):
    """The files of a corpus."""


def open_corpus(corpus: Any, name: str = "the corpus") -> Files | Iterable[Any]:
    """The files that a path or a list of paths stands for, or else the items of a corpus in memory.

    The rows of a data frame or a data set become their texts. Other items stay as they are.
    """
    if is_path(corpus):
        return Files(corpus_files(corpus))
    if isinstance(corpus, list | tuple):
        top = corpus[:1]
    else:
        items = python_items(corpus, name)
        corpus = chain(top := list(islice(items, 1)), items)
    if top and isinstance(top[0], Mapping):
        return _texts(Container(corpus, name=name))
    if top and _names_a_file(top[0]):
        corpus = list(corpus)
        if all(map(_names_a_file, corpus)):
            return Files(chain.from_iterable(map(corpus_files, corpus)))
    result: Iterable[Any] = corpus
    return result


def table_texts(path: PathLike, encoding: str) -> Iterator[Any] | None:
    """The texts of a file that is a table or JSON Lines, or None for a file of plain text."""
    if format_suffix(path) not in TABLE_SUFFIXES:
        if not Path(path).is_file():  # a pipe can be read only once
            return None
        with open_binary(path) as stream:
            if not _JSON_OBJECT.match(stream.read(1000)):
                return None
    container = Container(path, encoding)
    if container.kind == "text" and len(container.table.columns) < 2:
        return _texts(container) if set(container.table.keys) & set(names.TEXTS) else None
    return _texts(container)


def _names_a_file(item: Any) -> bool:
    if not isinstance(item, str):
        return is_path(item)
    if len(item) > 1000 or "\0" in item:
        return False
    is_pathlike = "/" in item.strip("/") or "." in item.strip(".")
    return bool(_FILE_NAME.fullmatch(item)) or (is_pathlike and os.path.exists(item))  # noqa: PTH110


def _texts(container: Container) -> Iterator[Any]:
    """Each row's text. Empty cells hold no words, so they are passed over."""
    items = container.items()
    top = list(islice(items, _SAMPLED_ROWS))
    if len(top) == 1 and isinstance(top[0][1], list) and container.suffix == ".json":
        top = list(enumerate(top[0][1]))
    if not all(isinstance(item, Mapping) for _, item in top):  # JSON strings, or lists of words
        yield from (_checked(item, container, number) for number, item in chain(top, items))
        return
    table = Table(container.name, container.unit, list({str(key): 0 for _, row in top for key in row}))
    chosen = _text_columns(table, [row for _, row in top]) if top else []
    keys, count = {table.keys[at] for at in chosen}, 0
    for number, row in chain(top, items):
        cells = row.items() if isinstance(row, Mapping) else ()
        texts = [cell for key, cell in cells if names.column_key(str(key)) in keys]
        if not texts and container.kind in ("json", "values"):
            raise ValueError(
                f"{container.place(number)}: has no {table.headings(chosen)}; add it or drop the row"
            )
        count += 1
        for text in (_checked(text, container, number) for text in texts if not is_blank(text)):
            yield text if isinstance(text, str) else " ".join(text)
    ignored = [table.heading(at) for at in range(len(table.columns)) if at not in chosen]
    layout = Layout("a table", table.name, table.place, (), {"text": table.headings(chosen)}, ignored)
    layout.announce(count, "rows")


def _checked(text: Any, container: Container, number: int) -> str | list[str]:
    text = plain(text)
    if isinstance(text, str) or (isinstance(text, list) and all(isinstance(word, str) for word in text)):
        return text
    raise TypeError(f"{container.place(number)}: a text is a string or a list of words, not {text!r:.60}")


def _text_columns(table: Table, rows: list[Mapping[Any, Any]]) -> list[int]:
    """The columns that are named as texts, or else the only one that holds running text."""
    everything = range(len(table.columns))
    if named := find_texts(table, everything, names.PAIRS, zip(names.TEXTS), [("tokens",), ("words",)]):
        return named
    prose = prose_column(table.columns, rows)
    # Without a header, the first row would be lost.
    if not prose or not _NAME.fullmatch(table.columns[prose[0]]):
        raise ValueError(
            f'{table.name} has no column "text"; its columns are {table.headings()}. Give the column of '
            "the texts that name, or end the file's name in .txt if it is plain text"
        )
    return prose
