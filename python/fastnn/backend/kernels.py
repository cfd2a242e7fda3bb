"""What a backend must provide. Matrices are float32; the reference also takes float64."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fastnn.backend.optimiser_kernels import OptimiserKernels
from fastnn.backend.sequence_kernels import SequenceKernels
from fastnn.backend.word_kernels import WordKernels

Array = NDArray[Any]
Indices = NDArray[np.int32]

ACTIVATIONS = ("identity", "relu", "gelu", "gelu_tanh", "quick_gelu", "silu", "tanh", "sigmoid")
METRICS = ("cosine", "dot", "euclidean", "manhattan")
PRECISIONS = ("float32", "int16", "int8")


class Dropout(NamedTuple):
    """Whether an element is dropped depends only on the key of its row and on its column."""

    rate: float
    keys: NDArray[np.uint32]


class Kernels(OptimiserKernels, SequenceKernels, WordKernels, Protocol):
    def pack(self, matrix: Array, precision: str) -> Any:
        """The right operand of `linear`, from (outputs, inputs). A transposed view costs no copy."""

    def linear(
        self,
        x: Array,
        weights: Any,
        bias: Array | None = None,
        activation: str = "identity",
        dropout: Dropout | None = None,
        residual: Array | None = None,
        keep: bool = False,
    ) -> tuple[Array, Array | None]:
        """dropout(activation(x weights^T + bias)) + residual and, if `keep`, the activation's input."""

    def stacked_products(self, left: Array, right: Array) -> Array:
        """left[i] right[i]^T for each matrix of two stacks, in float32."""

    def similarities(self, queries: Array, vectors: Array, metric: str) -> Array:
        """(queries, vectors), by one of METRICS. A distance is negated, and the cosine with zeros is 0."""

    def nearest(self, queries: Array, vectors: Array, count: int, metric: str) -> tuple[Array, Array]:
        """The indices and scores, (queries, count), of the best. Ties keep their order; NaN is last."""

    def buffer(self, shape: tuple[int, ...]) -> Array:
        """An uninitialised float32 array, in memory that the kernels reuse."""

    def epilogue(
        self,
        x: Array,
        activation: str = "identity",
        dropout: Dropout | None = None,
        residual: Array | None = None,
    ) -> Array:
        """dropout(activation(x)) + residual."""

    def epilogue_backward(
        self, dy: Array, pre_activation: Array | None, activation: str, dropout: Dropout | None
    ) -> tuple[Array, Array]:
        """The gradient of the activation's input, and its column sums."""

    def layer_norm(self, x: Array, gain: Array, bias: Array, epsilon: float) -> tuple[Array, Array]:
        """The normalised rows, and each row's mean and inverse deviation."""

    def layer_norm_backward(
        self, dy: Array, x: Array, gain: Array, statistics: Array
    ) -> tuple[Array, Array, Array]:
        """The gradients of x, the gain and the bias."""

    def gather_rows(self, table: Array, ids: Indices, base: Array | None = None) -> Array:
        """table[ids] + base. A matrix of ids gives a sum for each of its rows."""

    def scatter_rows(self, rows: Array, ids: Indices, count: int) -> Array:
        """For each id below `count`, the sum of its rows. A matrix of ids gives each row several."""

    def segment_max(self, rows: Array, offsets: Indices) -> Array:
        """The column maxima of each run of rows, `offsets[i]:offsets[i + 1]`. An empty run gives zeros."""

    def segment_max_backward(self, dy: Array, rows: Array, offsets: Indices, maxima: Array) -> Array:
        """The gradient of the rows. Those that tie for a maximum share it equally."""

    def squared_norms(self, rows: Array) -> Array:
        """Each row's sum of squares."""

    def softmax(self, x: Array) -> tuple[Array, Array]:
        """Each row's probabilities, and the log of its sum of exponentials."""

    def attention(
        self,
        qkv: Array,
        offsets: Indices,
        heads: int,
        rows: Indices | None = None,
        bias: Array | None = None,
        dropout: Dropout | None = None,
        keep: bool = False,
        integers: bool = False,
    ) -> tuple[Array, Array | None]:
        """Self-attention within each sequence, for `rows` or all tokens and, if `keep`, its weights.

        bias: (heads, 2 * reach + 1), indexed by query position - key position + reach.
        integers: whether sequences of 64 tokens or more multiply in int16.
        """

    def attention_backward(
        self,
        dout: Array,
        qkv: Array,
        offsets: Indices,
        heads: int,
        rows: Indices | None,
        bias: Array | None,
        dropout: Dropout | None,
    ) -> tuple[Array, Array | None]:
        """The gradients of qkv and of the bias."""
