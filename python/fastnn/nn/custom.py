"""Operations that users define."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd import tensor
from fastnn.autograd.tape import Backward
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array


def record(value: ArrayLike, inputs: Sequence[Tensor | None], backward: Backward) -> Tensor:
    """Defines an operation. `backward` maps the gradient of `value` to one gradient for each input."""
    if isinstance(inputs, Tensor):  # its rows would pass for the inputs, and the gradient be lost
        raise TypeError("record takes a list of inputs; write [x], and return a list from backward")

    def copied(dy: Array) -> list[Array | None]:  # `backward` may keep its arrays, and fill them again
        return [None if part is None else np.array(part) for part in backward(dy)]

    return tensor.record(value, inputs, copied)
