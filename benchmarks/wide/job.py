"""Times one call of fastnn against its peers, on each of several inputs."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from benchmarks import tuning
from benchmarks.harness import interleave
from benchmarks.worker import Worker

OURS = "fastnn"
SAMPLE = 200  # items on which the peers of a larger input are tuned, and the best of them chosen
FEWEST = 16  # items to which `--scale` may cut an input
ROUND = 0.1  # seconds for which a quick call is repeated
STEADY = 2.0  # a call this long is timed once
HOPELESS = 2.0  # a peer this many times slower than the best one is neither tuned nor timed again


@dataclass(frozen=True)
class Job:
    """Each contender's `build()` returns a function of the list that an input's function returns."""

    call: str
    subject: str
    contenders: dict[str, Callable]
    inputs: dict[str, Callable]
    axes: dict[str, dict] = field(default_factory=dict)  # the settings that a peer is tuned over
    scales: bool = True  # whether `--scale` may cut its inputs


@dataclass(frozen=True)
class Row:
    job: Job
    input: str
    ours: float
    peer: str
    theirs: float

    @property
    def ratio(self):
        return self.theirs / self.ours


def made_by(library, method, *arguments):
    """A `build` for a library whose methods each make a function to be timed."""
    return getattr(library(), method)(*arguments)


def into_scratch(save, name):
    """A function to be timed that calls `save(path)` in a new folder."""

    def run(_):
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder, name))

    return run


class _Host:
    def build(self, build):
        self.function = None  # frees the last model first
        self.function = build()

    def __call__(self, items, **settings):
        self.function(items, **settings)


class Hosts(ExitStack):
    """One lasting process for each library, since importing a peer takes longer than most rows."""

    def __init__(self):
        super().__init__()
        self._workers = {}

    def running(self, library, build):
        if library not in self._workers:
            self._workers[library] = self.enter_context(Worker(_Host))
        self._workers[library].call(build, method="build")
        return self._workers[library]


def _warm_seconds(call, items, long=STEADY):
    """A first call may compile or allocate, which shows only in a short one."""
    first = call(items).seconds
    return first if first > long else call(items).seconds


def _contending(calls, items, margin):
    """The calls of fastnn and of the peers that are within a margin of the best one."""
    seconds = {name: _warm_seconds(call, items) for name, call in calls.items() if name != OURS}
    return {
        name: call for name, call in calls.items() if seconds.get(name, 0) <= margin * min(seconds.values())
    }


def _tuned(job, label, workers, items, options):
    sample = items[:SAMPLE]
    axes = {name: job.axes.get(name, {}) if len(items) > 1 else {} for name in workers}
    calls = {name: partial(worker.call, **tuning.middle(axes[name])) for name, worker in workers.items()}
    if len(calls) > 2:
        calls = _contending(calls, sample, HOPELESS)
    for name in calls:
        key = (name, job.call, job.subject, label)
        calls[name] = partial(
            workers[name].call, **tuning.best_setting(workers[name], sample, axes[name], key, options)
        )
    return _contending(calls, sample, 1) if len(items) > SAMPLE and len(calls) > 2 else calls


def _seconds(calls, items, repeats):
    first = {name: _warm_seconds(call, items, 10 * ROUND) for name, call in calls.items()}
    again = {
        name: partial(call, items, times=max(1, min(round(ROUND / first[name]), 200)))
        for name, call in calls.items()
        if first[name] < STEADY
    }
    return first | {name: result.seconds for name, result in interleave(again, repeats).items()}


def measure(job, hosts, options):
    """Yields a Row for each input."""
    workers = {name: hosts.running(name, build) for name, build in job.contenders.items()}
    for label, read in job.inputs.items():
        items = read()
        if job.scales and len(items) > FEWEST:
            count = max(options.scaled(len(items)), FEWEST)
            label, items = label.replace(f"{len(items):,}", f"{count:,}"), items[:count]
        seconds = _seconds(_tuned(job, label, workers, items, options), items, options.repeats or 3)
        ours, peer = seconds.pop(OURS), min(seconds, key=seconds.get)
        yield Row(job, label, ours, peer, seconds[peer])
