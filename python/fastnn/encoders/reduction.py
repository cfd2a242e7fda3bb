"""Sums and maxima of token states, in memory that does not grow with a text's length."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Indices
from fastnn.encoders.traits import Backbone
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.text.batch import Batch
from fastnn.text.tokens import Template
from fastnn.text.windows import Windowing

Reduction = Callable[[Tensor, Indices, int], Tensor]
"""(rows, the ascending owner of each, owners) -> a row for each owner. It can be taken in stages."""

_PIECE_TOKENS = 4096
_WHOLE = Windowing(Template(), None)


def reduce_states(
    encoder: Backbone,
    batch: Batch,
    owners: Indices,
    count: int,
    reductions: Sequence[Reduction],
    dropout_keys: DropoutKeys | None = None,
) -> list[Tensor]:
    """Each reduction of the states of each owner's tokens.

    An encoder that reads each word alone has no window, so its long texts are reduced in pieces.
    """
    if encoder.traits.contextual or batch.lengths.max() <= _PIECE_TOKENS:
        states = encoder.states(batch, None, dropout_keys)
        return [reduce(states, owners, count) for reduce in reductions]

    def reduced(tokens: slice, own: DropoutKeys | None) -> Tensor:
        piece = Batch(_WHOLE.single(batch.ids[tokens]))
        states = encoder.states(piece, None, copy.copy(own))  # a second run must drop the same units
        return ops.concatenate([reduce(states, piece.owners, 1) for reduce in reductions])

    pieces, starts = [], []
    for first, stop in pairwise(owners.searchsorted(np.arange(count + 1)).tolist()):
        for start in range(first, stop, _PIECE_TOKENS):
            own = dropout_keys.select(batch.owners[start : start + 1]) if dropout_keys else None
            pieces.append(
                ops.recompute(partial(reduced, slice(start, min(start + _PIECE_TOKENS, stop)), own))
            )
            starts.append(start)
    rows = ops.concatenate(pieces)
    return [
        reduce(rows[at :: len(reductions)], owners[starts], count) for at, reduce in enumerate(reductions)
    ]
