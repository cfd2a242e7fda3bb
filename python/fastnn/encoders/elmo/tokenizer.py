"""From text to what ELMo reads: for each word, a row of character ids or its row in a table."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.kernels import Indices
from fastnn.encoders.elmo.vocabulary import BEGIN, END, MARKERS, rows_of
from fastnn.support.caching import cached_property
from fastnn.support.errors import InputValueError
from fastnn.text.batch import split_like
from fastnn.text.folding import fold
from fastnn.text.tokens import Template, Tokens
from fastnn.text.word_index import WordIndex
from fastnn.text.word_tokens import tokenize_in_pieces, unknown_letter_shares
from fastnn.text.words import WordSplitter

# The ids after the 256 bytes, as the published weights number them.
_SENTENCE_BEGIN, _SENTENCE_END, _WORD_BEGIN, _WORD_END, _FILLER = range(256, ALPHABET := 261)

# How given words are read: through `fold`, as in format version 1, or as AllenNLP reads them.
SPELLINGS = FOLDED, COMPOSED, VERBATIM = "folded", "composed", "verbatim"


class ElmoTokenizer:
    """Implements `Tokenizer`. The network adds `boundaries` around each window itself."""

    template = Template()
    boundaries: Indices  # the ids of a sentence's beginning and end

    def __init__(self, tokenize: str, spelling: str) -> None:
        if spelling not in SPELLINGS:
            raise InputValueError(
                f"unknown spelling {spelling!r:.60} in ELMo's options; save the model again"
            )
        self.spelling = spelling
        self.splitter = WordSplitter(tokenize, lowercase=False, straightens=spelling == FOLDED)

    def ids(self, words: Sequence[str]) -> Indices:
        raise NotImplementedError

    def each_ids(self, sentences: Sequence[Sequence[str]]) -> list[Indices]:
        return split_like(self.ids(list(chain.from_iterable(sentences))), sentences)

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        return tokenize_in_pieces(self._tokenize, self.splitter, texts, spans)

    def _tokenize(self, texts: Sequence[str], spans: bool) -> list[Tokens]:
        if not spans:
            return list(map(Tokens, self.each_ids(list(map(self.splitter.words, texts)))))
        places = list(map(self.splitter.split, texts))
        return list(
            map(Tokens.of_words, self.each_ids([[word for word, _, _ in row] for row in places]), places)
        )

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, None]]:
        return [(Tokens.of_words(ids), None) for ids in self.each_ids(sentences)]

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.float64]:
        """Zeros, since any word has bytes."""
        return np.zeros(len(texts))


class CharacterTokenizer(ElmoTokenizer):
    """A word is its first UTF-8 bytes between two marks, and then filler up to `length`."""

    def __init__(self, tokenize: str, length: int, spelling: str = FOLDED) -> None:
        super().__init__(tokenize, spelling)
        self.length = length
        self.boundaries = self.ids(["^", "$"])
        self.boundaries[:, 1] = _SENTENCE_BEGIN, _SENTENCE_END

    def ids(self, words: Sequence[str]) -> Indices:
        if self.spelling != VERBATIM:
            respell = fold if self.spelling == FOLDED else self.splitter.normalize
            words = [word if word.isascii() else respell(word) for word in words]
        spelt = [word.encode(errors="ignore")[: self.length - 2] for word in words]
        sizes = np.fromiter(map(len, spelt), np.int64, len(spelt))
        ids = np.full((len(spelt), self.length), _FILLER, np.int32)
        ids[:, 0] = _WORD_BEGIN
        ids[:, 1:][np.arange(self.length - 1) < sizes[:, None]] = np.frombuffer(b"".join(spelt), np.uint8)
        ids[np.arange(len(spelt)), sizes + 1] = _WORD_END
        return ids


class WordTokenizer(ElmoTokenizer):
    """A word is its row in a table, or that of its lower-case form. All that the table lacks share one."""

    boundaries = np.array([BEGIN, END], np.int32)

    def __init__(self, tokenize: str, vocabulary: WordIndex, spelling: str = FOLDED) -> None:
        super().__init__(tokenize, spelling)
        self.vocabulary = vocabulary

    def ids(self, words: Sequence[str]) -> Indices:
        if self.spelling == FOLDED:
            return rows_of(map(self.vocabulary.find_folded, map(fold, words)))
        return rows_of(self.vocabulary.find(word, or_lower=True) for word in words)

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.float64]:
        """The share of each text's letters that lie in unknown words, where that is most of them."""
        return unknown_letter_shares(texts, tokens, self._letters)

    @cached_property
    def _letters(self) -> NDArray[np.uint8]:
        return np.pad(self.vocabulary.letters, (MARKERS, 0))


def distinct(ids: Indices) -> tuple[Indices, Indices]:
    """The different tokens among `ids`, in order of appearance, and which of them each token is."""
    keys = ids if ids.ndim == 1 else np.ascontiguousarray(ids).view(f"V{ids.itemsize * ids.shape[1]}")[:, 0]
    numbers: dict[object, int] = {}
    which = np.array([numbers.setdefault(key, len(numbers)) for key in keys.tolist()], np.int32)
    return ids[np.unique(which, return_index=True)[1]], which
