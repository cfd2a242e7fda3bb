"""The words that a caller tags, against an encoder's own words, which may be parts of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, compress, pairwise
from typing import NamedTuple

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.formats.conll import Tagged
from fastnn.formats.spool import Spool
from fastnn.inference.preparing import Prepared, find_unreadable, for_training
from fastnn.support.chinese import has_chinese
from fastnn.text import tags as schemes
from fastnn.text.boundaries import run_starts
from fastnn.text.segmentation import Segmentation
from fastnn.text.tokens import Tokenizer, Tokens
from fastnn.text.word_tokens import tokenize_in_pieces
from fastnn.text.words import WordSplitter

_WORDS_AT_ONCE = 10_000


class Aligned(NamedTuple):
    """A sentence of given words. Each array has an entry for each of the encoder's words."""

    tokens: Tokens
    firsts: Array  # its first token
    owners: Array  # the given word that it lies in
    deciding: Array  # whether it starts that word, or is a character of a Chinese one


class TaggedTokens(NamedTuple):
    """A sentence to learn from: the first tokens of the encoder's words that have a tag, and those tags."""

    ids: Array
    firsts: Array
    tags: list[str]


def tag_set(sentences: Sequence[Tagged]) -> set[str]:
    return set(chain.from_iterable(tags for _, tags in sentences))


def in_bio(sentences: Sequence[Tagged]) -> Sequence[Tagged]:
    return Spool(Tagged(words, schemes.to_bio(tags)) for words, tags in sentences)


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


def read_words(tokenizer: Tokenizer, sentences: Sequence[Sequence[str]]) -> Prepared:
    """Lists of words with their `Aligned` tokens, and no windows yet."""
    if any(isinstance(words, str) for words in sentences):
        raise TypeError("tag_sentences takes lists of words; for strings, call predict")
    read = align(tokenizer, sentences)
    unreadable = find_unreadable(tokenizer, list(map(" ".join, sentences)), [row.tokens for row in read])
    return Prepared(sentences, [], unreadable, read)


def spread_tags(tokenizer: Tokenizer, sentences: Sequence[Tagged]) -> Sequence[TaggedTokens]:
    """Gives each part of a given word its tag."""
    return Spool(_tagged_tokens(tokenizer, sentences))


def _tagged_tokens(tokenizer: Tokenizer, sentences: Sequence[Tagged]) -> Iterator[TaggedTokens]:
    entities = schemes.marks_entities(tag_set(sentences))
    chunks = for_training(partial(read_words, tokenizer), (words for words, _ in sentences), len(sentences))
    aligned = chain.from_iterable(chunk.tokens for chunk in chunks)
    for (_, tags), (tokens, firsts, owners, deciding) in zip(sentences, aligned, strict=True):
        spread = [
            schemes.inside_tag(tags[word]) if entities and word == before else tags[word]
            for before, word in pairwise(chain([-1], owners.data))
        ]
        # That "@anna" or an address is no entity says nothing about a name inside it.
        taught = deciding | np.array([tag != schemes.OUTSIDE for tag in spread], bool)
        yield TaggedTokens(tokens.ids, firsts[taught], list(compress(spread, taught.tolist())))


def segmented(
    tokenizer: Tokenizer, rules: Segmentation, texts: Sequence[str], whole_words: bool
) -> list[Tokens]:
    """The tokens of texts that are first split by `rules`, so that they are read as tagged words are.

    Without `whole_words`, the encoder's own words inside them, such as Chinese characters, stay words.
    """

    def tokenize(pieces: Sequence[str], _: bool) -> list[Tokens]:
        places = list(map(rules.split, pieces))
        words = [[text[start:end] for start, end in row] for text, row in zip(pieces, places, strict=True)]
        read = zip(places, tokenizer.tokenize_words(words), strict=True)
        return [_located(np.array(row, np.int64).reshape(-1, 2), *found, whole_words) for row, found in read]

    return tokenize_in_pieces(tokenize, WordSplitter(), texts, spans=True)


def _located(places: Array, tokens: Tokens, owners: Array | None, whole_words: bool) -> Tokens:
    """Tokens of the words at `places`, with spans that count in the text and not in the joined words."""
    if owners is None:
        return replace(tokens, spans=places)
    assert tokens.spans is not None
    if whole_words:
        return Tokens(tokens.ids, places[owners], run_starts(owners))
    lengths = places[:, 1] - places[:, 0] + 1
    shifts = places[:, 0] - (lengths.cumsum() - lengths)
    return replace(tokens, spans=np.minimum(tokens.spans + shifts[owners, None], places[owners, 1:]))


def by_character(tokenizer: Tokenizer, texts: Sequence[str], tokens: Sequence[Tokens]) -> list[Tokens]:
    """The tokens of an encoder of whole words with Chinese words taken apart, as in format version 1."""
    return list(map(partial(_taken_apart, tokenizer), texts, tokens))


def _taken_apart(tokenizer: Tokenizer, text: str, tokens: Tokens) -> Tokens:
    assert tokens.spans is not None
    ids, spans = [tokens.ids[:0]], [tokens.spans[:0]]
    for first in range(0, len(tokens), _WORDS_AT_ONCE):
        places: list[tuple[int, int]] = []
        for start, end in tokens.spans[first : first + _WORDS_AT_ONCE].tolist():
            places += pairwise(range(start, end + 1)) if has_chinese(text, start, end) else [(start, end)]
        [(apart, _)] = tokenizer.tokenize_words([[text[start:end] for start, end in places]])
        ids.append(apart.ids)
        spans.append(np.array(places))
    return replace(Tokens.of_words(np.concatenate(ids)), spans=np.concatenate(spans))
