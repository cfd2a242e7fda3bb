"""ELMo's layers. Every sequence starts from a state of zeros, so none depends on another."""

from collections.abc import Iterator

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.elmo.settings import Settings, Words
from fastnn.encoders.elmo.token_encoders import CharacterEncoder, WordTable
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.nn.initial import Seed, generator
from fastnn.nn.lstm import LSTM, Steps
from fastnn.nn.module import Module
from fastnn.nn.scalar_mix import ScalarMix

DROPOUT = 0.1
_WORDS_AT_ONCE = 1024


class Direction(Module):
    """The LSTM layers that read one way."""

    def __init__(self, settings: Settings, reverse: bool, rng: Seed) -> None:
        s, projects = settings, settings.cell_size != settings.projection_size
        self.layers = [
            LSTM(
                s.projection_size,
                s.cell_size,
                s.projection_size if projects else None,
                cell_clip=s.cell_clip,
                projection_clip=s.projection_clip if projects else None,
                rng=rng,
            )
            for _ in range(s.layers)
        ]
        self.reverse, self.skips = reverse, s.skip_connections

    def __call__(
        self, x: Tensor, lengths: Indices, dropout_keys: DropoutKeys | None = None
    ) -> Iterator[Tensor]:
        """Each layer's outputs, in the order of the tokens. `dropout_keys` has a key for each token."""
        steps = Steps(lengths, self.reverse)
        for index, layer in enumerate(self.layers):
            y = layer.unpadded(ops.activate(x, dropout=draw_dropout(dropout_keys, DROPOUT)), steps)
            x = x + y if index and self.skips else y
            yield x


class ElmoNetwork(Module):
    def __init__(self, settings: Settings, rng: Seed = None) -> None:
        rng, tokens, width = generator(rng), settings.tokens, settings.projection_size
        self.settings = settings
        self.tokens = (
            WordTable(tokens, width, rng)
            if isinstance(tokens, Words)
            else CharacterEncoder(tokens, width, rng)
        )
        self.directions = [Direction(settings, reverse, rng) for reverse in (False, True)]
        self.mix = ScalarMix(settings.layers + 1)

    def vectors(self, ids: Indices) -> Tensor:
        """(tokens, projection_size), with no context."""
        starts = range(0, len(ids), _WORDS_AT_ONCE)
        return ops.concatenate([self.tokens(ids[start : start + _WORDS_AT_ONCE]) for start in starts])

    def layers(self, vectors: Tensor, tokens: Indices, lengths: Indices) -> list[Tensor]:
        """layers + 1 of (tokens, 2 * projection_size), for sentences that lie end to end.

        `tokens` are rows of `vectors`, whose first two are a sentence's beginning and end.
        """
        ends, sentences = np.cumsum(lengths), np.repeat(np.arange(len(lengths)), lengths)
        sides = []
        # Each direction reads the boundary that it starts from, and has no use for the other.
        for boundary, (direction, places) in enumerate(
            zip(self.directions, (ends - lengths, ends), strict=True)
        ):
            x = ops.gather_rows(vectors, np.insert(tokens, places, boundary))
            words = (np.arange(len(tokens)) + sentences + (not direction.reverse)).astype(np.int32)
            sides.append([ops.gather_rows(y, words) for y in (x, *direction(x, lengths + 1))])
        return [ops.concatenate(pair, axis=1) for pair in zip(*sides, strict=True)]
