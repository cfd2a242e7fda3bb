"""The STS Benchmark as published: genre, file, year, number, score and two sentences, with tabs between."""

import re

from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request

_LINE = re.compile(r"([^\t]+\t){2}\d{4}[^\t]*\t\d+\t\d(\.\d+)?\t[^\t]+\t[^\t]")


def read(container: Container, request: Request) -> Layout | None:
    if request.columns or container.kind != "text" or not container.top:
        return None
    if not all(map(_LINE.match, container.top)):
        return None
    lines = ((n, line.split("\t") + [""] * 6) for n, line in enumerate(container.lines, 1) if line.strip())
    examples = ((number, (cells[5].strip(), cells[6].strip()), cells[4]) for number, cells in lines)
    columns, ignored = {"text": "5, 6", "score": "4"}, ["0", "1", "2", "3"]
    return Layout("the STS Benchmark", container.name, container.line, examples, columns, ignored, True)
