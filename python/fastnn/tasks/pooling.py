"""From the states of tokens to one vector for each window."""

from collections.abc import Sequence

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array
from fastnn.encoders.protocol import Encoder
from fastnn.encoders.reduction import reduce_states
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.text.batch import Batch


def pool(
    encoder: Encoder,
    batch: Batch,
    modes: Sequence[str],
    dropout_keys: DropoutKeys | None = None,
    skip_prompt: bool = False,
) -> Tensor:
    """(windows, width * modes), in sentence-transformers' modes. An empty window gives zeros."""
    owners, counts, rows = batch.owners, batch.lengths, None
    if tuple(modes) == ("mean",) and not skip_prompt:  # as on word vectors, whose texts have any length
        [sums] = reduce_states(encoder, batch, owners, len(batch), [ops.scatter_rows], dropout_keys)
        return sums / np.maximum(counts, 1)[:, None]
    places, first_only = batch.positions, tuple(modes) == ("cls",)
    if skip_prompt:
        prefix = len(encoder.tokenizer.template.prefix)
        starts = np.array([window.text_at * (window.text_at > prefix) for window in batch.windows], np.int32)
        places, counts = places - starts[owners], counts - starts
    if first_only or skip_prompt:
        rows = (places == 0 if first_only else places >= 0).nonzero()[0].astype(np.int32)
        owners, places = owners[rows], places[rows]
    states, counts = encoder.states(batch, rows, dropout_keys), np.maximum(counts, 1)

    def summed(weights: Array | None = None) -> Tensor:
        return ops.scatter_rows(states if weights is None else states * weights[:, None], owners, len(batch))

    def by_mode(mode: str) -> Tensor:
        if mode == "max":
            return ops.segment_max(states, owners, len(batch))
        if mode == "weightedmean":
            weights = (batch.positions if rows is None else batch.positions[rows]) + 1
            return summed(weights) / np.maximum(np.bincount(owners, weights, len(batch)), 1)[:, None]
        if mode in ("cls", "lasttoken"):
            return summed(places == (0 if mode == "cls" else counts[owners] - 1))
        return summed() / (counts if mode == "mean" else np.sqrt(counts))[:, None]

    return ops.concatenate([by_mode(mode) for mode in modes], axis=1)
