"""The kernels that ELMo adds to a backend: the LSTM and the convolution over characters."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class SequenceKernels(Protocol):
    def lstm(
        self,
        gates: NDArray[Any],
        sizes: NDArray[np.int32],
        recurrent: Any,
        projection: Any,
        cell_clip: float,
        projection_clip: float,
        keep: bool,
    ) -> tuple[NDArray[Any], Any, Any]:
        """The outputs and, if `keep`, the cells and the outputs before their projection.

        Rows are in order of steps. Step t has one for each of the first sizes[t] sequences.
        gates: the input's share of the sums of the input, forget, candidate and output blocks.
        With `keep`, it is overwritten by their values. The weights are packed; `projection` may be None.
        """

    def lstm_backward(
        self,
        dy: NDArray[Any],
        gates: NDArray[Any],
        cells: NDArray[Any],
        out: NDArray[Any],
        sizes: NDArray[np.int32],
        recurrent: Any,
        projection: Any,
        cell_clip: float,
        projection_clip: float,
    ) -> NDArray[Any]:
        """The whole gradient of the outputs before their clipping. The weights are packed transposed.

        `gates` is overwritten by the gradient of their sums.
        """

    def convolve(
        self, characters: NDArray[np.int32], table: NDArray[Any], weights: Any, bias: NDArray[Any]
    ) -> tuple[NDArray[Any], NDArray[np.int32]]:
        """Each filter's largest response along each row of table[characters], and where it first occurs.

        weights: packed (filters, characters in a window * the table's width).
        """

    def convolve_backward(
        self,
        dy: NDArray[Any],
        characters: NDArray[np.int32],
        table: NDArray[Any],
        weights: NDArray[Any],
        winners: NDArray[np.int32],
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """The gradients of the table and of the weights."""
