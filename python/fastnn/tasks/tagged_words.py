"""The words that a caller tags, against an encoder's own words, which may be parts of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.protocol import Tokenizer
from fastnn.formats.conll import Tagged
from fastnn.formats.spool import Spool, restore_array
from fastnn.text import tags as schemes
from fastnn.text.boundaries import run_starts
from fastnn.text.tokens import Tokens
from fastnn.text.words import has_chinese


class Aligned(NamedTuple):
    """A sentence of given words. Each array has an entry for each of the encoder's words."""

    tokens: Tokens
    firsts: Array  # its first token
    owners: Array  # the given word that it lies in
    deciding: Array  # whether it starts that word, or is a character of a Chinese one


class Taught(NamedTuple):
    """A sentence to learn from: the first tokens of the encoder's words that have a tag, and those tags."""

    ids: Array
    firsts: Array
    tags: list[str]


def tag_set(sentences: Sequence[Tagged]) -> set[str]:
    return set(chain.from_iterable(tags for _, tags in sentences))


def in_bio(sentences: Sequence[Tagged]) -> Sequence[Tagged]:
    return Spool(((words, schemes.to_bio(tags)) for words, tags in sentences), Tagged.restore)


def align(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> list[Aligned]:
    results = []
    for words, (tokens, token_owners) in zip(sentences, tokenizer.tokenize_words(sentences), strict=True):
        assert tokens.word_starts is not None
        firsts = tokens.word_starts.nonzero()[0]
        if token_owners is None:
            results.append(Aligned(tokens, firsts, firsts, tokens.word_starts))
            continue
        owners = token_owners[firsts]
        deciding = run_starts(owners)
        if len(owners) > len(words) and has_chinese("".join(words)):
            deciding |= np.array([bool(has_chinese(word)) for word in words])[owners]
        results.append(Aligned(tokens, firsts, owners, deciding))
    return results


def spread_tags(tokenizer: Tokenizer, sentences: Sequence[Tagged]) -> Sequence[Taught]:
    """Gives each part of a given word its tag."""
    return Spool(
        _taught(tokenizer, sentences),
        lambda row: Taught(restore_array(row[0]), restore_array(row[1]), row[2]),
    )


def _taught(tokenizer: Tokenizer, sentences: Sequence[Tagged]) -> Iterator[Taught]:
    entities = schemes.marks_entities(tag_set(sentences))
    chunks = runner.counted_chunks((words for words, _ in sentences), len(sentences))
    aligned = chain.from_iterable(align(tokenizer, chunk) for chunk in chunks)
    for (_, tags), (tokens, firsts, owners, deciding) in zip(sentences, aligned, strict=True):
        spread = [
            schemes.inside_tag(tags[word]) if entities and word == before else tags[word]
            for before, word in pairwise(chain([-1], owners.data))
        ]
        # That "@anna" or an address is no entity says nothing about a name inside it.
        taught = deciding | np.array([tag != schemes.OUTSIDE for tag in spread], bool)
        yield Taught(tokens.ids, firsts[taught], list(compress(spread, taught.tolist())))


def by_character(tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]) -> list[Tokens]:
    """The tokens of an encoder of whole words, with its Chinese words taken apart."""
    places = list(map(_character_spans, texts, tokens))
    words = [[text[start:end] for start, end in spans] for text, spans in zip(texts, places, strict=True)]
    return [
        replace(apart, spans=np.fromiter(chain.from_iterable(spans), np.int64).reshape(-1, 2))
        for (apart, _), spans in zip(tokenizer.tokenize_words(words), places, strict=True)
    ]


def _character_spans(text: str, tokens: Tokens) -> list[tuple[int, int]]:
    assert tokens.spans is not None
    spans: list[tuple[int, int]] = []
    for start, end in tokens.spans.tolist():
        spans += pairwise(range(start, end + 1)) if has_chinese(text, start, end) else [(start, end)]
    return spans
