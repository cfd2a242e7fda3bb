"""The basic layers."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.backend.kernels import Dropout, Indices
from fastnn.nn.initial import Seed, constant, normal
from fastnn.nn.module import Module, Multiplier
from fastnn.parameter import Parameter


def on_rows(function: Callable[..., Tensor], x: TensorLike, *arguments: object) -> Tensor:
    """Applies a function of matrices along the last axis of any tensor."""
    x = as_tensor(x)
    if len(x.shape) == 2:
        return function(x, *arguments)
    y = function(x.reshape(math.prod(x.shape[:-1]), x.shape[-1] if x.shape else 1), *arguments)
    return y.reshape(*x.shape[:-1], y.shape[1]) if x.shape else y.reshape(())


def checked_indices(values: ArrayLike, count: int, name: str) -> Indices:
    indices = np.asarray(values)
    if indices.size and indices.dtype.kind not in "iu":
        raise TypeError(f"{name} must be integers, not {indices.dtype}")
    if indices.size and not 0 <= indices.min() <= indices.max() < count:
        raise ValueError(f"{name} must be from 0 to {count - 1}, not {indices.min()} to {indices.max()}")
    return indices.astype(np.int32)


class Linear(Multiplier):
    """x weight^T + bias. The weight is (outputs, inputs), and starts at a deviation of 1 / sqrt(inputs)."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        bias: bool = True,
        *,
        rng: Seed = None,
        deviation: float | None = None,
    ) -> None:
        self.weight = normal(
            (outputs, inputs), max(inputs, 1) ** -0.5 if deviation is None else deviation, rng
        )
        self.bias = constant((outputs,), 0) if bias else None

    def matrices(self) -> list[Parameter]:
        return [self.weight]

    def __call__(
        self,
        x: TensorLike,
        *,
        activation: str = "identity",
        dropout: Dropout | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        """The keywords are fused into the product: dropout(activation(...)) + residual."""
        return on_rows(ops.linear, x, self.weight, self.bias, self.precision, activation, dropout, residual)


class Embedding(Module):
    """A learnt vector for each id."""

    def __init__(self, count: int, width: int, *, rng: Seed = None, deviation: float = 1.0) -> None:
        self.weight = normal((count, width), deviation, rng)

    def __call__(self, ids: ArrayLike) -> Tensor:
        indices = checked_indices(ids, len(self.weight), "ids")
        return ops.gather_rows(self.weight, indices.ravel()).reshape(*indices.shape, self.weight.shape[1])


class LayerNorm(Module):
    """Brings the last axis to mean 0 and variance 1, then scales and shifts it."""

    def __init__(self, width: int, epsilon: float = 1e-5) -> None:
        self.weight = constant((width,), 1)
        self.bias = constant((width,), 0)
        self.epsilon = epsilon

    def __call__(self, x: TensorLike) -> Tensor:
        return on_rows(ops.layer_norm, x, self.weight, self.bias, self.epsilon)
