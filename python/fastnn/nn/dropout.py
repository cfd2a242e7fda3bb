"""Dropout as a layer."""

import math

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.backend import kernels
from fastnn.nn.dropout_keys import DropoutKeys, random_keys
from fastnn.nn.initial import Seed, generator
from fastnn.nn.layers import on_rows
from fastnn.nn.module import Module
from fastnn.support.errors import InputValueError


class Dropout(Module):
    """Zeroes a share of the elements and scales up the rest, but only in a call that passes `rng`."""

    def __init__(self, rate: float = 0.5) -> None:
        if not 0 <= rate < 1:
            raise InputValueError(f"a dropout rate must be at least 0 and below 1, not {rate}")
        self.rate = rate

    def __call__(self, x: TensorLike, *, rng: Seed = None) -> Tensor:
        x, stream = as_tensor(x), generator(rng)
        if stream is None or not self.rate:
            return x
        keys = random_keys(stream, math.prod(x.shape[:-1]))
        return on_rows(ops.activate, x, "identity", kernels.Dropout(self.rate, keys))


def noise_for(x: Tensor, rng: Seed) -> DropoutKeys | None:
    """A key for each vector along the last axis."""
    stream = generator(rng)
    return None if stream is None else DropoutKeys(random_keys(stream, math.prod(x.shape[:-1])))
