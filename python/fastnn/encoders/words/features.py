"""A word as a row of ids: its given vector, its own entry, and features of its spelling."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.words.encoder import require_readable
from fastnn.encoders.words.vectors import WordVectors
from fastnn.text.batch import split_like
from fastnn.text.tokens import Span, Template, Tokens
from fastnn.text.words import WordSplitter

_MOST_WORDS = 100_000  # each step of training touches every row
VECTOR, WORD, FIRST_LETTER, LAST_LETTER, _, _FIRST_KIND = range(6)  # columns of the ids; more features follow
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
    """A tokenizer that gives each word a row of ids. An id of 0 means unknown."""

    template = Template()

    def __init__(self, vectors: WordVectors | None) -> None:
        self.vectors = vectors
        self.words: dict[str, int] = {}
        self.features: dict[str, int] = {}
        self.counts = [0]  # in the training data, by id
        self._splitter = WordSplitter(vectors.splitter.mode if vectors and vectors.splitter else "words")
        self._forget()

    def __getstate__(self) -> dict[str, object]:
        """A copy holds none of the text that was read."""
        return vars(self) | {"_recent_rows": {}, "_recent_characters": 0}

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        if not spans:
            return list(map(Tokens, self._ids(list(map(self._units, texts)))))
        places = list(map(self._splitter.split, texts))
        return list(map(Tokens.of_words, self._ids(list(map(_as_written, texts, places))), places))

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, None]]:
        return [(Tokens.of_words(ids), None) for ids in self._ids(sentences)]

    def unreadable_share(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> float:
        """The share of the words that are unknown down to their letters."""
        ids = _joined(tokens)
        if np.count_nonzero(ids[:, FIRST_LETTER]) == len(ids) or self._doubts(ids).sum() <= 0:
            return 0.0
        words = [word for text in texts for word in self._splitter.words(text) if word.isalpha()]
        lost = ~_recognised(self._ids([words])[0])
        return int(lost.sum()) / max(len(words), 1)

    def suspects(self, tokens: Sequence[Tokens]) -> list[int]:
        """The places of the texts whose own `unreadable_share` may be above 0."""
        owners = np.arange(len(tokens)).repeat([len(row.ids) for row in tokens])
        return np.flatnonzero(np.bincount(owners, self._doubts(_joined(tokens))) > 0).tolist()

    def _doubts(self, ids: Indices) -> Array:
        """Their sum is above 0 where unknown words pass a tenth of those of letters, which merits a count."""
        return np.asarray(10 * ~_recognised(ids) - (ids[:, _FIRST_KIND] == self.features.get("^x", -1)))

    def extend(self, texts: Iterable[str | Sequence[str]], with_words: bool) -> None:
        """Adds the spellings, and perhaps the words, of texts or of lists of words."""
        counts = Counter(
            chain.from_iterable(self._units(text) if isinstance(text, str) else text for text in texts)
        )
        if self.vectors is not None:
            require_readable(self.vectors, counts.items(), "the base")
        for feature, words in Counter(chain.from_iterable(map(spelling, counts))).items():
            # A long ending of one word alone teaches nothing general.
            if words > 1 or not feature[0].isdigit():
                self.features.setdefault(feature, len(self.features) + 1)
        for word, count in counts.most_common(_MOST_WORDS if with_words else 0):
            if self.words.setdefault(word.lower(), len(self.counts)) == len(self.counts):
                self.counts.append(0)
            self.counts[self.words[word.lower()]] += count
        self._forget()

    def _units(self, text: str) -> list[str]:
        """What has vectors, be it words, phrases or characters."""
        return (self._splitter if self.vectors is None else self.vectors).as_written(text)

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
        given = None if self.vectors is None else self.vectors.find(word, or_lower=True)
        features = map(self.features.get, spelling(word), repeat(0))
        return _pack_row(0 if given is None else given + 1, self.words.get(word.lower(), 0), *features)


def _joined(tokens: Sequence[Tokens]) -> Indices:
    return tokens[0].ids if len(tokens) == 1 else np.concatenate([_NO_IDS, *(row.ids for row in tokens)])


def _recognised(ids: Indices) -> Array:
    """Whether each word has a vector, or a first or last letter that was seen in training."""
    return np.asarray(ids[:, VECTOR] | ids[:, WORD] | ids[:, FIRST_LETTER] | ids[:, LAST_LETTER], bool)
