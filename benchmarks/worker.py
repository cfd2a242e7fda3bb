"""A contender in a process of its own, so that libraries share no thread pool or memory."""

import multiprocessing
import os
import pkgutil
import statistics
import time
import traceback
from dataclasses import dataclass
from functools import partial
from typing import Any

from benchmarks.machine import peak_megabytes


@dataclass(frozen=True)
class Measurement:
    """A call's duration and return value, and its process's peak memory so far."""

    seconds: float
    value: Any
    peak_megabytes: float


def deferred(name, *arguments, **keywords):
    """A `build` that calls "module:function" of this package, which only the worker then imports."""
    return partial(_call_by_name, f"benchmarks.{name}", *arguments, **keywords)


def _call_by_name(name, *arguments, **keywords):
    return pkgutil.resolve_name(name)(*arguments, **keywords)


class Worker:
    """Runs `build()` in a new process, and times calls to the object that it returns.

    `build` must be importable there: a module's function or class, or a `partial` of one.
    """

    def __init__(self, build):
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(build, far_end))
        self._process.start()
        far_end.close()
        self._receive()

    def call(self, *arguments, method="__call__", times=1, **keywords):
        """With `times`, the call is made that often with no pause, and the median counts."""
        self._pipe.send((method, arguments, keywords, times))
        return self._receive()

    def _receive(self):
        reply = self._pipe.recv()
        if isinstance(reply, str):
            self.close()
            raise RuntimeError(f"a contender failed:\n{reply}")
        return reply

    def close(self):
        self._pipe.close()
        self._process.join()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def _serve(build, pipe):
    os.dup2(2, 1)  # Standard output carries the report, and some libraries chatter.
    try:
        contender, reply = build(), None
        while True:
            _settle()
            pipe.send(reply)
            method, arguments, keywords, times = pipe.recv()
            reply = _measure(partial(getattr(contender, method), *arguments, **keywords), times)
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        pass
    except Exception:
        pipe.send(traceback.format_exc())


def _measure(function, times):
    durations = []
    for _ in range(times):
        start = time.perf_counter()
        value = function()
        durations.append(time.perf_counter() - start)
    return Measurement(statistics.median(durations), value, peak_megabytes())


def _settle(pause=0.02, attempts=100):
    """Waits until this process's threads stop spinning, which would slow the next contender."""
    for _ in range(attempts):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 10:
            return
