"""The transformer's layers, over (batch, steps, width) or over sequences laid end to end."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor, TensorLike, as_tensor
from fastnn.backend.kernels import Array, Indices
from fastnn.nn.dot_attention import attention_weights
from fastnn.nn.dropout import Dropout, noise_for
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.nn.initial import Seed, generator
from fastnn.nn.layers import LayerNorm, Linear
from fastnn.nn.module import Module
from fastnn.support.arguments import check_count
from fastnn.support.errors import InputValueError


@dataclass(frozen=True, slots=True)
class Sequences:
    """How the rows of a matrix attend to each other."""

    offsets: Indices
    bias: Tensor | None = None  # added to the scores, by head and distance
    kept_weights: list[Array] | None = None  # receives each layer's attention weights


class MultiHeadAttention(Module):
    """Scaled dot-product self-attention in several heads, and the projection that joins them."""

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        dropout: float = 0.0,
        rng: Seed = None,
        deviation: float | None = None,
    ) -> None:
        if heads < 1 or width % heads:
            raise InputValueError(f"the width, {width}, must divide by the number of heads, {heads}")
        rng = generator(rng)
        self.qkv = Linear(width, 3 * width, rng=rng, deviation=deviation)
        self.out = Linear(width, width, rng=rng, deviation=deviation)
        self.heads, self.dropout = heads, dropout

    def __call__(self, x: TensorLike, mask: ArrayLike | None = None, *, rng: Seed = None) -> Tensor:
        """(batch, steps, width) in and out. `rng` turns dropout on.

        True in `mask` keeps a key. It is (batch, keys) or (batch, queries, keys), and `batch` may be 1.
        """
        x = as_tensor(x)
        return self.out(self.mix_batch(x, mask, rng)).reshape(x.shape)

    def mix_batch(self, x: Tensor, mask: ArrayLike | None, rng: Seed) -> Tensor:
        """`mix` for (batch, steps, width), as (batch * steps, width)."""
        width = len(self.out.weight)
        if len(x.shape) != 3 or x.shape[2] != width:
            raise InputValueError(f"the input must be (batch, steps, {width}), not {x.shape}")
        batch, steps, _ = x.shape
        if mask is None or not x.data.size:
            sequences = Sequences(np.arange(batch + 1, dtype=np.int32) * steps)
            return self.mix(x.reshape(-1, width), sequences, None, noise_for(x, rng))
        if np.ndim(mask) not in (2, 3):
            raise InputValueError(
                f"the mask must be (batch, keys) or (batch, queries, keys), not {np.shape(mask)}"
            )
        parts = self.qkv(x).reshape(batch, steps, 3, self.heads, -1).swapaxes(1, 3)
        q, k, v = (parts[:, :, part] for part in range(3))
        weights = attention_weights(q, k, np.reshape(mask, (np.shape(mask)[0], 1, -1, np.shape(mask)[-1])))
        return (Dropout(self.dropout)(weights, rng=rng) @ v).swapaxes(1, 2).reshape(-1, width)

    def mix(
        self, x: Tensor, sequences: Sequences, rows: Indices | None, dropout_keys: DropoutKeys | None
    ) -> Tensor:
        """The heads side by side, before their projection."""
        dropout = draw_dropout(dropout_keys, self.dropout)
        return ops.attention(
            self.qkv(x),
            sequences.offsets,
            self.heads,
            rows,
            sequences.bias,
            dropout,
            sequences.kept_weights,
            self.qkv.precision,
        )


class TransformerLayer(Module):
    """Attention, add and norm; feed-forward, add and norm."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden_size: int | None = None,
        *,
        activation: str = "gelu",
        dropout: float = 0.0,
        attention_dropout: float = 0.0,
        epsilon: float = 1e-5,
        rng: Seed = None,
        deviation: float | None = None,
    ) -> None:
        rng, hidden_size = generator(rng), hidden_size or 4 * width
        self.attention = MultiHeadAttention(
            width, heads, dropout=attention_dropout, rng=rng, deviation=deviation
        )
        self.attention_norm = LayerNorm(width, epsilon)
        self.up = Linear(width, hidden_size, rng=rng, deviation=deviation)
        self.down = Linear(hidden_size, width, rng=rng, deviation=deviation)
        self.output_norm = LayerNorm(width, epsilon)
        self.activation, self.dropout = activation, dropout

    def __call__(self, x: TensorLike, mask: ArrayLike | None = None, *, rng: Seed = None) -> Tensor:
        """(batch, steps, width) in and out. `mask` and `rng` are as for MultiHeadAttention."""
        x, rng = as_tensor(x), generator(rng)
        mixed = self.attention.mix_batch(x, mask, rng)
        return self._after_mixing(x.reshape(mixed.shape), mixed, noise_for(x, rng)).reshape(x.shape)

    def unpadded(
        self,
        x: Tensor,
        sequences: Sequences,
        rows: Indices | None = None,
        dropout_keys: DropoutKeys | None = None,
    ) -> Tensor:
        """(tokens, width) -> (rows, width). Other tokens than `rows` serve only as keys and values."""
        if rows is not None and dropout_keys is not None:
            dropout_keys = dropout_keys.select(rows)
        mixed = self.attention.mix(x, sequences, rows, dropout_keys)
        return self._after_mixing(x if rows is None else ops.gather_rows(x, rows), mixed, dropout_keys)

    def _after_mixing(self, x: Tensor, mixed: Tensor, dropout_keys: DropoutKeys | None) -> Tensor:
        x = self.attention_norm(
            self.attention.out(mixed, dropout=draw_dropout(dropout_keys, self.dropout), residual=x)
        )
        hidden = self.up(x, activation=self.activation)
        return self.output_norm(
            self.down(hidden, dropout=draw_dropout(dropout_keys, self.dropout), residual=x)
        )


def sinusoidal_positions(length: int, width: int) -> Array:
    """(length, width): sin(p / 10000^(2i / width)) at 2i, and the cosine of the same angle at 2i + 1."""
    columns = np.arange(check_count("width", width, 0))
    angles = np.arange(check_count("length", length, 0))[:, None] / 10000 ** (columns // 2 * 2 / width)
    return np.where(columns % 2, np.cos(angles), np.sin(angles)).astype(np.float32)
