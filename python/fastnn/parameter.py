"""A trainable tensor, with the packed copies that products read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd.tape import is_followed
from fastnn.autograd.tensor import Tensor
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.support.errors import InputValueError


class Parameter(Tensor):
    """float32 values that only `assign` and the optimisers change.

    The values may wait in a file, or in a seed, until they are needed. A matrix that is only ever
    multiplied by is then held in its packed form alone.
    """

    __slots__ = ("_packed", "_shape", "_source", "_values")

    def __init__(self, values: ArrayLike) -> None:
        self._shape = np.shape(values)
        self.assign(values)

    @classmethod
    def deferred(cls, shape: tuple[int, ...], source: Callable[[], Array]) -> "Parameter":
        """`source` returns the same float32 values at each call. They are never written to."""
        parameter = cls.__new__(cls)
        parameter._shape = shape
        parameter._hold(None, source)
        return parameter

    def _hold(self, values: Array | None, source: Callable[[], Array] | None = None) -> None:
        if values is not None:
            values.setflags(write=False)
        self._values, self._source = values, source
        self._packed: dict[tuple[int, str], Any] = {}

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def data(self) -> Array:
        if self._values is None:
            self._values = self.read()
        return self._values

    def read(self) -> Array:
        """The values, without holding on to those that have to be fetched."""
        if self._values is not None:
            return self._values
        assert self._source is not None
        values = self._source()
        values.flags.writeable = False
        return values

    def assign(self, values: ArrayLike) -> None:
        """Replaces the values by a copy of an array of the same shape."""
        self._require_shape(np.shape(values))
        self._hold(np.array(Tensor(values).data, order="C"))

    def adopt(self, other: "Parameter") -> None:
        """Takes the values of another parameter, leaving them in their file if that is where they are."""
        self._require_shape(other.shape)
        self._hold(other.read().copy() if other._source is None else None, other._source)
        self._packed.update(other._packed)

    def packed(self, precision: str) -> Any:
        """The matrix as the right operand of a product."""
        kernels = current_backend()
        if is_followed(self):
            # It is about to change, and a buffer that is reused at once stays in the cache.
            return kernels.pack(self.data, precision)
        key = (id(kernels), precision)
        if key not in self._packed:
            self._packed[key] = kernels.pack(self.read(), precision)
        return self._packed[key]

    @contextmanager
    def updating(self) -> Iterator[Array]:
        """The values, writable for the length of the block."""
        with updating([self]) as (values,):
            yield values

    def __deepcopy__(self, memo: dict[int, Any]) -> "Parameter":
        twin = Parameter.deferred(self._shape, self.read)
        twin.adopt(self)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Parameter, (self.read(),)

    def _require_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self._shape:
            raise InputValueError(
                f"cannot put values of shape {shape} into a parameter of shape {self._shape}"
            )


@contextmanager
def updating(parameters: Sequence[Parameter]) -> Iterator[list[Array]]:
    """The values of each parameter, writable for the length of the block."""
    for parameter in parameters:
        if parameter._source is not None:  # one at a time, so that memory never holds the model twice
            parameter._hold(parameter.read().copy())
    arrays = [parameter.data for parameter in parameters]
    for values in arrays:
        values.setflags(write=True)
    try:
        yield arrays
    finally:
        for parameter, values in zip(parameters, arrays, strict=True):
            parameter._hold(values)
