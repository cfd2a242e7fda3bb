"""Tagged sentences from CoNLL and CoNLL-U files or from Python values."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache, partial
from itertools import groupby, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from fastnn.formats.records import JSON_SUFFIXES, column_key, read_items
from fastnn.formats.spool import Spool
from fastnn.formats.textio import PathLike, format_suffix, is_path, read_lines, source_name

_CONLLU_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_CONLLU_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_ENTITY_TAG = re.compile(r"O|[BIESLUM][-_].+", re.IGNORECASE)
_WORD_NAMES = ("words", "tokens", "word", "token")
_TAG_NAMES = ("tags", "nertags", "labels", "tag", "label", "ner", "postags", "upos", "pos")
_LONG_SENTENCE = 1000  # words

_Line = tuple[int, int, list[str]]  # its sentence, its own number and its fields


class Tagged(NamedTuple):
    """A sentence's words, and a tag for each, in the scheme that they were written in."""

    words: list[str]
    tags: list[str]

    @classmethod
    def restore(cls, columns: list[list[str]]) -> "Tagged":
        """From a `Spool`. In a sentence as long as a book, equal strings become one."""
        if len(columns[0]) < _LONG_SENTENCE:
            return cls(*columns)
        seen: dict[str, str] = {}
        return cls(*(list(map(seen.setdefault, column, column)) for column in columns))


def read_tagged(
    data: Any, tag_column: str | int | None = None, encoding: str = "utf-8", name: str = "data"
) -> Sequence[Tagged]:
    """Reads CoNLL, CoNLL-U, JSON Lines, (words, tags) pairs or dicts with those keys.

    The tag is CoNLL's last column and CoNLL-U's UPOS, unless `tag_column` gives a position from 0,
    a CoNLL-U name such as "xpos", or a key. Errors call Python values by `name`.
    """
    name = source_name(data, name)
    if is_path(data) and format_suffix(data) not in JSON_SUFFIXES:
        found = _read_columns(data, tag_column, encoding)
    else:
        unit, items = read_items(data, encoding, name)
        found = (_from_value(item, tag_column, f"{name}, {unit} {number}") for number, item in items)
    sentences = Spool((sentence for sentence in found if sentence.words), Tagged.restore)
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
        case [[*words], [*tags]] if all(map(isinstance, (*words, *tags), repeat(str))):
            if len(words) != len(tags):
                raise ValueError(f"{place}: {len(words)} words but {len(tags)} tags; give one tag a word")
            if not all(tags := list(map(str.strip, tags))):
                raise ValueError(f'{place}: a tag is empty; write "O" outside entities')
            return Tagged(words, tags)
    raise TypeError(f"{place}: expected (words, tags), two lists of strings, got {item!r:.80}")


def _tabbed(line: str) -> str:
    """The fields, with one tab between them. Tabs separate where there are any, so words may hold spaces."""
    if "\t" not in line.rstrip():
        return "\t".join(filter(None, line.replace("\t", " ").split(" ")))
    return "\t".join([field.strip() or field for field in line.rstrip().split("\t")])


def _rows(path: PathLike, encoding: str) -> Iterator[str]:
    """Each line `_tabbed`, or empty if it lies between sentences."""
    tabbed, inside = lru_cache(1 << 12)(_tabbed), False  # most lines repeat
    for line in read_lines(path, encoding):
        if not (start := line.lstrip()) or (start[0] == "-" and start.upper().startswith("-DOCSTART-")):
            inside = False
        elif not inside:
            inside = not re.match(r"# ?(newdoc|newpar|[\w .:-]+ = )", line)
        yield tabbed(line) if inside else ""


def _lines(rows: Iterable[str], width: int, after: int = 0, numbered: bool = False) -> Iterator[_Line]:
    """The lines of words below line `after`. `numbered` ones start with CoNLL-U's ids."""
    sentence = 0
    for number, row in enumerate(rows, 1):
        if not row:
            sentence += 1
            continue
        fields = row.split("\t")
        # "#" can be a word too; then its line is as wide as the others. The ids 3-4 and 8.1 are no words.
        is_word = fields[0].isdecimal() if numbered else True
        if is_word and number > after and (row[0] != "#" or len(fields) == width):
            yield sentence, number, fields


