"""Word vectors as an encoder: a token's state is its word's vector."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn import ops
from fastnn.backend.kernels import Indices
from fastnn.encoders.own_heads import read_heads, write_heads
from fastnn.encoders.protocol import HeadStyle
from fastnn.encoders.words.vectors import WordVectors
from fastnn.formats.hub import ModelFiles
from fastnn.nn.layers import Embedding
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.tokens import Template, Tokens

_MOSTLY_UNKNOWN = 0.75
_NO_LABELS = "word vectors alone cannot label every word; use a BERT base"


def require_readable(vectors: WordVectors, counts: Iterable[tuple[str, int]], name: str) -> None:
    """Refuses to train on words, given with their counts, of which the vectors know few."""
    letters = [(word, count) for word, count in counts if word.isalpha()]
    unknown = sum(count for word, count in letters if vectors.find(word, or_lower=True) is None)
    share = unknown / max(sum(count for _, count in letters), 1)
    if share > _MOSTLY_UNKNOWN:
        raise ValueError(f"{name} has no vector for {share:.0%} of the words; choose one for their language")


class KnownWords:
    """A tokenizer that leaves out the words that have no vector."""

    template = Template()

    def __init__(self, vectors: WordVectors) -> None:
        self.vectors = vectors

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        if spans:
            raise ValueError(_NO_LABELS)
        return [Tokens(np.array(self.vectors.known_rows(text), np.int32)) for text in texts]

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, NDArray[np.int64]]]:
        raise ValueError(_NO_LABELS)

    def unreadable_share(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> float:
        """The share of the texts that have letters but no known word."""
        lost = sum(
            not len(row) and any(map(str.isalpha, text)) for text, row in zip(texts, tokens, strict=True)
        )
        return lost / max(len(texts), 1)


class WordEncoder:
    """Implements `Encoder`."""

    length_limit = max_length = None
    head_style = HeadStyle()
    identity = None

    def __init__(self, vectors: WordVectors) -> None:
        self.tokenizer = KnownWords(vectors)
        self.width = vectors.vector_size
        self.network = Embedding(len(vectors), self.width)
        self.network.weight = Parameter.deferred(vectors.matrix.shape, vectors.matrix.view)
        self.heads: Mapping[str, Parameter] = {}
        self.config: Mapping[str, Any] = {}

    @classmethod
    def read(cls, files: ModelFiles) -> "WordEncoder":
        encoder = cls(WordVectors.read_from(files.folder))
        encoder.heads, encoder.config = read_heads(files)
        return encoder

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        return [self.network.weight] if freeze else []

    def states(self, batch: Batch, rows: Indices | None = None, noise: Noise | None = None) -> Tensor:
        return ops.gather_rows(self.network.weight, batch.ids if rows is None else batch.ids[rows])

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        vectors = self.tokenizer.vectors
        WordVectors(vectors.words, self.network.weight.read(), vectors.splitter).write_into(folder)
        write_heads(folder, heads, config)
