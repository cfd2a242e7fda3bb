"""A text with its entities as character offsets: from `fastnn tag`, doccano, spaCy or CLUENER."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, literal, plain
from fastnn.formats.containers import Container
from fastnn.formats.containers.table import Replay
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.column_lines import is_column_text
from fastnn.formats.names import column_key
from fastnn.formats.offsets import LETTER, Span, cuts_a_word, find_counting
from fastnn.formats.spool import Spool
from fastnn.support.caller import warn

_ENTITIES = ("entities", "spans", "label", "labels", "annotations", "ents")
_FIELDS = (
    ("start", "startoffset", "startidx", "begin"),
    ("end", "endoffset", "endidx"),
    ("label", "type", "entitygroup", "tag", "labels"),
    ("text", "entity", "word"),
)
# Letters and digits make words, apart from those of Chinese and Japanese. Any other character stands alone.
_WORD = re.compile(rf"(?:{LETTER}[\u0300-\u036f]*)+|[^\s\ufeff\u200b]")
_RECOUNT = "count offsets in characters from 0, so that text[start:end] is the entity"

Rows = Sequence[tuple[int, str, list[Span]]]  # each with its number


def read(container: Container, request: Request) -> Layout | None:
    if is_column_text(container):
        return None
    fields = _fields(container.first)
    text_key = next((key for key in (*names.TEXTS, "data") if isinstance(fields.get(key), str)), None)
    wanted = [column_key(str(column)) for column in request.labels] or _ENTITIES
    keys = [key for key in wanted if key in fields and _holds_spans(_parsed(fields[key]))]
    if text_key is None or not keys:
        return None
    filled: dict[str, None] = {}  # the first rows may have no entities at all

    def rows() -> Iterator[tuple[int, str, list[Span]]]:
        for number, item in container.items():
            row, place = _fields(item), container.place(number)
            cells = {key: _parsed(row[key]) for key in keys if key in row}
            if not isinstance(text := row.get(text_key), str) or not cells:
                raise ValueError(f'{place}: needs a "{text_key}" and its "{keys[0]}", which may be []')
            if row.get("answer") in ("reject", "ignore"):  # in Prodigy's files
                raise ValueError(f'{place}: its "answer" is "{row["answer"]}"; keep only the accepted rows')
            filled.update((key, None) for key, cell in cells.items() if cell)
            if len(filled) > 1:
                both = " and ".join(f'"{key}"' for key in filled)
                raise ValueError(f"{container.name} has entities in both {both}; choose one with tag_column=")
            yield number, text, [span for cell in cells.values() for span in _spans(cell, place)]

    found = Spool(rows())
    key = next(iter(filled), keys[0])
    ignored = [f'"{other}"' for other in fields if other not in (text_key, key)]
    columns = {"words": f'"{text_key}"', "tags": f'"{key}"'}
    examples = _examples(container, found)
    return Layout("character spans", container.name, container.place, examples, columns, ignored)


def _examples(container: Container, rows: Rows) -> Iterator[tuple[int, list[str], list[str]]]:
    counting = find_counting(Replay(lambda: (row[1:] for row in rows)))
    count, cuts, first_cut = 0, 0, ""
    for number, text, given in rows:
        place, spans = container.place(number), counting(text, given)
        for span in spans:
            _check(text, span, place)
            if span.mention is None and cuts_a_word(text, span):
                cuts += 1
                covered = text[span.start : span.end]
                first_cut = first_cut or f"{place}: the entity {covered!r:.60} starts or ends inside a word"
        count += len(spans)
        yield number, *_tagged(text, sorted({span[:3] for span in spans}), place)
    if cuts > max(count / 2, 1):
        raise ValueError(f'{first_cut}, as most do; {_RECOUNT}, or give each entity its own "text"')
    if cuts:
        warn(
            f"{first_cut}, which is cut there ({cuts:,} of {count:,} entities); if that is wrong, {_RECOUNT}"
        )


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


def _spans(entities: Any, place: str) -> Iterator[Span]:
    if isinstance(entities, Mapping):
        entities = list(_from_cluener(entities, place))
    for entity in entities if isinstance(entities, list | tuple) else [entities]:
        values = plain(entity)
        if isinstance(entity, Mapping):
            fields = _fields(entity)
            values = [next((fields[key] for key in keys if key in fields), None) for keys in _FIELDS]
        match values:
            case [int(start), int(end), str(label) | [str(label)], *rest] if label.strip():
                yield Span(start, end, label.strip(), rest[0] if rest and isinstance(rest[0], str) else None)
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


def _check(text: str, span: Span, place: str) -> None:
    start, end, _, mention = span
    if mention is not None and text[start:end].strip() != mention.strip():
        raise ValueError(
            f"{place}: the text from {start} to {end} is {text[start:end]!r:.60}, not {mention!r:.60}; "
            + _RECOUNT
        )
    if not 0 <= start < end <= len(text) or text[start:end].isspace():
        raise ValueError(
            f"{place}: an entity from {start} to {end} covers none of the text's {len(text)} characters, or "
            f"goes beyond them; {_RECOUNT}"
        )


def _tagged(text: str, spans: list[tuple[int, int, str]], place: str) -> tuple[list[str], list[str]]:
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
        first = label if label[:2] in ("B-", "I-") else f"B-{label}"
        tags += ["O"] * len(outside) + [f"I{first[1:]}" if at else first for at in range(len(inside))]
        done = end
    return words, tags
