"""Texts to vectors, and search among them."""

import operator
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
from fastnn.encoders.bert.encoder import BertEncoder
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.errors import InputValueError
from fastnn.formats.opening import opens_model
from fastnn.formats.sentence_layout import Dense, SentenceLayout, read_layout, write_layout
from fastnn.formats.sentence_modules import TransformerModule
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

_DOCUMENT_PROMPTS = ("document", "passage", "corpus")


class Embedder(Task):
    """One vector for each text, from a BERT checkpoint or as the mean of word vectors."""

    kind = "embedder"
    head: EmbeddingHead
    layout: SentenceLayout

    def __init__(self, source: Source, query_prompt: str | None, document_prompt: str | None) -> None:
        layout = _followed_layout(source)
        head = EmbeddingHead(source.encoder.width * len(layout.pooling), layout.steps)
        super().__init__(source, head, {}, layout.transformer.max_length)
        # A window that the caller chose is for queries and documents too.
        lengths = {} if source.options.get("max_length") else layout.transformer.role_lengths
        self.layout = replace(layout, steps=[], transformer=TransformerModule(role_lengths=lengths))
        self.prompts: dict[str, str] = dict(layout.settings.get("prompts") or {})
        if query_prompt is not None:
            self.prompts["query"] = query_prompt
        if document_prompt is not None:
            self.prompts |= dict.fromkeys(
                {"document"} | self.prompts.keys() & _DOCUMENT_PROMPTS, document_prompt
            )

    @classmethod
    @opens_model
    def load(
        cls,
        name_or_path: Any,
        *,
        query_prompt: str | None = None,
        document_prompt: str | None = None,
        truncate_dim: int | None = None,
        **options: Unpack[ReadingOptions],
    ) -> "Embedder":
        """Opens a hub name, a folder, a file of word vectors, or an encoder that is already loaded.

        The prompts, such as e5's "query: " and "passage: ", replace those that the checkpoint declares.
        `truncate_dim` keeps only that many leading values of each vector.
        """
        if truncate_dim is not None and operator.index(truncate_dim) < 1:
            raise InputValueError(f"truncate_dim must be at least 1, not {truncate_dim}")
        model = cls(Source.open(name_or_path, cls.kind, options), query_prompt, document_prompt)
        if truncate_dim is not None:
            model.layout.settings = {**model.layout.settings, "truncate_dim": operator.index(truncate_dim)}
        return model._prepared()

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
        """The "pearson" and "spearman" of the model's similarities against scores.

        Pairs without scores give the "mrr" and "ndcg" at 10 of searching all documents for each query.
        Negatives are searched too, and add "accuracy": how often the positive is nearer than a negative.
        """
        from fastnn.formats.tables import read_pairs
        from fastnn.tasks.embedder_training import scores

        with waiting("Scoring", progress):
            return scores(self, read_pairs(data, text_column, label_column, encoding))

    @property
    def width(self) -> int:
        """The length of a vector, which `truncate_dim` may shorten."""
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
        return self._encode(texts, normalize, prompt)

    def encode_stream(
        self, texts: Iterable[str], normalize: bool | None = None, prompt: str | None = None
    ) -> Iterator[Array]:
        """`encode` in consecutive blocks of rows, for input of any length."""
        return self._blocks(texts, normalize, prompt)

    def _encode(self, texts: Texts, normalize: bool | None, prompt: str | None, role: str = "") -> Array:
        blocks = list(self._blocks(texts, normalize, prompt, role)) or [np.empty((0, self.width), np.float32)]
        vectors = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        return vectors[0] if isinstance(texts, str) else vectors

    def _blocks(
        self, texts: Iterable[str], normalize: bool | None, prompt: str | None, role: str = ""
    ) -> Iterator[Array]:
        if isinstance(normalize, str):
            raise TypeError(f"normalize is True, False or None, not {normalize!r:.40}; use prompt= for text")
        for chunk in runner.text_chunks(texts):
            windows = self._windows(chunk, prompt, role)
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
        return next(filter(None, map(self.prompts.get, _DOCUMENT_PROMPTS)), None)

    def encode_query(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt and the window for queries, and never the default prompt."""
        return self._encode(texts, normalize, None, "query")

    def encode_document(self, texts: Texts, normalize: bool | None = None) -> Array:
        """`encode` with the prompt and the window for documents, and never the default prompt."""
        return self._encode(texts, normalize, None, "document")

    @overload
    def search(  # type: ignore[overload-overlap]
        self, query: str, vectors: ArrayLike, top_k: int | None = 10, metric: str | None = None
    ) -> list[Hit]: ...

    @overload
    def search(
        self, query: Iterable[str], vectors: ArrayLike, top_k: int | None = 10, metric: str | None = None
    ) -> list[list[Hit]]: ...

    def search(
        self, query: Texts, vectors: ArrayLike, top_k: int | None = 10, metric: str | None = None
    ) -> list[Hit] | list[list[Hit]]:
        """The rows of `vectors` nearest to a query, best first. `vectors` may be a memory map.

        `metric` is "cosine", "dot", "euclidean" or "manhattan", and by default `similarity_fn_name`.
        The last two score minus the distance.
        """
        matrix = np.asarray(vectors)
        if matrix.dtype.kind not in "fiu":
            raise TypeError("search needs vectors, not texts; make them once with encode_document")
        if matrix.shape == (0,):  # an empty list has no width
            matrix = matrix.reshape(0, self.width)
        metric = self.similarity_fn_name if metric is None else metric
        found = nearest(self.encode_query(runner.as_batch(query)), matrix, top_k, metric)
        hits = [list(map(Hit, indices.tolist(), scores.tolist())) for indices, scores in found]
        return hits[0] if isinstance(query, str) else hits

    def _windows(
        self, texts: Sequence[str], prompt: str | None = None, role: str = "", training: bool = False
    ) -> list[list[Window]]:
        """A `role`, "query" or "document", brings its own prompt and window."""
        if role:
            prompt = (self.query_prompt if role == "query" else self.document_prompt) or ""
        elif prompt is None:
            prompt = self.prompts.get(self.layout.settings.get("default_prompt_name") or "") or ""
        windowing = self.windowing
        if length := self.layout.transformer.role_lengths.get(role):
            windowing = replace(windowing, max_length=min(length, self.encoder.length_limit or length))
        tokens = self._tokenize([prompt + text for text in texts], training=training)
        # A prompt's closing space may join the first word, which later windows must not repeat.
        lead, alone = (
            map(len, self.encoder.tokenizer.tokenize([prompt.rstrip(), prompt])) if prompt else (0, 0)
        )
        windows = [windowing.single(row.ids, lead=min(lead, len(row))) for row in tokens]
        if alone > lead and not self.layout.include_prompt:
            # sentence-transformers leaves out as many tokens as the prompt has alone, and so that word too.
            for first, *_ in windows:
                skipped = min(alone - lead, first.stop - first.start)
                first.text_at, first.start = first.text_at + skipped, first.start + skipped
        return windows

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
        transformer = replace(self.layout.transformer, max_length=self.max_length)
        return replace(self.layout, steps=self.head.stored(), transformer=transformer, settings=settings)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        write_layout(folder, self._whole_layout(), self.encoder.width)


def _followed_layout(source: Source) -> SentenceLayout:
    """The layout of the source, after what concerns the encoder has been applied to that."""
    if isinstance(source.given, Embedder):
        return source.given._whole_layout()
    layout, encoder = read_layout(source.files) if source.files else SentenceLayout(), source.encoder
    if isinstance(encoder, BertEncoder):
        encoder.follow(layout.transformer, source.options.get("lowercase"))
        if layout.transformer.pooler:  # which is a Dense layer on the first token
            pooler = Dense(
                {f"linear.{leaf}": values for leaf, values in encoder.pooler().items()}, "tanh", False
            )
            layout.pooling, layout.steps = ("cls",), [pooler, *layout.steps]
    return layout
