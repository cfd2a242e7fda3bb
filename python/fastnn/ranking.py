"""Exact nearest neighbours, in memory that does not grow with the number of vectors."""

import operator

import numpy as np

from fastnn import ops
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.tensor import Tensor

Ranked = tuple[Array, Array]  # indices and their scores, the best first

METRICS = ("cosine", "dot", "euclidean")
_CHUNK_FLOATS = 1 << 22
_QUERIES_AT_ONCE = 96
_SORTED_WHOLE = 128  # so few scores are sorted faster than their best are picked


def best_first(scores: Array, count: int | None = None) -> Array:
    """The indices of the highest scores of a vector. Equal scores keep their order, and NaN comes last."""
    if count is not None and operator.index(count) < 1:
        raise ValueError(f"top_k must be at least 1, not {count}")
    costs = -scores
    if count is None or len(costs) <= max(count, _SORTED_WHOLE):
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
    best: list[Ranked] = [(np.empty(0, np.int64), np.empty(0, np.float32))] * len(queries)
    step = max(1, _CHUNK_FLOATS // max(queries.shape[1], _QUERIES_AT_ONCE))
    for start in range(0, len(vectors) if best else 0, step):
        chunk = np.asarray(vectors[start : start + step], np.float32)
        groups = (queries[at : at + _QUERIES_AT_ONCE] for at in range(0, len(queries), _QUERIES_AT_ONCE))
        for query, scores in enumerate(row for group in groups for row in _scores(group, chunk, metric).T):
            order = best_first(scores, count)
            found = order + start, scores[order]
            best[query] = _merged(best[query], found, count) if start else found
    return best


def _merged(first: Ranked, second: Ranked, count: int | None) -> Ranked:
    indices, scores = map(np.concatenate, zip(first, second, strict=True))
    order = best_first(scores, count)
    return indices[order], scores[order]


def _scores(queries: Array, vectors: Array, metric: str) -> Array:
    """(vectors, queries)."""
    if metric == "dot":
        return ops.product(vectors, queries, "float32")
    kernels = current_backend()
    if metric == "euclidean":  # from the differences, since expanding the square cancels near zero
        return np.stack([-np.sqrt(kernels.squared_norms(vectors - query)) for query in queries], axis=1)
    lengths = np.maximum(np.sqrt(kernels.squared_norms(vectors)), 1e-12)[:, None]
    return np.asarray(ops.product(vectors, ops.normalize(Tensor(queries)).data, "float32") / lengths)
