"""Similarities, and exact nearest neighbours in memory that does not grow with the number of vectors."""

import numpy as np
from numpy.typing import ArrayLike

from fastnn.backend import current_backend
from fastnn.backend.kernels import METRICS, Array
from fastnn.support.arguments import check_choice, check_count

Ranked = tuple[Array, Array]  # indices and their scores, the best first

_FLOATS_IN_PLACE, _FLOATS_CONVERTED = 1 << 25, 1 << 22
_QUERIES_AT_ONCE = 256


def best_first(scores: Array, count: int | None = None) -> Array:
    """The indices of the highest scores of a vector. Equal scores keep their order, and NaN comes last."""
    costs = -scores
    if count is None or len(costs) <= check_count("top_k", count):
        return costs.argsort(kind="stable")
    candidates: Array = (~(costs > np.partition(costs, count - 1)[count - 1])).nonzero()[0]
    return candidates[costs[candidates].argsort(kind="stable")[:count]]


def similarities(first: ArrayLike, second: ArrayLike, metric: str) -> Array:
    """Each vector of `first` against each of `second`. A distance is negated, so that higher is nearer."""
    rows, columns = np.atleast_2d(first, second)
    if rows.dtype.kind not in "fiu" or columns.dtype.kind not in "fiu":
        raise TypeError("similarity needs vectors, not texts; make them with encode")
    if rows.ndim != 2 or rows.shape[1:] != columns.shape[1:]:
        raise ValueError(
            f"similarity needs vectors of one width, not shapes {rows.shape} and {columns.shape}"
        )
    rows, columns = rows.astype(np.float32, copy=False), columns.astype(np.float32, copy=False)
    if len(rows) > len(columns):  # the kernel copies its queries, and its threads share out the vectors
        return np.ascontiguousarray(current_backend().similarities(columns, rows, metric).T)
    return current_backend().similarities(rows, columns, metric)


def nearest(queries: Array, vectors: Array, count: int | None, metric: str = "cosine") -> list[Ranked]:
    """For each query, the indices and scores of its best vectors. A distance scores minus itself."""
    check_choice("metric", metric, METRICS)
    if vectors.ndim != 2 or vectors.shape[1] != queries.shape[1]:
        raise ValueError(
            f"the vectors have shape {vectors.shape}, but (any, {queries.shape[1]}) is needed; "
            "make them with the same model"
        )
    count = len(vectors) if count is None else check_count("top_k", count)
    return [
        ranked
        for first in range(0, len(queries), _QUERIES_AT_ONCE)
        for ranked in zip(
            *_search(queries[first : first + _QUERIES_AT_ONCE], vectors, count, metric), strict=True
        )
    ]


def _search(queries: Array, vectors: Array, count: int, metric: str) -> Ranked:
    """(queries, count) of each. Ctrl-C is heard, and other number types are converted, a chunk at a time."""
    if not len(vectors):
        return np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
    in_place = vectors.dtype == np.float32 and vectors.flags.c_contiguous
    step = max(1, (_FLOATS_IN_PLACE if in_place else _FLOATS_CONVERTED) // max(vectors.shape[1], 1))

    def best_from(start: int) -> Ranked:
        chunk = np.asarray(vectors[start : start + step], np.float32)
        return current_backend().nearest(queries, chunk, min(count, len(chunk)), metric)

    indices, scores = best_from(0)
    for start in range(step, len(vectors), step):
        places, found = best_from(start)
        indices, scores = keep_best((indices, scores), (places + start, found), count)
    return indices, scores


def keep_best(first: Ranked, second: Ranked, count: int) -> Ranked:
    """The best of two sets of hits, each with a row for each query. Of equal scores, the first set's win."""
    indices, scores = np.hstack([first[0], second[0]]), np.hstack([first[1], second[1]])
    order = (-scores).argsort(kind="stable")[:, :count]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)


def unit_rows(rows: Array) -> Array:
    """The rows of a float32 matrix at length one. Zero rows stay zero."""
    lengths = np.sqrt(current_backend().squared_norms(rows))
    return np.asarray(rows / np.where(lengths == 0, 1, lengths)[:, None])