def _read_columns(path: PathLike, tag_column: str | int | None, encoding: str) -> Iterator[Tagged]:
    rows: Spool[str] = Spool(_rows(path, encoding))
    widths = Counter(row.count("\t") + 1 for row in rows if row and row[0] != "#")
    width = max(widths, key=lambda width: (widths[width], width), default=2)
    if not (first := next(_lines(rows, width), None)):
        return
    header = _header(first[2])
    lines = partial(_lines, rows, width, first[1] if header else 0)
    if len(widths) > 1 or width < 2:
        _check_widths(path, lines(), width)

    numbered = width > 2 and all(_CONLLU_ID.fullmatch(fields[0]) for _, _, fields in lines())
    lines = partial(lines, numbered)
    if not any(lines()):
        return
    column = cache(lambda at: Counter(fields[at] for _, _, fields in lines()))
    names = list(_CONLLU_COLUMNS) if numbered and width == len(_CONLLU_COLUMNS) else header
    word_at = next((names.index(name) for name in _WORD_NAMES if name in names), int(numbered))
    tag_at = _tag_position(path, column, width, names, word_at, tag_column)
    spelling = _checked_tags(path, lines(), column(tag_at), tag_at)
    for _, own in groupby(lines(), itemgetter(0)):
        words, tags = [], []
        for _, _, fields in own:
            words.append(fields[word_at])
            tags.append(spelling[fields[tag_at]])
        yield Tagged(words, tags)


def _header(fields: list[str]) -> list[str]:
    keys = list(map(column_key, fields))
    return [] if set(keys).isdisjoint(_WORD_NAMES) or set(keys).isdisjoint(_TAG_NAMES) else keys


def _check_widths(path: PathLike, lines: Iterable[_Line], width: int) -> None:
    for _, number, fields in lines:
        if len(fields) != width or width < 2:
            raise ValueError(
                f"{path}, line {number}: {len(fields)} columns, not {max(width, 2)}; "
                "each line needs a word and its tag, separated by a tab or spaces"
            )


def _tag_position(
    path: PathLike,
    distinct: Callable[[int], Iterable[str]],
    width: int,
    names: list[str],
    word_at: int,
    column: str | int | None,
) -> int:
    """`distinct` gives the different values of a column."""
    if column is None:
        if named := [names.index(name) for name in _TAG_NAMES if name in names[:width]]:
            return named[0]
        *others, last = (at for at in range(width) if at != word_at)
        # CoNLL-2003 has chunk tags too, which a slip in the last column must not select.
        if any(map(_ENTITY_TAG.fullmatch, distinct(last))):
            return last
        return next((at for at in reversed(others) if all(map(_ENTITY_TAG.fullmatch, distinct(at)))), last)
    if column_key(column) in names[:width]:
        return names.index(column_key(column))
    if re.fullmatch(r"-?[0-9]+", str(column)) and -width <= int(column) < width:
        return int(column)
    raise ValueError(f"{path} has no column {column!r}; pass a tag_column= from 0 to {width - 1}")


def _checked_tags(
    path: PathLike, lines: Iterable[_Line], counts: Counter[str], tag_at: int
) -> dict[str, str]:
    """Maps each tag to its usual spelling. Among entity tags, any other is a stray line or a slip."""
    fitting = {tag for tag in counts if _ENTITY_TAG.fullmatch(tag)}
    entities = (
        any(len(tag) > 1 for tag in fitting) and sum(counts[tag] for tag in fitting) > 0.8 * counts.total()
    )
    if set(counts) == {"_"}:
        raise ValueError(f"{path} has no tags in column {tag_at}; choose another with tag_column=")
    if stray := {tag for tag in counts if not tag.strip() or (entities and tag not in fitting)}:
        number, tag = next((n, fields[tag_at]) for _, n, fields in lines if fields[tag_at] in stray)
        raise ValueError(f"{path}, line {number}: {tag!r:.60} is not a tag like the others; fix or remove it")
    return {tag: tag[0].upper() + tag[1:] if entities else tag for tag in counts}
