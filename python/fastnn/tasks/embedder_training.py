"""Training an embedder on pairs and triplets of texts."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from fastnn.autograd.tensor import Tensor
from fastnn.encoders.model import TrainingOptions
from fastnn.formats.layout import Column, Columns
from fastnn.formats.tables import Pairs, read_pairs
from fastnn.inference.preparing import Prepared, for_training
from fastnn.inference.stitching import average_windows
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.storage.opening import opening
from fastnn.tasks.embedder_scores import row_texts, scores, side
from fastnn.tasks.embedding import EmbeddingTask
from fastnn.tasks.fitting import (
    Example,
    TaskJob,
    fit_task,
    over_windows,
    read_examples,
    require_bert,
    validation_on,
)
from fastnn.tasks.labels import require_several
from fastnn.tasks.losses import cosent_loss, in_batch_loss
from fastnn.tasks.source import Source
from fastnn.text.fingerprints import Fingerprints, fingerprints

E = TypeVar("E", bound=EmbeddingTask)


def train(
    cls: type[E],
    data: Any,
    base: Any,
    columns: tuple[Columns, Column | None],
    prompts: tuple[str | None, str | None],
    freeze: bool | None,
    options: TrainingOptions,
) -> E:
    read = partial(read_pairs, text_column=columns[0], label_column=columns[1])
    rows, held = read_examples(read, data, options)
    if rows.scores is not None:
        require_several(sorted(set(rows.scores)), "score")
    elif not any(rows.negatives or ()) and any(np.ptp(fingerprints(side(rows, at))) == 0 for at in (0, 1)):
        raise ValueError(
            "every pair shares one text, so no pair has a negative; add pairs that differ in both"
        )
    with opening(base):
        source = Source.open(base, cls.kind, options, training=True)
        require_bert(source, "an Embedder")
        model = cls(source, *prompts)
        tuned = isinstance(base, cls) or bool(source.files and source.files.find("modules.json"))
    if freeze and not model.head.parameters():
        raise ValueError("with freeze=True this model has nothing to train, since it has no Dense layer")
    job = _job(model, rows)
    validation = validation_on(lambda: _job(model, held), partial(scores, model, held)) if held else None
    fit_task(model, job, validation, options, freeze, tuned)
    return model


def _pair_keys(queries: Fingerprints, documents: Fingerprints) -> Fingerprints:
    return queries * np.uint64(3) + documents  # so that the order counts


def _job(model: EmbeddingTask, rows: Pairs) -> TaskJob:
    known = None
    if rows.scores is None:
        known = np.unique(_pair_keys(fingerprints(side(rows, 0)), fingerprints(side(rows, 1))))
    loss = partial(_summed_loss, model, known)
    return TaskJob(_examples(model, rows), loss, model.layout.pooling, splittable=False)


def _examples(model: EmbeddingTask, rows: Pairs) -> Iterator[Example]:
    """Each has all its texts' windows. Its target: how many each text has, and the score or fingerprints."""
    roles = ("query", "document") if rows.scores is None else ("", "")
    given = iter(rows.scores or ())
    prepare_first, prepare_others = (model._preparer(role=role) for role in roles)

    def prepare(chunk: Sequence[tuple[str, ...]]) -> Prepared:
        firsts = prepare_first([texts[0] for texts in chunk])
        others = prepare_others([text for texts in chunk for text in texts[1:]])
        windows, lost = iter(others.windows), iter(others.unreadable)
        sides, unreadable = [], []
        for texts, first, first_lost in zip(chunk, firsts.windows, firsts.unreadable, strict=True):
            sides.append([first, *islice(windows, len(texts) - 1)])
            unreadable.append(any([first_lost, *islice(lost, len(texts) - 1)]))
        return Prepared(chunk, [], unreadable, sides)

    for prepared in for_training(prepare, row_texts(rows), len(rows)):
        for texts, sides in zip(prepared.items, prepared.tokens, strict=True):
            target = next(given) if rows.scores else fingerprints(texts).tolist()
            yield Example(list(chain.from_iterable(sides)), (list(map(len, sides)), target))


def _summed_loss(
    model: EmbeddingTask,
    known: Fingerprints | None,
    examples: Sequence[Example],
    dropout_keys: DropoutKeys | None,
) -> Tensor:
    """`known` has the sorted keys of the pairs that match, unless there are scores."""
    lengths, targets = zip(*(example.target for example in examples), strict=True)
    windows = chain.from_iterable(example.windows for example in examples)
    texts = [list(islice(windows, length)) for length in chain.from_iterable(lengths)]
    counts = np.array(list(map(len, lengths)))
    pooled = over_windows(model._pool, texts, dropout_keys.spread(counts) if dropout_keys else None)
    vectors = model.head(average_windows(pooled, texts), normalize=True)
    firsts = np.cumsum(counts) - counts
    if known is None:
        cosines = (vectors[firsts] * vectors[firsts + 1]).sum(axis=1)
        return cosent_loss(cosines, np.array(targets)) * len(examples)
    # The positives come first, so that query i wants document i.
    order = np.concatenate([firsts + 1, np.setdiff1d(np.arange(len(texts)), [firsts, firsts + 1])])
    written = np.fromiter(chain.from_iterable(targets), np.uint64)
    queries, documents = written[firsts, None], written[order]
    keys = _pair_keys(queries, documents)
    also_right = (queries == documents) | (known.take(known.searchsorted(keys), mode="clip") == keys)
    np.fill_diagonal(also_right, False)
    return in_batch_loss(vectors[firsts], vectors[order], also_right) * len(examples)
