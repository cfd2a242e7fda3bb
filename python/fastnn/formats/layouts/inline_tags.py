"""A sentence a line, with each word as `word/tag`: the Brown, MSRA and People's Daily corpora."""

import re
from collections.abc import Iterator
from typing import Any

from fastnn.chinese import CHINESE
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request

_TOKEN = re.compile(r"(.+)/([^/]+)")
_SENTENCE_ID = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}/m\s")  # in People's Daily
_COMPOUND = re.compile(r"\[(\S+/\w+\s[^\[\]]*/\w+)\]/?[a-z]+")  # its [中央/n 电台/n]nt
_CHINESE_OUTSIDE = re.compile(rf"[{CHINESE}]{{2}}/o(?!\S)")


def read(container: Container, request: Request) -> Layout | None:
    if container.kind != "text":
        return None
    tokens = [token for line in container.top for token in line.split()]
    if len(tokens) == len(container.top) > 1 or 5 * sum(map(bool, map(_TOKEN.fullmatch, tokens))) <= 4 * len(
        tokens
    ):
        return None
    # MSRA writes an entity as one word, so two neighbours of one type are two entities.
    whole_entities = 2 * sum(map(bool, map(_CHINESE_OUTSIDE.search, container.top))) > len(container.top)

    def examples() -> Iterator[tuple[int, Any, Any]]:
        for number, line in enumerate(container.lines, 1):
            words, tags = [], []
            for token in _COMPOUND.sub(r"\1", _SENTENCE_ID.sub("", line + " ")).split():
                if not (match := _TOKEN.fullmatch(token)):
                    raise ValueError(
                        f"{container.line(number)}: {token!r:.60} has no tag; write it as word/tag"
                    )
                words.append(match[1].replace("\\/", "/"))
                tags.append(f"B-{match[2]}" if whole_entities and match[2] != "o" else match[2])
            yield number, words, tags

    columns = {"words": "before each /", "tags": "after it"}
    return Layout("word/tag lines", container.name, container.line, examples(), columns)
