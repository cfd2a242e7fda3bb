"""fastText's lines: a text, with `__label__NAME` before or after it for each of its labels."""

import re
from collections.abc import Iterator
from typing import Any

from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request

_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)(?:\s*,(?!\S)|,)?")


def read(container: Container, request: Request) -> Layout | None:
    if request.columns or container.kind != "text" or not (container.top and _LABEL.search(container.top[0])):
        return None
    several = any(line.count("__label__") > 1 for line in container.lines)

    def examples() -> Iterator[tuple[int, Any, Any]]:
        for number, line in enumerate(container.lines, 1):
            if line.strip():
                parts = _LABEL.split(line)
                labels = parts[1::2]
                text = " ".join(filter(None, map(str.strip, parts[::2])))
                yield number, text, None if not labels else labels if several else labels[0]

    columns = {"text": "each line", "label": "__label__"}
    return Layout("fastText's lines", container.name, container.line, examples(), columns, is_written=True)
