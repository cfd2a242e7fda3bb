"""Finding a caller's words in a vocabulary."""

import re
from collections.abc import Mapping
from functools import partial
from itertools import filterfalse
from types import MappingProxyType

import numpy as np
from numpy.typing import NDArray

from fastnn.support.caching import cached_property
from fastnn.support.chinese import has_chinese
from fastnn.support.errors import InputTypeError, InputValueError
from fastnn.text.folding import fold
from fastnn.text.spelling import Speller
from fastnn.text.tokens import Span
from fastnn.text.words import PHRASE_JOINER, WordSplitter


def is_uncased(words: list[str]) -> bool:
    """Whether a vocabulary has no capitals, but for markers such as <UNK>."""
    letters = "".join(word for word in words if not word.startswith(("<", "[")))
    return letters == letters.lower()


class WordIndex:
    """The rows of distinct words. `splitter` is None where the corpus was split by someone else."""

    def __init__(self, words: list[str], splitter: WordSplitter | None) -> None:
        if not set(map(type, words)) <= {str}:
            if not all(isinstance(word, str) for word in words):
                raise InputTypeError("words must be strings; convert them with str()")
            words = list(map(str, words))
        self.words = words
        self.splitter = splitter
        self._rows = dict(zip(words, range(len(words)), strict=True))
        if len(self._rows) < len(words):
            repeated = next(word for row, word in enumerate(words) if self._rows[word] != row)
            raise InputValueError(f"the word {repeated!r} is given twice; each word has one vector")
        self._speller = Speller(self._rows)

    @property
    def rows(self) -> Mapping[str, int]:
        return MappingProxyType(self._rows)

    def find(self, word: str, or_lower: bool = False) -> int | None:
        if not isinstance(word, str):
            raise InputTypeError(f"a word is a string, not {word!r:.60}")
        row = self._rows.get(word)
        if row is None:
            row = self._rows.get(PHRASE_JOINER.join(self._rules.normalize(word).split()))
        return self.find(word.lower()) if row is None and or_lower and word != word.lower() else row

    def find_folded(self, word: str) -> int | None:
        """As `find` with `or_lower`, for a word from `fold`, however the vocabulary spells it."""
        row = self.find(word)
        if row is None:
            row = self.unfolded.get(word)
        return self.find_folded(word.lower()) if row is None and word != word.lower() else row

    @cached_property
    def unfolded(self) -> dict[str, int]:
        """The rows of the words with curly quotes or decomposed accents, by their folded spelling."""
        rows: dict[str, int] = {}
        for word in filterfalse(str.isascii, self.words):
            if (folded := fold(word)) != word:
                rows.setdefault(folded, self._rows[word])
        return rows

    @cached_property
    def letters(self) -> NDArray[np.uint8]:
        """By row, the length of each word that does not start as a number or a mark does."""
        return np.fromiter((min(len(word), 255) * word[:1].isalpha() for word in self.words), np.uint8)

    def row(self, word: str) -> int:
        """As `find`, but an unknown word raises."""
        try:
            return self._rows[word]
        except (KeyError, TypeError):
            row = self.find(word)
        if row is None:
            near = self._speller.suggest(self._rules.normalize(word))
            hint = f"; did you mean {' or '.join(map(repr, near))}?" if near else ""
            raise KeyError(f"{word!r:.80} is not in the vocabulary of {len(self.words):,} words{hint}")
        return row

    def known_rows(self, text: str, folds: bool = True) -> list[int]:
        """The rows of a text's words, or of their lower-case forms. Unknown words are left out."""
        find = self.find_folded if folds else partial(self.find, or_lower=True)
        text = fold(text) if folds else text
        words = self.splitter.words(text) if self.splitter else self.as_written(text)
        rows = (self._rows[word] if word in self._rows else find(word) for word in words)
        return [row for row in rows if row is not None]

    def as_written(self, text: str) -> list[str]:
        """The words of `split` in the text's own spelling, without the cost of their places."""
        if self.splitter is not None:
            return self.splitter.as_written(text)
        words, rows = [], self._rows
        for chunk in text.split():
            if chunk in rows or chunk.lower() in rows:
                words.append(chunk)
            elif chunk.isascii():  # only Chinese is cut further
                words += self._rules.as_written(chunk)
            else:
                words += [chunk[start:end] for _, start, end in self._fit(chunk, 0)]
        return words

    def split(self, text: str) -> list[Span]:
        if self.splitter is not None:
            return self.splitter.split(text)
        return [span for chunk in re.finditer(r"\S+", text) for span in self._fit(chunk[0], chunk.start())]

    @cached_property
    def _rules(self) -> WordSplitter:
        if self.splitter is not None:
            return self.splitter
        return WordSplitter("words", lowercase=is_uncased(self.words), straightens=False)

    def _fit(self, chunk: str, at: int) -> list[Span]:
        """Cuts a run without spaces as far as it takes to reach words of this vocabulary."""
        if known := self._spelling(chunk):
            return [(known, at, at + len(chunk))]
        spans = []
        for word, start, end in self._rules.split(chunk):
            if known := self._spelling(word):
                spans.append((known, at + start, at + end))
            elif has_chinese(word) and any(map(self._spelling, word)):
                spans += [(c, i, i + 1) for i, c in enumerate(word, at + start)]
            else:
                spans.append((word, at + start, at + end))
        return spans

    def _spelling(self, word: str) -> str | None:
        if word not in self._rows:
            word = word.lower()
        return word if word in self._rows else None
