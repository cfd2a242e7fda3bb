"""Texts to vectors, and search among them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from fastnn import ops
from fastnn.backend.kernels import METRICS, Array
from fastnn.encoders import runner
from fastnn.encoders.loading import open_encoder
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.load_errors import names_its_model
from fastnn.formats.sentence_layout import SentenceLayout, read_layout, write_layout
from fastnn.nn.noise import Noise
from fastnn.parameter import Parameter
from fastnn.progress import prepares, waiting
from fastnn.ranking import nearest, similarities
from fastnn.results import Hit
from fastnn.tasks.embedding_head import EmbeddingHead
from fastnn.tasks.pooling import average_windows, pool
from fastnn.tasks.source import Source
from fastnn.tasks.task import Task
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.windows import Window

if TYPE_CHECKING:
    from fastnn.formats.columns import Column, TextColumns

Texts = str | Iterable[str]


class Embedder(Task):
    """One vector for each text, from a BERT checkpoint or as the mean of word vectors."""

    kind = "embedder"
    head: EmbeddingHead
    layout: SentenceLayout

    def __init__(self, source: Source, query_prompt: str | None, document_prompt: str | None) -> None:
        layout = read_layout(source.files) if source.files else SentenceLayout()
        if isinstance(source.given, Embedder):
            layout = source.given._whole_layout()
        if layout.lowercase and source.options.get("lowercase") is None:
            source.encoder, _ = open_encoder(source.given, lowercase=True)
        head = EmbeddingHead(source.encoder.width * len(layout.pooling), layout.steps)
        super().__init__(source, head, {}, layout.max_length)
        self.layout = replace(layout, steps=[], lowercase=False)
        given = {"query": query_prompt, "document": document_prompt}
        self.prompts: dict[str, str] = dict(layout.settings.get("prompts") or {})
        self.prompts |= {name: prompt for name, prompt in given.items() if prompt is not None}

    @classmethod
    @names_its_model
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
        return cls(Source.open(name_or_path, cls.kind, options), query_prompt, document_prompt)._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any,
        text_column: "TextColumns" = None,
        label_column: "Column | None" = None,
        query_prompt: str | None = None,
        document_prompt: str | None = None,
        freeze: bool | None = None,
        **options: Unpack[TrainingOptions],
    ) -> "Embedder":
        """Learns from (query, document) rows by in-batch negatives, or from (a, b, score) by CoSENT.

        In (query, document, negative, ...) rows, the further texts join the batch's negatives.
        """
        from fastnn.tasks.embedder_training import train

        return train(
            cls, data, base, (text_column, label_column), (query_prompt, document_prompt), freeze, options
        )

    def evaluate(
        self,
        data: Any,
        text_column: "TextColumns" = None,
        label_column: "Column | None" = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """The "pearson" and "spearman" of cosines against scores.

        Pairs without scores give the "mrr" and "ndcg" at 10 of searching all documents for each query.
        Negatives are searched too, and add "accuracy": how often the positive is nearer than a negative.
        """
        from fastnn.formats.tables import read_pairs
        from fastnn.tasks.embedder_training import scores

        with waiting("Scoring", progress):
            return scores(self, read_pairs(data, text_column, label_column, encoding))

    @property
    def width(self) -> int:
        """The length of a vector, which the checkpoint's `truncate_dim` may shorten."""
        return min(self.head.width, self.layout.truncate_dim or self.head.width)

    @property
    def similarity_fn_name(self) -> str:
        """How the checkpoint compares vectors: "cosine", "dot", "euclidean" or "manhattan"."""
        saved = self.layout.settings.get("similarity_fn_name")
        return str(saved) if saved in METRICS else "cosine"

    def similarity(self, first: ArrayLike, second: ArrayLike) -> Array:
        """float32 (first, second): every two vectors compared by `similarity_fn_name`. Higher is nearer."""
        return similarities(first, second, self.similarity_fn_name)

    def encode(self, texts: Texts, normalize: bool | None = None, prompt: str | None = None) -> Array:
        """float32 (texts, width), or (width,) for a string. `normalize=None` follows the checkpoint."""
        blocks = list(self.encode_stream(texts, normalize, prompt)) or [np.empty((0, self.width), np.float32)]
        vectors = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return vectors[0] if isinstance(texts, str) else vectors

    def encode_stream(
        self, texts: Iterable[str], normalize: bool | None = None, prompt: str | None = None
    ) -> Iterator[Array]:
        """`encode` in consecutive blocks of rows, for input of any length."""
        if isinstance(normalize, str):
            raise TypeError(f"normalize is True, False or None, not {normalize!r:.40}; use prompt= for text")
        for chunk in runner.text_chunks(texts):
            windows = self._windows(chunk, prompt)
            pooled = ops.concatenate(list(map(self._pool, runner.batches(windows))))
            vectors = self.head(average_windows(pooled, windows), normalize)
            if self.layout.truncate_dim and self.width < self.head.width:
                # The checkpoint's own Normalize comes before the cut, as in sentence-transformers.
                vectors = vectors[:, : self.width]
                vectors = ops.normalize(vectors) if normalize else vectors
            yield vectors.data.copy()

    @property
    def query_prompt(self) -> str | None:
        """What `encode_query` and `search` put in front of a text, if anything."""
        return self.prompts.get("query") or None

    @property
    def document_prompt(self) -> str | None:
        """What `encode_document` puts in front of a text, if anything."""
        return next(filter(None, map(self.prompts.get, ("document", "passage", "corpus"))), None)

    def encode_query(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt for queries, and never the default prompt."""
        return self.encode(texts, normalize, self.query_prompt or "")

    def encode_document(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt for documents, and never the default prompt."""
        return self.encode(texts, normalize, self.document_prompt or "")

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

        `metric` is "cosine", "dot", "euclidean" or "manhattan". The last two score minus the distance.
        `metric=model.similarity_fn_name` follows the checkpoint.
        """
        matrix = np.asarray(vectors)
        if matrix.dtype.kind not in "fiu":
            raise TypeError("search needs vectors, not texts; make them once with encode_document")
        if matrix.shape == (0,):  # an empty list has no width
            matrix = matrix.reshape(0, self.width)
        found = nearest(self.encode_query(runner.as_batch(query)), matrix, top_k, metric)
        hits = [list(map(Hit, indices.tolist(), scores.tolist())) for indices, scores in found]
        return hits[0] if isinstance(query, str) else hits

    def _windows(
        self, texts: Sequence[str], prompt: str | None, training: bool = False
    ) -> list[list[Window]]:
        if prompt is None:
            prompt = self.prompts.get(self.layout.settings.get("default_prompt_name") or "", "")
        tokens = self._tokenize([prompt + text for text in texts], training=training)
        # A prompt's closing space may join the first word, and then counts as text.
        lead = len(self.encoder.tokenizer.tokenize([prompt.rstrip()])[0]) if prompt else 0
        return [self.windowing.single(row.ids, lead=min(lead, len(row))) for row in tokens]

    def _pool(self, batch: Batch, noise: Noise | None = None) -> Tensor:
        """One vector for each window."""
        return pool(self.encoder, batch, self.layout.pooling, noise, not self.layout.include_prompt)

    def _heads(self) -> Mapping[str, Parameter]:
        """The pooler, unused, which transformers expects of a bare encoder."""
        heads = self.encoder.heads
        roles = ("pooler.",) if "sequence.weight" in heads else ("pooler.", "summary.")
        return {name: value for name, value in heads.items() if name.startswith(roles)}

    def _whole_layout(self) -> SentenceLayout:
        settings = {**self.layout.settings, "prompts": self.prompts}
        return replace(self.layout, steps=self.head.stored(), max_length=self.max_length, settings=settings)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        write_layout(folder, self._whole_layout(), self.encoder.width)
