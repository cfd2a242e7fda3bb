"""The activation functions, as layers."""

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.nn.initial import Seed
from fastnn.nn.layers import Linear, on_rows
from fastnn.nn.module import Module


class Activation(Module):
    """A function of each element that the kernels know by `name`."""

    name: str

    def __call__(self, x: TensorLike) -> Tensor:
        return on_rows(ops.activate, x, self.name)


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
        above = x.data > 0
        return x * Tensor(above + ~above * x.data.dtype.type(self.negative_slope))


class Maxout(Module):
    """The largest of `pieces` linear maps. `linear` holds them all, one after the other."""

    def __init__(self, inputs: int, outputs: int, pieces: int = 2, *, rng: Seed = None) -> None:
        if min(outputs, pieces) < 1:
            raise ValueError(f"outputs and pieces must be at least 1, not {outputs} and {pieces}")
        self.linear = Linear(inputs, pieces * outputs, rng=rng)
        self.pieces = pieces

    def __call__(self, x: TensorLike) -> Tensor:
        return on_rows(self._largest, x)

    def _largest(self, rows: Tensor) -> Tensor:
        maps = self.linear(rows).reshape(-1, len(self.linear.weight) // self.pieces)
        return ops.segment_max(maps, np.arange(len(maps), dtype=np.int32) // self.pieces, len(rows))
