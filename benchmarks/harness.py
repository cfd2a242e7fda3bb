"""What every suite is made of: options, data, interleaved timing and Markdown tables.

A suite is a module with a `run(options)` function:

    def run(options):
        for case in options.cases(["small", "large"]):
            with start({"fastnn": partial(ours, case), "peer": partial(theirs, case)}, options) as workers:
                results = race(workers, data_path("corpus.txt"), repeats=options.repeats or 3)
            print_table(case, [{"library": name, "s": f"{r.seconds:.1f}"} for name, r in results.items()])
            print_speedup(results, "fastnn", ["peer"], target=2)
"""

import os
import statistics
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.worker import Worker

DATA = Path(os.environ.get("FASTNN_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


@dataclass(frozen=True)
class Options:
    """The command line's options; `--help` explains them."""

    only: list[str]
    library: list[str]
    model: list[str]
    threads: int
    repeats: int | None
    scale: float
    isa: str | None
    fresh: bool

    def cases(self, names):
        """Those of a suite's cases that `--only` selects."""
        chosen = [name for name in names if not self.only or name in self.only]
        if not chosen:
            sys.exit(f"--only matches no case of this suite; choose from {', '.join(names)}")
        return chosen

    def includes(self, contender):
        """Whether `--library` selects a contender."""
        return not self.library or contender.lower().startswith(tuple(map(str.lower, self.library)))

    def scaled(self, size):
        return max(1, round(size * self.scale))


def data_path(name):
    path = DATA / name
    if not path.exists():
        sys.exit(f"{path} is missing; set FASTNN_DATA to the folder that holds {name}")
    return path


@contextmanager
def start(contenders, options):
    """Turns {name: build} into {name: Worker}, for the contenders that `--library` selects.

    `build()` does the untimed set-up and returns the function to be timed.
    """
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(Worker(build))
            for name, build in contenders.items()
            if options.includes(name)
        }


def interleave(calls, repeats):
    """Runs {name: function returning a Measurement} in rounds, so that drift falls on all alike.

    Returns each one's last Measurement, with the median of its seconds.
    """
    rounds = [{name: call() for name, call in calls.items()} for _ in range(repeats)]
    return {
        name: replace(last, seconds=statistics.median(each[name].seconds for each in rounds))
        for name, last in rounds[-1].items()
    }


def race(workers, *arguments, repeats, warm_up=True, times=1):
    """Calls every worker with the same arguments; returns {name: Measurement}, as `interleave` does."""
    calls = {name: partial(worker.call, *arguments, times=times) for name, worker in workers.items()}
    if warm_up:
        interleave(calls, 1)
    return interleave(calls, repeats)


def print_table(title, rows):
    """Prints a list of {column: cell} as a Markdown table."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(name, "") for name in columns] for row in rows)]
    print(f"\n### {title}\n")
    print("".join(f"| {' | '.join(map(str, line))} |\n" for line in lines), flush=True)


def print_target(claim, target, met):
    print(f"- {claim}; target {target}: {'met' if met else 'MISSED'}", flush=True)


def print_speedup(results, ours, peers, target, label="the fastest peer", case=None):
    """Prints how many times faster `ours` ran than the fastest of `peers`, if both ran."""
    peers = [name for name in peers if name in results]
    if ours not in results or not peers:
        return
    best = min(peers, key=lambda name: results[name].seconds)
    ratio = results[best].seconds / results[ours].seconds
    claim = f"{ours} is {ratio:.2f}x " + (f"{label} ({best})" if len(peers) > 1 else best)
    claim += f" on {case}" if case else ""
    if target is None:
        print(f"- {claim}", flush=True)
    else:
        print_target(claim, f"{target:g}x", ratio >= target)
