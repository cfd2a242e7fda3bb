"""Why a network does not learn: vanishing gradients, dead units and saturated ones."""

import math
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from typing import Any, TypedDict

import numpy as np

from fastnn import optim
from fastnn.autograd import ops
from fastnn.autograd.gradients import Loss, checked_module, value_and_grad
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor, record
from fastnn.backend.kernels import Array, Dropout
from fastnn.nn.activations import Activation
from fastnn.nn.layers import Linear, on_rows
from fastnn.nn.module import Module

# Beyond these inputs, the output is within 1% of its range from a limit.
_SATURATES_AT = {"sigmoid": math.log(99), "tanh": math.log(99) / 2}


class LayerReport(TypedDict):
    """`dead` and `saturated` describe the activation that follows the layer, and are 0 without one."""

    layer: str  # its name, as in `parameters()`
    delta: float  # the root mean square of the gradient at its output; NaN if it was never called
    gradient_norm: float  # the length of its parameters' gradients
    dead: float  # the share of its units whose ReLU is off for every example
    saturated: float  # the share of its outputs that fall on the flat ends of sigmoid or tanh


def diagnose(loss: Loss, model: Module, /, *arguments: Any, **keywords: Any) -> list[LayerReport]:
    """Runs the loss forward and backward once, and reports on each layer that has parameters."""
    modules = {"": checked_module(model)}
    names: dict[str, list[str]] = {}
    for name, member in model.members():  # a module comes before what it holds
        if isinstance(member, Module):
            modules[name] = member
        else:
            names.setdefault(_owner(modules, name), []).append(name)
    probes = {layer: _Probe() for layer in names}
    watcher = _Watcher()
    with ExitStack() as hooks:
        for name, module in modules.items():
            if isinstance(module, Activation):
                hooks.enter_context(_intercepted(module, partial(watcher.activation, module.name)))
            elif name in probes and callable(module):
                hook = watcher.linear if type(module).__call__ is Linear.__call__ else watcher.layer
                hooks.enter_context(_intercepted(module, partial(hook, probes[name])))
        gradients = value_and_grad(loss)(model, *arguments, **keywords)[1]
    return [
        probe.report(layer or type(model).__name__, {name: gradients[name] for name in names[layer]})
        for layer, probe in probes.items()
    ]


def _owner(modules: Container[str], parameter: str) -> str:
    """The innermost module around a parameter, which may sit in a list or a dict."""
    while (parameter := parameter.rpartition(".")[0]) not in modules:
        pass
    return parameter


@contextmanager
def _intercepted(module: Module, hook: Callable[..., Any]) -> Iterator[None]:
    """Sends the module's calls to hook(call, ...). Python looks for `__call__` on the class alone."""
    kind: Any = type(module)

    @wraps(kind.__call__)  # Sequential reads the signature
    def call(self: Module, /, *arguments: Any, **keywords: Any) -> Any:
        plain = super(hooked, self).__call__
        if self is not module:  # a copy of it
            return plain(*arguments, **keywords)
        return hook(plain, *arguments, **keywords)

    hooked: Any = type(kind.__name__, (kind,), {"__call__": call})
    module.__class__ = hooked
    try:
        yield
    finally:
        module.__class__ = kind


class _Probe:
    """What one layer has seen, over all of its calls."""

    def __init__(self) -> None:
        self.outputs = self.saturated = 0
        self.squared_deltas = 0.0
        self.alive: dict[int, Array] = {}  # by width, as one layer may feed several activations

    def watch(self, y: Tensor) -> Tensor:
        def backward(dy: Array) -> tuple[Array]:
            # In float64, since a vanishing gradient's squares vanish sooner.
            self.squared_deltas += float(np.square(dy, dtype=np.float64).sum())
            return (dy,)

        self.outputs += y.data.size
        return record(y.data, (y,), backward)

    def activate(self, activation: str, x: Array) -> None:
        if activation in _SATURATES_AT:
            self.saturated += int(np.count_nonzero(np.abs(x) > _SATURATES_AT[activation]))
        elif activation == "relu":
            on = np.atleast_1d((x > 0).any(axis=tuple(range(x.ndim - 1))))
            self.alive[len(on)] = on | self.alive.get(len(on), False)

    def report(self, layer: str, gradients: dict[str, Array]) -> LayerReport:
        return {
            "layer": layer,
            "delta": math.sqrt(self.squared_deltas / self.outputs) if self.outputs else math.nan,
            "gradient_norm": optim.gradient_norm(gradients),
            "dead": sum(int((~on).sum()) for on in self.alive.values()) / max(sum(self.alive), 1),
            "saturated": min(self.saturated / max(self.outputs, 1), 1.0),
        }


class _Watcher:
    """The hooks. An activation counts for the layer that ran last."""

    def __init__(self) -> None:
        self.latest = _Probe()

    def layer(self, probe: _Probe, call: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
        y = call(*arguments, **keywords)
        self.latest = probe
        return probe.watch(y) if isinstance(y, Tensor) else y

    def activation(self, name: str, call: Callable[[TensorLike], Tensor], x: TensorLike) -> Tensor:
        self.latest.activate(name, as_tensor(x).data)
        return call(x)

    def linear(
        self,
        probe: _Probe,
        call: Callable[[TensorLike], Tensor],
        x: TensorLike,
        activation: str = "identity",
        dropout: Dropout | None = None,
        residual: Tensor | None = None,
    ) -> Tensor:
        """Takes a fused call apart, to see the output before its activation."""
        z = self.layer(probe, call, x)
        probe.activate(activation, z.data)
        y = on_rows(ops.activate, z, activation, dropout)
        return y if residual is None else y + residual.reshape(z.shape)
