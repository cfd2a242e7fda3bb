"""The layers that tasks put on an encoder. Their parameters are named by the roles of `Encoder.heads`."""

from collections.abc import Sequence

import numpy as np

from fastnn import ops
from fastnn.backend.kernels import Indices
from fastnn.encoders.protocol import Encoder
from fastnn.nn.initial import Seed, generator
from fastnn.nn.layers import Linear
from fastnn.nn.module import Module
from fastnn.nn.noise import Noise, draw_dropout
from fastnn.parameter import Parameter
from fastnn.tasks.reduction import reduce_states
from fastnn.tasks.source import Source
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch

_POOLED_SUMMARY_SIZE = 256


def is_bert(encoder: Encoder) -> bool:
    """Whether the encoder reads whole texts and pairs into a first token, such as [CLS]."""
    return bool(encoder.tokenizer.template.middle)


def stored_outputs(source: Source, role: str, task: str) -> int:
    """The size of the stored head, which a model must have to be loaded for a task."""
    weight = source.encoder.heads.get(f"{role}.weight")
    if weight is None:
        raise ValueError(
            f"the head for {task} is missing from {source.name}; "
            "load a model that was trained for that, or pass this one to train as base="
        )
    return len(weight)


def fill(head: Module, source: Source) -> None:
    """Gives the head its stored values."""
    if missing := head.adopt(source.encoder.heads):
        raise ValueError(f"the head of {source.name} is missing {missing[0]}; get the model again")


def inherit(head: Module, source: Source, role: str, rows: Sequence[int] | None) -> bool:
    """Starts a new head from the stored layers that fit it, and tells whether all did.

    `rows` are the stored outputs that its last layer, `role`, goes on from.
    """
    own, fitting = head.parameters(), {}
    for name, stored in source.encoder.heads.items():
        if not name.startswith(f"{role}."):
            fitting[name] = stored
        elif rows is not None:
            fitting[name] = Parameter(stored.read()[list(rows)])
    return not head.adopt(
        {name: p for name, p in fitting.items() if name in own and own[name].shape == p.shape}
    )


class SequenceHead(Module):
    """Scores each window: from BERT's first token, else from the mean and the maximum of its words."""

    def __init__(self, encoder: Encoder, outputs: int, pairs: bool = False, rng: Seed = None) -> None:
        self.style, self.pairs, rng = encoder.head_style, pairs, generator(rng)
        inputs = hidden = encoder.width
        if not is_bert(encoder):
            inputs, hidden = encoder.width * (8 if pairs else 2), _POOLED_SUMMARY_SIZE
        self.summary = Linear(inputs, hidden, rng=rng, deviation=self.style.deviation)
        self.sequence = Linear(hidden, outputs, rng=rng, deviation=self.style.deviation)
        self.offset, self.scale = 0.0, 1.0  # of the last layer's units, while it trains

    def __call__(self, encoder: Encoder, batch: Batch, noise: Noise | None = None) -> Tensor:
        if is_bert(encoder):
            x = encoder.states(batch, batch.offsets[:-1], noise)
        else:
            x = self._pooled(encoder, batch, noise)
        x = ops.activate(x, dropout=draw_dropout(noise, self.style.input_dropout))
        dropout = draw_dropout(noise, self.style.sequence_dropout)
        y = self.sequence(self.summary(x, activation=self.style.activation, dropout=dropout))
        return y if (self.offset, self.scale) == (0, 1) else y * self.scale + self.offset

    def _pooled(self, encoder: Encoder, batch: Batch, noise: Noise | None) -> Tensor:
        owners, count = batch.owners, len(batch)
        if self.pairs:
            second_at = np.array([window.text_at for window in batch.windows])
            owners, count = (2 * owners + (batch.positions >= second_at[owners])).astype(np.int32), 2 * count
        sums, maxima = reduce_states(
            encoder, batch, owners, count, [ops.scatter_rows, ops.segment_max], noise
        )
        means = sums / np.maximum(np.bincount(owners, minlength=count), 1)[:, None]
        pooled = ops.concatenate([means, maxima], axis=1)
        if not self.pairs:
            return pooled
        first, second = pooled[::2], pooled[1::2]
        return ops.concatenate([first, second, first * second, (first - second) ** 2], axis=1)

    def restate(self, offset: float, scale: float) -> None:
        """Makes the last layer count in other units, and leaves the head's results as they are."""
        weight, bias = self.sequence.parameters().values()
        weight.assign(weight.data * (self.scale / scale))
        bias.assign((bias.data.astype(np.float64) * self.scale + self.offset - offset) / scale)
        self.offset, self.scale = offset, scale


def _dropped_states(
    encoder: Encoder, batch: Batch, rows: Indices | None, noise: Noise | None, rate: float
) -> Tensor:
    states = encoder.states(batch, rows, noise)
    noise = noise.spread(batch.lengths).select(slice(None) if rows is None else rows) if noise else None
    return ops.activate(states, dropout=draw_dropout(noise, rate))


class TokenHead(Module):
    """Scores the tags of some tokens, each from its own state."""

    def __init__(self, encoder: Encoder, outputs: int, rng: Seed = None) -> None:
        self.token = Linear(encoder.width, outputs, rng=rng, deviation=encoder.head_style.deviation)

    def __call__(self, encoder: Encoder, batch: Batch, rows: Indices, noise: Noise | None = None) -> Tensor:
        return self.token(_dropped_states(encoder, batch, rows, noise, encoder.head_style.token_dropout))


class SpanHead(Module):
    """Scores tokens as the start and as the end of an answer."""

    def __init__(self, encoder: Encoder, rng: Seed = None) -> None:
        self.span = Linear(encoder.width, 2, rng=rng, deviation=encoder.head_style.deviation)

    def __call__(
        self, encoder: Encoder, batch: Batch, rows: Indices | None, noise: Noise | None = None
    ) -> Tensor:
        return self.span(_dropped_states(encoder, batch, rows, noise, encoder.head_style.span_dropout))
