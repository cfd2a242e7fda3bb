"""A contender in a process of its own, so that libraries share no thread pool or memory."""

import multiprocessing
import time
import traceback
from dataclasses import dataclass
from typing import Any

from benchmarks.machine import peak_megabytes


@dataclass(frozen=True)
class Measurement:
    """A call's duration and return value, and its process's peak memory so far."""

    seconds: float
    value: Any
    peak_megabytes: float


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
        self.start_up = self._receive()

    def call(self, *arguments, method="__call__"):
        self._pipe.send((method, arguments))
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
    try:
        start = time.perf_counter()
        contender = build()
        _reply(pipe, start, None)
        while True:
            method, arguments = pipe.recv()
            start = time.perf_counter()
            _reply(pipe, start, getattr(contender, method)(*arguments))
    except (EOFError, BrokenPipeError, KeyboardInterrupt):
        pass
    except Exception:
        pipe.send(traceback.format_exc())


def _reply(pipe, start, value):
    measurement = Measurement(time.perf_counter() - start, value, peak_megabytes())
    _settle()
    pipe.send(measurement)


def _settle(pause=0.02, attempts=100):
    """Waits until this process's threads stop spinning, which would slow the next contender."""
    for _ in range(attempts):
        used = time.process_time()
        time.sleep(pause)
        if time.process_time() - used < pause / 10:
            return
