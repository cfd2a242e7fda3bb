"""What the classifier and the reranker share: a row of logits for each text, or pair of texts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastnn.backend.kernels import Array
from fastnn.encoders import runner
from fastnn.nn.noise import Noise
from fastnn.tasks.fitting import Example, over_windows
from fastnn.tasks.heads import SequenceHead
from fastnn.tasks.task import Task
from fastnn.tensor import Tensor
from fastnn.text.windows import Window

Text = str | tuple[str, str]


def each_text(items: Iterable[Text]) -> Iterator[str]:
    """Single texts, and both sides of pairs."""
    return (text for item in items for text in ((item,) if isinstance(item, str) else item))


class SequenceTask(Task):
    head: SequenceHead
    pairs: bool | None
    """Whether the model reads pairs of texts; None where a published checkpoint does not tell."""

    def _merge(self, logits: Tensor, windows: Sequence[Sequence[Window]]) -> Tensor:
        """(windows, outputs) -> (items, outputs)."""
        raise NotImplementedError

    def _windows(self, items: Sequence[Any], training: bool = False) -> list[list[Window]]:
        for item in items:
            is_pair = not isinstance(item, str)
            if (is_pair and len(item) != 2) or self.pairs not in (None, is_pair):
                wanted = {True: "pairs of texts", False: "single texts", None: "texts or pairs"}[self.pairs]
                raise ValueError(f"this model reads {wanted}, not {item!r:.60}; pass a list of them")
        ids = (tokens.ids for tokens in self._tokenize(list(each_text(items)), training=training))
        return [
            self.windowing.single(next(ids))
            if isinstance(item, str)
            else self.windowing.pair(next(ids), next(ids))
            for item in items
        ]

    def _training_windows(self, items: Sequence[Text]) -> Iterator[list[Window]]:
        self._require_readable(each_text(items), len(items))
        for chunk in runner.counted_chunks(items, len(items)):
            yield from self._windows(chunk, training=True)

    def _logits(self, items: Iterable[Any]) -> Array:
        blocks = [np.empty((0, len(self.head.sequence.weight)), np.float32)]
        for chunk in runner.chunks(item.tolist() if isinstance(item, np.ndarray) else item for item in items):
            windows = self._windows(chunk)
            logits = np.concatenate(
                [self.head(self.encoder, batch).data for batch in runner.batches(windows)]
            )
            blocks.append(self._merge(Tensor(logits), windows).data)
        return np.concatenate(blocks)

    def _counted_logits(self, items: Sequence[Text]) -> Iterator[Array]:
        """`_logits` in consecutive blocks of rows."""
        return map(self._logits, runner.counted_chunks(items, len(items)))

    def _training_logits(self, examples: Sequence[Example], noise: Noise | None) -> Tensor:
        windows = [example.windows for example in examples]
        return self._merge(over_windows(partial(self.head, self.encoder), windows, noise), windows)
