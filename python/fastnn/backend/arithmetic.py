"""Arithmetic on arrays: by a kernel where threads and pooled memory pay, else by NumPy."""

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


def total(x: Array, weights: Array | None = None) -> Array:
    """The sum of all the elements, each times its weight."""
    if x.size >= _LARGE and _suit_the_kernel(
        x, factors := np.ones((), x.dtype) if weights is None else weights
    ):
        return np.asarray(current_backend().dot(x, factors), x.dtype)
    return np.add.reduce(x if weights is None else x * weights, None)  # type: ignore[no-any-return]


def totals_along(x: Array, axis: int | tuple[int, ...] | None) -> Array:
    """The sums over some axes, which stay with a length of 1."""
    if x.size >= _LARGE and x.ndim == 2 and axis in (0, (0,)) and x.shape[1] >= 16 and _suit_the_kernel(x, x):
        # A bias's gradient is the column sums.
        return current_backend().epilogue_backward(x, None, "identity", None)[1][None]
    return np.add.reduce(x, axis, keepdims=True)


def filled(shape: tuple[int, ...], values: Array) -> Array:
    """`values` broadcast to a shape, in memory of its own."""
    if len(shape) == 2 and shape[0] * shape[1] >= _LARGE and values.shape[:-1] in ((), (1,)):
        return current_backend().gather_rows(np.full((1, shape[1]), values), np.zeros(shape[0], np.int32))
    result = np.empty(shape, values.dtype)
    result[...] = values
    return result
