"""A sentence a line, as `word/tag` (Brown, MSRA, People's Daily), `word_tag` (OpenNLP) or `word|tag`."""

import re
from collections.abc import Iterator
from typing import Any

from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.support.chinese import CHINESE

_TOKENS = {
    "/": re.compile(r"(.+)/([^/]+)"),
    "|": re.compile(r"([^|]+|\|)\|([^|]+)"),
    "_": re.compile(r"(.+?)_((?:[BIESLU]_(?=[A-Z]{2}))?[^_]+)"),
}
_SENTENCE_ID = re.compile(r"\d{8}-\d\d-\d{3}-\d{3}/m\s")  # in People's Daily
_COMPOUND = re.compile(r"\[(\S+/\w+\s[^\[\]]*/\w+)\]/?[a-z]+")  # its [中央/n 电台/n]nt
_CHINESE_OUTSIDE = re.compile(rf"[{CHINESE}]{{2}}/o(?!\S)")


def read(container: Container, request: Request) -> Layout | None:
    if container.kind != "text":
        return None
    if (mark := _mark(container.top)) is None:
        return None
    # MSRA writes an entity as one word, so two neighbours of one type are two entities.
    whole_entities = 2 * sum(map(bool, map(_CHINESE_OUTSIDE.search, container.top))) > len(container.top)

    def examples() -> Iterator[tuple[int, Any, Any]]:
        for number, line in enumerate(container.lines, 1):
            words, tags = [], []
            for token in _COMPOUND.sub(r"\1", _SENTENCE_ID.sub("", line + " ")).split():
                if not (match := _TOKENS[mark].fullmatch(token)):
                    raise ValueError(
                        f"{container.line(number)}: {token!r:.60} has no tag; write it as word{mark}tag"
                    )
                words.append(match[1].replace("\\/", "/"))
                tags.append(f"B-{match[2]}" if whole_entities and match[2] != "o" else match[2])
            yield number, words, tags

    columns = {"words": f"before each {mark}", "tags": "after it"}
    return Layout("word/tag lines", container.name, container.line, examples(), columns)


def _mark(lines: list[str]) -> str | None:
    """What joins most words of these lines to a tag. With one word on each line, that is a table."""
    tokens = [token for line in lines for token in line.split()]
    for mark, pattern in _TOKENS.items():
        is_table = len(tokens) == len(lines) > 1 if mark == "/" else len(tokens) < 2 * len(lines)
        if not is_table and 5 * sum(map(bool, map(pattern.fullmatch, tokens))) > 4 * len(tokens):
            return mark
    return None
