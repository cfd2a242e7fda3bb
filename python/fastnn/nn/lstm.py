"""The LSTM layer, over sequences of any lengths with no padding."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd import ops
from fastnn.autograd.tape import is_followed
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.nn.initial import Seed, generator, normal
from fastnn.nn.module import Multiplier
from fastnn.parameter import Parameter
from fastnn.support.errors import InputValueError


class Steps:
    """The order in which an LSTM reads sequences that lie end to end: a step at a time, longest first."""

    def __init__(self, lengths: ArrayLike, reverse: bool = False) -> None:
        counts = np.asarray(lengths, np.int64)
        longest_first = np.argsort(-counts, kind="stable")
        self.sizes = (len(counts) - np.cumsum(np.bincount(counts))[:-1]).astype(np.int32)  # of each step
        rows = np.arange(counts.sum(), dtype=np.int32)
        step = np.repeat(np.arange(len(self.sizes)), self.sizes)
        sequence = longest_first[rows - (np.cumsum(self.sizes) - self.sizes)[step]]
        ends = np.cumsum(counts)[sequence]
        self.tokens = (ends - 1 - step if reverse else ends - counts[sequence] + step).astype(np.int32)
        self.rows = np.empty_like(rows)  # of each token: the inverse of `tokens`
        self.rows[self.tokens] = rows
        self.earlier = (rows - self.sizes[step - 1])[step > 0]  # for each row after the first step


class LSTM(Multiplier):
    """(batch, steps, input_size) -> (batch, steps, projection_size or cell_size), from a state of zeros.

    The rows of the weights are the input, forget, candidate and output gates, as in PyTorch. The forget
    gate's bias starts at 1. The clips bound the cells and the projected outputs.
    """

    def __init__(
        self,
        input_size: int,
        cell_size: int,
        projection_size: int | None = None,
        *,
        cell_clip: float | None = None,
        projection_clip: float | None = None,
        rng: Seed = None,
    ) -> None:
        if any(clip is not None and not clip > 0 for clip in (cell_clip, projection_clip)):
            raise InputValueError(f"a clip must be above 0, or None; got {cell_clip} and {projection_clip}")
        if projection_clip is not None and projection_size is None:
            raise InputValueError("projection_clip needs a projection; pass projection_size too")
        rng = generator(rng)

        def matrix(outputs: int, inputs: int) -> Parameter:
            return normal((outputs, inputs), max(inputs, 1) ** -0.5, rng)

        self.input_weight = matrix(4 * cell_size, input_size)
        self.recurrent_weight = matrix(
            4 * cell_size, cell_size if projection_size is None else projection_size
        )
        self.bias = Parameter.deferred(
            (4 * cell_size,), lambda: np.repeat(np.array([0, 1, 0, 0], np.float32), cell_size)
        )
        self.projection = None if projection_size is None else matrix(projection_size, cell_size)
        # Rounded as the kernels hold them, so that both backends see the same values as clipped.
        self.cell_clip = float(np.float32(cell_clip or math.inf))
        self.projection_clip = float(np.float32(projection_clip or math.inf))

    def matrices(self) -> list[Parameter]:
        return [m for m in (self.input_weight, self.recurrent_weight, self.projection) if m is not None]

    def __call__(self, x: TensorLike) -> Tensor:
        x, inputs = as_tensor(x), self.input_weight.shape[1]
        if len(x.shape) != 3 or x.shape[2] != inputs:
            raise InputValueError(f"this LSTM reads (batch, steps, {inputs}), not shape {x.shape}")
        batch, steps, _ = x.shape
        y = self.unpadded(x.reshape(batch * steps, inputs), Steps(np.full(batch, steps)))
        return y.reshape(batch, steps, y.shape[1])

    def unpadded(self, x: Tensor, steps: Steps) -> Tensor:
        """(tokens, input_size) -> (tokens, outputs), for sequences that lie end to end."""
        if len(x) != len(steps.tokens):
            raise InputValueError(f"the lengths add up to {len(steps.tokens)}, but there are {len(x)} tokens")
        in_steps = ops.gather_rows(x, steps.tokens)
        gates = ops.linear(in_steps, self.input_weight, self.bias, self.precision)
        return ops.gather_rows(self._recur(gates, steps), steps.rows)

    def _recur(self, sums: Tensor, steps: Steps) -> Tensor:
        """Overwrites `sums`, the largest array of the layer, first by the gates and then by its gradient."""
        kernels, precision = current_backend(), ops.running_precision(self.precision)
        recurrent, projection, gates = self.recurrent_weight, self.projection, sums.data
        clips, inputs = (self.cell_clip, self.projection_clip), (sums, recurrent, projection)
        packed = [None if m is None else m.packed(precision) for m in (recurrent, projection)]
        out, cells, gated = kernels.lstm(
            gates, steps.sizes, packed[0], packed[1], *clips, is_followed(*inputs)
        )

        def backward(dy: Array) -> tuple[Array, Array, Array | None]:
            back = [None if m is None else kernels.pack(m.data.T, precision) for m in (recurrent, projection)]
            dout = kernels.lstm_backward(dy, gates, cells, out, steps.sizes, back[0], back[1], *clips)
            later = gates[len(gates) - len(steps.earlier) :]
            drecurrent = ops.product(later.T, kernels.gather_rows(out, steps.earlier).T, precision)
            return gates, drecurrent, None if projection is None else ops.product(dout.T, gated.T, precision)

        return record(out, inputs, backward)
