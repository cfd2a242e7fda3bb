"""Word vectors as an encoder: a token's state is its word's vector."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.own_heads import read_heads, write_heads
from fastnn.encoders.traits import WORD_TABLE, HeadStyle
from fastnn.encoders.word_level import WordLevel
from fastnn.encoders.words.vectors import WordVectors
from fastnn.encoders.words.word_folders import KIND
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.nn.layers import Embedding
from fastnn.parameter import Parameter
from fastnn.storage.hub import ModelFiles
from fastnn.storage.store import write_json
from fastnn.text.batch import Batch
from fastnn.text.folding import fold
from fastnn.text.tokens import Template, Tokens
from fastnn.text.word_tokens import MOSTLY_UNKNOWN, tokenize_in_pieces, unknown_letter_shares
from fastnn.text.words import WordSplitter

_SPELLING = "spelling.json"
_NO_LABELS = "word vectors alone cannot label every word; use a BERT base"


def require_readable(vectors: WordVectors, counts: Iterable[tuple[str, int]], name: str) -> None:
    """Refuses to train on words, given with their counts, of which the vectors know few."""
    letters = [(word, count) for word, count in counts if word.isalpha()]
    unknown = sum(count for word, count in letters if vectors.index.find_folded(fold(word)) is None)
    share = unknown / max(sum(count for _, count in letters), 1)
    if share > MOSTLY_UNKNOWN:
        raise ValueError(f"{name} has no vector for {share:.0%} of the words; choose one for their language")


class KnownWords:
    """A tokenizer that leaves out the words that have no vector."""

    template = Template()

    def __init__(self, vectors: WordVectors) -> None:
        self.vectors = vectors
        self.folds = True

    def tokenize(self, texts: Sequence[str], spans: bool = False) -> list[Tokens]:
        if spans:
            raise ValueError(_NO_LABELS)
        return tokenize_in_pieces(self._tokenize, self.vectors.splitter or WordSplitter(), texts, spans)

    def _tokenize(self, texts: Sequence[str], spans: bool) -> list[Tokens]:
        return [Tokens(np.array(self.vectors.index.known_rows(text, self.folds), np.int32)) for text in texts]

    def tokenize_words(self, sentences: Sequence[Sequence[str]]) -> list[tuple[Tokens, NDArray[np.int64]]]:
        raise ValueError(_NO_LABELS)

    def unreadable_shares(self, texts: Sequence[str], tokens: Sequence[Tokens]) -> NDArray[np.float64]:
        """The share of each text's letters that lie in words with no vector, where that is most of them."""
        return unknown_letter_shares(texts, tokens, self.vectors.index.letters)


class WordEncoder(WordLevel):
    """Implements `Encoder`."""

    family_name, traits, max_length = "word vectors", WORD_TABLE, None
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
        is_task = files.manifest is not None and files.manifest.kind != KIND
        if is_task and not (files.find(_SPELLING) and files.json(_SPELLING).get("folds")):
            # Version 1 read words as written. Folding takes nothing from a model that knows only plain forms.
            encoder.tokenizer.folds = not encoder.tokenizer.vectors.index.unfolded
        return encoder

    def frozen_parameters(self, freeze: bool | None) -> list[Parameter]:
        return [self.network.weight] if freeze else []

    def states(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        return ops.gather_rows(self.network.weight, batch.ids if rows is None else batch.ids[rows])

    def write(
        self, folder: Path, heads: Mapping[str, Parameter], config: Mapping[str, Any], max_length: int | None
    ) -> None:
        vectors = self.tokenizer.vectors
        WordVectors(vectors.words, self.network.weight.read(), vectors.splitter).write_into(folder)
        write_json(folder / _SPELLING, {"folds": self.tokenizer.folds})
        write_heads(folder, heads, config)
