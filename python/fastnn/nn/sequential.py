"""Layers in a row."""

import inspect
from collections.abc import Callable, Iterator

from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.nn.initial import Seed, generator
from fastnn.nn.module import Module

Layer = Callable[..., Tensor]


class Sequential(Module):
    """Calls each layer, or plain function, on the output of the last. They are named "0", "1" and so on."""

    def __init__(self, *layers: Layer) -> None:
        for index, layer in enumerate(layers):
            if isinstance(layer, type) or not callable(layer):
                raise TypeError(f"Sequential takes layers one by one, such as nn.Tanh(), not {layer!r}")
            setattr(self, str(index), layer)

    def __iter__(self) -> Iterator[Layer]:
        return (layer for name, layer in vars(self).items() if name.isdecimal())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: int) -> Layer:
        return list(self)[index]

    def __call__(self, x: TensorLike, *, rng: Seed = None) -> Tensor:
        """`rng` turns dropout on, and goes to each layer that has an argument of that name."""
        rng = generator(rng)
        for layer in self:
            x = layer(x, rng=rng) if rng and "rng" in inspect.signature(layer).parameters else layer(x)
        return as_tensor(x)
