"""How texts become vectors: prompts, windows, pooling and the layers after it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import METRICS, Array
from fastnn.inference.inputs import as_batch
from fastnn.inference.preparing import Prepare, Prepared, tokenize
from fastnn.inference.runner import Outputs, Pipeline, run
from fastnn.inference.stitching import average_windows, window_count
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.parameter import Parameter
from fastnn.storage.sentence_layout import SentenceLayout, read_layout, write_layout
from fastnn.storage.sentence_modules import TransformerModule
from fastnn.tasks.embedding_head import EmbeddingHead
from fastnn.tasks.pooling import pool
from fastnn.tasks.source import Source
from fastnn.tasks.task import Task
from fastnn.text.batch import Batch

_DOCUMENT_PROMPTS = ("document", "passage", "corpus")


class EmbeddingTask(Task):
    """What `Embedder` shares with its training and scoring."""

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

    @property
    def width(self) -> int:
        """The length of a vector, which `truncate_dim` may shorten."""
        return min(self.head.width, self.layout.truncate_dim or self.head.width)

    @property
    def similarity_fn_name(self) -> str:
        """How the checkpoint compares vectors: "cosine", "dot", "euclidean" or "manhattan"."""
        saved = self.layout.settings.get("similarity_fn_name")
        return str(saved) if saved in METRICS else "cosine"

    @property
    def query_prompt(self) -> str | None:
        """What `encode_query` and `search` put in front of a text, if anything."""
        return self.prompts.get("query") or None

    @property
    def document_prompt(self) -> str | None:
        """What `encode_document` puts in front of a text, if anything."""
        return next(filter(None, map(self.prompts.get, _DOCUMENT_PROMPTS)), None)

    def _blocks(
        self,
        texts: Iterable[str],
        normalize: bool | None = None,
        prompt: str | None = None,
        role: str = "",
        progress: bool = False,
        total: int | None = None,
    ) -> Iterator[Array]:
        """The texts' vectors, in consecutive blocks of rows."""
        if isinstance(normalize, str):
            raise TypeError(f"normalize is True, False or None, not {normalize!r:.40}; use prompt= for text")
        prepare, decode = self._preparer(prompt, role), partial(self._decode, normalize)
        pipeline = Pipeline(prepare, self._forward, decode, self.encoder.traits.batching)
        return run(pipeline, as_batch(texts), progress, total)

    def _forward(self, batch: Batch) -> Array:
        return self._pool(batch).data

    def _decode(self, normalize: bool | None, prepared: Prepared, outputs: Outputs) -> Array:
        pooled = Tensor(outputs.rows(window_count(prepared.windows)))
        vectors = self.head(average_windows(pooled, prepared.windows), normalize)
        if self.width < self.head.width:
            # The checkpoint's own Normalize comes before the cut, as in sentence-transformers.
            vectors = vectors[:, : self.width]
            vectors = ops.normalize(vectors) if normalize else vectors
        return vectors.data.copy()

    def _preparer(self, prompt: str | None = None, role: str = "") -> Prepare:
        """A `role`, "query" or "document", brings its own prompt and window."""
        if role:
            prompt = (self.query_prompt if role == "query" else self.document_prompt) or ""
        elif prompt is None:
            prompt = self.prompts.get(self.layout.settings.get("default_prompt_name") or "") or ""
        windowing = self.windowing
        if length := self.layout.transformer.role_lengths.get(role):
            windowing = replace(windowing, max_length=min(length, self.encoder.length_limit or length))
        # A prompt's closing space may join the first word, which later windows must not repeat.
        lead, alone = (
            map(len, self.encoder.tokenizer.tokenize([prompt.rstrip(), prompt])) if prompt else (0, 0)
        )
        if lead:
            windowing.single(np.zeros(lead, np.int32), lead=lead)  # refuses a long prompt before any text
        # sentence-transformers leaves out as many tokens as the prompt has alone, and so that word too.
        surplus = 0 if self.layout.include_prompt else alone - lead

        def prepare(texts: Sequence[str]) -> Prepared:
            tokens, unreadable = tokenize(self.encoder.tokenizer, [prompt + text for text in texts])
            windows = [windowing.single(row.ids, lead=min(lead, len(row))) for row in tokens]
            for first, *_ in windows if surplus > 0 else ():
                skipped = min(surplus, first.stop - first.start)
                first.text_at, first.start = first.text_at + skipped, first.start + skipped
            return Prepared(texts, windows, unreadable)

        return prepare

    def _pool(self, batch: Batch, dropout_keys: DropoutKeys | None = None) -> Tensor:
        """One vector for each window."""
        return pool(self.encoder, batch, self.layout.pooling, dropout_keys, not self.layout.include_prompt)

    def _heads(self) -> Mapping[str, Parameter]:
        """The pooler, unused, which transformers expects of a bare encoder."""
        heads = self.encoder.heads
        roles = ("pooler.",) if "sequence.weight" in heads else ("pooler.", "summary.")
        return {name: value for name, value in heads.items() if name.startswith(roles)}

    def _whole_layout(self) -> SentenceLayout:
        settings = {**self.layout.settings, "prompts": self.prompts}
        transformer = replace(self.layout.transformer, max_length=self.max_length)
        return replace(self.layout, steps=self.head.stored(), transformer=transformer, settings=settings)

    def _facts(self) -> dict[str, Any]:
        return {"dimensions": self.width, "similarity": self.similarity_fn_name, **super()._facts()}

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        write_layout(folder, self._whole_layout(), self.encoder.width)


def _followed_layout(source: Source) -> SentenceLayout:
    """The layout of the source, after what concerns the encoder has been applied to that."""
    if isinstance(source.given, EmbeddingTask):
        return source.given._whole_layout()
    layout = read_layout(source.files) if source.files else SentenceLayout()
    source.encoder.follow(layout, source.options.get("lowercase"))
    return layout
