"""Exact nearest neighbours, in memory that does not grow with the number of vectors."""

import operator

import numpy as np

from fastnn import ops
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.tensor import Tensor

Ranked = tuple[Array, Array]  # indices and their scores, the best first

METRICS = ("cosine", "dot", "euclidean")
_FLOATS_IN_PLACE, _FLOATS_CONVERTED = 1 << 25, 1 << 22
_QUERIES_AT_ONCE = 256
_SORTED_WHOLE = 128  # so few scores are sorted faster than their best are picked


def best_first(scores: Array, count: int | None = None) -> Array:
    """The indices of the highest scores of a vector. Equal scores keep their order, and NaN comes last."""
    costs = -scores
    if count is None or len(costs) <= max(_checked(count), _SORTED_WHOLE):
        return costs.argsort(kind="stable")[:count]
    candidates: Array = (~(costs > np.partition(costs, count - 1)[count - 1])).nonzero()[0]
    return candidates[costs[candidates].argsort(kind="stable")[:count]]


def nearest(queries: Array, vectors: Array, count: int | None, metric: str = "cosine") -> list[Ranked]:
    """For each query, the indices and scores of its best vectors. "euclidean" scores minus the distance."""
    if metric not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
    if vectors.ndim != 2 or vectors.shape[1] != queries.shape[1]:
        raise ValueError(
            f"the vectors have shape {vectors.shape}, but (any, {queries.shape[1]}) is needed; "
            "make them with the same model"
        )
    count = len(vectors) if count is None else _checked(count)
    if metric == "cosine":
        queries = ops.normalize(Tensor(queries)).data
    return [
        ranked
        for first in range(0, len(queries), _QUERIES_AT_ONCE)
        for ranked in zip(
            *_search(queries[first : first + _QUERIES_AT_ONCE], vectors, count, metric), strict=True
        )
    ]


def _search(queries: Array, vectors: Array, count: int, metric: str) -> Ranked:
    """(queries, count) of each. Ctrl-C is heard, and other number types are converted, a chunk at a time."""
    indices, scores = np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0), np.float32)
    in_place = vectors.dtype == np.float32 and vectors.flags.c_contiguous
    step = max(1, (_FLOATS_IN_PLACE if in_place else _FLOATS_CONVERTED) // max(vectors.shape[1], 1))
    for start in range(0, len(vectors), step):
        chunk = np.asarray(vectors[start : start + step], np.float32)
        places, found = current_backend().nearest(queries, chunk, min(count, len(chunk)), metric)
        if start:
            places, found = np.hstack([indices, places + start]), np.hstack([scores, found])
            order = (-found).argsort(kind="stable")[:, :count]
            places, found = np.take_along_axis(places, order, 1), np.take_along_axis(found, order, 1)
        indices, scores = places, found
    return indices, scores


def _checked(count: int) -> int:
    if operator.index(count) < 1:
        raise ValueError(f"top_k must be at least 1, not {count}")
    return operator.index(count)
