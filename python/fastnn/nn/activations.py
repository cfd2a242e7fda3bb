"""The activation functions, as layers."""

import numpy as np

from fastnn import ops
from fastnn.backend.kernels import Array
from fastnn.nn.initial import Seed
from fastnn.nn.layers import Linear, on_rows
from fastnn.nn.module import Module
from fastnn.tensor import Tensor, TensorLike, as_tensor, record


class Activation(Module):
    """A function of each element that the kernels know by `name`."""

    name: str

    def __call__(self, x: TensorLike) -> Tensor:
        return on_rows(lambda rows: ops.activate(rows, self.name), x)


class Sigmoid(Activation):
    """1 / (1 + exp(-x))."""

    name = "sigmoid"


class Tanh(Activation):
    """The hyperbolic tangent."""

    name = "tanh"


class ReLU(Activation):
    """max(0, x)."""

    name = "relu"


class GELU(Activation):
    """x times the standard normal distribution function of x, in its exact form."""

    name = "gelu"


class LeakyReLU(Module):
    """x above zero, and `negative_slope * x` below."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = negative_slope

    def __call__(self, x: TensorLike) -> Tensor:
        x = as_tensor(x)
        slopes = np.where(x.data > 0, 1, x.data.dtype.type(self.negative_slope))
        return record(x.data * slopes, (x,), lambda dy: (dy * slopes,))


class Maxout(Module):
    """The largest of `pieces` linear maps. `linear` holds them all, one after the other."""

    def __init__(self, inputs: int, outputs: int, pieces: int = 2, *, rng: Seed = None) -> None:
        if min(outputs, pieces) < 1:
            raise ValueError(f"outputs and pieces must be at least 1, not {outputs} and {pieces}")
        self.linear = Linear(inputs, pieces * outputs, rng=rng)
        self.pieces = pieces

    def __call__(self, x: TensorLike) -> Tensor:
        z = self.linear(x)
        maps = z.data.reshape(*z.shape[:-1], self.pieces, z.shape[-1] // self.pieces)
        largest = maps.max(axis=-2)

        def backward(dy: Array) -> tuple[Array]:
            winners = maps == largest[..., None, :]
            share = dy / np.maximum(winners.sum(axis=-2, dtype=dy.dtype), 1)
            return ((winners * share[..., None, :]).reshape(z.shape),)

        return record(largest, (z,), backward)
