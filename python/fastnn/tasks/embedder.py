"""Texts to vectors, and search among them."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Unpack

from fastnn.backend.kernels import Array
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.inference.inputs import as_batch
from fastnn.inference.search import nearest, similarities
from fastnn.results import Hit
from fastnn.storage.opening import opens_model
from fastnn.support.arguments import check_count
from fastnn.support.progress import prepares, waiting
from fastnn.tasks.embedding import EmbeddingTask
from fastnn.tasks.source import Source

if TYPE_CHECKING:
    from fastnn.formats.layout import Column, Columns

Texts = str | Iterable[str]


class Embedder(EmbeddingTask):
    """One vector for each text, from a BERT checkpoint or as the mean of word vectors."""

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
        model = cls(Source.open(name_or_path, cls.kind, options), query_prompt, document_prompt)
        if truncate_dim is not None:
            model.layout.settings = {
                **model.layout.settings,
                "truncate_dim": check_count("truncate_dim", truncate_dim),
            }
        return model._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any,
        text_column: "Columns" = None,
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
        text_column: "Columns" = None,
        label_column: "Column | None" = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """The "pearson" and "spearman" of the model's similarities against scores.

        Pairs without scores give the "recall", "mrr" and "ndcg" at 10 of each query among all documents.
        Negatives are searched too, and add "accuracy": how often the positive is nearer than a negative.
        A BEIR folder gives the same three, from a search of its whole corpus and by its grades.
        """
        from fastnn.formats.layouts.beir import is_beir, read_search
        from fastnn.formats.tables import read_pairs
        from fastnn.tasks.embedder_scores import corpus_scores, scores

        with waiting("Scoring", progress):
            if is_beir(data):
                return corpus_scores(self, read_search(data, encoding))
            return scores(self, read_pairs(data, text_column, label_column, encoding))

    def similarity(self, first: ArrayLike, second: ArrayLike) -> Array:
        """float32 (first, second): every two vectors compared by `similarity_fn_name`. Higher is nearer."""
        return similarities(first, second, self.similarity_fn_name)

    def encode(
        self,
        texts: Texts,
        normalize: bool | None = None,
        prompt: str | None = None,
        *,
        progress: bool = False,
    ) -> Array:
        """float32 (texts, width), or (width,) for a string. `normalize=None` follows the checkpoint."""
        return self._encode(texts, normalize, prompt, "", progress)

    def encode_stream(
        self,
        texts: Iterable[str],
        normalize: bool | None = None,
        prompt: str | None = None,
        *,
        progress: bool = False,
    ) -> Iterator[Array]:
        """`encode` in consecutive blocks of rows, for input of any length."""
        return self._blocks(texts, normalize, prompt, progress=progress)

    def encode_query(self, texts: Texts, normalize: bool | None = None, *, progress: bool = False) -> Array:
        """`encode` with the prompt and the window for queries, and never the default prompt."""
        return self._encode(texts, normalize, None, "query", progress)

    def encode_document(
        self, texts: Texts, normalize: bool | None = None, *, progress: bool = False
    ) -> Array:
        """`encode` with the prompt and the window for documents, and never the default prompt."""
        return self._encode(texts, normalize, None, "document", progress)

    @overload
    def search(  # type: ignore[overload-overlap]
        self,
        query: str,
        vectors: ArrayLike,
        top_k: int | None = 10,
        metric: str | None = None,
        *,
        progress: bool = False,
    ) -> list[Hit]: ...

    @overload
    def search(
        self,
        query: Iterable[str],
        vectors: ArrayLike,
        top_k: int | None = 10,
        metric: str | None = None,
        *,
        progress: bool = False,
    ) -> list[list[Hit]]: ...

    def search(
        self,
        query: Texts,
        vectors: ArrayLike,
        top_k: int | None = 10,
        metric: str | None = None,
        *,
        progress: bool = False,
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
        found = nearest(self.encode_query(as_batch(query), progress=progress), matrix, top_k, metric)
        hits = [list(map(Hit, indices.tolist(), scores.tolist())) for indices, scores in found]
        return hits[0] if isinstance(query, str) else hits

    def _encode(
        self, texts: Texts, normalize: bool | None, prompt: str | None, role: str, progress: bool
    ) -> Array:
        blocks = self._blocks(texts, normalize, prompt, role, progress)
        vectors = np.concatenate([np.empty((0, self.width), np.float32), *blocks])
        return vectors[0] if isinstance(texts, str) else vectors
