"""From the states of tokens to one vector for each window, and from windows to one for each text."""

from collections.abc import Sequence

import numpy as np

from fastnn import ops
from fastnn.backend.kernels import Array, Indices
from fastnn.encoders.protocol import Encoder
from fastnn.nn.noise import Noise
from fastnn.tensor import Tensor
from fastnn.text.batch import Batch
from fastnn.text.windows import Window


def pool(
    encoder: Encoder,
    batch: Batch,
    modes: Sequence[str],
    noise: Noise | None = None,
    skip_prompt: bool = False,
) -> Tensor:
    """(windows, width * modes), in sentence-transformers' modes. An empty window gives zeros."""
    owners, counts, rows = batch.owners, batch.lengths, None
    if tuple(modes) == ("mean",) and not skip_prompt:  # the usual case needs no places
        return mean_rows(encoder.states(batch, None, noise), owners, counts)
    places, first_only = batch.positions, tuple(modes) == ("cls",)
    if skip_prompt:
        prefix = len(encoder.tokenizer.template.prefix)
        starts = np.array([window.text_at * (window.text_at > prefix) for window in batch.windows], np.int32)
        places, counts = places - starts[owners], counts - starts
    if first_only or skip_prompt:
        rows = (places == 0 if first_only else places >= 0).nonzero()[0].astype(np.int32)
        owners, places = owners[rows], places[rows]
    states, counts = encoder.states(batch, rows, noise), np.maximum(counts, 1)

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
        return mean_rows(states, owners, counts if mode == "mean" else np.sqrt(counts))

    return ops.concatenate([by_mode(mode) for mode in modes], axis=1)


def mean_rows(states: Tensor, owners: Indices, counts: Array) -> Tensor:
    """The sum of each owner's rows, over its count. No rows give zeros."""
    return ops.scatter_rows(states, owners, len(counts)) / np.maximum(counts, 1)[:, None]


def average_windows(values: Tensor, texts: Sequence[Sequence[Window]]) -> Tensor:
    """(windows, width) -> (texts, width): each text's rows, weighted by their tokens."""
    if len(values) == len(texts):
        return values
    owners = np.repeat(np.arange(len(texts), dtype=np.int32), [len(windows) for windows in texts])
    weights = np.array([max(window.weight, 1) for windows in texts for window in windows])
    return ops.scatter_rows(
        values * (weights / np.bincount(owners, weights)[owners])[:, None], owners, len(texts)
    )
