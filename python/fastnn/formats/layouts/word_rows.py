"""A word a row: CoNLL, CoNLL-U, and tables whose sentences end at an empty row or have a column."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from fastnn.formats import names
from fastnn.formats.cells import is_blank, plain
from fastnn.formats.containers import Container
from fastnn.formats.containers.table import Replay, Row, Table
from fastnn.formats.layout import Layout, Request
from fastnn.formats.layouts.column_lines import is_column_text, read_column_lines
from fastnn.formats.tag_columns import tag_position

_SENTENCE = re.compile(r"(sent(ence)?|句子?)(id|idx|index|no|nr|num|number|编号|号)?")
_GROUP = re.compile(
    r"(line|utterance|tweet|doc(ument)?|para(graph)?|seq(uence)?|text)(idx|index|no|num(ber)?)?"
)
_SAMPLED_ROWS = 5000

Examples = Iterator[tuple[int, Any, Any]]


def read(container: Container, request: Request) -> Layout:
    table = read_column_lines(container) if is_column_text(container) else _with_breaks(container.table)
    top = [cells for _, cells in islice(table.rows, _SAMPLED_ROWS)]
    if not (sample := list(filter(None, top))):
        raise ValueError(f"{table.name} holds no tagged words")
    width, keys = len(table.columns or sample[0]), table.keys
    sampled = [[str(cells[at]) if at < len(cells) else "" for cells in sample] for at in range(width)]
    word_at = next((keys.index(key) for key in (*names.WORDS, *names.WHOLE_TEXTS) if key in keys), None)
    named = [at for at, key in enumerate(keys) if _SENTENCE.fullmatch(key) and at != word_at]
    ids = [at for at, key in enumerate(keys) if names.names_ids(table.columns[at]) or _GROUP.fullmatch(key)]
    ids += [0] * (width > 2 and names.KNOWN.isdisjoint(keys[:1]))
    groups = sorted({*named, *(at for at in ids if at != word_at and _numbers_groups(top, at))})
    numbered = width > 2 and all(map(str.isdecimal, sampled[0]))
    free = [at for at in range(int(numbered), width) if at not in groups]
    if len(free) < 2 or (keys and word_at is None):
        raise ValueError(
            f'{table.name} needs a column "word" and a column "tag", lists called "tokens" and "tags", or '
            f'a "text" with its "entities"; its columns are {table.headings(range(width))}'
        )
    tag_at = tag_position(table, request, sampled, [at for at in free if at != word_at])
    if word_at is None:
        word_at = next(at for at in free if at != tag_at)

    name = "CoNLL-U" if keys[:4] == ["id", "form", "lemma", "upos"] else "a word a row"
    columns = {"words": table.heading(word_at), "tags": table.heading(tag_at)}
    ignored = [table.heading(at) for at in range(width) if at not in (word_at, tag_at, *groups)]
    if _are_sentences(sampled[word_at], sampled[tag_at]):
        rows = ((n, _split(cells[word_at]), _split(cells[tag_at])) for n, cells in table.rows if cells)
        return Layout("a sentence a row", table.name, table.place, rows, columns, ignored)
    if keys and keys[word_at] not in names.WORDS and any(" " in word for word in sampled[word_at]):
        raise ValueError(f"{table.name} has texts with one label each; a tagger needs a tag for every word")
    if numbered and not groups:
        table = replace(table, rows=_ending_at_restarts(table.rows))
    return Layout(
        name,
        table.name,
        table.place,
        _sentences(table, word_at, tag_at, groups, ends_at_breaks=not named),
        columns | ({"sentences": table.headings(groups)} if groups else {}),
        ignored,
        class_names=table.class_names.get(table.columns[tag_at], ()) if keys else (),
        has_a_row_a_word=True,
    )


def _with_breaks(table: Table) -> Table:
    """A table with a row of no cells wherever the file has an empty one."""
    if table.all_rows is not None and names.KNOWN.isdisjoint(table.keys):
        table = replace(table, columns=[], rows=table.all_rows)

    def rows() -> Iterator[Row]:
        previous, width = 0, len(table.columns) or max((len(cells) for _, cells in table.rows), default=0)
        for number, cells in table.rows:
            if number > previous + 1:
                yield number, []
            previous = number
            yield number, [*map(plain, cells), *[None] * (width - len(cells))]

    return replace(table, rows=Replay(rows))


def _ending_at_restarts(rows: Iterable[Row]) -> Iterator[Row]:
    """Adds a row of no cells wherever the numbers of the words, in the first column, start again."""
    first = above = None
    for number, cells in rows:
        if cells:
            if cells[0] == first != above:
                yield number, []
            first, above = cells[0] if first is None else first, cells[0]
        yield number, cells


def _numbers_groups(rows: list[Sequence[Any]], at: int) -> bool:
    """Whether a column's ids stay the same from word to word, as those of sentences and documents do."""
    same = [above[at] == below[at] for above, below in pairwise(rows) if above and below]
    are_ids = all(re.search(r"\d", str(cells[at])) for cells in rows if cells)
    return are_ids and 2 * sum(same) >= len(same) > 0


def _split(cell: Any) -> list[str]:
    return [] if is_blank(cell) else str(cell).replace("\2", " ").split()  # PaddleNLP separates by \2


def _are_sentences(words: list[str], tags: list[str]) -> bool:
    """Whether the cells are like `Ada left` and `B-PER O`."""
    lengths = zip(map(len, map(_split, words)), map(len, map(_split, tags)), strict=True)
    return 2 * sum(first == second > 1 for first, second in lengths) >= len(words)


def _sentences(table: Table, word_at: int, tag_at: int, groups: list[int], ends_at_breaks: bool) -> Examples:
    """A sentence also ends where a column of `groups` changes. An empty cell there repeats the one above."""
    words: list[Any] = []
    tags: list[Any] = []
    first, above = 0, dict.fromkeys(groups)
    for number, cells in table.rows:
        ends = not cells and ends_at_breaks
        for at in groups if cells else ():
            if not is_blank(cells[at]) and cells[at] != above[at]:
                ends, above[at] = True, cells[at]
        if ends and words:
            yield first, words, tags
            words, tags = [], []
        if cells:
            if not isinstance(word := cells[word_at], str) or not word:
                remedy = "add it or drop the row"
                if isinstance(word, float):
                    remedy = "pandas keeps words such as NA and null only with keep_default_na=False"
                raise ValueError(f"{table.place(number)}: the word is missing or no string; {remedy}")
            first = first if words else number
            words.append(word)
            tags.append(cells[tag_at])
    yield first, words, tags
