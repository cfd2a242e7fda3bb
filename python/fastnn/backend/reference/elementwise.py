"""Activations and dropout."""

import math
from collections.abc import Callable

import numpy as np

from fastnn.backend.hashing import GOLDEN, mix32
from fastnn.backend.kernels import Array, Dropout

__all__ = ["buffer", "epilogue", "epilogue_backward"]

_erf = np.vectorize(math.erf, otypes=[np.float64])
_ROOT = math.sqrt(2 / math.pi)


def buffer(shape: tuple[int, ...]) -> Array:
    return np.empty(shape, np.float32)


def sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def _normal_cdf(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * _erf(x / math.sqrt(2)), x.dtype)


def _tanh_gate(x: Array) -> Array:
    return sigmoid(2 * _ROOT * (x + 0.044715 * x**3))


def _gated_slope(x: Array, gate: Array, steepness: Array | float) -> Array:
    return np.asarray(gate + x * gate * (1 - gate) * steepness)


# name: (function, derivative)
_ACTIVATIONS: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "identity": (lambda x: x, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x > 0),
    "gelu": (lambda x: x * _normal_cdf(x), lambda x: _normal_cdf(x) + x * np.exp(-x * x / 2) * _ROOT / 2),
    "gelu_tanh": (
        lambda x: x * _tanh_gate(x),
        lambda x: _gated_slope(x, _tanh_gate(x), 2 * _ROOT * (1 + 3 * 0.044715 * x**2)),
    ),
    "quick_gelu": (lambda x: x * sigmoid(1.702 * x), lambda x: _gated_slope(x, sigmoid(1.702 * x), 1.702)),
    "silu": (lambda x: x * sigmoid(x), lambda x: _gated_slope(x, sigmoid(x), 1.0)),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "sigmoid": (sigmoid, lambda x: sigmoid(x) * (1 - sigmoid(x))),
}


def drop(x: Array, dropout: Dropout | None) -> Array:
    if dropout is None:
        return x
    rate, keys = dropout
    draws = mix32(keys[:, None] + np.arange(x.shape[1], dtype=np.uint32) * GOLDEN) >> 8
    return np.asarray(x * (draws >= int(np.float32(rate) * 2**24)) / (1 - rate))


def epilogue(
    x: Array, activation: str = "identity", dropout: Dropout | None = None, residual: Array | None = None
) -> Array:
    y = drop(_ACTIVATIONS[activation][0](x), dropout)
    return y if residual is None else y + residual


def epilogue_backward(
    dy: Array, pre_activation: Array | None, activation: str, dropout: Dropout | None
) -> tuple[Array, Array]:
    dz = drop(dy, dropout)
    if pre_activation is not None:
        dz = dz * _ACTIVATIONS[activation][1](pre_activation)
    return dz, dz.sum(axis=0)
