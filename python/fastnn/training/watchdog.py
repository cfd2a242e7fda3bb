"""Ends a rank that waits for others that will not come.

It is a process of its own, since MPI starts with the GIL held, and uses only the standard library.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_SECONDS_BETWEEN_LOOKS = 2


def _living_children(parent: int) -> int:
    count = 0
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, ValueError):  # it has just ended
            state, its_parent, *_ = (path / "stat").read_bytes().rpartition(b")")[2].split()
            count += state != b"Z" and int(its_parent) == parent
    return count


def _await_failure(seconds: float, launcher: int, local_ranks: int) -> str | None:
    """Why the ranks cannot meet, or None once the waiting rank has closed our input."""
    deadline, before = time.monotonic() + seconds, None
    while not select.select([sys.stdin], [], [], min(seconds, _SECONDS_BETWEEN_LOOKS))[0]:
        living = _living_children(launcher) if launcher else 0
        if 0 < living < local_ranks and living == before:  # a count that grows is a job that is starting
            return "another rank exited before it reached train; see its own error above"
        if time.monotonic() > deadline:
            return (
                f"the other ranks did not reach train within {seconds:g} seconds; "
                "if none has failed, set FASTNN_JOIN_TIMEOUT to more seconds"
            )
        before = living
    return None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    rank, launcher, local_ranks = map(int, sys.argv[2:])
    if (failure := _await_failure(float(sys.argv[1]), launcher, local_ranks)) and os.getppid() == rank:
        print(f"fastnn: error: {failure}", file=sys.stderr, flush=True)
        os.kill(rank, signal.SIGKILL)  # a handler in Python would never get to run
