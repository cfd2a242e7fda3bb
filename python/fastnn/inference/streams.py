"""Packing windows into batches, and computing several batches side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from fastnn.backend import available_threads
from fastnn.backend.streams import submit
from fastnn.text.batch import Batch, in_groups
from fastnn.text.windows import Window

R = TypeVar("R")

_BATCHES_AHEAD = 4  # for each stream: enough to last while the caller tokenises the next chunk


class Batching(NamedTuple):
    """How an encoder's work is best divided."""

    tokens: int  # of a batch, for each thread that works on it
    streams: bool = False  # whether each thread should have batches of its own, where there are enough


def compute_batches(
    forward: Callable[[Batch], R], windows: Iterable[Window], batching: Batching
) -> Iterator[R]:
    """`forward` of consecutive batches of the windows. With no padding, sorting would gain nothing."""
    threads, rest = available_threads(), iter(windows)
    if batching.streams and threads > 1:
        groups = in_groups(rest, len, batching.tokens)
        ahead = list(islice(groups, _BATCHES_AHEAD * threads))
        if len(ahead) == _BATCHES_AHEAD * threads:
            yield from _in_streams(forward, map(Batch, chain(ahead, groups)), threads)
            return
        rest = chain.from_iterable(ahead)
    yield from map(forward, map(Batch, in_groups(rest, len, batching.tokens * max(threads, 2))))


def _in_streams(forward: Callable[[Batch], R], batches: Iterator[Batch], threads: int) -> Iterator[R]:
    """No thread waits for another within a batch, and the caller's own is free to tokenise and decode."""

    running: deque[Future[R]] = deque()
    try:
        for batch in batches:
            try:
                running.append(submit(partial(forward, batch)))
            except RuntimeError:  # no thread can start, as while the interpreter exits
                batches = chain([batch], batches)
                break
            if len(running) >= _BATCHES_AHEAD * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
        yield from map(forward, batches)
    finally:
        for future in running:
            future.cancel()
