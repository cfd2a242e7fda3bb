"""Reading long text in passages like those that a multi-label model of words has learnt from.

Such a model pools all words alike, so among many other words those that earn a label count for nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastnn.tasks.fitting import Example
from fastnn.text.tokens import Tokenizer
from fastnn.text.windows import Ids, Window, Windowing

_SHORTEST = 8
_SAMPLED_TEXTS = 500


def passage_length(tokenizer: Tokenizer, texts: Sequence[Any]) -> int:
    """The number of words that three quarters of the texts stay within."""
    sample = range(0, len(texts), len(texts) // _SAMPLED_TEXTS + 1)
    lengths = [len(tokenizer.tokenize([texts[at]])[0]) for at in sample]
    return max(int(np.percentile(lengths, 75)), _SHORTEST)


def passages(windowing: Windowing, ids: Ids, length: int | None) -> list[Window]:
    """The windows of a text. One of over twice `length` gets such passages, which overlap by half."""
    if length and windowing.long_text == "windows" and 2 * length < len(ids) and length < windowing.room():
        windowing = replace(windowing, max_length=length)
        return windowing.single(ids, overlap=windowing.room() // 2)
    return windowing.single(ids)


def with_fragments(windowing: Windowing, examples: Iterable[Example]) -> Iterator[Example]:
    """Adds half of the text of half of the examples, whose targets are (labels, labels left open).

    A fragment may have lost its text's labels, but lacks all others. Without fragments, a model whose
    examples all have a label would give one to every passage.
    """
    rng = np.random.default_rng(0)
    for example in examples:
        yield example
        window = example.windows[0]
        length = (window.stop - window.start) // 2
        if length and rng.random() < 0.5:
            fragment = window.ids[window.text_at + rng.integers(length + 1) :][:length]
            yield Example(windowing.single(fragment), ([], example.target[0]), example.weight)
