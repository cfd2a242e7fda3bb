"""The second step of reading data: which layout it has.

A layout is a module here whose `read(container, request)` gives a `Layout`, or None for data of another.
"""

from collections.abc import Callable

from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts import (
    beir,
    class_folders,
    fasttext,
    inline_tags,
    label_columns,
    pair_columns,
    positive_lists,
    spans,
    sts_benchmark,
    word_lists,
    word_rows,
)

# For each kind of example, the layouts in the order in which they are tried. The last takes any data.
LAYOUTS: dict[str, list[Callable[[Container, Request], Layout | None]]] = {
    "labelled": [class_folders.read, fasttext.read, sts_benchmark.read, label_columns.read],
    "pairs": [beir.read, sts_benchmark.read, positive_lists.read, pair_columns.read],
    "tagged": [inline_tags.read, spans.read, word_lists.read, word_rows.read],
}


def find_layout(kind: str, data: object, request: Request, encoding: str, name: str) -> Layout:
    """The layout of a file, a folder or Python values. Errors call the latter by `name`."""
    container = Container(data, encoding, name, request.columns)
    return next(filter(None, (read(container, request) for read in LAYOUTS[kind])))
