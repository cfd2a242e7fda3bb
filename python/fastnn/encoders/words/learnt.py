"""Words as a task learns them: a given vector, a correction to it, and the word's spelling."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.own_heads import read_heads, write_heads
from fastnn.encoders.traits import WORD_TABLE, HeadStyle
from fastnn.encoders.word_level import WordLevel
from fastnn.encoders.words.features import FIRST_LETTER, VECTOR, WORD, Example, WordFeatures
from fastnn.encoders.words.vectors import WordVectors
from fastnn.encoders.words.vocabulary import HashedVocabulary
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.nn.initial import constant
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.storage.tensors import TensorFile, write_tensors
from fastnn.text.batch import Batch
from fastnn.text.folding import fold

VOCABULARY = "learnt_words.json"
_WEIGHTS = "learnt_words.safetensors"
_WORD_SIZE, _SPELLING_SIZE = 100, 48
_GIVEN_DEVIATION, _NEW_DEVIATION = 0.25, 0.03
# Training hides each part of a word now and then, to learn what to do without it.
_HIDE, _HIDE_ONCE_SEEN = 0.05, 0.4


class WordNetwork(Module):
    """The given vectors are no parameters, so that training takes no longer with millions of them."""

    def __init__(self, vectors: WordVectors | None) -> None:
        size = _WORD_SIZE if vectors is None else vectors.vector_size
        frequent = np.zeros(1) if vectors is None else vectors.matrix[:10_000]
        deviation = float(frequent[:: len(frequent) // 500 + 1].std(dtype=np.float64))
        # Brings any file's vectors to one scale.
        self.gain = constant((size,), _GIVEN_DEVIATION / (deviation or 1))
        self.unknown = constant((size,), 0)
        self.words = constant((1, size), 0)
        self.features = constant((1, _SPELLING_SIZE), 0)

    def given(self, vectors: WordVectors, ids: Indices) -> Tensor:
        """The scaled vector of each id, counted from 1, and the learnt stand-in for each 0."""
        unknown = (ids == 0).nonzero()[0]
        rows = current_backend().gather_rows(vectors.matrix, np.maximum(ids - 1, 0))
        rows[unknown] = 0
        values = rows * self.gain.data
        values[unknown] = self.unknown.data
        return record(
            values,
            (self.gain, self.unknown),
            lambda dy: (np.einsum("ij,ij->j", dy, rows), dy[unknown].sum(0)),
        )


class LearntWords(WordLevel):
    """Implements `Encoder`. A word's state is its vector beside the sum of its spelling's."""

    family_name, traits, max_length = "learnt words", WORD_TABLE, None

    def __init__(self, vectors: WordVectors | None) -> None:
        self.tokenizer, self.network = WordFeatures(vectors), WordNetwork(vectors)
        self.width = len(self.network.gain) + _SPELLING_SIZE
        self.heads: Mapping[str, Parameter] = {}
        self.config: Mapping[str, Any] = {}
        # Under hundreds of labels, every ReLU would die before the words had learnt anything.
        self.head_style = HeadStyle("gelu", input_dropout=0.2, sequence_dropout=0.3)

    def extend(self, examples: Iterable[Example], freeze: bool, seed: int) -> None:
        """Makes room for what the training data holds. Frozen vectors get no corrections."""
        tokenizer, network, rng = self.tokenizer, self.network, np.random.default_rng([seed, 2])
        if freeze and tokenizer.vectors is None and not tokenizer.words:
            raise ValueError(
                "freeze=True keeps a base fixed, but there is none; pass base=, or leave freeze out"
            )
        word_sources, feature_sources = tokenizer.extend(examples, not freeze)

        def grown(table: Parameter, sources: list[int]) -> Parameter:
            new = rng.standard_normal((len(sources), table.shape[1]), np.float32) * _NEW_DEVIATION
            heirs = np.flatnonzero(sources)  # tokens that leave a bucket keep what it has learnt
            new[heirs] = table.data[np.array(sources, np.intp)[heirs]]
            return Parameter(np.concatenate([table.data, new]))

        network.words = grown(network.words, word_sources)
        network.features = grown(network.features, feature_sources)

    @property
    def identity(self) -> Any:
        vectors = self.tokenizer.vectors
        return None if vectors is None else vectors.matrix

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        """Spellings are learnt in any case."""
        return [self.network.words] if freeze else []

    def states(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        network, vectors = self.network, self.tokenizer.vectors
        ids = (
            batch.ids if dropout_keys is None else self._hidden(batch.ids, dropout_keys.spread(batch.lengths))
        )
        ids = ids if rows is None else ids[rows]
        given = None if vectors is None else network.given(vectors, ids[:, VECTOR])
        word = ops.gather_rows(network.words, ids[:, WORD], given)
        return ops.concatenate([word, ops.gather_rows(network.features, ids[:, FIRST_LETTER:])], axis=1)

    def _hidden(self, ids: Indices, dropout_keys: DropoutKeys) -> Indices:
        ids, draws = ids.copy(), dropout_keys.next_keys() / 2**32
        counts: Array = np.array([self.tokenizer.counts[word] for word in ids[:, WORD].tolist()])
        ids[draws < _HIDE, VECTOR] = 0
        ids[draws < _HIDE + _HIDE_ONCE_SEEN / np.maximum(counts, 1), WORD] = 0
        ids[draws > 1 - _HIDE, FIRST_LETTER:] = 0
        return ids

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        tokenizer = self.tokenizer
        if tokenizer.vectors is not None:
            tokenizer.vectors.write_into(folder)
        vocabulary = {
            "vectors": tokenizer.vectors is not None,
            "words": dict(zip(tokenizer.words.entries, tokenizer.counts[1:], strict=True)),
            "features": list(tokenizer.features.entries),
            "word_buckets": tokenizer.words.bucket_counts,
            "feature_buckets": tokenizer.features.bucket_counts,
            "folds": tokenizer.folds,
            "activation": self.head_style.activation,
        }
        write_json(folder / VOCABULARY, vocabulary, indent=None)
        write_tensors(folder / _WEIGHTS, {name: p.read() for name, p in self.network.parameters().items()})
        write_heads(folder, heads, config)

    @classmethod
    def read(cls, files: ModelFiles) -> "LearntWords":
        version_1 = {"word_buckets": [], "feature_buckets": [], "activation": "relu"}  # it has no such keys
        saved = {**version_1, **files.json(VOCABULARY)}
        match saved:
            case {
                "vectors": bool(given),
                "words": dict(words),
                "features": list(features),
                "word_buckets": list(word_buckets),
                "feature_buckets": list(feature_buckets),
                "activation": "relu" | "gelu" as activation,
            } if _all_are(str, features) and _all_are(
                int, [*words.values(), *word_buckets, *feature_buckets]
            ):
                encoder = cls(WordVectors.read_from(files.folder) if given else None)
                encoder.head_style = replace(encoder.head_style, activation=activation)
            case _:
                raise ValueError(f"{VOCABULARY} of {files.name} is damaged; save the model again")
        tokenizer, network, stored = encoder.tokenizer, encoder.network, TensorFile(files.require(_WEIGHTS))
        tokenizer.words = HashedVocabulary(words, word_buckets)
        tokenizer.features = HashedVocabulary(features, feature_buckets)
        if not saved.get("folds"):
            # Version 1 read words as written. Folding takes nothing from a model that knows only plain forms.
            plain = all(fold(entry) == entry for entry in [*words, *features])
            tokenizer.choose_spelling(plain and not (tokenizer.vectors and tokenizer.vectors.index.unfolded))
        tokenizer.counts = [0, *words.values()]
        network.words = constant((len(words) + 1, len(network.gain)), 0)
        network.features = constant((len(features) + 1, _SPELLING_SIZE), 0)
        if missing := network.adopt({name: Parameter(stored.read(name)) for name in stored.shapes}):
            raise ValueError(f"{_WEIGHTS} of {files.name} lacks {missing[0]}; save the model again")
        encoder.heads, encoder.config = read_heads(files)
        return encoder


def _all_are(kind: type, values: Iterable[object]) -> bool:
    return set(map(type, values)) <= {kind}
