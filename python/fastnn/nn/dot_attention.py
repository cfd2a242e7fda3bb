"""Scaled dot-product attention in its general form: any queries, any keys and any mask."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array


def attention(
    q: TensorLike, k: TensorLike, v: TensorLike, mask: ArrayLike | None = None
) -> tuple[Tensor, Tensor]:
    """softmax(q k^T / sqrt(size)) v, and the weights: (..., queries, keys).

    q: (..., queries, size); k: (..., keys, size); v: (..., keys, any). `mask` broadcasts to the weights, and
    True keeps a key. The others weigh exactly zero, so a query with no key left gives zeros.
    """
    weights = attention_weights(as_tensor(q), as_tensor(k), mask)
    return weights @ v, weights


def attention_weights(q: Tensor, k: Tensor, mask: ArrayLike | None) -> Tensor:
    asked, keys = q.shape, k.shape
    if len(asked) < 2 or len(keys) < 2 or asked[-1] != keys[-1] or 0 in keys[-2:]:
        raise ValueError(f"q must be (..., queries, size) and k (..., keys, size), not {asked} and {keys}")
    scores = (q * (1 / math.sqrt(keys[-1]))) @ k.swapaxes(-1, -2)
    rows = scores.data
    if mask is not None:
        kept = _checked_mask(mask, scores.shape)
        rows = np.where(kept, rows, -np.inf)
        rows[unanswered := ~kept.any(axis=-1)] = 0
    weights = current_backend().softmax(rows.reshape(-1, rows.shape[-1]))[0].reshape(rows.shape)
    if mask is not None:
        weights[unanswered] = 0
    return record(
        weights, (scores,), lambda dy: (weights * (dy - (dy * weights).sum(axis=-1, keepdims=True)),)
    )


def _checked_mask(mask: ArrayLike, shape: tuple[int, ...]) -> Array:
    values = np.asarray(mask)
    if values.dtype != bool and not np.isin(values, (0, 1)).all():
        raise ValueError("a mask holds True or 1 for each key to keep, and False or 0 for the others")
    try:
        return np.broadcast_to(values.astype(bool), shape)
    except ValueError:
        raise ValueError(
            f"a mask of shape {values.shape} does not broadcast to (..., queries, keys), which is {shape}"
        ) from None
