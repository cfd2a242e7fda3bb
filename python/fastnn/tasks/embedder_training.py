"""Training and scoring an embedder on pairs and triplets of texts."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, compress, islice, repeat
from typing import TYPE_CHECKING, Any

import numpy as np

from fastnn import metrics
from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.encoders.model import TrainingOptions
from fastnn.formats.columns import Column, TextColumns
from fastnn.formats.opening import opening
from fastnn.formats.tables import Pairs, read_pairs
from fastnn.nn.noise import Noise
from fastnn.ranking import nearest, unit_rows
from fastnn.tasks.fitting import Example, TaskJob, fit_task, head_seed, over_windows, require_bert
from fastnn.tasks.labels import require_several
from fastnn.tasks.losses import cosent_loss, in_batch_loss
from fastnn.tasks.pooling import average_windows
from fastnn.tasks.source import Source
from fastnn.tensor import Tensor
from fastnn.text.fingerprints import Fingerprints, fingerprints, number_texts, rows_by_number
from fastnn.training.loop import Validation

if TYPE_CHECKING:
    from fastnn.tasks.embedder import Embedder

_RANKS = 10
_LOWEST = float(np.finfo(np.float32).min)
_ROWS_AT_ONCE = 1024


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
    elif not any(rows.negatives or ()) and any(np.ptp(fingerprints(_side(rows, at))) == 0 for at in (0, 1)):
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
    job, validation = _job(model, rows), None
    if (given := options.get("validation")) is not None:
        held = read_pairs(given, *columns, encoding, name="validation")
        validation = Validation(_job(model, held), partial(scores, model, held))
    fit_task(model, job, validation, options, freeze, tuned)
    return model


def scores(model: "Embedder", rows: Pairs) -> dict[str, float]:
    if rows.scores is None:
        return _search_scores(model, rows)
    found = np.concatenate([_paired(model, chunk) for chunk in runner.counted_chunks(rows.texts, len(rows))])
    return {"pearson": metrics.pearson(rows.scores, found), "spearman": metrics.spearman(rows.scores, found)}


def _paired(model: "Embedder", pairs: Sequence[tuple[str, str]]) -> Array:
    first, second = map(model.encode, zip(*pairs, strict=True))
    return _row_similarities(first, second, model.similarity_fn_name)


def _row_similarities(first: Array, second: Array, metric: str) -> Array:
    """Each row against the same row of the other matrix, or against its only one."""
    if metric in ("euclidean", "manhattan"):
        return np.asarray(-np.linalg.norm(first - second, 2 if metric == "euclidean" else 1, axis=1))
    if metric == "cosine":
        first, second = unit_rows(first), unit_rows(second)
    return np.asarray((first * second).sum(axis=1))


def _search_scores(model: "Embedder", rows: Pairs) -> dict[str, float]:
    """Each query searches all documents, the negatives among them."""
    queries, asked = _distinct_vectors(model.encode_query, partial(_side, rows, 0))
    documents, places = _distinct_vectors(model.encode_document, partial(_candidates, rows))
    counts = np.array([len(texts) - 1 for texts in _texts(rows)])
    positives = counts.cumsum() - counts

    metric, wins, contests = model.similarity_fn_name, 0, 0
    for row in np.flatnonzero(counts > 1):
        candidates = documents[places[positives[row] :][: counts[row]]]
        found = _row_similarities(candidates, queries[[asked[row]]], metric)
        wins, contests = wins + int((found[0] > found[1:]).sum()), contests + len(found) - 1
    wanted = (set(places[positives[own]].tolist()) for own in rows_by_number(asked))
    ranked = metrics.ranking_scores(_rankings(queries, documents, wanted, metric), _RANKS)
    return ({"accuracy": wins / contests} if contests else {}) | ranked


def _distinct_vectors(
    encode: Callable[..., Array], texts: Callable[[], Iterator[str]]
) -> tuple[Array, Array]:
    """A vector for each different text, and which of them each text has."""
    numbers, is_new = number_texts(texts())
    chunks = runner.counted_chunks(compress(texts(), is_new), int(is_new.sum()))
    return np.concatenate(list(map(encode, chunks))), numbers


def _rankings(
    queries: Array, documents: Array, wanted: Iterator[set[int]], metric: str
) -> Iterator[tuple[list[bool], list[float]]]:
    """For each query, which documents are right and their scores: the nearest, then the right ones left."""
    for first in range(0, len(queries), _ROWS_AT_ONCE):
        for indices, found in nearest(queries[first : first + _ROWS_AT_ONCE], documents, _RANKS, metric):
            right = next(wanted)
            missed = len(right - set(indices.tolist()))
            yield [at in right for at in indices] + [True] * missed, [*found] + [_LOWEST] * missed


def _side(rows: Pairs, at: int) -> Iterator[str]:
    return (pair[at] for pair in rows.texts)


def _texts(rows: Pairs) -> Iterator[tuple[str, ...]]:
    """Each row's pair, then its negatives."""
    negatives = rows.negatives or repeat((), len(rows))
    return (pair + wrong for pair, wrong in zip(rows.texts, negatives, strict=True))


def _candidates(rows: Pairs) -> Iterator[str]:
    """All texts but the queries."""
    return chain.from_iterable(texts[1:] for texts in _texts(rows))


def _pair_keys(queries: Fingerprints, documents: Fingerprints) -> Fingerprints:
    return queries * np.uint64(3) + documents  # so that the order counts


def _job(model: "Embedder", rows: Pairs) -> TaskJob:
    model._require_readable(_side(rows, 0), len(rows))
    model._require_readable(_candidates(rows), len(rows))
    known = None
    if rows.scores is None:
        known = np.unique(_pair_keys(fingerprints(_side(rows, 0)), fingerprints(_side(rows, 1))))
    loss = partial(_summed_loss, model, known)
    return TaskJob(_examples(model, rows), loss, model.layout.pooling, splittable=False)


def _examples(model: "Embedder", rows: Pairs) -> Iterator[Example]:
    """Each has all its texts' windows. Its target: how many each text has, and the score or fingerprints."""
    roles = ("query", "document") if rows.scores is None else ("", "")
    given = iter(rows.scores or ())
    for chunk in runner.counted_chunks(_texts(rows), len(rows)):
        firsts = model._windows([texts[0] for texts in chunk], role=roles[0], training=True)
        others = iter(
            model._windows([text for texts in chunk for text in texts[1:]], role=roles[1], training=True)
        )
        for first, texts in zip(firsts, chunk, strict=True):
            sides = [first, *islice(others, len(texts) - 1)]
            target = next(given) if rows.scores else fingerprints(texts).tolist()
            yield Example(list(chain.from_iterable(sides)), (list(map(len, sides)), target))


def _summed_loss(
    model: "Embedder", known: Fingerprints | None, examples: Sequence[Example], noise: Noise | None
) -> Tensor:
    """`known` has the sorted keys of the pairs that match, unless there are scores."""
    lengths, targets = zip(*(example.target for example in examples), strict=True)
    windows = chain.from_iterable(example.windows for example in examples)
    texts = [list(islice(windows, length)) for length in chain.from_iterable(lengths)]
    counts = np.array(list(map(len, lengths)))
    pooled = over_windows(model._pool, texts, noise.spread(counts) if noise else None)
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
