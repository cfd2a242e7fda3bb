"""Windows laid end to end, with no padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fastnn.support.caching import cached_property
from fastnn.text.windows import Ids, Window

T = TypeVar("T")


class Batch:
    """What an encoder reads: window i is `ids[offsets[i]:offsets[i + 1]]`."""

    def __init__(self, windows: Sequence[Window]) -> None:
        self.windows = windows
        self.ids: Ids = np.concatenate([window.ids for window in windows])
        lengths = [len(window.ids) for window in windows]
        self.lengths: Ids = np.array(lengths, np.int32)
        self.offsets: Ids = np.array([0, *accumulate(lengths)], np.int32)

    def __len__(self) -> int:
        return len(self.windows)

    @cached_property
    def owners(self) -> Ids:
        """The window of each token."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    @cached_property
    def positions(self) -> Ids:
        """The place of each token in its window."""
        return np.arange(len(self.ids), dtype=np.int32) - self.offsets[:-1].repeat(self.lengths)

    def rows(self, places: Sequence[Any] | None = None) -> Ids:
        """The rows of some places in each window: by default, the windows' own `places`."""
        chosen: Sequence[Any] = places or [window.places for window in self.windows]
        rows: Ids = np.concatenate(chosen) + self.offsets[:-1].repeat(list(map(len, chosen)))
        return rows.astype(np.int32)

    @cached_property
    def segments(self) -> Ids:
        """1 for the tokens of a pair's second text, else 0."""
        second_at = np.array([window.second_at for window in self.windows])
        segments: Ids = (self.positions >= second_at.repeat(self.lengths)).astype(np.int32)
        return segments


def split_like(joined: NDArray[Any], parts: Iterable[Sized]) -> list[NDArray[Any]]:
    """Views of consecutive rows of `joined`, each as long as one of `parts`."""
    return [joined[start:stop] for start, stop in pairwise(accumulate(map(len, parts), initial=0))]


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
