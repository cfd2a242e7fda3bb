"""Training and scoring an embedder on pairs of texts."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastnn import metrics
from fastnn.encoders.model import TrainingOptions
from fastnn.formats.columns import Column, TextColumns
from fastnn.formats.tables import Pairs, read_pairs
from fastnn.nn.noise import Noise
from fastnn.ranking import nearest
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, over_windows, require_bert
from fastnn.tasks.labels import require_several
from fastnn.tasks.losses import cosent_loss, in_batch_loss
from fastnn.tasks.pooling import average_windows
from fastnn.tasks.source import Source
from fastnn.tensor import Tensor
from fastnn.training.loop import Validation

if TYPE_CHECKING:
    from fastnn.tasks.embedder import Embedder

_RANKS = 10


def train(
    cls: type["Embedder"],
    data: Any,
    base: Any,
    columns: tuple[TextColumns, Column | None],
    prompts: tuple[str | None, str | None],
    freeze: bool | None,
    options: TrainingOptions,
) -> "Embedder":
    head_seed(options)
    encoding = options.get("encoding", "utf-8")
    rows = read_pairs(data, *columns, encoding)
    if rows.scores is not None:
        require_several(sorted(set(rows.scores)), "score")
    elif min(len(set(side)) for side in zip(*rows.texts, strict=True)) < 2:
        raise ValueError(
            "every pair shares one text, so no pair has a negative; add pairs that differ in both"
        )
    source = Source.open(base, cls.kind, options, training=True)
    require_bert(source, "an Embedder")
    model = cls(source, *prompts)
    if freeze and not model.head.parameters():
        raise ValueError("with freeze=True this model has nothing to train, since it has no Dense layer")
    job, validation = _job(model, rows), None
    if (given := options.get("validation")) is not None:
        held = read_pairs(given, *columns, encoding, name="validation")
        validation = Validation(_job(model, held), partial(scores, model, held))
    tuned = isinstance(base, cls) or bool(source.files and source.files.find("modules.json"))
    fit_task(model, job, validation, options, freeze, tuned)
    return model


def scores(model: "Embedder", rows: Pairs) -> dict[str, float]:
    if rows.scores is not None:
        first, second = (model.encode(side, normalize=True) for side in zip(*rows.texts, strict=True))
        cosines = (first * second).sum(axis=1)
        return {
            "pearson": metrics.pearson(rows.scores, cosines),
            "spearman": metrics.spearman(rows.scores, cosines),
        }
    documents: dict[str, int] = {}
    wanted = defaultdict(set)
    for query, document in rows.texts:
        wanted[query].add(documents.setdefault(document, len(documents)))
    found = nearest(model.encode_query(list(wanted)), model.encode_document(list(documents)), _RANKS)
    rankings = []
    for right, (indices, cosines) in zip(wanted.values(), found, strict=True):
        missed = len(right - set(indices.tolist()))
        rankings.append(([at in right for at in indices] + [True] * missed, [*cosines] + [-2.0] * missed))
    return metrics.ranking_scores(rankings, _RANKS)


def _job(model: "Embedder", rows: Pairs) -> TaskJob:
    """An example has both texts' windows. Its target: how many are the first's, and the score or texts."""
    prompts = (model.query_prompt, model.document_prompt) if rows.scores is None else (None, None)
    firsts, seconds = (
        model._windows(side, prompt, training=True)
        for side, prompt in zip(zip(*rows.texts, strict=True), prompts, strict=True)
    )
    targets: Sequence[Any] = rows.texts if rows.scores is None else rows.scores
    examples = [
        Example([*first, *second], (len(first), target))
        for first, second, target in zip(firsts, seconds, targets, strict=True)
    ]
    known = set(rows.texts) if rows.scores is None else None
    return TaskJob(examples, partial(_summed_loss, model, known), model.layout.pooling, splittable=False)


def _summed_loss(
    model: "Embedder", known: set[tuple[str, str]] | None, examples: Sequence[Example], noise: Noise | None
) -> Tensor:
    cuts, targets = zip(*(example.target for example in examples), strict=True)
    texts = [
        side
        for each, cut in zip(examples, cuts, strict=True)
        for side in (each.windows[:cut], each.windows[cut:])
    ]
    pooled = over_windows(model._pool, texts, noise.spread(np.full(len(examples), 2)) if noise else None)
    vectors = model.head(average_windows(pooled, texts), normalize=True)
    first, second = vectors[::2], vectors[1::2]
    if known is None:
        return cosent_loss((first * second).sum(axis=1), np.array(targets)) * len(examples)
    also_right = np.array(
        [[query == text or (query, text) in known for _, text in targets] for query, _ in targets]
    )
    np.fill_diagonal(also_right, False)
    return in_batch_loss(first, second, also_right) * len(examples)
