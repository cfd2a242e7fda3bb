"""The kernels that treat a matrix one row at a time."""

from functools import reduce

import numpy as np

from fastnn.backend.kernels import Array, Indices

__all__ = [
    "gather_rows",
    "layer_norm",
    "layer_norm_backward",
    "scatter_rows",
    "segment_max",
    "segment_max_backward",
    "softmax",
    "squared_norms",
]


def layer_norm(x: Array, gain: Array, bias: Array, epsilon: float) -> tuple[Array, Array]:
    mean = x.mean(axis=1, keepdims=True)
    scale = 1 / np.sqrt(((x - mean) ** 2).mean(axis=1, keepdims=True) + epsilon)
    return (x - mean) * scale * gain + bias, np.hstack([mean, scale])


def layer_norm_backward(dy: Array, x: Array, gain: Array, statistics: Array) -> tuple[Array, Array, Array]:
    mean, scale = statistics[:, :1], statistics[:, 1:]
    unit, dunit = (x - mean) * scale, dy * gain
    dx = dunit - dunit.mean(axis=1, keepdims=True) - unit * (dunit * unit).mean(axis=1, keepdims=True)
    return dx * scale, (dy * unit).sum(axis=0), dy.sum(axis=0)


def gather_rows(table: Array, ids: Indices, base: Array | None = None) -> Array:
    rows = table[ids] if ids.ndim == 1 else reduce(np.add, table[ids.T])
    return rows if base is None else rows + base


def scatter_rows(rows: Array, ids: Indices, count: int) -> Array:
    table = np.zeros((count, rows.shape[1]), rows.dtype)
    np.add.at(table, ids, rows if ids.ndim == 1 else rows[:, None])
    return table


def segment_max(rows: Array, offsets: Indices) -> Array:
    maxima, filled = np.zeros((len(offsets) - 1, rows.shape[1]), rows.dtype), np.diff(offsets) > 0
    if filled.any():
        maxima[filled] = np.maximum.reduceat(rows, offsets[:-1][filled])
    return maxima


def segment_max_backward(dy: Array, rows: Array, offsets: Indices, maxima: Array) -> Array:
    segments = np.arange(len(maxima), dtype=np.int32).repeat(np.diff(offsets))
    winners = (rows == maxima[segments]).astype(dy.dtype)
    ties = np.maximum(scatter_rows(winners, segments, len(maxima)), 1)
    return np.asarray(winners * (dy / ties)[segments])


def squared_norms(rows: Array) -> Array:
    return np.asarray((rows * rows).sum(axis=1))


def softmax(x: Array) -> tuple[Array, Array]:
    peak = x.max(axis=-1, keepdims=True, initial=-np.inf)
    weights = np.exp(x - peak)
    total = weights.sum(axis=-1, keepdims=True)
    return weights / total, (peak + np.log(total))[..., 0]
