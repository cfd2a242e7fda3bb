"""Independent pieces of work, each on its own share of the threads, with no barrier between them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache, partial
from typing import TypeVar

from fastnn.backend import _native, available_threads, get_threads, instruction_set, stream
from fastnn.backend.threads import is_dynamic, usable_processors

# Not on first use: a child that is forked during an import would wait for ever for its lock.
with suppress(RuntimeError):  # the main thread has ended, and no pool can start
    import concurrent.futures.thread  # noqa: F401

R = TypeVar("R")


def stream_count(calls: int, threads: int) -> int:
    """The most of some equal calls that can run at once, with at most an eighth of the threads left over."""
    return max((n for n in range(1, min(calls, threads) + 1) if threads % n <= threads // 8), default=1)


def side_by_side(calls: Sequence[Callable[[], R]]) -> list[R]:
    """The results of the calls, in order. As many run at once as the threads allow, with this one's tape."""
    results: list[R] = []
    while rest := calls[len(results) :]:
        count = stream_count(len(rest), available_threads()) if len(rest) > 1 else 1
        if count == 1:
            results.append(rest[0]())
        else:
            streams = [partial(copy_context().run, call) for call in rest[:count]]
            results += _native(instruction_set()).run_streams(streams)
    return results


def submit(call: Callable[[], R]) -> futures.Future[R]:
    """Starts a call in another thread, with this one's backend, and does not wait for it."""
    return _pool(get_threads(), os.getpid()).submit(copy_context().run, _as_stream, call)


def read_ahead(items: Iterator[R]) -> Iterator[R]:
    """The items, none of them None. Another thread makes the next while the caller works on the last."""
    reader = item = None
    try:
        while True:
            try:
                reader = reader or futures.ThreadPoolExecutor(1)
                coming = reader.submit(next, items, None)
            except RuntimeError:  # no thread can start, as once the main thread has ended
                coming = None
            if item is not None:
                yield item
            if coming is None or (item := coming.result()) is None:
                break
        yield from items
    finally:
        if reader:
            reader.shutdown(wait=False)


def _as_stream(call: Callable[[], R]) -> R:
    with stream():
        return call()


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> futures.Executor:
    """One pool for all callers. A forked child has lost the threads, and so gets a new one."""
    cores = len(usable_processors()) if is_dynamic() else threads
    return futures.ThreadPoolExecutor(min(threads, cores), "fastnn-stream")
