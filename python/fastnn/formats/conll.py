"""Tagged sentences, from any container and layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from fastnn.formats.cells import is_blank, plain
from fastnn.formats.layout import Layout, Request
from fastnn.formats.spool import Spool
from fastnn.formats.tag_spellings import entity_type, usual_spellings

_LONG_SENTENCE = 1000  # words
_SAMPLED_WORDS, _FEWEST_WORDS = 10_000, 4
# Words that running text never produces: their pattern, the share of them that tells, and what they are.
_NOT_WORDS = (
    (r"[0-9]+", 0.95, "numbers; put the words in their place"),
    (r"[^\0-\x7f][0-9]{1,2}", 0.5, "characters with their place in a word; remove the digits"),
    (r"[a-z]{2,3}:[^/].*", 0.9, "marked with their language; remove that prefix"),
    (r"##\w+|[▁Ġ].+", 0.05, "a tokenizer's pieces; join them into whole words"),
    (r".+/[A-Za-z]{1,4}", 0.9, "joined to a tag; remove it"),
)


class Tagged(NamedTuple):
    """A sentence's words, and a tag for each. Entity tags keep their scheme, with the prefix in front."""

    words: list[str]
    tags: list[str]

    def __reduce__(self) -> tuple[Any, ...]:
        """In a sentence as long as a book, equal strings come back from a `Spool` as one."""
        if len(self.words) < _LONG_SENTENCE:
            return Tagged, tuple(self)
        seen: dict[str, str] = {}
        return Tagged, tuple(list(map(seen.setdefault, column, column)) for column in self)


def read_tagged(
    data: Any, tag_column: str | int | None = None, encoding: str = "utf-8", name: str = "data"
) -> Sequence[Tagged]:
    """Reads CoNLL, CoNLL-U, word/tag lines, tables of words, lists of words and tags, or character spans.

    The tag is CoNLL's last column and CoNLL-U's UPOS, unless `tag_column` gives a position from 0,
    a CoNLL-U name such as "xpos", or a key. Errors call Python values by `name`.
    """
    from fastnn.formats.layouts import find_layout  # a program that only predicts need not load them

    layout = find_layout("tagged", data, Request.of(None, tag_column), encoding, name)
    counts: Counter[str] = Counter()
    places: dict[str, int] = {}
    sentences = Spool(_checked(layout, counts, places))
    if not sentences:
        raise ValueError(f"{layout.source} holds no tagged words")
    _refuse_other_tokens(layout, sentences)
    spellings = usual_spellings(counts)
    if (tag := next((tag for tag in counts if tag not in spellings), None)) is not None:
        place = layout.place(places[tag])
        raise ValueError(f"{place}: {tag!r:.60} is not a tag like the others; fix or remove it")
    _refuse_two_spellings(layout, places, spellings)
    if any(tag != spelling for tag, spelling in spellings.items()):
        sentences = Spool(Tagged(words, _respelt(tags, spellings)) for words, tags in sentences)
    layout.announce(len(sentences), "sentences")
    return sentences


def _checked(layout: Layout, counts: Counter[str], places: dict[str, int]) -> Iterator[Tagged]:
    """The sentences that have words. Their tags are counted, and `places` gets the first row of each."""
    for number, words, tags in layout.examples:
        if len(words) != len(tags):
            place = layout.place(number)
            raise ValueError(f"{place}: {len(words)} words but {len(tags)} tags; give one tag a word")
        if not all(map(isinstance, words, repeat(str))):
            raise TypeError(
                f"{layout.place(number)}: words and tags are two lists of strings, not {words!r:.60}"
            )
        if not all(map(isinstance, tags, repeat(str))):
            tags = [_tag_name(plain(tag), layout, number) for tag in tags]
        counts.update(tags := list(map(str.strip, tags)))
        if len(counts) > len(places):
            for at, tag in enumerate(tags):
                places.setdefault(tag, number + at * layout.has_a_row_a_word)
            if "" in places:
                raise ValueError(f'{layout.place(places[""])}: a tag is empty; write "O" outside entities')
        if words:
            yield Tagged(words, tags)


def _tag_name(tag: Any, layout: Layout, number: int) -> str:
    if isinstance(tag, str) or is_blank(tag):
        return tag if isinstance(tag, str) else ""
    if type(tag) is int and 0 <= tag < len(layout.class_names):
        return layout.class_names[tag]
    raise TypeError(
        f"{layout.place(number)}: the tag {tag!r:.60} has no name; give tags as strings, or pass the "
        "Hugging Face data set or its Parquet file, which keep the names of numbered tags"
    )


def _refuse_two_spellings(layout: Layout, places: dict[str, int], spellings: dict[str, str]) -> None:
    types: dict[str, str] = {}
    for tag, number in places.items():
        kind = entity_type(spellings[tag]) or ""
        if len(kind) > 1 and (other := types.setdefault(kind.casefold(), kind)) != kind:
            raise ValueError(
                f"{layout.place(number)}: {kind!r:.60} is another spelling of {other!r:.60}; fix it"
            )


def _respelt(tags: list[str], spellings: dict[str, str]) -> list[str]:
    """The tags with a prefix in front. Where they had none, the first of an entity gets B-."""
    return [
        f"B-{tag}" if tag != before and spellings[tag] == f"I-{tag}" else spellings[tag]
        for before, tag in zip(["", *tags], tags, strict=False)
    ]


def _refuse_other_tokens(layout: Layout, sentences: Sequence[Tagged]) -> None:
    words = Counter(islice(chain.from_iterable(words for words, _ in sentences), _SAMPLED_WORDS))
    for pattern, share, what in _NOT_WORDS:
        found = list(filter(re.compile(pattern).fullmatch, words))
        if len(found) >= _FEWEST_WORDS and sum(words[word] for word in found) > share * words.total():
            raise ValueError(
                f"{layout.source} has words such as {found[0]!r:.60}, which running text never gives: "
                f"they are {what}"
            )
