"""Independent pieces of work, each on its own share of the threads, with no barrier between them."""

import os
from collections.abc import Callable, Sequence
from contextvars import copy_context
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeVar

from fastnn.backend import _native, available_threads, get_threads, instruction_set, stream
from fastnn.backend.threads import is_dynamic, usable_processors

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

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


def submit(call: Callable[[], R]) -> "Future[R]":
    """Starts a call in another thread, with this one's backend, and does not wait for it."""
    return _pool(get_threads(), os.getpid()).submit(copy_context().run, _as_stream, call)


def _as_stream(call: Callable[[], R]) -> R:
    with stream():
        return call()


@lru_cache(maxsize=1)
def _pool(threads: int, process: int) -> "ThreadPoolExecutor":
    """One pool for all callers. A forked child has lost the threads, and so gets a new one."""
    from concurrent.futures import ThreadPoolExecutor

    cores = len(usable_processors()) if is_dynamic() else threads
    return ThreadPoolExecutor(min(threads, cores), "fastnn-stream")
