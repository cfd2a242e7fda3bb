"""Scoring an embedder on pairs and triplets of texts."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, compress, repeat

import numpy as np

from fastnn import metrics
from fastnn.backend.kernels import Array
from fastnn.formats.tables import Pairs
from fastnn.ranking import nearest, unit_rows
from fastnn.tasks.embedding import EmbeddingTask
from fastnn.text.fingerprints import number_texts, rows_by_number

_RANKS = 10
_LOWEST = float(np.finfo(np.float32).min)
_ROWS_AT_ONCE = 1024


def scores(model: EmbeddingTask, rows: Pairs) -> dict[str, float]:
    if rows.scores is None:
        return _search_scores(model, rows)
    blocks = model._blocks(chain.from_iterable(rows.texts), total=2 * len(rows))
    found = np.concatenate([_row_similarities(*pair, model.similarity_fn_name) for pair in _paired(blocks)])
    return {"pearson": metrics.pearson(rows.scores, found), "spearman": metrics.spearman(rows.scores, found)}


def _paired(blocks: Iterator[Array]) -> Iterator[tuple[Array, Array]]:
    """The even and the odd rows, of blocks that may end between the two."""
    left_over: list[Array] = []
    for block in blocks:
        rows = np.concatenate([*left_over, block])
        end = len(rows) // 2 * 2
        left_over = [rows[end:]]
        yield rows[:end:2], rows[1:end:2]


def _row_similarities(first: Array, second: Array, metric: str) -> Array:
    """Each row against the same row of the other matrix, or against its only one."""
    if metric in ("euclidean", "manhattan"):
        return np.asarray(-np.linalg.norm(first - second, 2 if metric == "euclidean" else 1, axis=1))
    if metric == "cosine":
        first, second = unit_rows(first), unit_rows(second)
    return np.asarray((first * second).sum(axis=1))


def _search_scores(model: EmbeddingTask, rows: Pairs) -> dict[str, float]:
    """Each query searches all documents, the negatives among them."""
    queries, asked = _distinct_vectors(model, "query", partial(side, rows, 0))
    documents, places = _distinct_vectors(model, "document", partial(_candidates, rows))
    counts = np.array([len(texts) - 1 for texts in row_texts(rows)])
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
    model: EmbeddingTask, role: str, texts: Callable[[], Iterator[str]]
) -> tuple[Array, Array]:
    """A vector for each different text, and which of them each text has."""
    numbers, is_new = number_texts(texts())
    blocks = model._blocks(compress(texts(), is_new), role=role, total=int(is_new.sum()))
    return np.concatenate(list(blocks)), numbers


def _rankings(
    queries: Array, documents: Array, wanted: Iterator[set[int]], metric: str
) -> Iterator[tuple[list[bool], list[float]]]:
    """For each query, which documents are right and their scores: the nearest, then the right ones left."""
    for first in range(0, len(queries), _ROWS_AT_ONCE):
        for indices, found in nearest(queries[first : first + _ROWS_AT_ONCE], documents, _RANKS, metric):
            right = next(wanted)
            missed = len(right - set(indices.tolist()))
            yield [at in right for at in indices] + [True] * missed, [*found] + [_LOWEST] * missed


def side(rows: Pairs, at: int) -> Iterator[str]:
    return (pair[at] for pair in rows.texts)


def row_texts(rows: Pairs) -> Iterator[tuple[str, ...]]:
    """Each row's pair, then its negatives."""
    negatives = rows.negatives or repeat((), len(rows))
    return (pair + wrong for pair, wrong in zip(rows.texts, negatives, strict=True))


def _candidates(rows: Pairs) -> Iterator[str]:
    """All texts but the queries."""
    return chain.from_iterable(texts[1:] for texts in row_texts(rows))
