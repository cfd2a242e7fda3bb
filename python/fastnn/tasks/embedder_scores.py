"""Scoring an embedder on pairs and triplets of texts, and on the search of a corpus."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, compress, repeat

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.formats.layouts.beir import Search
from fastnn.formats.tables import Pairs
from fastnn.inference.naming import among
from fastnn.inference.search import Ranked, keep_best, nearest, unit_rows
from fastnn.support import metrics
from fastnn.tasks.embedding import EmbeddingTask
from fastnn.text.batch import in_groups
from fastnn.text.fingerprints import number_texts, rows_by_number

_RANKS = 10
_LOWEST = float(np.finfo(np.float32).min)
_ROWS_AT_ONCE = 1024


def scores(model: EmbeddingTask, rows: Pairs) -> dict[str, float]:
    if rows.scores is None:
        return _search_scores(model, rows)
    blocks = model._blocks(chain.from_iterable(rows.texts), total=2 * len(rows))
    with among((np.arange(2 * len(rows), dtype=np.int32) // 2).data):
        parts = [_row_similarities(*pair, model.similarity_fn_name) for pair in _paired(blocks)]
    found = np.concatenate(parts)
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
    counts = np.array([len(texts) - 1 for texts in row_texts(rows)])
    positives, each = counts.cumsum() - counts, np.arange(len(rows))
    queries, asked = _distinct_vectors(model, "query", partial(side, rows, 0), each)
    documents, places = _distinct_vectors(model, "document", partial(_candidates, rows), each.repeat(counts))

    metric, wins, contests = model.similarity_fn_name, 0, 0
    for row in np.flatnonzero(counts > 1):
        candidates = documents[places[positives[row] :][: counts[row]]]
        found = _row_similarities(candidates, queries[[asked[row]]], metric)
        wins, contests = wins + int((found[0] > found[1:]).sum()), contests + len(found) - 1
    grades = (dict.fromkeys(places[positives[own]].tolist(), 1.0) for own in rows_by_number(asked))
    starts = range(0, len(queries), _ROWS_AT_ONCE)
    hits = (hit for at in starts for hit in nearest(queries[at:][:_ROWS_AT_ONCE], documents, _RANKS, metric))
    ranked = _ranking_scores(hits, grades)
    return ({"accuracy": wins / contests} if contests else {}) | ranked


def _distinct_vectors(
    model: EmbeddingTask, role: str, texts: Callable[[], Iterator[str]], owners: Array
) -> tuple[Array, Array]:
    """A vector for each different text, and which of them each text has. `owners` has each text's row."""
    numbers, is_new = number_texts(texts())
    blocks = model._blocks(compress(texts(), is_new), role=role, total=int(is_new.sum()))
    with among(owners[is_new].data):
        return np.concatenate(list(blocks)), numbers


def corpus_scores(model: EmbeddingTask, search: Search) -> dict[str, float]:
    """Memory holds the queries' vectors and their best hits, while the documents' vectors pass by."""
    queries = np.concatenate(list(model._blocks(search.queries, role="query")))
    places, best = np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
    done = 0
    for blocks in in_groups(model._blocks(search.documents, role="document"), len, 4 * _ROWS_AT_ONCE):
        documents = np.concatenate(blocks)
        hits = nearest(queries, documents, _RANKS, model.similarity_fn_name)
        indices, found = map(np.array, zip(*hits, strict=True))
        places, best = keep_best((places, best), (indices + done, found), _RANKS)
        done += len(documents)
    return _ranking_scores(zip(places, best, strict=True), search.grades)


def _ranking_scores(hits: Iterable[Ranked], grades: Iterable[Mapping[int, float]]) -> dict[str, float]:
    """From each query's nearest documents, and its grades by the number of the document."""
    recalls = array("d")

    def rankings() -> Iterator[tuple[list[float], list[float]]]:
        for (indices, found), graded in zip(hits, grades, strict=True):
            if right := {at: grade for at, grade in graded.items() if grade > 0}:
                missed = [right[at] for at in right.keys() - indices.tolist()]
                recalls.append(1 - len(missed) / len(right))
                yield [right.get(at, 0) for at in indices] + missed, [*found] + [_LOWEST] * len(missed)

    ranked = metrics.ranking_scores(rankings(), _RANKS)
    if not recalls:
        raise ValueError("no document is graded above 0, so there is nothing to find; check the judgements")
    return {"recall": sum(recalls) / len(recalls)} | ranked


def side(rows: Pairs, at: int) -> Iterator[str]:
    return (pair[at] for pair in rows.texts)


def row_texts(rows: Pairs) -> Iterator[tuple[str, ...]]:
    """Each row's pair, then its negatives."""
    negatives = rows.negatives or repeat((), len(rows))
    return (pair + wrong for pair, wrong in zip(rows.texts, negatives, strict=True))


def _candidates(rows: Pairs) -> Iterator[str]:
    """All texts but the queries."""
    return chain.from_iterable(texts[1:] for texts in row_texts(rows))
