"""What follows pooling in an embedding model: dense layers and normalising."""

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.nn.layers import Linear
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.storage.sentence_layout import Dense
from fastnn.support.errors import InputValueError


class DenseStep(Module):
    def __init__(self, inputs: int, stored: Dense) -> None:
        self.outputs = len(stored.tensors["linear.weight"])
        self.linear = Linear(inputs, self.outputs, "linear.bias" in stored.tensors)
        self.residual = (
            Linear(inputs, self.outputs, False) if stored.residual and inputs != self.outputs else None
        )
        self.activation, self.adds_input = stored.activation, stored.residual
        if missing := self.adopt({name: Parameter(values) for name, values in stored.tensors.items()}):
            raise InputValueError(f"a Dense module lacks the tensor {missing[0]}; get the model again")

    def __call__(self, x: Tensor) -> Tensor:
        skip = self.residual(x) if self.residual else x
        return self.linear(x, activation=self.activation, residual=skip if self.adds_input else None)

    def stored(self) -> Dense:
        return Dense(
            {name: value.read() for name, value in self.parameters().items()},
            self.activation,
            self.adds_input,
        )


class EmbeddingHead(Module):
    """None among the steps normalises."""

    def __init__(self, width: int, steps: list[Dense | None]) -> None:
        self.steps: list[DenseStep | None] = []
        for stored in steps:
            step = None if stored is None else DenseStep(width, stored)
            width = step.outputs if step else width
            self.steps.append(step)
        self.width = width

    def __call__(self, x: Tensor, normalize: bool | None = None) -> Tensor:
        """`normalize` overrides whether the last step normalises."""
        steps = self.steps
        if normalize is not None:
            steps = (steps[:-1] if steps[-1:] == [None] else steps) + [None] * bool(normalize)
        for step in steps:
            x = step(x) if step else ops.normalize(x)
        return x

    def stored(self) -> list[Dense | None]:
        return [step.stored() if step else None for step in self.steps]
