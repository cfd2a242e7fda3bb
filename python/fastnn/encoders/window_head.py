"""The window network: a word's tag from its own vector and its neighbours', side by side."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.heads import TagHead
from fastnn.encoders.traits import Backbone
from fastnn.nn.activations import Maxout
from fastnn.nn.dropout_keys import DropoutKeys, draw_dropout
from fastnn.nn.initial import Seed, constant, generator
from fastnn.nn.layers import Linear
from fastnn.support.arguments import check_choice, check_count
from fastnn.support.errors import InputValueError
from fastnn.text.batch import Batch

WINDOW_DEFAULTS = {"window_size": 5, "hidden_size": 256, "activation": "relu"}
_ACTIVATIONS = ("relu", "tanh", "sigmoid", "gelu", "maxout")
_DROPOUT = 0.25


class WindowHead(TagHead):
    def __init__(
        self, encoder: Backbone, outputs: int, window_size: int, hidden_size: int, activation: str, rng: Seed
    ) -> None:
        check_count("window_size", window_size, 1, 201)
        check_count("hidden_size", hidden_size, 1, 16_384)
        if window_size % 2 != 1:
            raise InputValueError(
                f"window_size counts a word and both its sides, so it is odd, not {window_size}"
            )
        check_choice("activation", activation, _ACTIVATIONS)
        rng = generator(rng)
        self._shape = {"window_size": window_size, "hidden_size": hidden_size, "activation": activation}
        self.padding = constant((1, encoder.width), 0)  # stands for the words beyond a text's ends
        layer = Maxout if activation == "maxout" else Linear
        self.window: Linear | Maxout = layer(window_size * encoder.width, hidden_size, rng=rng)
        self.token = Linear(hidden_size, outputs, rng=rng)
        self._distances, self._activation = np.arange(window_size) - window_size // 2, activation

    def settings(self) -> Mapping[str, Any]:
        return self._shape

    def __call__(
        self, encoder: Backbone, batch: Batch, rows: Indices, dropout_keys: DropoutKeys | None = None
    ) -> Tensor:
        states = encoder.states(batch, None, dropout_keys)
        dropout_keys = dropout_keys.spread(batch.lengths) if dropout_keys else None
        states = ops.activate(states, dropout=draw_dropout(dropout_keys, _DROPOUT))
        places = batch.positions[rows, None] + self._distances
        inside = (places >= 0) & (places < batch.lengths[batch.owners[rows], None])
        neighbours = np.where(inside, rows[:, None] + self._distances, len(states)).astype(np.int32)
        x = ops.gather_rows(ops.concatenate([states, self.padding]), neighbours.ravel()).reshape(
            len(rows), -1
        )
        dropout = draw_dropout(dropout_keys.select(rows) if dropout_keys else None, _DROPOUT)
        if isinstance(self.window, Maxout):
            return self.token(ops.activate(self.window(x), dropout=dropout))
        return self.token(self.window(x, activation=self._activation, dropout=dropout))
