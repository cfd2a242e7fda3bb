"""Texts to vectors, and search among them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import Model, ReadingOptions, check_options, reading_options
from fastnn.encoders.protocol import Encoder
from fastnn.formats.sentence_layout import SentenceLayout, read_layout, write_layout
from fastnn.nn.noise import Noise
from fastnn.ranking import nearest
from fastnn.results import Hit
from fastnn.tasks.embedding_head import EmbeddingHead
from fastnn.tasks.pooling import average_windows, pool
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.tokens import Tokens
from fastnn.text.windows import Window

Texts = str | Iterable[str]


class Embedder(Model):
    """One vector for each text, from a BERT checkpoint or as the mean of word vectors."""

    kind = "embedder"

    def __init__(self, encoder: Encoder, layout: SentenceLayout, **options: Any) -> None:
        super().__init__(encoder, **options)
        self.head = EmbeddingHead(encoder.width * len(layout.pooling), layout.steps)
        self.layout = replace(layout, steps=[])
        self.prompts: dict[str, str] = dict(layout.settings.get("prompts") or {})

    @classmethod
    def load(
        cls,
        name_or_path: Any,
        *,
        query_prompt: str | None = None,
        document_prompt: str | None = None,
        **options: Unpack[ReadingOptions],
    ) -> "Embedder":
        """Opens a hub name, a folder, a file of word vectors, or an encoder that is already loaded.

        The prompts, such as e5's "query: " and "passage: ", replace those that the checkpoint declares.
        """
        check_options(options, ReadingOptions)
        encoder, files = open_encoder(name_or_path, options.get("lowercase"))
        layout = read_layout(files) if files else SentenceLayout()
        if layout.lowercase and options.get("lowercase") is None:
            encoder, files = open_encoder(name_or_path, lowercase=True)
        limit = layout.max_length and min(layout.max_length, encoder.length_limit or layout.max_length)
        model = cls(encoder, layout, **reading_options(files, options, limit))
        given = {"query": query_prompt, "document": document_prompt}
        model.prompts |= {name: prompt for name, prompt in given.items() if prompt is not None}
        return model._loaded(files)

    @property
    def width(self) -> int:
        """The length of a vector."""
        return self.head.width

    def encode(self, texts: Texts, normalize: bool | None = None, prompt: str | None = None) -> Array:
        """float32 (texts, width), or (width,) for a string. `normalize=None` follows the checkpoint."""
        blocks = list(self.encode_stream(runner.as_batch(texts), normalize, prompt))
        vectors = np.concatenate([np.empty((0, self.width), np.float32), *blocks])
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_stream(
        self, texts: Iterable[str], normalize: bool | None = None, prompt: str | None = None
    ) -> Iterator[Array]:
        """`encode` in consecutive blocks of rows, for input of any length."""
        if prompt is None:
            prompt = self.prompts.get(self.layout.settings.get("default_prompt_name") or "", "")
        for chunk in runner.chunks(texts):
            tokens = runner.tokenize(self.encoder.tokenizer, [prompt + text for text in chunk])
            windows = self.windows(tokens, prompt)
            pooled = np.concatenate([self.pool(batch).data for batch in runner.batches(windows)])
            yield self.head(average_windows(Tensor(pooled), windows), normalize).data.copy()

    @property
    def query_prompt(self) -> str | None:
        return self.prompts.get("query") or None

    @property
    def document_prompt(self) -> str | None:
        return next(filter(None, map(self.prompts.get, ("document", "passage", "corpus"))), None)

    def encode_query(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt for queries."""
        return self.encode(texts, normalize, self.query_prompt)

    def encode_document(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt for documents."""
        return self.encode(texts, normalize, self.document_prompt)

    @overload
    def search(  # type: ignore[overload-overlap]
        self, query: str, vectors: ArrayLike, top_k: int | None = 10, metric: str = "cosine"
    ) -> list[Hit]: ...

    @overload
    def search(
        self, query: Iterable[str], vectors: ArrayLike, top_k: int | None = 10, metric: str = "cosine"
    ) -> list[list[Hit]]: ...

    def search(
        self, query: Texts, vectors: ArrayLike, top_k: int | None = 10, metric: str = "cosine"
    ) -> list[Hit] | list[list[Hit]]:
        """The rows of `vectors` nearest to a query, best first. `vectors` may be a memory map.

        `metric` is "cosine", "dot" or "euclidean", whose score is minus the distance.
        """
        matrix = np.asarray(vectors)
        if matrix.dtype.kind not in "fiu":
            raise TypeError("search needs vectors, not texts; make them once with encode_document")
        found = nearest(self.encode_query(runner.as_batch(query)), matrix, top_k, metric)
        hits = [list(map(Hit, indices.tolist(), scores.tolist())) for indices, scores in found]
        return hits[0] if isinstance(query, str) else hits

    def windows(self, tokens: Sequence[Tokens], prompt: str) -> list[list[Window]]:
        """The windows of texts that were tokenised with the prompt in front."""
        if not prompt:
            return [self.windowing.single(row.ids) for row in tokens]
        # A prompt's closing space may join the first word, and then counts as text.
        lead = len(self.encoder.tokenizer.tokenize([prompt.rstrip()])[0])
        return [self.windowing.single(row.ids, lead=min(lead, len(row))) for row in tokens]

    def pool(self, batch: Batch, noise: Noise | None = None) -> Tensor:
        """One vector for each window."""
        return pool(self.encoder, batch, self.layout.pooling, noise, not self.layout.include_prompt)

    def _write(self, folder: Path) -> None:
        kept = {name: value for name, value in self.encoder.heads.items() if name.startswith("pooler.")}
        self.encoder.write(folder, kept, {}, self.max_length)
        settings = {**self.layout.settings, "prompts": self.prompts}
        layout = replace(self.layout, steps=self.head.stored(), max_length=self.max_length, settings=settings)
        write_layout(folder, layout, self.encoder.width)
