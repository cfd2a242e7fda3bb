"""Optimisers. Each changes a module's parameters in one kernel call."""

import math
import mmap
from collections.abc import Mapping

import numpy as np

from fastnn.autograd.tape import Gradient, SparseGradient
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.backend.optimiser_kernels import Update
from fastnn.nn.module import Module
from fastnn.parameter import updating
from fastnn.support.arguments import check_number


def _untouched_zeros(shape: tuple[int, ...]) -> Array:
    """Takes memory only where it is written, in small pages: most words of a vocabulary never occur."""
    memory = mmap.mmap(-1, max(4 * math.prod(shape), 1), flags=mmap.MAP_PRIVATE)
    return np.ndarray(shape, np.float32, memory)


def update_of(values: Array, state: list[Array], gradient: Gradient) -> Update:
    """The arguments of an optimiser's kernel for one array."""
    if isinstance(gradient, SparseGradient):
        return Update(values, state, gradient.values, gradient.rows)
    return Update(values, state, np.asarray(gradient, values.dtype))


class Optimizer:
    """`state` holds the running averages by "parameter:slot"; `learning_rate` may change between steps."""

    def __init__(self, module: Module, learning_rate: float) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"an optimiser takes the nn.Module itself, not a {type(module).__name__}")
        self.parameters = module.parameters()
        self.learning_rate = check_number("learning_rate", learning_rate)
        self.state: dict[str, Array] = {}
        self.steps = 0

    def step(self, gradients: Mapping[str, Gradient], scale: float = 1.0) -> None:
        """Follows `scale * gradients`, keyed like `parameters()`. A parameter without one stays as it is."""
        for name, gradient in gradients.items():
            if name not in self.parameters:
                raise KeyError(f"the module has no parameter {name!r}; pass the gradients of the same module")
            if np.shape(gradient) != self.parameters[name].shape:
                raise ValueError(
                    f"{name} has shape {self.parameters[name].shape}, its gradient {np.shape(gradient)}"
                )
        self.steps += 1
        slots, updates = self._slots(), []
        with updating([self.parameters[name] for name in gradients]) as arrays:
            for values, (name, gradient) in zip(arrays, gradients.items(), strict=True):
                state = [self._slot(f"{name}:{slot}", start, gradient) for slot, start in slots.items()]
                updates.append(update_of(values, state, gradient))
            self._apply(updates, scale)

    def _slots(self) -> dict[str, float]:
        """The arrays of state that each parameter has, with the values that they start from."""
        raise NotImplementedError

    def _apply(self, updates: list[Update], scale: float) -> None:
        raise NotImplementedError

    def _slot(self, key: str, start: float, gradient: Gradient) -> Array:
        if key not in self.state:
            shape, untouched = np.shape(gradient), isinstance(gradient, SparseGradient) and not start
            self.state[key] = _untouched_zeros(shape) if untouched else np.full(shape, start, np.float32)
        return self.state[key]


class SGD(Optimizer):
    """Gradient descent, with momentum if asked."""

    def __init__(self, module: Module, learning_rate: float = 0.01, momentum: float = 0.0) -> None:
        super().__init__(module, learning_rate)
        self.momentum = momentum

    def _slots(self) -> dict[str, float]:
        return {"velocity": 0} if self.momentum else {}

    def _apply(self, updates: list[Update], scale: float) -> None:
        current_backend().sgd(updates, scale, self.learning_rate, self.momentum)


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

    def _slots(self) -> dict[str, float]:
        return {"mean": 0, "square": 0}

    def _apply(self, updates: list[Update], scale: float) -> None:
        settings = (self.learning_rate, *self.betas, self.epsilon, self.weight_decay, self.steps)
        current_backend().adamw(updates, scale, *settings)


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

    def _slots(self) -> dict[str, float]:
        return {"square": self.initial_accumulator}

    def _apply(self, updates: list[Update], scale: float) -> None:
        current_backend().adagrad(updates, scale, self.learning_rate, self.epsilon)


def gradient_norm(gradients: Mapping[str, Gradient]) -> float:
    """The length of all the gradients together."""
    arrays = [part.values if isinstance(part, SparseGradient) else part for part in gradients.values()]
    return math.sqrt(current_backend().sum_of_squares(arrays))
