"""What the classifier and the reranker share: a row of logits for each text, or pair of texts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from fastnn.autograd.tensor import Tensor
from fastnn.backend.kernels import Array
from fastnn.encoders.heads import SequenceHead
from fastnn.inference.preparing import Prepared, for_training, tokenize
from fastnn.inference.runner import Outputs, Pipeline, run
from fastnn.inference.stitching import average_windows, best_windows, take_best, window_count
from fastnn.nn.dropout_keys import DropoutKeys
from fastnn.tasks.fitting import Example, over_windows
from fastnn.tasks.passages import passages
from fastnn.tasks.task import Task
from fastnn.text.batch import Batch
from fastnn.text.windows import Window

R = TypeVar("R")
Text = str | tuple[str, str]


def each_text(items: Iterable[Text]) -> Iterator[str]:
    """Single texts, and both sides of pairs."""
    return (text for item in items for text in ((item,) if isinstance(item, str) else item))


class SequenceTask(Task):
    head: SequenceHead
    pairs: bool | None
    """Whether the model reads pairs of texts; None where a published checkpoint does not tell."""
    _best_window_counts = True  # or else the mean of the windows
    _passage: int | None = None  # the length of the passages that long text is read in

    def _prepare(self, items: Sequence[Any]) -> Prepared:
        for item in items:
            is_pair = not isinstance(item, str)
            if (is_pair and len(item) != 2) or self.pairs not in (None, is_pair):
                wanted = {True: "pairs of texts", False: "single texts", None: "texts or pairs"}[self.pairs]
                raise ValueError(f"this model reads {wanted}, not {item!r:.60}; pass a list of them")
        texts = zip(*tokenize(self.encoder.tokenizer, list(each_text(items))), strict=True)
        windows, unreadable = [], []
        for item in items:
            tokens, lost = next(texts)
            if isinstance(item, str):
                windows.append(passages(self.windowing, tokens.ids, self._passage))
            else:
                second, also_lost = next(texts)
                windows.append(self.windowing.pair(tokens.ids, second.ids))
                lost |= also_lost
            unreadable.append(lost)
        return Prepared(items, windows, unreadable)

    def _forward(self, batch: Batch) -> Array:
        return self.head(self.encoder, batch).data

    def _pipeline(self, decode: Callable[[Array], R]) -> Pipeline[R]:
        """`decode` makes the results of some items from their logits."""

        def merged(prepared: Prepared, outputs: Outputs) -> R:
            if self._best_window_counts:
                return decode(take_best(outputs, prepared.windows))
            logits = Tensor(outputs.rows(window_count(prepared.windows)))
            return decode(average_windows(logits, prepared.windows).data)

        return Pipeline(self._prepare, self._forward, merged, self.encoder.traits.batching, compound=True)

    def _logits(self, items: Iterable[Any], progress: bool | None = False) -> Array:
        """(items, outputs)."""
        empty = np.empty((0, len(self.head.sequence.weight)), np.float32)
        return np.concatenate([empty, *run(self._pipeline(np.asarray), items, progress)])

    def _training_windows(self, items: Sequence[Text]) -> Iterator[Sequence[Window]]:
        for prepared in for_training(self._prepare, items, len(items)):
            yield from prepared.windows

    def _training_logits(self, examples: Sequence[Example], dropout_keys: DropoutKeys | None) -> Tensor:
        windows = [example.windows for example in examples]
        merge = best_windows if self._best_window_counts else average_windows
        return merge(over_windows(partial(self.head, self.encoder), windows, dropout_keys), windows)
