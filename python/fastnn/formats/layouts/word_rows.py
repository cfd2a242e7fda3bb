"""A word a row: CoNLL, CoNLL-U, and tables whose sentences end at an empty row or have a column."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, plain
from fastnn.formats.containers import Container
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.column_lines import is_column_text, read_column_lines
from fastnn.formats.layouts.word_lists import named_tags
from fastnn.formats.tag_spellings import entity_type

_SENTENCE = re.compile(r"(sent(ence)?|句子)(id|idx|index|no|num|number|编号)?")
_CHUNKS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_SAMPLED_ROWS = 20_000


def read(container: Container, request: Request) -> Layout:
    table = read_column_lines(container) if is_column_text(container) else _with_breaks(container.table)
    sample = [cells for _, cells in islice(table.rows, _SAMPLED_ROWS) if cells]
    if not sample:
        raise ValueError(f"{table.name} holds no tagged words")
    width, keys = len(table.columns or sample[0]), table.keys
    sampled = [[str(cells[at]) if at < len(cells) else "" for cells in sample] for at in range(width)]
    sentence_at = next((at for at, key in enumerate(keys) if _SENTENCE.fullmatch(key)), None)
    numbered = width > 2 and all(map(str.isdecimal, sampled[0]))
    if numbered and sentence_at is None and _numbers_sentences(table):
        sentence_at = 0
    free = [at for at in range(int(numbered), width) if at != sentence_at]
    word_at = next((keys.index(key) for key in names.WORDS if key in keys), None)
    if len(free) < 2 or (table.columns and word_at is None):
        raise ValueError(
            f'{table.name} needs a column "word" and a column "tag", lists called "tokens" and "tags", or '
            f'a "text" with its "entities"; its columns are {table.headings(range(width))}'
        )
    tag_at = _tag_position(table, request, sampled, [at for at in free if at != word_at], word_at is None)
    if word_at is None:
        word_at = next(at for at in free if at != tag_at)
    if set(sampled[tag_at]) == {"_"}:
        raise ValueError(f"{table.name} has no tags in column {tag_at}; choose another with tag_column=")

    roles = {"words": word_at, "tags": tag_at} | ({} if sentence_at is None else {"sentences": sentence_at})
    return Layout(
        "CoNLL-U" if keys[:4] == ["id", "form", "lemma", "upos"] else "a word a row",
        table.name,
        table.place,
        _sentences(table, word_at, tag_at, sentence_at),
        {role: table.heading(at) for role, at in roles.items()},
        [table.heading(at) for at in range(width) if at not in roles.values()],
        class_names=table.class_names.get(table.columns[tag_at], ()) if table.columns else (),
        has_a_row_a_word=True,
    )


def _with_breaks(table: Table) -> Table:
    """A table with a row of no cells wherever the file has an empty one."""
    if table.all_rows is not None and names.KNOWN.isdisjoint(table.keys):
        table = replace(table, columns=[], rows=table.all_rows)
    filled = table.rows

    def rows() -> Iterator[Row]:
        previous = 0
        for number, cells in filled:
            if number > previous + 1:
                yield number, []
            yield number, [*map(plain, cells), *[None] * (len(table.columns) - len(cells))]
            previous = number

    return replace(table, rows=Replay(rows))


def _numbers_sentences(table: Table) -> bool:
    """Whether the numbers in the first column stay the same within a sentence, unlike those of words."""
    neighbours = pairwise(cells for _, cells in islice(table.rows, _SAMPLED_ROWS))
    same = [above[0] == below[0] for above, below in neighbours if above and below]
    return 2 * sum(same) >= len(same) > 0


def _tag_position(
    table: Table, request: Request, sampled: list[list[str]], free: list[int], bare: bool
) -> int:
    """`free` are the columns that may hold tags. If the table is `bare`, one of them holds the words."""
    width, keys = len(sampled), table.keys
    if (
        named := named_tags(table.name, table.columns, request, [keys[at] for at in free if keys])
    ) is not None:
        return named
    if request.labels:
        if re.fullmatch(r"-?[0-9]+", str(column := request.labels[0])) and -width <= int(column) < width:
            return int(column) % width
        raise ValueError(f"{table.name} has no column {column!r}; pass a tag_column= from 0 to {width - 1}")
    marking = [at for at in free if _marks_entities(sampled[at])]
    if bare and len(marking) > 1 and marking[0] == free[0]:  # words may look like tags
        marking = marking[1:]
    if len(marking) > 1:
        raise ValueError(
            f"{table.name} has entity tags in the columns {table.headings(marking)}; "
            f"choose one, as with tag_column={table.heading(marking[0])}"
        )
    if marking:
        return marking[0]
    first, last = (Counter(sampled[at]) for at in (free[0], free[-1]))
    mostly_outside = 2 * first["O"] > first.total() > 2 and not last["O"]
    if bare and (mostly_outside or len(last) > max(2 * len(first), 50)):
        raise ValueError(
            f"{table.name}: the last column has {len(last):,} different values, such as "
            f"{sampled[free[-1]][0]!r:.40}, and looks like words; "
            f"pass tag_column={free[0]} if the tags come first"
        )
    return free[-1]


def _marks_entities(tags: list[str]) -> bool:
    """Whether a column is mostly entity tags. CoNLL-2003's chunk tags only look like them."""
    counts = Counter(tags)
    types = {tag: entity_type(tag) for tag in counts}
    fitting = sum(counts[tag] for tag, kind in types.items() if kind is not None)
    return 2 * fitting > len(tags) and not set(filter(None, types.values())) <= _CHUNKS


def _sentences(
    table: Table, word_at: int, tag_at: int, sentence_at: int | None
) -> Iterator[tuple[int, Any, Any]]:
    words: list[Any] = []
    tags: list[Any] = []
    first, sentence = 0, None
    for number, cells in table.rows:
        ends = not cells and sentence_at is None
        if cells and sentence_at is not None and not is_blank(cells[sentence_at]):
            ends, sentence = cells[sentence_at] != sentence, cells[sentence_at]
        if ends and words:
            yield first, words, tags
            words, tags = [], []
        if cells:
            if max(word_at, tag_at) >= len(cells) or not isinstance(word := cells[word_at], str) or not word:
                raise ValueError(
                    f"{table.place(number)}: the word or its tag is missing; add it or drop the row"
                )
            first = first if words else number
            words.append(word)
            tags.append(cells[tag_at])
    yield first, words, tags
