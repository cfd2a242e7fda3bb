"""The ways of comparing vectors that a sentence-transformers checkpoint may name."""

import numpy as np
from numpy.typing import ArrayLike

from fastnn import ops
from fastnn.backend.kernels import Array
from fastnn.tensor import Tensor

_NORMS = {"euclidean": 2, "manhattan": 1}
SIMILARITIES = ("cosine", "dot", *_NORMS)


def similarities(first: ArrayLike, second: ArrayLike, name: str) -> Array:
    """Each vector of `first` against each of `second`. A distance is negated, so that higher is nearer."""
    rows, columns = np.atleast_2d(first), np.atleast_2d(second)
    if {rows.dtype.kind, columns.dtype.kind} - set("fiu"):
        raise TypeError("similarity needs vectors, not texts; make them with encode")
    if rows.ndim != 2 or rows.shape[1:] != columns.shape[1:]:
        raise ValueError(
            f"similarity needs vectors of one width, not shapes {rows.shape} and {columns.shape}"
        )
    rows, columns = rows.astype(np.float32, copy=False), columns.astype(np.float32, copy=False)
    if name == "cosine":
        rows, columns = ops.normalize(Tensor(rows)).data, ops.normalize(Tensor(columns)).data
    scores = np.empty((len(rows), len(columns)), np.float32)
    if name in _NORMS:
        for at, row in enumerate(rows):
            scores[at] = -np.linalg.norm(columns - row, _NORMS[name], axis=1)
    else:
        np.matmul(rows, columns.T, out=scores)
    return scores
