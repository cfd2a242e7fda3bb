"""The optimisers' updates, in place."""

from collections.abc import Iterator, Sequence

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.backend.optimiser_kernels import Update

__all__ = ["adagrad", "adamw", "sgd", "sum_of_squares"]


def _dense(updates: Sequence[Update], scale: float) -> Iterator[tuple[Array, Sequence[Array], Array]]:
    for values, state, gradient, rows in updates:
        whole = np.zeros_like(values)
        whole[... if rows is None else rows] = scale * gradient
        yield values, state, whole


def adamw(
    updates: Sequence[Update],
    scale: float,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    step: int,
) -> None:
    for values, (mean, square), gradient in _dense(updates, scale):
        mean[...] = beta1 * mean + (1 - beta1) * gradient
        square[...] = beta2 * square + (1 - beta2) * gradient**2
        values *= 1 - rate * decay * (values.ndim > 1)
        values -= rate * mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + epsilon)


def sgd(updates: Sequence[Update], scale: float, rate: float, momentum: float) -> None:
    for values, state, gradient in _dense(updates, scale):
        for velocity in state:
            velocity[...] = gradient = momentum * velocity + gradient
        values -= rate * gradient


def adagrad(updates: Sequence[Update], scale: float, rate: float, epsilon: float) -> None:
    for values, (square,), gradient in _dense(updates, scale):
        square += gradient**2
        values -= rate * gradient / (np.sqrt(square) + epsilon)


def sum_of_squares(arrays: Sequence[Array]) -> float:
    return float(sum(np.square(array, dtype=np.float64).sum() for array in arrays))
