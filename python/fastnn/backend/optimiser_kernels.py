"""The optimisers' kernels. One call steps all of a model's parameters, in place."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class Update(NamedTuple):
    """A parameter, the optimiser's arrays of the same shape, and its gradient."""

    values: NDArray[Any]
    state: Sequence[NDArray[Any]]
    gradient: NDArray[Any]
    rows: NDArray[np.int32] | None = None  # if given, the gradient has only these rows, in ascending order


class OptimiserKernels(Protocol):
    def adamw(
        self,
        updates: Sequence[Update],
        scale: float,
        rate: float,
        beta1: float,
        beta2: float,
        epsilon: float,
        decay: float,
        step: int,
    ) -> None:
        """One step on `scale * gradient`. The state is the mean and the mean square. Vectors do not decay."""

    def sgd(self, updates: Sequence[Update], scale: float, rate: float, momentum: float) -> None:
        """One step on `scale * gradient`. The state is the velocity, or empty without momentum."""

    def adagrad(self, updates: Sequence[Update], scale: float, rate: float, epsilon: float) -> None:
        """One step on `scale * gradient`. The state is the sum of squares."""

    def sum_of_squares(self, arrays: Sequence[NDArray[Any]]) -> float:
        """The sum over all elements of all the arrays."""
