"""The learnt weighting through which a task reads the layers of an encoder."""

from collections.abc import Sequence

import numpy as np

from fastnn.autograd.tape import is_followed
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor, record
from fastnn.backend.kernels import Array
from fastnn.nn.initial import constant
from fastnn.nn.module import Module


class ScalarMix(Module):
    """gamma * sum(softmax(weights)[j] * layers[j]). It starts as the plain mean."""

    def __init__(self, layers: int) -> None:
        self.weights = constant((layers,), 0)
        self.gamma = constant((1,), 1)

    def __call__(self, layers: Sequence[TensorLike] | Tensor | Array) -> Tensor:
        """`layers` is a list of tensors of one shape, or one tensor with the layers along its first axis."""
        parts = [as_tensor(layers[index]) for index in range(len(layers))]
        if len(parts) != len(self.weights) or len({part.shape for part in parts}) > 1:
            shapes = ", ".join(str(part.shape) for part in parts[:8])
            raise ValueError(f"this mix takes {len(self.weights)} layers of one shape, not [{shapes}]")
        shares = np.exp(self.weights.data - self.weights.data.max())
        shares /= shares.sum()
        scales = self.gamma.data * shares
        needed = [is_followed(part) for part in parts]

        def backward(dy: Array) -> list[Array | None]:
            dscales = np.array([(dy * part.data).sum() for part in parts])
            dgamma = (shares * dscales).sum(keepdims=True)
            dparts = [dy * scale if need else None for scale, need in zip(scales, needed, strict=True)]
            return [scales * (dscales - dgamma), dgamma, *dparts]

        mixed = sum(scale * part.data for scale, part in zip(scales, parts, strict=True))
        return record(mixed, (self.weights, self.gamma, *parts), backward)
