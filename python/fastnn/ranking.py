"""Similarities, and exact nearest neighbours in memory that does not grow with the number of vectors."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastnn.backend import choose_precision, current_backend
from fastnn.backend.kernels import METRICS, Array

Ranked = tuple[Array, Array]  # indices and their scores, the best first
Score = Callable[[Array, float], Array]
"""From (terms, rows) cosines to each row's score, were each cosine off in the row's favour by the slack."""

_FLOATS_IN_PLACE, _FLOATS_CONVERTED = 1 << 25, 1 << 22
_QUERIES_AT_ONCE = 256
_CACHED_FLOATS = 1 << 20
_FEWEST_LEVELS = 10_239  # that a row of length 1 is rounded to in int16
_GROUP = 64
_SORTED_WHOLE = 128  # so few scores are sorted faster than their best are picked


def best_first(scores: Array, count: int | None = None) -> Array:
    """The indices of the highest scores of a vector. Equal scores keep their order, and NaN comes last."""
    costs = -scores
    if count is None or len(costs) <= max(_checked(count), _SORTED_WHOLE):
        return costs.argsort(kind="stable")[:count]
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
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
    if vectors.ndim != 2 or vectors.shape[1] != queries.shape[1]:
        raise ValueError(
            f"the vectors have shape {vectors.shape}, but (any, {queries.shape[1]}) is needed; "
            "make them with the same model"
        )
    count = len(vectors) if count is None else _checked(count)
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
        places, found = np.hstack([indices, places + start]), np.hstack([scores, found])
        order = (-found).argsort(kind="stable")[:, :count]
        indices, scores = np.take_along_axis(places, order, 1), np.take_along_axis(found, order, 1)
    return indices, scores


class CosineIndex:
    """Exact cosine search in a float32 matrix that is searched again and again.

    One query is limited by reading the matrix. From the second on, a copy in int16, of half the size,
    rules out the rows that cannot be among the best, and only the others are scored exactly.
    """

    def __init__(self, matrix: Array) -> None:
        self._matrix, self._was_searched = matrix, False
        self._rounded: dict[int, Any] = {}  # by backend

    def nearest(self, queries: Array, count: int, rows: int) -> Sequence[Ranked]:
        """For each query, the best of the first `rows` and their cosines."""
        if len(queries) != 1:
            return nearest(queries, self._matrix[:rows], count, "cosine")
        kept = self._screened(queries, count, rows, lambda cosines, slack: cosines[0] + slack)
        matrix = self._matrix[:rows] if kept is None else self._matrix[kept]
        found, cosines = current_backend().nearest(queries, matrix, min(count, len(matrix)), "cosine")
        return [(found[0] if kept is None else kept[found[0]], cosines[0])]

    def best(self, terms: Array, count: int, rows: int, score: Score) -> Ranked:
        """The best of the first `rows`, by any score of their cosines with several terms."""
        kept = self._screened(terms, count, rows, score)
        matrix = self._matrix[:rows] if kept is None else self._matrix[kept]
        scores = score(current_backend().similarities(terms, matrix, "cosine"), 0)
        found = best_first(scores, count)
        return found if kept is None else kept[found], scores[found]

    def _screened(self, terms: Array, count: int, rows: int, score: Score) -> Array | None:
        """The rows that may be among the best, or None where ruling the others out would not pay."""
        rows, repeated, self._was_searched = min(rows, len(self._matrix)), self._was_searched, True
        if not (
            repeated
            and self._matrix.size > _CACHED_FLOATS
            and rows > max(count * _GROUP, len(self._matrix) // 2)
        ):
            return None
        kernels = current_backend()
        if id(kernels) not in self._rounded:
            self._rounded[id(kernels)] = kernels.pack(self._matrix, choose_precision("auto"))
        rough = (kernels.linear(unit_rows(terms), self._rounded[id(kernels)])[0] * self._shrink)[:, :rows]
        error = math.sqrt(terms.shape[1] + 3) / _FEWEST_LEVELS  # half a level in each value of both rows
        # `count` groups each hold a row that is at least as good as the bar.
        peaks = np.fmax.reduce(score(rough, -error)[: rows // _GROUP * _GROUP].reshape(_GROUP, -1))
        bar = -np.partition(-peaks, count - 1)[count - 1]
        return np.flatnonzero(~(score(rough, error) < bar))

    @cached_property
    def _shrink(self) -> Array:
        return _inverse_lengths(self._matrix)


def _inverse_lengths(rows: Array) -> Array:
    lengths = np.sqrt(current_backend().squared_norms(rows))
    return np.asarray(1 / np.where(lengths == 0, np.inf, lengths))


def unit_rows(rows: Array) -> Array:
    """The rows of a float32 matrix at length one. Zero rows stay zero."""
    return np.asarray(rows * _inverse_lengths(rows)[:, None])


def _checked(count: int) -> int:
    if operator.index(count) < 1:
        raise ValueError(f"top_k must be at least 1, not {count}")
    return operator.index(count)
