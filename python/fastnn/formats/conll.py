"""Tagged sentences from CoNLL and CoNLL-U files or from Python values."""

import re
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from fastnn.formats.records import JSON_SUFFIXES, column_key, read_items
from fastnn.formats.textio import PathLike, format_suffix, is_path, read_lines, source_name

_CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_ENTITY_TAG = re.compile(r"O|[BIESLUM][-_].+", re.IGNORECASE)
_WORD_NAMES = ("words", "tokens", "word", "token")
_TAG_NAMES = ("tags", "nertags", "labels", "tag", "label", "ner", "postags", "upos", "pos")

_Line = tuple[int, tuple[str, ...]]


class Tagged(NamedTuple):
    """A sentence's words, and a tag for each, in the scheme that they were written in."""

    words: list[str]
    tags: list[str]


def read_tagged(
    data: Any, tag_column: str | int | None = None, encoding: str = "utf-8", name: str = "data"
) -> list[Tagged]:
    """Reads CoNLL, CoNLL-U, JSON Lines, (words, tags) pairs or dicts with those keys.

    The tag is CoNLL's last column and CoNLL-U's UPOS, unless `tag_column` gives a position from 0,
    a CoNLL-U name such as "xpos", or a key. Errors call Python values by `name`.
    """
    name = source_name(data, name)
    if is_path(data) and format_suffix(data) not in JSON_SUFFIXES:
        sentences = _read_columns(data, tag_column, encoding)
    else:
        unit, items = read_items(data, encoding, name)
        sentences = [_from_value(item, tag_column, f"{name}, {unit} {number}") for number, item in items]
    sentences = [sentence for sentence in sentences if sentence.words]
    if not sentences:
        raise ValueError(f"{name} holds no tagged words")
    return sentences


def _from_value(item: Any, tag_column: str | int | None, place: str) -> Tagged:
    if isinstance(item, dict):
        fields = {column_key(key): value for key, value in item.items()}
        tag_names = _TAG_NAMES if tag_column is None else [column_key(tag_column)]
        item = [next((fields[n] for n in names if n in fields), None) for names in (_WORD_NAMES, tag_names)]
    parts = (
        [x.tolist() if hasattr(x, "tolist") else x for x in item] if isinstance(item, list | tuple) else []
    )
    match parts:
        case [[*words], [*tags]] if all(isinstance(text, str) for text in (*words, *tags)):
            if len(words) != len(tags):
                raise ValueError(f"{place}: {len(words)} words but {len(tags)} tags; give one tag a word")
            if not all(tag.strip() for tag in tags):
                raise ValueError(f'{place}: a tag is empty; write "O" outside entities')
            return Tagged(words, [tag.strip() for tag in tags])
    raise TypeError(f"{place}: expected (words, tags), two lists of strings, got {item!r:.80}")


def _fields(line: str) -> tuple[str, ...]:
    """Tabs separate fields where there are any, so that words may hold spaces."""
    if "\t" not in line.rstrip():
        return tuple(filter(None, line.replace("\t", " ").split(" ")))
    return tuple([field.strip() or field for field in line.rstrip().split("\t")])


def _blocks(path: PathLike, encoding: str) -> list[list[_Line]]:
    blocks: list[list[_Line]] = [[]]
    shared = lru_cache(1 << 16)(_fields)  # most lines repeat, and are then held once
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not (start := line.lstrip()) or (start[0] == "-" and start.upper().startswith("-DOCSTART-")):
            blocks.append([])
        elif blocks[-1] or not re.match(r"# ?(newdoc|newpar|[\w .:-]+ = )", line):
            blocks[-1].append((number, shared(line)))
    return [block for block in blocks if block]


def _read_columns(path: PathLike, tag_column: str | int | None, encoding: str) -> list[Tagged]:
    blocks = _blocks(path, encoding)
    widths = Counter(len(fields) for block in blocks for _, fields in block if fields[0][:1] != "#")
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    # "#" can be a word too; then its line is as wide as the others.
    blocks = [[line for line in block if line[1][0][:1] != "#" or len(line[1]) == width] for block in blocks]
    if not any(blocks):
        return []
    header = _drop_header(next(filter(None, blocks)))
    lines = [line for block in blocks for line in block]
    for number, fields in lines:
        if len(fields) != width or width < 2:
            raise ValueError(
                f"{path}, line {number}: {len(fields)} columns, not {max(width, 2)}; "
                "each line needs a word and its tag, separated by a tab or spaces"
            )

    numbered = width > 2 and all(_CONLLU_ID.fullmatch(fields[0]) for _, fields in lines)
    if numbered:  # ranges such as 3-4 and empty nodes such as 8.1 are not words
        blocks = [[line for line in block if line[1][0].isdecimal()] for block in blocks]
        lines = [line for block in blocks for line in block]
    if not lines:
        return []
    names = list(_CONLLU_COLUMNS) if numbered and width == len(_CONLLU_COLUMNS) else header
    word_at = next((names.index(name) for name in _WORD_NAMES if name in names), int(numbered))
    tag_at = _tag_position(path, lines, names, word_at, tag_column)
    spelling = _checked_tags(path, lines, tag_at)
    return [
        Tagged([fields[word_at] for _, fields in block], [spelling[fields[tag_at]] for _, fields in block])
        for block in blocks
    ]


def _drop_header(block: list[_Line]) -> list[str]:
    keys = [column_key(field) for field in block[0][1]]
    if set(keys).isdisjoint(_WORD_NAMES) or set(keys).isdisjoint(_TAG_NAMES):
        return []
    del block[0]
    return keys


def _tag_position(
    path: PathLike, lines: list[_Line], names: list[str], word_at: int, column: str | int | None
) -> int:
    width = len(lines[0][1])
    if column is None:
        named = [names.index(name) for name in _TAG_NAMES if name in names[:width]]
        others = [at for at in range(width) if at != word_at]
        distinct = {at: {fields[at] for _, fields in lines} for at in others}
        entities = [at for at in others if all(map(_ENTITY_TAG.fullmatch, distinct[at]))]
        # CoNLL-2003 has chunk tags too, which a slip in the last column must not select.
        last_is_other = not any(map(_ENTITY_TAG.fullmatch, distinct[others[-1]]))
        return named[0] if named else entities[-1] if entities and last_is_other else others[-1]
    if column_key(column) in names[:width]:
        return names.index(column_key(column))
    if re.fullmatch(r"-?[0-9]+", str(column)) and -width <= int(column) < width:
        return int(column)
    raise ValueError(f"{path} has no column {column!r}; pass a tag_column= from 0 to {width - 1}")


def _checked_tags(path: PathLike, lines: list[_Line], tag_at: int) -> dict[str, str]:
    """Maps each tag to its usual spelling. Among entity tags, any other is a stray line or a slip."""
    counts = Counter(fields[tag_at] for _, fields in lines)
    fitting = {tag for tag in counts if _ENTITY_TAG.fullmatch(tag)}
    entities = any(len(tag) > 1 for tag in fitting) and sum(counts[tag] for tag in fitting) > 0.8 * len(lines)
    if set(counts) == {"_"}:
        raise ValueError(f"{path} has no tags in column {tag_at}; choose another with tag_column=")
    if stray := {tag for tag in counts if not tag.strip() or (entities and tag not in fitting)}:
        number, tag = next((number, fields[tag_at]) for number, fields in lines if fields[tag_at] in stray)
        raise ValueError(f"{path}, line {number}: {tag!r:.60} is not a tag like the others; fix or remove it")
    return {tag: tag[0].upper() + tag[1:] if entities else tag for tag in counts}
