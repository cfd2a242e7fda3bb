"""Words as a task learns them: a given vector, a correction to it, and the word's spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn import ops
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.own_heads import read_heads, write_heads
from fastnn.encoders.protocol import HeadStyle
from fastnn.encoders.words.encoder import require_readable
from fastnn.encoders.words.vectors import WordVectors
from fastnn.formats.hub import ModelFiles
from fastnn.formats.store import write_json
from fastnn.formats.tensors import TensorFile, write_tensors
from fastnn.nn.initial import constant
from fastnn.nn.module import Module
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.tokens import Template, Tokens
from fastnn.text.words import WordSplitter

VOCABULARY = "learnt_words.json"
_WEIGHTS = "learnt_words.safetensors"
_WORD_SIZE, _SPELLING_SIZE = 100, 48
_MOST_WORDS = 100_000  # each step of training touches every row
_GIVEN_DEVIATION, _NEW_DEVIATION = 0.25, 0.03
# Training hides each part of a word now and then, to learn what to do without it.
_HIDE, _HIDE_ONCE_SEEN = 0.05, 0.4
_VECTOR, _WORD, _FIRST_LETTER, _LAST_LETTER = range(4)  # columns of the ids; more features follow


def spelling(word: str) -> list[str]:
    """The first letter, the last, the pattern of cases and digits, and longer beginnings and endings."""
    kinds = "".join(
        "X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word[:30]
    )
    shape, low = re.sub(r"(.)\1\1+", r"\1\1", kinds)[:6], word.lower()
    endings = [f"{size}>{low[-size:]}" for size in (2, 3, 4)]
    return [f"<{low[:1]}", f">{low[-1:]}", f"={shape}", f"^{kinds[:1]}", f"3<{low[:3]}", *endings]


class WordFeatures:
    """A tokenizer that gives each word a row of ids. An id of 0 means unknown."""

    template = Template()

    def __init__(self, vectors: WordVectors | None) -> None:
        self.vectors = vectors
        self.words: dict[str, int] = {}
        self.features: dict[str, int] = {}
        self.counts = [0]  # in the training data, by id
        self._splitter = WordSplitter(vectors.splitter.mode if vectors and vectors.splitter else "words")

    def split(self, text: str, by_word: bool = False) -> list[tuple[int, int]]:
        """Into the units that have vectors, be they phrases or characters, unless words are to be tagged."""
        splitter = self._splitter if by_word or self.vectors is None else self.vectors
        return [(start, end) for _, start, end in splitter.split(text)]

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        places = [self.split(text, by_word=spans) for text in texts]
        words = [[text[start:end] for start, end in row] for text, row in zip(texts, places, strict=True)]
        if not spans:
            return list(map(Tokens, self._ids(words)))
        return [
            Tokens(ids, np.array(row, np.int64).reshape(-1, 2), np.ones(len(row), bool))
            for ids, row in zip(self._ids(words), places, strict=True)
        ]

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, NDArray[np.int64]]]:
        return [
            (Tokens(ids, None, np.ones(len(ids), bool)), np.arange(len(ids))) for ids in self._ids(sentences)
        ]

    def unreadable_share(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> float:
        """The share of the words that are unknown down to their letters."""
        if all(row.ids[:, : _LAST_LETTER + 1].any(axis=1).all() for row in tokens):
            return 0.0
        words = [word for text in texts for word, _, _ in self._splitter.split(text) if word.isalpha()]
        lost = ~self._ids([words])[0][:, : _LAST_LETTER + 1].any(axis=1)
        return int(lost.sum()) / max(len(words), 1)

    def extend(self, texts: Iterable[str | Sequence[str]], with_words: bool) -> None:
        """Adds the spellings, and perhaps the words, of texts or of lists of words."""
        counts = Counter(
            chain.from_iterable(
                (text[start:end] for start, end in self.split(text)) if isinstance(text, str) else text
                for text in texts
            )
        )
        if self.vectors is not None:
            require_readable(self.vectors, counts.items(), "the base")
        for feature, words in Counter(chain.from_iterable(map(spelling, counts))).items():
            if (
                words > 1 or not feature[0].isdigit()
            ):  # a long ending of one word alone teaches nothing general
                self.features.setdefault(feature, len(self.features) + 1)
        for word, count in counts.most_common(_MOST_WORDS if with_words else 0):
            if self.words.setdefault(word.lower(), len(self.counts)) == len(self.counts):
                self.counts.append(0)
            self.counts[self.words[word.lower()]] += count

    def _ids(self, sentences: Sequence[Sequence[str]]) -> list[NDArray[np.int32]]:
        distinct = {word: at for at, word in enumerate(dict.fromkeys(chain.from_iterable(sentences)))}
        table = np.array(list(map(self._row, distinct)), np.int32).reshape(-1, 2 + len(spelling("")))
        return [table[[distinct[word] for word in words]] for words in sentences]

    def _row(self, word: str) -> list[int]:
        given = None if self.vectors is None else self.vectors.find(word, or_lower=True)
        features = [self.features.get(feature, 0) for feature in spelling(word)]
        return [0 if given is None else given + 1, self.words.get(word.lower(), 0), *features]


class WordNetwork(Module):
    """The given vectors are no parameters, so that training takes no longer with millions of them."""

    def __init__(self, vectors: WordVectors | None) -> None:
        size = _WORD_SIZE if vectors is None else vectors.vector_size
        deviation = 0.0 if vectors is None else float(vectors.matrix[:10_000].std(dtype=np.float64))
        self.gain = constant(
            (size,), _GIVEN_DEVIATION / (deviation or 1)
        )  # brings any file's vectors to one scale
        self.unknown = constant((size,), 0)
        self.words = constant((1, size), 0)
        self.features = constant((1, _SPELLING_SIZE), 0)


class LearntWords:
    """Implements `Encoder`. A word's state is its vector beside the sum of its spelling's."""

    length_limit = max_length = None
    head_style = HeadStyle("relu", input_dropout=0.2, sequence_dropout=0.3)

    def __init__(self, vectors: WordVectors | None) -> None:
        self.tokenizer, self.network = WordFeatures(vectors), WordNetwork(vectors)
        self.width = len(self.network.gain) + _SPELLING_SIZE
        self.heads: Mapping[str, Parameter] = {}
        self.config: Mapping[str, Any] = {}

    def extend(self, texts: Iterable[str | Sequence[str]], freeze: bool, seed: int) -> None:
        """Makes room for what the training data holds. Frozen vectors get no corrections."""
        tokenizer, network, rng = self.tokenizer, self.network, np.random.default_rng([seed, 2])
        if freeze and tokenizer.vectors is None and not tokenizer.words:
            raise ValueError(
                "freeze=True keeps a base fixed, but there is none; pass base=, or leave freeze out"
            )
        tokenizer.extend(texts, not freeze)

        def grown(table: Parameter, entries: int) -> Parameter:
            new = rng.standard_normal((entries + 1 - len(table), table.shape[1]), np.float32)
            return Parameter(np.concatenate([table.data, new * _NEW_DEVIATION]))

        network.words = grown(network.words, len(tokenizer.words))
        network.features = grown(network.features, len(tokenizer.features))

    @property
    def identity(self) -> Any:
        vectors = self.tokenizer.vectors
        return None if vectors is None else vectors.matrix

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        """Spellings are learnt in any case."""
        return [self.network.words] if freeze else []

    def states(self, batch: Batch, rows: Indices | None = None, noise: Noise | None = None) -> Tensor:
        network, vectors = self.network, self.tokenizer.vectors
        ids = batch.ids if noise is None else self._hidden(batch.ids, noise.spread(batch.lengths))
        ids = ids if rows is None else ids[rows]
        word = ops.gather_rows(network.words, np.ascontiguousarray(ids[:, _WORD]))
        if vectors is not None:
            known = ids[:, _VECTOR, None] > 0
            word = (
                word + network.gain * (vectors.matrix[ids[:, _VECTOR] - 1] * known) + network.unknown * ~known
            )
        features = ids[:, _FIRST_LETTER:]
        owners = np.repeat(np.arange(len(ids), dtype=np.int32), features.shape[1])
        spelt = ops.scatter_rows(ops.gather_rows(network.features, features.ravel()), owners, len(ids))
        return ops.concatenate([word, spelt], axis=1)

    def _hidden(self, ids: Indices, noise: Noise) -> Indices:
        ids, draws = ids.copy(), noise.next_keys() / 2**32
        counts: Array = np.array([self.tokenizer.counts[word] for word in ids[:, _WORD].tolist()])
        ids[draws < _HIDE, _VECTOR] = 0
        ids[draws < _HIDE + _HIDE_ONCE_SEEN / np.maximum(counts, 1), _WORD] = 0
        ids[draws > 1 - _HIDE, _FIRST_LETTER:] = 0
        return ids

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        tokenizer = self.tokenizer
        if tokenizer.vectors is not None:
            tokenizer.vectors.write_into(folder)
        vocabulary = {
            "vectors": tokenizer.vectors is not None,
            "words": dict(zip(tokenizer.words, tokenizer.counts[1:], strict=True)),
            "features": list(tokenizer.features),
        }
        write_json(folder / VOCABULARY, vocabulary)
        write_tensors(folder / _WEIGHTS, {name: p.read() for name, p in self.network.parameters().items()})
        write_heads(folder, heads, config)

    @classmethod
    def read(cls, files: ModelFiles) -> "LearntWords":
        match files.json(VOCABULARY):
            case {
                "vectors": bool(given),
                "words": dict(words),
                "features": list(features),
            }:
                encoder = cls(WordVectors.read_from(files.folder) if given else None)
            case _:
                raise ValueError(f"{VOCABULARY} of {files.name} is damaged; save the model again")
        tokenizer, network, stored = encoder.tokenizer, encoder.network, TensorFile(files.require(_WEIGHTS))
        tokenizer.words, tokenizer.features = (
            {entry: at for at, entry in enumerate(entries, 1)} for entries in (words, features)
        )
        tokenizer.counts = [0, *words.values()]
        network.words = constant((len(words) + 1, len(network.gain)), 0)
        network.features = constant((len(features) + 1, _SPELLING_SIZE), 0)
        if missing := network.adopt({name: Parameter(stored.read(name)) for name in stored.shapes}):
            raise ValueError(f"{_WEIGHTS} of {files.name} lacks {missing[0]}; save the model again")
        encoder.heads, encoder.config = read_heads(files)
        return encoder
