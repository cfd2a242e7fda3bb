"""A text with its entities as character offsets: from `fastnn tag`, doccano, spaCy or CLUENER."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from fastnn.chinese import CHINESE
from fastnn.formats import names
from fastnn.formats.cells import is_blank, literal, plain
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.column_lines import is_column_text
from fastnn.formats.names import column_key

_ENTITIES = ("entities", "spans", "label", "labels", "annotations", "ents")
_FIELDS = (
    ("start", "startoffset", "startidx", "begin"),
    ("end", "endoffset", "endidx"),
    ("label", "type", "entitygroup", "tag", "labels"),
    ("text", "entity", "word"),
)
# Letters and digits make words, apart from those of Chinese and Japanese. Any other character stands alone.
_LETTER = rf"[^\W{CHINESE}\u3040-\u30ff]"
_WORD = re.compile(rf"(?:{_LETTER}[\u0300-\u036f]*)+|[^\s\ufeff\u200b]")
_LAST_LETTER = re.compile(rf"{_LETTER}{{2}}(?!{_LETTER})")

Span = tuple[int, int, str]


def read(container: Container, request: Request) -> Layout | None:
    if is_column_text(container):
        return None
    fields = _fields(container.first)
    text_key = next((key for key in (*names.TEXTS, "data") if isinstance(fields.get(key), str)), None)
    wanted = [column_key(str(column)) for column in request.labels] or _ENTITIES
    keys = [key for key in wanted if key in fields and _holds_spans(_parsed(fields[key]))]
    if text_key is None or not keys:
        return None
    if len(filled := [key for key in keys if _parsed(fields[key])] or keys[:1]) > 1:
        raise ValueError(
            f'{container.name} has entities in both "{filled[0]}" and "{filled[1]}"; '
            "choose one with tag_column="
        )

    def examples() -> Iterator[tuple[int, Any, Any]]:
        count = cut_short = 0
        for number, item in container.items():
            row, place = _fields(item), container.place(number)
            if not isinstance(text := row.get(text_key), str) or filled[0] not in row:
                raise ValueError(f'{place}: needs a "{text_key}" and its "{filled[0]}", which may be []')
            spans = sorted(set(_spans(text, _parsed(row[filled[0]]), place)))
            count += len(spans)
            cut_short += sum(bool(_LAST_LETTER.match(text, end - 1)) for _, end, _ in spans)
            yield number, *_tagged(text, spans, place)
        if cut_short > max(count / 2, 1):
            raise ValueError(
                f"{container.name}: most entities stop one letter before the end of a word; "
                "add 1 to each end, so that text[start:end] is the entity"
            )

    ignored = [f'"{key}"' for key in fields if key not in (text_key, filled[0])]
    columns = {"words": f'"{text_key}"', "tags": f'"{filled[0]}"'}
    return Layout("character spans", container.name, container.place, examples(), columns, ignored)


def _fields(item: Any) -> dict[str, Any]:
    match item:
        case Mapping():
            return {column_key(str(key)): plain(value) for key, value in item.items()}
        case [str(text), {"entities": entities}] | [str(text), [*entities]]:  # as spaCy's examples are
            return {"text": text, "entities": entities}
    return {}


def _parsed(cell: Any) -> Any:
    if isinstance(cell, str) and cell[:1] in ("[", "{"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        return literal(cell)
    return [] if is_blank(cell) else cell


def _holds_spans(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not any(isinstance(entity, str | int) for entity in value)
    return isinstance(value, Mapping)


def _spans(text: str, entities: Any, place: str) -> Iterator[Span]:
    if isinstance(entities, Mapping):
        entities = list(_from_cluener(entities, place))
    for entity in entities if isinstance(entities, list | tuple) else [entities]:
        values = plain(entity)
        if isinstance(entity, Mapping):
            fields = _fields(entity)
            values = [next((fields[key] for key in keys if key in fields), None) for keys in _FIELDS]
        match values:
            case [int(start), int(end), str(label) | [str(label)], *rest] if label.strip():
                yield start, _checked_end(text, start, end, rest[0] if rest else None, place), label.strip()
            case _:
                raise ValueError(f"{place}: an entity needs a start, an end and a label, not {entity!r:.80}")


def _from_cluener(labels: Mapping[Any, Any], place: str) -> Iterator[list[Any]]:
    """From {"name": {"林小川": [[0, 2]]}}."""
    try:
        for label, mentions in labels.items():
            for mention, places in mentions.items():
                yield from ([start, end, label, mention] for start, end in places)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(f"{place}: expected a list of entities, not {labels!r:.80}") from None


def _checked_end(text: str, start: int, end: int, mention: Any, place: str) -> int:
    """The offset after the entity. Its own text, where that is given, tells whether `end` lies inside it."""
    if isinstance(mention, str) and text[start:end].strip() != mention.strip():
        if text[start : end + 1] != mention:
            raise ValueError(
                f"{place}: the text from {start} to {end} is {text[start:end]!r:.60}, not {mention!r:.60}; "
                "count offsets in characters, from 0"
            )
        end += 1
    if not 0 <= start < end <= len(text) or text[start:end].isspace():
        raise ValueError(
            f"{place}: an entity from {start} to {end} covers none of the text's {len(text)} characters, or "
            "goes beyond them; count offsets in characters, so that text[start:end] is the entity"
        )
    return end


def _tagged(text: str, spans: list[Span], place: str) -> tuple[list[str], list[str]]:
    """The words and their BIO tags. A word is cut where an entity starts or ends inside it."""
    words: list[str] = []
    tags: list[str] = []
    done = 0
    for start, end, label in [*spans, (len(text), len(text), "")]:
        if start < done:
            raise ValueError(
                f"{place}: the entity {text[start:end]!r:.60} overlaps another, but a word takes one tag; "
                "keep one of them"
            )
        outside, inside = _WORD.findall(text, done, start), _WORD.findall(text, start, end)
        words += outside + inside
        tags += ["O"] * len(outside) + [f"{'I' if at else 'B'}-{label}" for at in range(len(inside))]
        done = end
    return words, tags
