"""What the classifier and the reranker share: a row of logits for each text, or pair of texts."""

from collections.abc import Iterable, Sequence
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
        texts = [text for item in items for text in ((item,) if isinstance(item, str) else item)]
        ids = (tokens.ids for tokens in self._tokenize(texts, training=training))
        return [
            self.windowing.single(next(ids))
            if isinstance(item, str)
            else self.windowing.pair(next(ids), next(ids))
            for item in items
        ]

    def _logits(self, items: Iterable[Any]) -> Array:
        blocks = [np.empty((0, len(self.head.sequence.weight)), np.float32)]
        for chunk in runner.chunks(item.tolist() if isinstance(item, np.ndarray) else item for item in items):
            windows = self._windows(chunk)
            logits = np.concatenate(
                [self.head(self.encoder, batch).data for batch in runner.batches(windows)]
            )
            blocks.append(self._merge(Tensor(logits), windows).data)
        return np.concatenate(blocks)

    def _training_logits(self, examples: Sequence[Example], noise: Noise | None) -> Tensor:
        windows = [example.windows for example in examples]
        return self._merge(over_windows(partial(self.head, self.encoder), windows, noise), windows)
