"""Multi-head attention, one sequence at a time."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from fastnn.backend.kernels import Array, Dropout, Indices
from fastnn.backend.reference.elementwise import drop
from fastnn.backend.reference.products import linear, pack
from fastnn.backend.reference.rows import softmax

__all__ = ["attention", "attention_backward"]


FEWEST_INTEGER_KEYS = 64


def _by_head(left: Array, right: Array, integers: bool) -> Array:
    """left[h] right[h]^T for each head."""
    precision = "int16" if integers else "float32"
    return np.stack([linear(a, pack(b, precision))[0] for a, b in zip(left, right, strict=True)])


class _Sequence:
    """q: (queries, heads, size); k, v: (keys, heads, size); weights, kept: (heads, queries, keys)."""

    def __init__(
        self,
        parts: Array,
        keys: Array,
        rows: Array,
        bias: Array | None,
        dropout: Dropout | None,
        integers: bool,
    ) -> None:
        self.integers = integers and len(keys) >= FEWEST_INTEGER_KEYS
        self.keys, self.outputs = keys, np.isin(rows, keys)
        self.queries = rows[self.outputs]
        self.q, self.k, self.v = parts[self.queries, 0], parts[keys, 1], parts[keys, 2]
        heads, self.scale = parts.shape[2], 1 / math.sqrt(parts.shape[3])
        scores = _by_head(self.k.swapaxes(0, 1), self.q.swapaxes(0, 1) * self.scale, self.integers).mT
        if bias is not None:
            self.distances = self.queries[:, None] - keys + bias.shape[1] // 2
            scores += bias[:, self.distances]
        self.weights = softmax(scores)[0]
        ones = np.ones((len(self.queries), len(keys) * heads), parts.dtype)
        factors = drop(ones, Dropout(dropout.rate, dropout.keys[self.outputs]) if dropout else None)
        self.kept = factors.reshape(len(ones), len(keys), heads).transpose(2, 0, 1)


def _sequences(
    qkv: Array,
    offsets: Indices,
    heads: int,
    rows: Indices | None,
    bias: Array | None,
    dropout: Dropout | None,
    integers: bool = False,
) -> Iterator[_Sequence]:
    parts = qkv.reshape(len(qkv), 3, heads, qkv.shape[1] // 3 // heads)
    queries = np.arange(len(qkv)) if rows is None else rows
    for start, stop in pairwise(offsets):
        if stop > start:
            yield _Sequence(parts, np.arange(start, stop), queries, bias, dropout, integers)


def attention(
    qkv: Array,
    offsets: Indices,
    heads: int,
    rows: Indices | None = None,
    bias: Array | None = None,
    dropout: Dropout | None = None,
    keep: bool = False,
    integers: bool = False,
) -> tuple[Array, Array | None]:
    width = qkv.shape[1] // 3
    out = np.zeros((len(qkv if rows is None else rows), width), qkv.dtype)
    weights = np.zeros((heads, 0, 0), qkv.dtype)
    for s in _sequences(qkv, offsets, heads, rows, bias, dropout, integers):
        weights = s.weights * s.kept
        mixed = _by_head(weights, s.v.transpose(1, 2, 0), s.integers)
        out[s.outputs] = mixed.swapaxes(0, 1).reshape(-1, width)
    return out, weights if keep else None


def attention_backward(
    dout: Array,
    qkv: Array,
    offsets: Indices,
    heads: int,
    rows: Indices | None,
    bias: Array | None,
    dropout: Dropout | None,
) -> tuple[Array, Array | None]:
    dparts = np.zeros((len(qkv), 3, heads, dout.shape[1] // heads), qkv.dtype)
    dbias = None if bias is None else np.zeros_like(bias)
    for s in _sequences(qkv, offsets, heads, rows, bias, dropout):
        upstream = dout[s.outputs].reshape(s.q.shape)
        dweights = np.einsum("qhd,khd->hqk", upstream, s.v) * s.kept
        dscores = s.weights * (dweights - (dweights * s.weights).sum(axis=2, keepdims=True))
        dparts[s.queries, 0] = np.einsum("hqk,khd->qhd", dscores, s.k) * s.scale
        dparts[s.keys, 1] = np.einsum("hqk,qhd->khd", dscores, s.q) * s.scale
        dparts[s.keys, 2] = np.einsum("hqk,qhd->khd", s.weights * s.kept, upstream)
        if dbias is not None:
            np.add.at(dbias.T, s.distances, dscores.transpose(1, 2, 0))
    return dparts.reshape(qkv.shape), dbias
