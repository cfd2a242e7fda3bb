"""The fused operations that models are made of. Matrices are (rows, width)."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from fastnn.autograd.tape import Addition, Gradient, SparseGradient, Tape, current_tape, is_followed
from fastnn.autograd.tensor import Tensor, record
from fastnn.backend import current_backend
from fastnn.backend.kernels import Array, Dropout, Indices
from fastnn.parameter import Parameter

_SPARSE_FROM = 1 << 17  # zeros in a table's gradient, from which they cost more than sorting the ids


def _data(tensor: Tensor | None) -> Array | None:
    return None if tensor is None else tensor.data


def running_precision(own: str) -> str:
    """A layer's own precision, unless the tape sets one."""
    tape = current_tape()
    return tape.precision if tape is not None and tape.precision else own


def product(left: Array, right: Array, precision: str, base: Array | None = None) -> Array:
    """left right^T + base, outside the tape. Either may be a transposed view."""
    kernels = current_backend()
    return kernels.linear(left, kernels.pack(right, precision), residual=base)[0]


def linear(
    x: Tensor,
    weight: Parameter,
    bias: Tensor | None = None,
    precision: str = "float32",
    activation: str = "identity",
    dropout: Dropout | None = None,
    residual: Tensor | None = None,
) -> Tensor:
    """dropout(activation(x weight^T + bias)) + residual."""
    kernels, precision = current_backend(), running_precision(precision)
    followed = is_followed(x, weight, bias, residual)
    keep = followed and activation != "identity" and is_followed(x, weight, bias)
    y, z = kernels.linear(
        x.data, weight.packed(precision), _data(bias), activation, dropout, _data(residual), keep
    )
    if not followed:
        return Tensor(y)
    needs_x, needs_weight = is_followed(x), is_followed(weight)

    def backward(dy: Array) -> tuple[Array | Addition | None, ...]:
        if z is None and activation != "identity":  # only the residual is followed
            return None, None, None, dy
        dz, dbias = kernels.epilogue_backward(dy, z, activation, dropout)
        dweight = partial(product, dz.T, x.data.T, precision) if needs_weight else None
        dx = partial(product, dz, weight.data.T, precision) if needs_x else None
        return dx, dweight, dbias, dy

    return record(y, (x, weight, bias, residual), backward)


def activate(x: Tensor, activation: str = "identity", dropout: Dropout | None = None) -> Tensor:
    """dropout(activation(x))."""
    if activation == "identity" and dropout is None:
        return x
    kernels = current_backend()
    y = kernels.epilogue(x.data, activation, dropout)
    return record(y, (x,), lambda dy: kernels.epilogue_backward(dy, x.data, activation, dropout)[:1])


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    kernels = current_backend()
    y, statistics = kernels.layer_norm(x.data, gain.data, bias.data, epsilon)
    return record(
        y, (x, gain, bias), lambda dy: kernels.layer_norm_backward(dy, x.data, gain.data, statistics)
    )


def gather_rows(table: Tensor, ids: Indices, base: Tensor | None = None) -> Tensor:
    """table[ids] + base. A matrix of ids gives a sum for each of its rows."""
    kernels, needs_table = current_backend(), is_followed(table)

    def backward(dy: Array) -> tuple[Gradient | None, Array]:
        if not needs_table:
            return None, dy
        if isinstance(table, Parameter) and (len(table) - ids.size) * dy.shape[1] > _SPARSE_FROM:
            return SparseGradient.summed(dy, ids, table.shape), dy
        return kernels.scatter_rows(dy, ids, len(table)), dy

    return record(kernels.gather_rows(table.data, ids, _data(base)), (table, base), backward)


def scatter_rows(rows: Tensor, ids: Indices, count: int) -> Tensor:
    """For each id below `count`, the sum of its rows. A matrix of ids gives each row several."""
    kernels = current_backend()
    return record(
        kernels.scatter_rows(rows.data, ids, count), (rows,), lambda dy: (kernels.gather_rows(dy, ids),)
    )


