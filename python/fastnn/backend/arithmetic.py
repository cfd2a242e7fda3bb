"""Arithmetic on arrays: by a kernel where threads and pooled memory pay, else by NumPy. Both round alike."""

from collections.abc import Callable

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array

_LARGE = 1 << 16  # elements


def _fastest(function: np.ufunc) -> Callable[[Array, Array], Array]:
    def compute(a: Array, b: Array) -> Array:
        if (a.size >= _LARGE or b.size >= _LARGE) and _suit_the_kernel(a, b):
            return current_backend().arithmetic(function.__name__, np.asarray(a), np.asarray(b))
        return function(a, b)  # type: ignore[no-any-return]

    return compute


def _suit_the_kernel(a: Array, b: Array) -> bool:
    paired = a.shape == b.shape or not a.shape or not b.shape
    return paired and all(x.dtype == np.float32 and x.flags.c_contiguous for x in (a, b))


plus, minus, times, over = map(_fastest, (np.add, np.subtract, np.multiply, np.divide))


def filled(shape: tuple[int, ...], values: Array) -> Array:
    """`values` broadcast to a shape, in memory of its own."""
    result = np.empty(shape, values.dtype)
    result[...] = values
    return result
