"""The layers that tasks put on an encoder. Their parameters are named by the roles of `Encoder.heads`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.reduction import reduce_states
from fastnn.encoders.traits import Backbone
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.nn.initial import Seed, generator
from fastnn.nn.layers import Linear
from fastnn.nn.module import Module
from fastnn.text.batch import Batch

_POOLED_SUMMARY_SIZE = 256


class SequenceHead(Module):
    """Scores each window, through one hidden layer on some features of it."""

    def __init__(self, encoder: Backbone, features: int, hidden: int, outputs: int, rng: Seed) -> None:
        self.style, rng = encoder.head_style, generator(rng)
        self.summary = Linear(features, hidden, rng=rng, deviation=self.style.initializer_range)
        self.sequence = Linear(hidden, outputs, rng=rng, deviation=self.style.initializer_range)
        self.offset, self.scale = 0.0, 1.0  # of the last layer's units, while it trains
        self.common = 1.0  # the scale, beside that, of what all outputs have in common

    def __call__(self, encoder: Backbone, batch: Batch, dropout_keys: DropoutKeys | None = None) -> Tensor:
        x = self._features(encoder, batch, dropout_keys)
        x = ops.activate(x, dropout=draw_dropout(dropout_keys, self.style.input_dropout))
        dropout = draw_dropout(dropout_keys, self.style.sequence_dropout)
        y = self.sequence(self.summary(x, activation=self.style.activation, dropout=dropout))
        if self.common != 1:
            y = y + y.mean(axis=1).reshape(-1, 1) * (self.common - 1)
        return y if (self.offset, self.scale) == (0, 1) else y * self.scale + self.offset

    def _features(self, encoder: Backbone, batch: Batch, dropout_keys: DropoutKeys | None) -> Tensor:
        raise NotImplementedError

    def restate(self, offset: float, scale: float, common: float = 1.0) -> None:
        """Makes the last layer count in other units, and leaves the head's results as they are."""
        weight, bias = self.sequence.parameters().values()
        weight.assign(weight.data * (self.scale / scale))
        bias.assign((bias.data.astype(np.float64) * self.scale + self.offset - offset) / scale)
        if common != self.common:
            for values in (weight, bias):
                values.assign(values.data + values.data.mean(0, np.float64) * (self.common / common - 1))
        self.offset, self.scale, self.common = offset, scale, common


class FirstTokenHead(SequenceHead):
    """Reads the state of the first token, such as [CLS]."""

    def __init__(self, encoder: Backbone, outputs: int, rng: Seed) -> None:
        super().__init__(encoder, encoder.width, encoder.width, outputs, rng)

    def _features(self, encoder: Backbone, batch: Batch, dropout_keys: DropoutKeys | None) -> Tensor:
        return encoder.states(batch, batch.offsets[:-1], dropout_keys)


class PooledHead(SequenceHead):
    """Reads the mean and the maximum of the words' states and, of a pair, how the two texts compare."""

    def __init__(self, encoder: Backbone, outputs: int, pairs: bool, rng: Seed) -> None:
        super().__init__(encoder, encoder.width * (8 if pairs else 2), _POOLED_SUMMARY_SIZE, outputs, rng)
        self.pairs = pairs

    def _features(self, encoder: Backbone, batch: Batch, dropout_keys: DropoutKeys | None) -> Tensor:
        owners, count = batch.owners, len(batch)
        if self.pairs:
            second_at = np.array([window.text_at for window in batch.windows])
            owners, count = (2 * owners + (batch.positions >= second_at[owners])).astype(np.int32), 2 * count
        sums, maxima = reduce_states(
            encoder, batch, owners, count, [ops.scatter_rows, ops.segment_max], dropout_keys
        )
        means = sums / np.maximum(np.bincount(owners, minlength=count), 1)[:, None]
        pooled = ops.concatenate([means, maxima], axis=1)
        if not self.pairs:
            return pooled
        first, second = pooled[::2], pooled[1::2]
        return ops.concatenate([first, second, first * second, (first - second) ** 2], axis=1)


class TagHead(Module):
    """Scores the tags of some tokens."""

    def __call__(
        self, encoder: Backbone, batch: Batch, rows: Indices, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        raise NotImplementedError

    def settings(self) -> Mapping[str, Any]:
        """What it takes to build such a head again."""
        return {}


def _dropped_states(
    encoder: Backbone, batch: Batch, rows: Indices | None, dropout_keys: DropoutKeys | None, rate: float
) -> Tensor:
    states = encoder.states(batch, rows, dropout_keys)
    dropout_keys = (
        dropout_keys.spread(batch.lengths).select(slice(None) if rows is None else rows)
        if dropout_keys
        else None
    )
    return ops.activate(states, dropout=draw_dropout(dropout_keys, rate))


class TokenHead(TagHead):
    """Scores the tags of some tokens, each from its own state."""

    def __init__(self, encoder: Backbone, outputs: int, rng: Seed = None) -> None:
        self.token = Linear(encoder.width, outputs, rng=rng, deviation=encoder.head_style.initializer_range)

    def __call__(
        self, encoder: Backbone, batch: Batch, rows: Indices, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        return self.token(
            _dropped_states(encoder, batch, rows, dropout_keys, encoder.head_style.token_dropout)
        )


class SpanHead(Module):
    """Scores tokens as the start and as the end of an answer."""

    def __init__(self, encoder: Backbone, rng: Seed = None) -> None:
        self.span = Linear(encoder.width, 2, rng=rng, deviation=encoder.head_style.initializer_range)

    def __call__(
        self, encoder: Backbone, batch: Batch, rows: Indices | None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        return self.span(_dropped_states(encoder, batch, rows, dropout_keys, encoder.head_style.span_dropout))
