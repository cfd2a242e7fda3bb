"""How well a text suits a query, from reading both together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from fastnn.autograd.tensor import Tensor
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import SequenceHead
from fastnn.encoders.model import ReadingOptions, TrainingOptions
from fastnn.formats.layout import Column, Columns
from fastnn.formats.tables import Pairs, read_pairs
from fastnn.inference.inputs import as_batch, as_pairs
from fastnn.inference.preparing import Prepared
from fastnn.inference.search import best_first
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.results import Hit
from fastnn.storage.opening import opening, opens_model
from fastnn.storage.sentence_layout import (
    TORCH_ACTIVATIONS,
    SentenceLayout,
    read_cross_encoder,
    torch_activation,
    write_cross_encoder,
)
from fastnn.storage.sentence_modules import TransformerModule
from fastnn.support import metrics
from fastnn.support.progress import prepares, waiting
from fastnn.tasks import heads
from fastnn.tasks.fitting import (
    Example,
    TaskJob,
    fit_task,
    head_seed,
    read_examples,
    require_bert,
    validation_on,
)
from fastnn.tasks.labels import label_config
from fastnn.tasks.losses import binary_losses
from fastnn.tasks.sequence import SequenceTask
from fastnn.tasks.source import Source
from fastnn.text.fingerprints import number_texts, rows_by_number

Pair = tuple[str, str]


class Reranker(SequenceTask):
    """A cross-encoder. `activation` is what it puts on its logits unless told otherwise."""

    kind = "reranker"
    pairs = True

    def __init__(self, source: Source, head: SequenceHead, tuned: bool = True) -> None:
        """`tuned` says that the head is the source's own, and so is its activation."""
        layout = read_cross_encoder(source.files) if source.files else SentenceLayout()
        if isinstance(source.given, Reranker):
            layout = source.given._layout
        source.encoder.follow(layout, source.options.get("lowercase"))
        self.activation = _stored_activation(source, layout) if tuned else "sigmoid"
        activation = {"activation_fn": TORCH_ACTIVATIONS[self.activation]}
        config = label_config(["LABEL_0"]) | {"sentence_transformers": activation, "problem_type": None}
        super().__init__(source, head, config, layout.transformer.max_length)
        self._layout: SentenceLayout = SentenceLayout(
            transformer=TransformerModule(self.max_length), settings=layout.settings | activation
        )

    @classmethod
    @opens_model
    def load(cls, name_or_path: Any, **options: Unpack[ReadingOptions]) -> "Reranker":
        """Opens a hub name or a folder that has a head with one score."""
        source = Source.open(name_or_path, cls.kind, options)
        if (outputs := heads.stored_outputs(source, "sequence", "reranking")) != 1:
            raise ValueError(f"{source.name} has {outputs} labels and not one score; load it as a Classifier")
        require_bert(source, "a Reranker")
        head = source.encoder.sequence_head(1)
        heads.fill(head, source)
        return cls(source, head)._prepared()

    @classmethod
    @prepares
    def train(
        cls,
        data: Any,
        *,
        base: Any,
        text_column: Columns = None,
        label_column: Column | None = None,
        freeze: bool | None = None,
        **options: Unpack[TrainingOptions],
    ) -> "Reranker":
        """Learns from (query, text, score) rows or a file. Scores beyond 0 to 1 are scaled into it."""
        read = partial(_read_scored, text_column=text_column, label_column=label_column)
        rows, held = read_examples(read, data, options)
        with opening(base):
            source = Source.open(base, cls.kind, options, training=True)
            require_bert(source, "a Reranker")
            head = source.encoder.sequence_head(1, rng=head_seed(options))
            has_one = len(source.encoder.heads.get("sequence.weight", ())) == 1
            tuned = heads.inherit(head, source, "sequence", [0] if has_one else None)
            model = cls(source, head, tuned)

        least, most = min(rows.scores or ()), max(rows.scores or ())
        job = partial(model._job, bounds=(0, 1) if 0 <= least <= most <= 1 else (least, most))
        validation = validation_on(lambda: job(held), partial(model._scores, held)) if held else None
        fit_task(model, job(rows), validation, options, freeze, tuned)
        return model

    def score(self, pairs: Iterable[Pair], activation: str | None = None, *, progress: bool = False) -> Array:
        """float32 (pairs,). `activation` is "identity" or "sigmoid". A long text's best window counts."""
        activation = self._checked(activation)
        return _activated(self._logits(as_batch(pairs), progress), activation)

    def rank(
        self,
        query: str,
        texts: Iterable[str],
        top_k: int | None = None,
        activation: str | None = None,
        *,
        progress: bool = False,
    ) -> list[Hit]:
        """The positions and scores of the texts, the best first."""
        if not isinstance(query, str):
            raise TypeError(f"the query is one string, not a {type(query).__name__}")
        activation = self._checked(activation)
        logits = self._logits(as_pairs(query, texts), progress)
        order = best_first(logits[:, 0], top_k)  # a sigmoid would round the best ones to ties
        return list(map(Hit, order.tolist(), _activated(logits, activation)[order].tolist()))

    def evaluate(
        self,
        data: Any,
        text_column: Columns = None,
        label_column: Column | None = None,
        encoding: str = "utf-8",
        progress: bool | None = None,
    ) -> dict[str, float]:
        """The "mrr" and "ndcg" at 10 of each query's rows. A text is relevant above 0 and its query's least.

        Data with nothing to rank, such as one text a query, gives the "pearson" and "spearman" of the scores.
        """
        with waiting("Scoring", progress):
            return self._scores(_read_scored(data, text_column, label_column, encoding))

    def _checked(self, activation: str | None) -> str:
        if activation not in (None, "identity", "sigmoid"):
            raise ValueError(f'activation is None, "identity" or "sigmoid", not {activation!r}')
        return activation or self.activation

    def _prepare(self, items: Sequence[Any]) -> Prepared:
        if prompt := self._layout.default_prompt:
            items = [
                item if isinstance(item, str) or not item else (prompt + item[0], *item[1:]) for item in items
            ]
        return super()._prepare(items)

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        if self._layout.settings.get("prompts"):
            write_cross_encoder(folder, self._layout)

    def _scores(self, data: Pairs) -> dict[str, float]:
        pairs, relevance = data.texts, np.array(data.scores)
        logits = self._logits(pairs)
        queries, _ = number_texts(query for query, _ in pairs)

        def rankings() -> Iterator[tuple[Array, Array]]:
            for rows in rows_by_number(queries):
                if len(rows) > 1:
                    yield relevance[rows] - max(relevance[rows].min(), 0), logits[rows, 0]

        # Where most rows stand alone, the few queries that happen to recur say little.
        alone = np.count_nonzero(np.bincount(queries) == 1)
        if 2 * alone <= len(pairs) and any(gains.max() > 0 for gains, _ in rankings()):
            return metrics.ranking_scores(rankings())
        return {
            "pearson": metrics.pearson(relevance, _activated(logits, self.activation)),
            "spearman": metrics.spearman(relevance, logits[:, 0]),
        }

    def _job(self, rows: Pairs, bounds: tuple[float, float]) -> TaskJob:
        """Scores are scaled from `bounds` into 0 to 1."""
        targets = map(float, np.interp(rows.scores or (), bounds, (0, 1)))
        return TaskJob(map(Example, self._training_windows(rows.texts), targets), self._summed_loss)

    def _summed_loss(self, examples: Sequence[Example], dropout_keys: DropoutKeys | None) -> Tensor:
        targets = np.array([[example.target] for example in examples])
        return binary_losses(self._training_logits(examples, dropout_keys), targets).sum()


def _activated(logits: Array, activation: str) -> Array:
    return (current_backend().epilogue(logits, activation) if len(logits) else logits)[:, 0]


def _read_scored(
    data: Any, text_column: Columns, label_column: Column | None, encoding: str, name: str = "data"
) -> Pairs:
    rows = read_pairs(data, text_column, label_column, encoding, name)
    if rows.scores is None:
        raise ValueError(
            "a Reranker needs (query, text, score) rows; add scores, such as 1 and 0 for relevance"
        )
    if min(rows.scores) == max(rows.scores):
        raise ValueError(
            f"the data has the one score {rows.scores[0]:g}, so no text is better than another; "
            "check its score column, or add rows with other scores"
        )
    return rows


def _stored_activation(source: Source, layout: SentenceLayout) -> str:
    """From the places where the versions of sentence-transformers have kept it, the newest first."""
    config = source.encoder.config
    places = (layout.settings, config.get("sentence_transformers"))
    names = [place.get("activation_fn") for place in places if isinstance(place, Mapping)]
    name = next(filter(None, [*names, config.get("sbert_ce_default_activation_function")]), None)
    return torch_activation(name, source.name) if name else "sigmoid"
