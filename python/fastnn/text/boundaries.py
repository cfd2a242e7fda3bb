"""Where sub-word tokens lie in a text, and where its words start, whatever the tokenizer."""

import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from fastnn.support.chinese import has_chinese
from fastnn.text.tokens import Tokens

PIECE_LENGTH = 10_000
CONTEXT_LENGTH = 256

# Kinds of character. Those up to IDEOGRAPH end the word before them.
SPACE, PUNCTUATION, IDEOGRAPH, LETTER, OTHER = range(1, 6)
_KINDS = np.zeros(0x110000, np.uint8)  # filled as characters are met
_WORD_END = re.compile(r"(?<=\w)\W")


def _kind(character: str) -> int:
    if character.isspace():
        return SPACE
    if character in string.punctuation or unicodedata.category(character)[0] == "P":
        return PUNCTUATION
    if character.isalpha():
        return IDEOGRAPH if has_chinese(character) else LETTER
    return OTHER


def character_kinds(text: str) -> NDArray[np.uint8]:
    """The kind of each character of a text."""
    codes = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    kinds = _KINDS[codes]
    if not kinds.all():
        for code in set(codes[kinds == 0].tolist()):
            _KINDS[code] = _kind(chr(code))
        kinds = _KINDS[codes]
    return kinds


def cut_points(text: str) -> Iterator[tuple[int, int]]:
    """Divides a long text into (start, end) pieces, at the ends of words where there are any."""
    start = 0
    while len(text) - start > 2 * PIECE_LENGTH:
        word_end = _WORD_END.search(text, start + PIECE_LENGTH, start + 2 * PIECE_LENGTH)
        end = word_end.start() if word_end else start + PIECE_LENGTH
        yield start, end
        start = end
    yield start, len(text)


def locate(
    texts: Sequence[str], ids: Sequence[NDArray[np.int32]], offsets: NDArray[np.int64]
) -> list[Tokens]:
    """Tokens with trimmed spans and word starts. `offsets` are the tokenizer's, for all texts end to end.

    A token of white space alone gets an empty span. It joins the word before it, unless it is the
    space that byte-level tokenizers put at the head of a word.
    """
    counts = [len(row) for row in ids]
    limits = list(accumulate(counts, initial=0))
    origins = np.array([*accumulate((len(text) + 1 for text in texts[:-1]), initial=1)]).repeat(counts)
    joined = "\n" + "\n".join(texts) + "\n."  # no index below can leave it
    kinds = character_kinds(joined)
    visible = (kinds != SPACE).nonzero()[0]

    ends = offsets[:, 1] + origins
    starts = np.minimum(visible[visible.searchsorted(offsets[:, 0] + origins)], ends)
    blank = starts == ends
    if blank.any():
        blank[blank] = [joined[end - 1] != " " or joined[end].isspace() for end in ends[blank].tolist()]
        ends = np.where(blank, np.maximum.accumulate(np.where(blank, origins, ends)), ends)
        starts = np.where(blank, ends, starts)

    breaks = (kinds <= IDEOGRAPH).cumsum()
    word_starts = np.empty(len(starts), np.bool_)
    # Pieces of one character share its span, and so belong to one word.
    moved_on = (starts[1:] > starts[:-1]) & (starts[1:] >= ends[:-1]) & ~blank[1:]
    word_starts[1:] = moved_on & (breaks[starts[1:]] > breaks[np.maximum(ends[:-1] - 2, 0)])
    word_starts[[first for first, last in pairwise(limits) if first < last]] = True

    spans = np.array([starts - origins, ends - origins]).T
    return [
        Tokens(row, spans[first:last], word_starts[first:last])
        for row, (first, last) in zip(ids, pairwise(limits), strict=True)
    ]


def align_to_words(words: Sequence[str], tokens: Tokens, filler: int) -> tuple[Tokens, NDArray[np.int64]]:
    """Gives each token of `" ".join(words)` its word's index, and a `filler` to words without any."""
    assert tokens.spans is not None and tokens.word_starts is not None
    ids, spans, word_starts = tokens.ids, tokens.spans, tokens.word_starts
    origins = np.array(list(accumulate((len(word) + 1 for word in words), initial=0)))
    owners = origins.searchsorted(spans[:, 0], side="right") - 1
    bare = (np.bincount(owners, minlength=len(words)) == 0).nonzero()[0]
    if len(bare):
        places = np.searchsorted(owners, bare)
        ids, owners = np.insert(ids, places, filler), np.insert(owners, places, bare)
        spans = np.insert(spans, places, np.stack([origins[bare], origins[bare + 1] - 1], axis=1), axis=0)
        word_starts = np.insert(word_starts, places, True)
    return Tokens(ids, spans, word_starts | run_starts(owners)), owners


def run_starts(values: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Where a value differs from the one before it."""
    starts = np.ones(len(values), np.bool_)
    starts[1:] = values[1:] != values[:-1]
    return starts


def unread_letters(text: str, tokens: Tokens, unknown_id: int | None, in_bytes: bool) -> tuple[int, int]:
    """How many letters lie in unknown tokens or are split into bytes, and how many there are.

    Symbols and digits do not count, and an ideograph counts twice, since it is half a word.
    """
    assert tokens.spans is not None
    starts, ends = tokens.spans.T
    lost = np.zeros(len(text), np.bool_)
    for start, end in tokens.spans[tokens.ids == unknown_id].tolist():
        lost[start:end] = True
    if in_bytes:
        lost[starts[1:][starts[1:] < ends[:-1]]] = True
    kinds = character_kinds(text)
    weights = (kinds == LETTER) + 2 * (kinds == IDEOGRAPH)
    return int(weights[lost].sum()), int(weights.sum())
