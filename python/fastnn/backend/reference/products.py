"""The matrix products, with the rounding of each precision."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from fastnn.backend.hashing import mix32
from fastnn.backend.kernels import Array, Dropout
from fastnn.backend.reference.elementwise import epilogue

__all__ = ["linear", "nearest", "pack", "similarities", "stacked_products"]

MAX_INTEGER_DEPTH = 65536
_LARGEST_LEFT, _LARGEST_RIGHT = 22527, 10239  # the native kernel adds one to the other
_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
_SPREAD = np.kron(_HADAMARD, _HADAMARD)
_SIGNS = 1 - 2.0 * (mix32(np.arange(128, dtype=np.uint32)) & 1)
_ROTATION = _SIGNS[:, None] * reduce(np.kron, [_HADAMARD] * 7)


class Packed(NamedTuple):
    """Each row is `values * scales`. Integers are held in float64, where their sums are exact."""

    values: Array
    scales: Array
    precision: str
    depth: int  # before padding


def pack(matrix: Array, precision: str) -> Packed:
    return _quantise(matrix, precision, _LARGEST_RIGHT)


def _quantise(matrix: Array, precision: str, largest_int16: int) -> Packed:
    rows, depth = matrix.shape
    if precision == "float32" or depth > MAX_INTEGER_DEPTH:
        return Packed(matrix.astype(np.float64), np.ones((rows, 1)), "float32", depth)
    size = np.abs(matrix).max(axis=1, keepdims=True, initial=0).astype(np.float64)
    size[~np.isfinite(size)] = np.nan
    unit = np.divide(matrix, size, out=np.zeros(matrix.shape), where=size >= 1e-30)
    rotation = _SPREAD if precision == "int16" else _ROTATION
    unit = np.pad(unit, ((0, 0), (0, -depth % len(rotation))))
    unit = (unit.reshape(-1, len(rotation)) @ rotation).reshape(unit.shape)
    peaks = np.abs(unit).max(axis=1, keepdims=True, initial=1e-30)
    if precision == "int16":
        levels = 46000 / np.maximum(
            np.linalg.norm(unit, axis=1, keepdims=True), peaks * 46000 / largest_int16
        )
    else:
        levels = 127 / peaks
    return Packed(np.rint(unit * levels), size / levels, precision, depth)


def linear(
    x: Array,
    weights: Packed,
    bias: Array | None = None,
    activation: str = "identity",
    dropout: Dropout | None = None,
    residual: Array | None = None,
    keep: bool = False,
) -> tuple[Array, Array | None]:
    left = _quantise(x, weights.precision, _LARGEST_LEFT)
    z = (left.values @ weights.values.T * weights.scales.T * left.scales).astype(x.dtype)
    if bias is not None:
        z = z + bias
    return epilogue(z, activation, dropout, residual), z if keep else None


def stacked_products(left: Array, right: Array) -> Array:
    return np.asarray(left @ right.mT)


def similarities(queries: Array, vectors: Array, metric: str) -> Array:
    if metric in ("euclidean", "manhattan"):
        return np.asarray(
            -np.linalg.norm(queries[:, None] - vectors, 2 if metric == "euclidean" else 1, axis=2)
        )
    scores = linear(queries, pack(vectors, "float32"))[0]
    if metric == "cosine":
        lengths = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(vectors, axis=1))
        scores /= np.where(lengths == 0, 1, lengths)
    return scores


def nearest(queries: Array, vectors: Array, count: int, metric: str) -> tuple[Array, Array]:
    scores = similarities(queries, vectors, metric)
    indices = np.argsort(-scores, kind="stable")[:, :count]
    return indices, np.take_along_axis(scores, indices, axis=1)
