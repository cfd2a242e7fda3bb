"""Starting values. They are drawn on first use, so a layer that is about to be loaded never pays."""

import operator
import os
from typing import Union

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.parameter import Parameter

Seed = Union["np.random.Generator", int, None]


def generator(rng: Seed) -> "np.random.Generator | None":
    """One stream for the parts of a layer to share. None stays None: numpy.random is slow to import."""
    return None if rng is None else np.random.default_rng(rng)


def _checked(shape: tuple[int, ...]) -> tuple[int, ...]:
    if any(operator.index(size) < 1 for size in shape):
        raise ValueError(f"the sizes of a layer must be at least 1, not {shape}")
    return tuple(map(int, shape))


def constant(shape: tuple[int, ...], value: float) -> Parameter:
    return Parameter.deferred(_checked(shape), lambda: np.full(shape, value, np.float32))


def normal(shape: tuple[int, ...], deviation: float, rng: Seed) -> Parameter:
    stream = generator(rng)
    seed = int.from_bytes(os.urandom(8) if stream is None else stream.bytes(8), "little")

    def draw() -> Array:
        return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(deviation)

    return Parameter.deferred(_checked(shape), draw)
