"""From the outputs of a long text's windows to one output for the text."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from fastnn.autograd import ops
from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array, Indices
from fastnn.inference.preparing import Prepared
from fastnn.inference.runner import Outputs
from fastnn.text.windows import Window

Texts = Sequence[Sequence[Window]]  # the windows of each


def window_count(texts: Texts) -> int:
    return sum(map(len, texts))


def place_count(windows: Sequence[Window]) -> int:
    return sum(len(window.places) for window in windows if window.places is not None)


def average_windows(values: Tensor, texts: Texts) -> Tensor:
    """(windows, width) -> (texts, width): the mean of each text's rows, weighted by their tokens."""
    if len(values) == len(texts):
        return values
    owners = _owners(texts)
    weights = np.array([max(window.weight, 1) for windows in texts for window in windows])
    return ops.scatter_rows(
        values * (weights / np.bincount(owners, weights)[owners])[:, None], owners, len(texts)
    )


def best_windows(values: Tensor, texts: Texts) -> Tensor:
    """(windows, width) -> (texts, width): each column's highest value among a text's rows."""
    return values if len(values) == len(texts) else ops.segment_max(values, _owners(texts), len(texts))


def take_best(outputs: Outputs, texts: Texts) -> Array:
    """`best_windows` of the next outputs, without holding all of a long text's at once."""
    if window_count(texts) == len(texts):
        return outputs.rows(len(texts))
    return np.stack(
        [reduce(np.maximum, (part.max(axis=0) for part in outputs.parts(len(own)))) for own in texts]
    )


def _owners(texts: Texts) -> Indices:
    return np.repeat(np.arange(len(texts), dtype=np.int32), list(map(len, texts)))


def join_tokens(windows: Sequence[Window], parts: Sequence[Array]) -> Array:
    """Joins the windows' (any, tokens, ...) arrays. A token comes from the window with most context for it.

    Special tokens remain at the two ends alone.
    """
    if len(parts) == 1:
        return parts[0]
    kept = []
    for window, part in zip(windows, parts, strict=True):
        start, stop = window.own_places
        kept.append(part[:, 0 if window is windows[0] else start : None if window is windows[-1] else stop])
    return np.concatenate(kept, axis=1)


def join_each(prepared: Prepared, outputs: Outputs) -> list[Array]:
    """`join_tokens` of each text, where `forward` gives an array for each window."""
    return [join_tokens(windows, outputs.values(len(windows))) for windows in prepared.windows]


def best_tokens(windows: Sequence[Window], parts: Sequence[Array]) -> Array:
    """Joins the (own tokens, scores) of each window. A token that several windows own keeps its best."""
    if len(parts) == 1:
        return parts[0]
    scores = np.full((windows[-1].stop, parts[0].shape[1]), -np.inf, np.float32)
    for window, part in zip(windows, parts, strict=True):
        own = scores[slice(*window.own)]
        np.maximum(own, part, out=own)
    return scores
