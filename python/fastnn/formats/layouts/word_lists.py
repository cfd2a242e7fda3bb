"""A sentence a row: (words, tags), or a row with a list of words and a list of tags."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_printed_list, plain, refuse_abridged_list, split_list
from fastnn.formats.containers import Container
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.column_lines import is_column_text
from fastnn.formats.names import column_key
from fastnn.formats.tag_columns import named_tags

_WORDS = (*names.WORDS, *names.WHOLE_TEXTS)


def read(container: Container, request: Request) -> Layout | None:
    if is_column_text(container):
        return None
    first = plain(container.first)
    if not isinstance(first, Mapping):
        pairs = ((number, *_pair(item, container.place(number))) for number, item in container.items())
        return Layout("pairs of lists", container.name, container.place, pairs, {"words": "0", "tags": "1"})
    columns = list(map(str, first))
    keys, cells = list(map(column_key, columns)), list(map(plain, first.values()))
    lists = [key for key, cell in zip(keys, cells, strict=True) if _is_list(cell)]
    word_key = next((key for key in _WORDS if key in lists), None)
    if word_key is None and not set(lists).isdisjoint(names.TAGS):  # a text, and a list of its tags
        word_key = next((key for key in _WORDS if key in keys), None)
    if word_key is None:
        return None
    tag_at = named_tags(container.name, columns, request, [key for key in lists if key != word_key])
    if tag_at is None:
        raise ValueError(
            f'{container.name} has no list "tags"; pass one of {", ".join(columns[:20])} as tag_column='
        )

    def examples() -> Iterator[tuple[int, Any, Any]]:
        for number, item in container.items():
            place = container.place(number)
            if isinstance(item, Mapping):
                fields = {column_key(str(key)): value for key, value in item.items()}
                refuse_abridged_list(fields.get(word_key), place)
                words, tags = _field(fields, word_key, _WORDS), _field(fields, keys[tag_at], names.TAGS)
                if word_key not in lists and isinstance(words, str) and isinstance(tags, Sized):
                    words = list(words) if len(words) == len(tags) else words.split()
                item = [words, tags]
            yield number, *_pair(item, place)

    word_at = keys.index(word_key)
    roles = {"words": f'"{columns[word_at]}"', "tags": f'"{columns[tag_at]}"'}
    ignored = [f'"{name}"' for at, name in enumerate(columns) if at not in (word_at, tag_at)]
    layout = Layout("lists of words and tags", container.name, container.place, examples(), roles, ignored)
    layout.class_names = container.class_names.get(columns[tag_at], ())
    return layout


def _is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or is_printed_list(cell)


def _field(fields: dict[str, Any], key: str, other_keys: Sequence[str]) -> Any:
    cell = next((fields[name] for name in (key, *other_keys) if name in fields), None)
    if isinstance(cell, str) and is_printed_list(cell):
        items = split_list(cell)
        return items if "'" in cell or '"' in cell else [int(x) if x.isdecimal() else x for x in items]
    return cell


def _pair(item: Any, place: str) -> tuple[list[Any], list[Any]]:
    item = plain(item)
    match list(map(plain, item)) if isinstance(item, list | tuple) else None:
        case [[*words], [*tags]]:
            return words, tags
    raise TypeError(f"{place}: expected (words, tags), two lists of strings, got {item!r:.80}")
