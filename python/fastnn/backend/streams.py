"""Independent pieces of work, each on its own share of the threads, with no barrier between them."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

from fastnn.backend import available_threads, get_threads
from fastnn.backend import serial as stream

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

R = TypeVar("R")


def stream_count(calls: int, threads: int) -> int:
    """The most of some equal calls that can run at once, with at most an eighth of the threads left over."""
    return max((n for n in range(1, min(calls, threads) + 1) if threads % n <= threads // 8), default=1)


def side_by_side(calls: Sequence[Callable[[], R]]) -> list[R]:
    """The results of the calls, in order. As many run at once as the threads allow."""
    results: list[R] = []
    while rest := calls[len(results) :]:
        count = stream_count(len(rest), available_threads())
        results += _at_once(rest[:count]) if count > 1 else [rest[0]()]
    return results


def _at_once(calls: Sequence[Callable[[], R]]) -> list[R]:
    futures: dict[int, Future[R]] = {}
    try:
        with suppress(RuntimeError):  # no thread can start, as while the interpreter exits
            for index in range(1, len(calls)):
                futures[index] = submit(calls[index])
        # This thread takes over what none has begun, so calls within calls cannot all be left waiting.
        return [
            futures[index].result() if index in futures and not futures[index].cancel() else _as_stream(call)
            for index, call in enumerate(calls)
        ]
    finally:
        for future in futures.values():
            if not future.cancel():
                future.exception()  # waits, so that nothing runs on after an error


def submit(call: Callable[[], R]) -> "Future[R]":
    """Starts a call in another thread, with this one's backend and tape."""
    return _pool(get_threads(), os.getpid()).submit(copy_context().run, _as_stream, call)


def _as_stream(call: Callable[[], R]) -> R:
    with stream():
        return call()


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> "ThreadPoolExecutor":
    """One pool for all callers. A forked child has lost the threads, and so gets a new one."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(threads, "fastnn-stream")
