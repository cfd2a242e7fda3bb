"""The values that operations exchange, and their plain arithmetic."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastnn.autograd.tape import Backward, current_tape, is_followed
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array

TensorLike = Union["Tensor", ArrayLike]
_Gradient = Callable[[Array, Array, Array], Array]  # of one operand, from dy and both operands
Axes = int | tuple[int, ...] | None

_float_type: ContextVar[DTypeLike] = ContextVar("float_type", default=np.float32)


@contextmanager
def in_float64() -> Iterator[None]:
    """New tensors hold float64, which only the reference backend computes on."""
    token = _float_type.set(np.float64)
    try:
        yield
    finally:
        _float_type.reset(token)


class Tensor:
    """An array of floats that the tape can follow. `numpy.asarray` reads it."""

    __slots__ = ("_data",)
    __array_ufunc__ = None  # makes `array + tensor` call the tensor's method

    def __init__(self, data: ArrayLike) -> None:
        self._data: Array = np.asarray(data, _float_type.get())

    @property
    def data(self) -> Array:
        """The values, as an array. What is computed from it has no gradient."""
        return self._data

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return self._data.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.data!r})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if is_followed(self):
            raise TypeError(
                "this tensor is being differentiated, and a NumPy array would drop its gradient; "
                "use the tensor's own operations or nn.record, or read .data to drop it on purpose"
            )
        return np.asarray(self.data, dtype, copy=copy)

    def __float__(self) -> float:
        return float(np.asarray(self).item())

    def __add__(self, other: TensorLike) -> "Tensor":
        return _binary(self, other, _add, lambda dy, a, b: dy, lambda dy, a, b: dy)

    def __sub__(self, other: TensorLike) -> "Tensor":
        return _binary(self, other, _subtract, lambda dy, a, b: dy, lambda dy, a, b: -dy)

    def __mul__(self, other: TensorLike) -> "Tensor":
        return _binary(
            self, other, _multiply, lambda dy, a, b: _multiply(dy, b), lambda dy, a, b: _multiply(dy, a)
        )

    def __truediv__(self, other: TensorLike) -> "Tensor":
        return _binary(
            self, other, _divide, lambda dy, a, b: _divide(dy, b), lambda dy, a, b: -dy * a / b / b
        )

    def __matmul__(self, other: TensorLike) -> "Tensor":
        right = as_tensor(other)
        ours, theirs = self.shape, right.shape
        if not ours or not theirs or ours[-1] != theirs[-2:][0]:
            raise ValueError(f"cannot multiply matrices of shapes {ours} and {theirs}")
        if len(theirs) == 1:
            return (self @ right.reshape(-1, 1)).sum(-1)
        if len(ours) == 1:
            return (self.reshape(1, -1) @ right).sum(-2)
        return _binary(
            self, right, _product, lambda dy, a, b: _product(dy, b.mT), lambda dy, a, b: _product(a.mT, dy)
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: TensorLike) -> "Tensor":
        return as_tensor(other) - self

    def __rtruediv__(self, other: TensorLike) -> "Tensor":
        return as_tensor(other) / self

    def __rmatmul__(self, other: TensorLike) -> "Tensor":
        return as_tensor(other) @ self

    def __neg__(self) -> "Tensor":
        return self * -1.0

    def __pow__(self, exponent: float) -> "Tensor":
        x, lowered = self.data, exponent - 1 if exponent else 0
        return record(x**exponent, (self,), lambda dy: (dy * exponent * x**lowered,))

    def __getitem__(self, index: Any) -> "Tensor":
        def backward(dy: Array) -> tuple[Array]:
            dx = np.zeros(self.shape, dy.dtype)
            if np.may_share_memory(dx[index], dx):  # a view holds no element twice
                dx[index] = dy
            else:
                np.add.at(dx, index, dy)
            return (dx,)

        return record(self.data[index], (self,), backward)

    def reshape(self, *shape: Any) -> "Tensor":
        """The same values in another shape, as in NumPy."""
        return record(self.data.reshape(*shape), (self,), lambda dy: (dy.reshape(self.shape),))

    def swapaxes(self, first: int, second: int) -> "Tensor":
        """The tensor with two axes exchanged."""
        return record(self.data.swapaxes(first, second), (self,), lambda dy: (dy.swapaxes(first, second),))

    @property
    def T(self) -> "Tensor":
        """The tensor with all its axes reversed."""
        return record(self.data.T, (self,), lambda dy: (dy.T,))

    def sum(self, axis: Axes = None, keepdims: bool = False) -> "Tensor":
        """The sum over one axis or several; by default over all."""
        kept = self.data.sum(axis, keepdims=True)
        return record(
            kept if keepdims else kept.squeeze(axis),
            (self,),
            lambda dy: (np.full(self.shape, dy.reshape(kept.shape)),),
        )

    def mean(self, axis: Axes = None, keepdims: bool = False) -> "Tensor":
        """The mean over one axis or several; by default over all."""
        sums = self.sum(axis, keepdims)
        return sums / (self.data.size / max(sums.data.size, 1))


def as_tensor(value: TensorLike) -> Tensor:
    return value if isinstance(value, Tensor) else Tensor(value)


def record(value: ArrayLike, inputs: Sequence[Tensor | None], backward: Backward) -> Tensor:
    """`nn.record` for our own operations. The arrays that `backward` returns may reach the user uncopied."""
    output = Tensor(value)
    tape = current_tape()
    if tape is not None and tape.follows(*inputs):
        tape.note(output, inputs, backward)
    return output


def _pooled(function: np.ufunc) -> Callable[[Array, Array], Array]:
    """NumPy's function, writing to the kernels' memory. Fresh pages would cost more than the arithmetic."""

    def compute(a: Array, b: Array) -> Array:
        out = current_backend().buffer(np.broadcast(a, b).shape) if a.dtype == b.dtype == np.float32 else None
        return np.asarray(function(a, b, out=out))

    return compute


_add, _subtract, _multiply, _divide = map(_pooled, (np.add, np.subtract, np.multiply, np.divide))


def _binary(
    left: Tensor,
    other: TensorLike,
    function: Callable[[Array, Array], Array],
    for_left: _Gradient,
    for_right: _Gradient,
) -> Tensor:
    right = as_tensor(other)
    a, b = left.data, right.data
    needs_left, needs_right = is_followed(left), is_followed(right)

    def backward(dy: Array) -> tuple[Array | None, Array | None]:
        return (
            _unbroadcast(for_left(dy, a, b), a.shape) if needs_left else None,
            _unbroadcast(for_right(dy, a, b), b.shape) if needs_right else None,
        )

    return record(function(a, b), (left, right), backward)


def _unbroadcast(gradient: Array, shape: tuple[int, ...]) -> Array:
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    return np.reshape(gradient.sum(tuple(axis for axis, size in enumerate(padded) if size == 1)), shape)


def _product(a: Array, b: Array) -> Array:
    """a @ b on our own kernel: NumPy's would sum in a varying order, on threads of its own."""
    kernels = current_backend()
    if a.ndim == b.ndim == 3 and len(a) == len(b):
        return kernels.stacked_products(a, b.mT)
    if b.ndim == 2:
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return kernels.linear(rows, kernels.pack(b.T, "float32"))[0].reshape(*a.shape[:-1], b.shape[1])
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    left, right = (
        np.broadcast_to(x, stack + x.shape[-2:]).reshape(math.prod(stack), *x.shape[-2:]) for x in (a, b)
    )
    return _product(left, right).reshape(*stack, a.shape[-2], b.shape[-1])
