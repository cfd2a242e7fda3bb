"""Optimisers. Each changes a module's parameters in one fused pass over their memory."""

import math
import mmap
from collections.abc import Mapping

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.nn.module import Module

_TABLE_ASPECT = 16  # rows for each column, from which a matrix is taken for a vocabulary's table


def _untouched_zeros(shape: tuple[int, ...]) -> Array:
    """Takes memory only where it is written, in small pages: most words of a vocabulary never occur."""
    memory = mmap.mmap(-1, 4 * math.prod(shape), flags=mmap.MAP_PRIVATE)
    return np.frombuffer(memory, np.float32).reshape(shape)


class Optimizer:
    """`state` holds the running averages by "parameter:slot"; `learning_rate` may change between steps."""

    def __init__(self, module: Module, learning_rate: float) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"an optimiser takes the nn.Module itself, not a {type(module).__name__}")
        if not 0 <= learning_rate < math.inf:
            raise ValueError(f"learning_rate must be a number of at least 0, not {learning_rate}")
        self.parameters = module.parameters()
        self.learning_rate = learning_rate
        self.state: dict[str, Array] = {}
        self.steps = 0

    def step(self, gradients: Mapping[str, Array], scale: float = 1.0) -> None:
        """Follows `scale * gradients`, keyed like `parameters()`. A parameter without one stays as it is."""
        for name, gradient in gradients.items():
            if name not in self.parameters:
                raise KeyError(f"the module has no parameter {name!r}; pass the gradients of the same module")
            if np.shape(gradient) != self.parameters[name].shape:
                raise ValueError(
                    f"{name} has shape {self.parameters[name].shape}, its gradient {np.shape(gradient)}"
                )
        self.steps += 1
        for name, gradient in gradients.items():
            with self.parameters[name].updating() as values:
                self._update(name, values, np.asarray(gradient, values.dtype), scale)

    def _update(self, name: str, values: Array, gradient: Array, scale: float) -> None:
        raise NotImplementedError

    def _slot(self, name: str, slot: str, start: float = 0.0) -> Array:
        key = f"{name}:{slot}"
        if key not in self.state:
            shape = self.parameters[name].shape
            is_table = not start and len(shape) == 2 and shape[0] > _TABLE_ASPECT * shape[1] > 0
            self.state[key] = _untouched_zeros(shape) if is_table else np.full(shape, start, np.float32)
        return self.state[key]


class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    def __init__(self, module: Module, learning_rate: float = 0.01, momentum: float = 0.0) -> None:
        super().__init__(module, learning_rate)
        self.momentum = momentum

    def _update(self, name: str, values: Array, gradient: Array, scale: float) -> None:
        velocity = self._slot(name, "velocity") if self.momentum else None
        current_backend().sgd(values, velocity, gradient, scale, self.learning_rate, self.momentum)


class AdamW(Optimizer):
    """Adam with bias correction and decoupled weight decay. Vectors (biases, gains) do not decay."""

    def __init__(
        self,
        module: Module,
        learning_rate: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(module, learning_rate)
        if not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"betas must be at least 0 and below 1, not {betas}")
        self.betas, self.epsilon, self.weight_decay = betas, epsilon, weight_decay

    def _update(self, name: str, values: Array, gradient: Array, scale: float) -> None:
        mean, square = self._slot(name, "mean"), self._slot(name, "square")
        decay = self.weight_decay if values.ndim > 1 else 0.0
        settings = (self.learning_rate, *self.betas, self.epsilon, decay, self.steps)
        current_backend().adamw(values, mean, square, gradient, scale, *settings)


class Adagrad(Optimizer):
    """Divides each step by the root of the sum of all squared gradients so far."""

    def __init__(
        self,
        module: Module,
        learning_rate: float = 0.01,
        initial_accumulator: float = 0.0,
        epsilon: float = 1e-10,
    ) -> None:
        super().__init__(module, learning_rate)
        self.initial_accumulator, self.epsilon = initial_accumulator, epsilon

    def _update(self, name: str, values: Array, gradient: Array, scale: float) -> None:
        square = self._slot(name, "square", self.initial_accumulator)
        current_backend().adagrad(values, square, gradient, scale, self.learning_rate, self.epsilon)


def gradient_norm(gradients: Mapping[str, Array]) -> float:
    """The length of all the gradients together."""
    dot = current_backend().dot
    return math.sqrt(sum(dot(gradient, gradient) for gradient in gradients.values()))
