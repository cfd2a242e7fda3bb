"""From the logits of words to their tags, in memory that follows neither a text's length nor the labels."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array
from fastnn.inference.runner import Outputs
from fastnn.text.batch import in_groups
from fastnn.text.tags import TagDecoder

_LOGITS_AT_ONCE = 1 << 20
_LOOKAHEAD = 256  # words: a long text's tag is settled once this many after it have had their say


def best_paths(decoder: TagDecoder, outputs: Outputs, counts: Sequence[int]) -> Iterator[tuple[Array, Array]]:
    """For each text, of `counts` words, the index of each word's label and that label's probability."""
    limit = max(_LOGITS_AT_ONCE // len(decoder.labels), 4 * _LOOKAHEAD)
    for group in in_groups(counts, int, limit):
        if sum(group) > limit:
            paths, scores = zip(*_stretches(decoder, outputs, sum(group), limit), strict=True)
            yield np.concatenate(paths), np.concatenate(scores)
            continue
        logits = outputs.rows(sum(group)) if any(group) else np.empty((0, len(decoder.labels)), np.float32)
        path = decoder.decode(logits, group)
        probabilities = _probabilities(logits, path)
        for start, end in pairwise(accumulate(group, initial=0)):
            yield path[start:end], probabilities[start:end]


def _stretches(
    decoder: TagDecoder, outputs: Outputs, count: int, limit: int
) -> Iterator[tuple[Array, Array]]:
    unsettled, after = np.empty((0, len(decoder.labels)), np.float32), None
    for left in range(count, 0, -limit):
        logits = np.concatenate([unsettled, outputs.rows(min(left, limit))])
        path = decoder.decode(logits, [len(logits)], after)[: -_LOOKAHEAD if left > limit else None]
        yield path, _probabilities(logits, path)
        unsettled, after = logits[len(path) :], int(path[-1])


def _probabilities(logits: Array, path: Array) -> Array:
    return np.asarray(current_backend().softmax(logits)[0][np.arange(len(path)), path])
