"""The losses. Each is a mean over the examples."""

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.nn.activations import ReLU
from fastnn.nn.layers import checked_indices


def cross_entropy(logits: TensorLike, labels: ArrayLike) -> Tensor:
    """The mean of -log softmax(logits)[label]. logits: (..., classes); labels: (...), counted from 0."""
    logits = as_tensor(logits)
    shape, labels = logits.shape, np.asarray(labels)
    if not shape or labels.shape != shape[:-1]:
        raise ValueError(f"logits of shape {shape} need one label a row, not shape {labels.shape}")
    indices = checked_indices(labels, shape[-1], "labels")
    return _mean(ops.cross_entropy(logits.reshape(indices.size, shape[-1]), indices.ravel()))


def max_margin(true: TensorLike, corrupt: TensorLike, margin: float = 1.0) -> Tensor:
    """The mean of max(0, margin + corrupt - true). Scores of (n, 1) may face k rivals each, in (n, k)."""
    true, corrupt = as_tensor(true), as_tensor(corrupt)
    if true.shape != (*corrupt.shape[:-1], 1):
        true = _shaped_like(corrupt, true)
    return _mean(ReLU()(margin + corrupt - true))


def mean_squared_error(prediction: TensorLike, target: TensorLike) -> Tensor:
    """The mean of (prediction - target)^2 over all elements."""
    prediction = as_tensor(prediction)
    errors = prediction - _shaped_like(prediction, as_tensor(target))
    return _mean(errors * errors)


def _shaped_like(model: Tensor, x: Tensor) -> Tensor:
    """Pairs elements one to one, where broadcasting (n, 1) with (n,) would pair each with all."""
    if x.shape in ((), model.shape):
        return x
    if x.data.squeeze().shape != model.data.squeeze().shape:
        raise ValueError(f"a loss cannot pair the elements of shapes {model.shape} and {x.shape}")
    return x.reshape(model.shape)


def _mean(losses: Tensor) -> Tensor:
    if losses.data.size == 0:
        raise ValueError("a loss needs at least one example")
    return losses.mean()
