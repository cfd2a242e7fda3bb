"""The gradients of a loss, and their numerical check."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from fastnn.autograd.tape import Tape, owned
from fastnn.autograd.tensor import Tensor, in_float64
from fastnn.backend import choose_precision, use_backend
from fastnn.backend.kernels import Array
from fastnn.nn.module import Module
from fastnn.parameter import Parameter

Loss = Callable[..., Tensor]


def value_and_grad(loss: Loss, precision: str = "float32") -> Callable[..., tuple[float, dict[str, Array]]]:
    """Turns `loss(model, ...)` into a function that returns the loss and its gradients.

    They are keyed like `model.parameters()`; a parameter that had no effect gets zeros. `precision` is that
    of the layers' products: "float32", "int16", or "auto" for the faster of the two.
    """
    precision = choose_precision(precision, training=True)

    def run(model: Module, /, *arguments: Any, **keywords: Any) -> tuple[float, dict[str, Array]]:
        parameters = checked_module(model).parameters()
        with Tape(parameters.values(), precision) as tape:
            value = loss(model, *arguments, **keywords)
        _require_loss(value, tape)
        gradients: dict[str, Array] = {}
        owners: set[int] = set()
        for (name, parameter), part in zip(parameters.items(), tape.gradients(value), strict=True):
            gradients[name] = (
                np.zeros(parameter.shape, value.data.dtype) if part is None else owned(part, owners)
            )
        return value.data.item(), gradients

    return run


def checked_module(model: Module) -> Module:
    if not isinstance(model, Module):
        raise TypeError(f"the loss's first argument must be an nn.Module, not {type(model).__name__}")
    return model


def _require_loss(value: Tensor, tape: Tape) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(
            f"the loss must return a tensor made by fastnn's operations, not {type(value).__name__}"
        )
    if value.data.size != 1:
        raise ValueError(f"the loss must be one number, not of shape {value.shape}; take its mean() or sum()")
    if not tape.follows(value):
        raise ValueError("the loss depends on no parameter of its first argument, so it has no gradient")


def check_gradients(
    loss: Loss, model: Module, /, *arguments: Any, epsilon: float = 1e-6, **keywords: Any
) -> float:
    """max|a - n| / max(|a|, |n|) over all parameters, between backpropagation and central differences.

    Runs in float64 on the reference backend, with two calls of the loss for each value of each parameter.
    Correct gradients give less than 1e-6. The model, and any random generator passed, is left as it was.
    """
    if not epsilon > 0:
        raise ValueError(f"epsilon must be above 0, not {epsilon}")

    def replay(model: Module) -> Tensor:
        return loss(model, *map(_fresh, arguments), **{name: _fresh(v) for name, v in keywords.items()})

    def evaluate() -> float:
        with Tape(precision="float32"):  # no layer rounds to integers
            return float(replay(model))

    parameters = checked_module(model).parameters().values()
    with _widened(parameters):
        analytic = np.concatenate([part.ravel() for part in value_and_grad(replay)(model)[1].values()])
        numeric = np.array([slope for p in parameters for slope in _differences(evaluate, p, epsilon)])
    size = np.abs([analytic, numeric]).max()
    return float(np.abs(analytic - numeric).max() / size) if size else 0.0


def _fresh(argument: Any) -> Any:
    """Tensors in float64, and a generator that draws the same dropout at each call."""
    if isinstance(argument, np.random.Generator):
        return copy.deepcopy(argument)
    return Tensor(argument.data) if type(argument) is Tensor else argument


@contextmanager
def _widened(parameters: Iterable[Parameter]) -> Iterator[None]:
    # The model itself and not a copy, which the closures of a user's layer would not see.
    saved = [(parameter, copy.deepcopy(parameter)) for parameter in parameters]
    try:
        with use_backend("reference"), in_float64():
            for parameter, original in saved:
                parameter.assign(original.read())
            yield
    finally:
        for parameter, original in saved:
            parameter.adopt(original)


def _differences(evaluate: Callable[[], float], parameter: Parameter, epsilon: float) -> Iterator[float]:
    def put(index: tuple[int, ...], value: float) -> None:
        with parameter.updating() as values:
            values[index] = value

    for index, middle in np.ndenumerate(parameter.data.copy()):
        put(index, middle + epsilon)
        above = evaluate()
        put(index, middle - epsilon)
        yield (above - evaluate()) / (2 * epsilon)
        put(index, middle)
