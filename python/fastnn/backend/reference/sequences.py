"""The LSTM and the convolution over characters."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fastnn.backend.kernels import Array, Indices
from fastnn.backend.reference.elementwise import sigmoid
from fastnn.backend.reference.products import Packed, linear

__all__ = ["convolve", "convolve_backward", "lstm", "lstm_backward"]


def _steps(sizes: Indices) -> list[tuple[slice, slice | None]]:
    """The rows of each step, and those of the same sequences a step earlier."""
    starts = np.cumsum(sizes) - sizes
    return [
        (slice(starts[t], starts[t] + size), slice(starts[t - 1], starts[t - 1] + size) if t else None)
        for t, size in enumerate(sizes)
    ]


def lstm(
    gates: Array,
    sizes: Indices,
    recurrent: Packed,
    projection: Packed | None,
    cell_clip: float,
    projection_clip: float,
    keep: bool,
) -> tuple[Array, Array | None, Array | None]:
    cells, gated = np.zeros((2, len(gates), gates.shape[1] // 4), gates.dtype)
    out = gated if projection is None else np.zeros((len(gates), len(projection.values)), gates.dtype)
    for now, before in _steps(sizes):
        i, f, g, o = np.hsplit(gates[now] + (linear(out[before], recurrent)[0] if before else 0), 4)
        i, f, g, o = sigmoid(i), sigmoid(f), np.tanh(g), sigmoid(o)
        cells[now] = np.clip(f * (cells[before] if before else 0) + i * g, -cell_clip, cell_clip)
        gated[now] = o * np.tanh(cells[now])
        if projection is not None:
            out[now] = np.clip(linear(gated[now], projection)[0], -projection_clip, projection_clip)
        if keep:
            gates[now] = np.hstack([i, f, g, o])
    return (out, cells, gated) if keep else (out, None, None)


def lstm_backward(
    dy: Array,
    gates: Array,
    cells: Array,
    out: Array,
    sizes: Indices,
    recurrent: Packed,
    projection: Packed | None,
    cell_clip: float,
    projection_clip: float,
) -> Array:
    dout, dcells = dy.copy(), np.zeros_like(cells)
    for now, before in reversed(_steps(sizes)):
        dgated = dout[now]
        if projection is not None:
            dout[now] *= np.abs(out[now]) < projection_clip
            dgated = linear(dout[now], projection)[0]
        i, f, g, o = np.hsplit(gates[now].copy(), 4)
        squashed = np.tanh(cells[now])
        dcell = (dcells[now] + dgated * o * (1 - squashed**2)) * (np.abs(cells[now]) < cell_clip)
        di, df = dcell * g * i * (1 - i), dcell * (cells[before] if before else 0) * f * (1 - f)
        gates[now] = np.hstack([di, df, dcell * i * (1 - g**2), dgated * squashed * o * (1 - o)])
        if before:
            dcells[before] = dcell * f
            dout[before] += linear(gates[now], recurrent)[0]
    return dout


def convolve(characters: Indices, table: Array, weights: Packed, bias: Array) -> tuple[Array, Indices]:
    size = weights.depth
    windows = sliding_window_view(characters, size // table.shape[1], axis=1)
    responses = linear(table[windows].reshape(-1, size), weights, bias)[0]
    responses = responses.reshape(*windows.shape[:2], len(bias))
    return responses.max(axis=1), responses.argmax(axis=1).astype(np.int32)


def convolve_backward(
    dy: Array, characters: Indices, table: Array, weights: Array, winners: Indices
) -> tuple[Array, Array]:
    filters = weights.reshape(len(weights), -1, table.shape[1])
    windows = sliding_window_view(characters, filters.shape[1], axis=1)
    read = windows[np.arange(len(windows))[:, None], winners]  # (words, filters, characters in a window)
    shares, dtable = dy[:, :, None, None], np.zeros_like(table)
    np.add.at(dtable, read, shares * filters)
    return dtable, (shares * table[read]).sum(axis=0).reshape(weights.shape)
