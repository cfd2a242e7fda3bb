"""The BERT network: one definition for every family, for training and for inference."""

from collections.abc import Iterator

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.transformer.settings import Settings
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.nn.initial import Seed, generator
from fastnn.nn.layers import Embedding, LayerNorm
from fastnn.nn.module import Module
from fastnn.nn.transformer import Sequences, TransformerLayer
from fastnn.text.batch import Batch

# MPNet gives each distance a row of its own up to 7, and then lets wider and wider bands share one.
_DISTANCE_BANDS = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91)


class BertNetwork(Module):
    def __init__(self, settings: Settings, rng: Seed = None) -> None:
        s, rng = settings, generator(rng)

        def table(rows: int, width: int) -> Embedding:
            return Embedding(rows, width, rng=rng, deviation=s.initializer_range)

        self.settings = settings
        self.tokens = table(s.vocab_size, s.width)
        self.positions = table(s.position_rows, s.width)
        self.segments = table(s.segment_rows, s.width) if s.segment_rows else None
        self.distances = table(s.distance_rows, s.heads) if s.distance_rows else None
        self.norm = LayerNorm(s.width, s.epsilon)
        self.layers = [
            TransformerLayer(
                s.width,
                s.heads,
                s.intermediate_size,
                activation=s.activation,
                dropout=s.dropout,
                attention_dropout=s.attention_dropout,
                epsilon=s.epsilon,
                rng=rng,
                deviation=s.initializer_range,
            )
            for _ in range(s.layers)
        ]

    def __call__(
        self, batch: Batch, rows: Indices | None = None, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        for x in self.each_layer(batch, rows, dropout_keys):  # noqa: B007  # a list would hold every layer's states
            pass
        return x

    def each_layer(
        self,
        batch: Batch,
        rows: Indices | None = None,
        dropout_keys: DropoutKeys | None = None,
        kept_weights: list[Array] | None = None,
    ) -> Iterator[Tensor]:
        """The embeddings, then each layer's states. The last layer computes `rows` alone, if given."""
        dropout_keys = dropout_keys.spread(batch.lengths) if dropout_keys else None
        x = ops.gather_rows(self.tokens.weight, batch.ids)
        if self.segments:
            x = ops.gather_rows(
                self.segments.weight, np.minimum(batch.segments, self.settings.segment_rows - 1), x
            )
        x = self.norm(ops.gather_rows(self.positions.weight, self._positions(batch), x))
        x = ops.activate(x, dropout=draw_dropout(dropout_keys, self.settings.dropout))
        yield x
        sequences = Sequences(batch.offsets, self._distance_bias(batch), kept_weights)
        for layer in self.layers:
            x = layer.unpadded(x, sequences, rows if layer is self.layers[-1] else None, dropout_keys)
            yield x

    def _positions(self, batch: Batch) -> Indices:
        if not self.settings.positions_after_padding:
            return batch.positions
        # A padding token that is spelt out in the text takes up no position.
        real = batch.ids != self.settings.padding_id
        seen = np.concatenate([[0], np.cumsum(real)])
        counts: Indices = ((seen[1:] - seen[batch.offsets[batch.owners]]) * real).astype(np.int32)
        return counts + self.settings.padding_id

    def _distance_bias(self, batch: Batch) -> Tensor | None:
        if self.distances is None:
            return None
        longest = int(batch.lengths.max())
        behind = np.arange(1 - longest, longest)  # query position - key position
        bands = np.searchsorted(_DISTANCE_BANDS, np.abs(behind), side="right")
        return self.distances(bands + (behind < 0) * (len(_DISTANCE_BANDS) + 1)).T
