"""FlagEmbedding's rows: a query, a list `pos` of texts that suit it, and a list `neg` of others."""

from collections.abc import Iterator
from typing import Any

from fastnn.formats import names
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.pair_columns import texts_in

_POSITIVES = ("pos", "positives", "positive")


def read(container: Container, request: Request) -> Layout | None:
    table, keys = container.table, container.table.keys
    query = next((keys.index(key) for key in names.QUERIES if key in keys), None)
    positives = next((keys.index(key) for key in _POSITIVES if key in keys), None)
    if request.columns or query is None or positives is None:
        return None
    if keys[positives] == "positive" and isinstance(next(table.column(positives), ""), str):
        return None
    negatives = [at for at, key in enumerate(keys) if names.NEGATIVE.fullmatch(key)]

    def examples() -> Iterator[tuple[int, Any, Any]]:
        for number, cells in table.rows:
            asked, others = cells[query] if query < len(cells) else None, texts_in(cells, negatives)
            for text in texts_in(cells, [positives]) or [None]:
                yield number, (asked, text), others

    columns = {"text": table.headings([query, positives])}
    columns |= {"negatives": table.headings(negatives)} if negatives else {}
    ignored = [table.heading(at) for at in range(len(keys)) if at not in (query, positives, *negatives)]
    return Layout("queries with lists of positives", table.name, table.place, examples(), columns, ignored)
