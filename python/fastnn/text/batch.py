"""Windows laid end to end, with no padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from fastnn.text.windows import Ids, Window

T = TypeVar("T")


class Batch:
    """What an encoder reads: window i is `ids[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows = windows
        self.ids: Ids = np.concatenate([window.ids for window in windows])
        self.lengths: Ids = np.array([len(window.ids) for window in windows], np.int32)
        self.offsets: Ids = np.zeros(len(windows) + 1, np.int32)
        np.cumsum(self.lengths, out=self.offsets[1:])

    def __len__(self) -> int:
        return len(self.windows)

    @cached_property
    def owners(self) -> Ids:
        """The window of each token."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def positions(self) -> Ids:
        """The place of each token in its window."""
        return np.arange(len(self.ids), dtype=np.int32) - self.offsets[self.owners]

    @cached_property
    def segments(self) -> Ids:
        """1 for the tokens of a pair's second text, else 0."""
        second_at = np.array([window.second_at for window in self.windows])
        segments: Ids = (self.positions >= second_at[self.owners]).astype(np.int32)
        return segments


def in_groups(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at most `limit`. A larger item stands alone."""
    group: list[T] = []
    total = 0
    for item in items:
        weight = size(item)
        if group and total + weight > limit:
            yield group
            group, total = [], 0
        group.append(item)
        total += weight
    if group:
        yield group