def attention(
    qkv: Tensor,
    offsets: Indices,
    heads: int,
    rows: Indices | None = None,
    bias: Tensor | None = None,
    dropout: Dropout | None = None,
    kept_weights: list[Array] | None = None,
    precision: str = "float32",
) -> Tensor:
    """Self-attention within each sequence; see `Kernels.attention`. Appends its weights to `kept_weights`."""
    kernels = current_backend()
    arguments = (qkv.data, offsets, heads, rows, _data(bias), dropout)
    out, weights = kernels.attention(
        *arguments, kept_weights is not None, running_precision(precision) != "float32"
    )
    if kept_weights is not None and weights is not None:
        kept_weights.append(weights)
    return record(out, (qkv, bias), lambda dy: kernels.attention_backward(dy, *arguments))


def cross_entropy(logits: Tensor, labels: Array) -> Tensor:
    """Each row's loss. A logit of minus infinity takes no part."""
    slopes, log_totals = current_backend().softmax(logits.data)
    right = (np.arange(len(labels)), np.asarray(labels, np.intp))
    losses = log_totals - logits.data[right]
    slopes[right] -= 1
    # The slopes are ours alone, and a tape runs backward once.
    return record(losses, (logits,), lambda dy: (np.multiply(slopes, dy[:, None], out=slopes),))


def vocabulary_loss(x: Tensor, weight: Parameter, bias: Tensor, labels: Indices, precision: str) -> Tensor:
    """Each row's cross-entropy over the logits x weight^T + bias, for very many classes."""
    kernels, precision = current_backend(), running_precision(precision)
    logits = kernels.linear(x.data, weight.packed(precision), bias.data)[0]
    others, log_totals = kernels.softmax(logits)
    right = (np.arange(len(labels)), labels)
    # In one integer row with the label's large term, all the small ones would round to zero.
    misses = others[right][:, None] - 1
    others[right] = 0

    def backward(dy: Array) -> tuple[Array, Array, Array]:
        share = dy[:, None]
        dx = (product(others, weight.data.T, precision) + misses * weight.data[labels]) * share
        inputs = np.hstack([x.data * share, share])  # the bias is a weight on a constant input
        exact = kernels.scatter_rows(inputs * misses, labels, len(weight))
        total = kernels.linear(others.T, kernels.pack(inputs.T, precision), residual=exact)[0]
        return dx, total[:, :-1], total[:, -1]

    return record(log_totals - logits[right], (x, weight, bias), backward)


def normalize(x: Tensor) -> Tensor:
    """Rows of length 1; a row of zeros stays so."""
    lengths = np.maximum(np.sqrt(current_backend().squared_norms(x.data)), 1e-12)[:, None]
    y = x.data / lengths
    return record(y, (x,), lambda dy: ((dy - y * (dy * y).sum(axis=1, keepdims=True)) / lengths,))


def segment_max(x: Tensor, segments: Indices, count: int) -> Tensor:
    """The column maxima of each run of rows. `segments` ascends; one with no rows gives zeros."""
    kernels, offsets = current_backend(), segments.searchsorted(np.arange(count + 1)).astype(np.int32)
    y = kernels.segment_max(x.data, offsets)
    return record(y, (x,), lambda dy: (kernels.segment_max_backward(dy, x.data, offsets, y),))


def concatenate(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    if len(parts) == 1:
        return parts[0]

    def backward(dy: Array) -> list[Array]:
        bounds = pairwise(accumulate((part.shape[axis] for part in parts), initial=0))
        return [dy[(slice(None),) * (axis % dy.ndim) + (slice(start, stop),)] for start, stop in bounds]

    return record(np.concatenate([part.data for part in parts], axis), parts, backward)


def recompute(function: Callable[[], Tensor]) -> Tensor:
    """function(), saving memory by running it again for the backward pass. It may read only parameters."""
    tape = current_tape()
    if tape is None:
        return function()

    def backward(dy: Array) -> list[Gradient | None]:
        with Tape(tape.sources, tape.precision) as again:
            output = function()
        return again.backward(output, dy)

    with Tape((), tape.precision):
        output = function()
    tape.note(output, tape.sources, backward)
    return output
