"""A word as a row of ids: its given vector, its own entry, and features of its spelling."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.words.encoder import require_readable
from fastnn.encoders.words.vectors import WordVectors
from fastnn.encoders.words.vocabulary import HashedVocabulary
from fastnn.text.batch import split_like
from fastnn.text.folding import fold
from fastnn.text.rarity import ExampleCounter
from fastnn.text.tokens import Span, Template, Tokens, sums_by_text
from fastnn.text.word_tokens import tokenize_in_pieces
from fastnn.text.words import WordSplitter

_MOST_WORDS = 100_000  # each step of training touches every row
VECTOR, WORD, FIRST_LETTER, LAST_LETTER, _, _FIRST_KIND = range(6)  # columns of the ids; more features follow
Example = str | Sequence[str]  # a text, a tuple of texts, or a list of words
_REPEATS = re.compile(r"(.)(?=\1\1)")  # without these, a run is two long at most


def spelling(word: str) -> list[str]:
    """The first letter, the last, the pattern of cases and digits, and longer beginnings and endings."""
    low = word.lower()
    if word.isalpha() and word == low and word.isascii():  # most words
        shape = "xx"[: len(word)]
    else:
        kinds = ["X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word[:30]]
        shape = _REPEATS.sub("", "".join(kinds))[:6]
    short = [f"<{low[:1]}", f">{low[-1:]}", f"={shape}", f"^{shape[:1]}"]
    return [*short, f"3<{low[:3]}", f"2>{low[-2:]}", f"3>{low[-3:]}", f"4>{low[-4:]}"]


_COLUMNS = FIRST_LETTER + len(spelling(""))
_NO_IDS = np.empty((0, _COLUMNS), np.int32)
_pack_row = struct.Struct(f"{_COLUMNS}i").pack
_ROW_CHARACTERS, _MOST_RECENT_CHARACTERS = (
    150,
    8_000_000,
)  # about the bytes of one remembered word, and of all


def _as_written(text: str, spans: Iterable[Span]) -> list[str]:
    return [text[start:end] for _, start, end in spans]


class WordFeatures:
    """A tokenizer that gives each word a row of ids. An id of 0 means unknown.

    Without `folds`, it tells curly quotes from straight ones, as a model of format version 1 may need.
    """

    template = Template()

    def __init__(self, vectors: WordVectors | None) -> None:
        self.vectors = vectors
        self.words, self.features = HashedVocabulary(), HashedVocabulary()
        self.counts = [0]  # in the training data, by id
        self.choose_spelling(folds=True)

    def choose_spelling(self, folds: bool) -> None:
        """Says whether curly quotes and decomposed accents are read as their plain forms."""
        given = None if self.vectors is None else self.vectors.splitter
        self.folds = folds
        self._splitter = WordSplitter(given.mode if given else "words", straightens=folds)
        self._rules = given or self._splitter  # which know the phrases of the vectors
        self._forget()

    def __getstate__(self) -> dict[str, object]:
        """A copy holds none of the text that was read."""
        return vars(self) | {"_recent_rows": {}, "_recent_characters": 0}

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        return tokenize_in_pieces(self._tokenize, self._rules, texts, spans)

    def _tokenize(self, texts: Sequence[str], spans: bool) -> list[Tokens]:
        if not spans:
            return list(map(Tokens, self._ids(self._units(texts))))
        places = list(map(self._splitter.split, texts))
        return list(map(Tokens.of_words, self._ids(list(map(_as_written, texts, places))), places))

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, None]]:
        return [(Tokens.of_words(ids), None) for ids in self._ids(sentences)]

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.float64]:
        """The share of each text's words of letters that are unknown down to their letters."""
        shares, lost = np.zeros(len(texts)), ~_recognised(_joined(tokens))
        if lost.any():
            for at in np.flatnonzero(sums_by_text(lost, tokens)).tolist():
                shares[at] = self._unreadable_share(texts[at])
        return shares

    def _unreadable_share(self, text: str) -> float:
        """Ids do not tell an unknown word from an unknown symbol, so this reads the text again."""
        lost = total = 0
        for units in self._units_in_pieces(text):
            words = list(filter(str.isalpha, units))
            lost += int((~_recognised(self._ids([words])[0])).sum())
            total += len(words)
        return lost / max(total, 1)

    def extend(self, examples: Iterable[Example], with_words: bool) -> tuple[list[int], list[int]]:
        """Adds the spellings, and perhaps the words, of training examples.

        Returns for each new id of a word, and of a feature, the id that stood for it so far, or 0.
        """
        if not self.folds:
            self.words.fold()
            self.features.fold()
            self.choose_spelling(folds=True)
        counts: Counter[str] = Counter()
        seen = ExampleCounter()
        for number, example in enumerate(examples):
            for units in self._units_of_example(example):
                counts.update(units)
                seen.add(units, number)
        if self.vectors is not None:
            require_readable(self.vectors, counts.items(), "the base")
        sources = self._add_words(counts if with_words else Counter(), seen), self._add_features(counts, seen)
        self._forget()
        return sources

    def _add_words(self, counts: Counter[str], seen: ExampleCounter) -> list[int]:
        frequent = [(word.lower(), count) for word, count in counts.most_common(_MOST_WORDS)]
        words = {word for word, _ in frequent}
        in_clear = seen.common_parts(lambda word: [word.lower()]) | {word for word in words if len(word) == 1}
        sources = self.words.extend(words, in_clear)
        self.counts += [self.counts[source] for source in sources]
        for word, count in frequent:
            self.counts[self.words.row(word)] += count
        return sources

    def _add_features(self, words: Iterable[str], seen: ExampleCounter) -> list[int]:
        spellings = {word: spelling(word) for word in words}
        shared = Counter(chain.from_iterable(spellings.values()))
        # A long ending of one word alone teaches nothing general.
        features = {feature for feature, count in shared.items() if count > 1 or not feature[0].isdigit()}
        characters = {feature for feature in features if len(feature) == 2}  # a sign and one character
        return self.features.extend(features, seen.common_parts(spellings.__getitem__) | characters)

    def _units_of_example(self, example: Example) -> Iterable[list[str]]:
        if isinstance(example, str):
            return self._units_in_pieces(example)
        if isinstance(example, tuple):
            return chain.from_iterable(map(self._units_in_pieces, example))
        return [list(map(fold, example))]

    def _units_in_pieces(self, text: str) -> Iterator[list[str]]:
        return (self._units([piece])[0] for _, piece in self._rules.pieces(text))

    def _units(self, texts: Iterable[str]) -> list[list[str]]:
        """What has vectors in each text, be it words, phrases or characters."""
        split = (self._splitter if self.vectors is None else self.vectors).as_written
        return list(map(split, map(fold, texts) if self.folds else texts))

    def _ids(self, sentences: Sequence[Sequence[str]]) -> list[NDArray[np.int32]]:
        words, rows = list(chain.from_iterable(sentences)), self._recent_rows
        for word in set(words).difference(rows):
            rows[word] = self._row(word)
            self._recent_characters += _ROW_CHARACTERS + len(word)
        if self._recent_characters > _MOST_RECENT_CHARACTERS:
            self._forget()
        table = np.frombuffer(b"".join(map(rows.__getitem__, words)), np.int32)
        return split_like(table.reshape(-1, _COLUMNS), sentences)

    def _forget(self) -> None:
        self._recent_rows: dict[str, bytes] = {}  # a new dict: another thread may be reading the old one
        self._recent_characters = 0

    def _row(self, word: str) -> bytes:
        word, given = fold(word) if self.folds else word, None
        if self.vectors is not None:
            given = (
                self.vectors.index.find_folded(word) if self.folds else self.vectors.find(word, or_lower=True)
            )
        features = map(self.features.row, spelling(word))
        return _pack_row(0 if given is None else given + 1, self.words.row(word.lower()), *features)


def _joined(tokens: Sequence[Tokens]) -> Indices:
    return tokens[0].ids if len(tokens) == 1 else np.concatenate([_NO_IDS, *(row.ids for row in tokens)])


def _recognised(ids: Indices) -> Array:
    """Whether each word has a vector, or a first or last letter that was seen in training."""
    return np.asarray(ids[:, VECTOR] | ids[:, FIRST_LETTER] | ids[:, LAST_LETTER], bool)
