"""The optimisers' updates, in place."""

import numpy as np

from fastnn.backend.kernels import Array

__all__ = ["adagrad", "adamw", "sgd"]


def adamw(
    values: Array,
    mean: Array,
    square: Array,
    gradient: Array,
    scale: float,
    rate: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    decay: float,
    step: int,
) -> None:
    gradient = scale * gradient
    mean[...] = beta1 * mean + (1 - beta1) * gradient
    square[...] = beta2 * square + (1 - beta2) * gradient**2
    values *= 1 - rate * decay
    values -= rate * mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + epsilon)


def sgd(
    values: Array, velocity: Array | None, gradient: Array, scale: float, rate: float, momentum: float
) -> None:
    gradient = scale * gradient
    if velocity is not None:
        velocity[...] = gradient = momentum * velocity + gradient
    values -= rate * gradient


def adagrad(values: Array, square: Array, gradient: Array, scale: float, rate: float, epsilon: float) -> None:
    gradient = scale * gradient
    square += gradient**2
    values -= rate * gradient / (np.sqrt(square) + epsilon)
