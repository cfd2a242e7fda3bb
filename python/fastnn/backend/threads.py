"""How many threads this process should use unless told otherwise."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MAX_THREADS = 1024


def default_threads() -> int:
    """OMP_NUM_THREADS if set; otherwise the usable processors, capped by a container's quota."""
    # A list gives the counts of nested regions, and the first is ours.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return min(int(requested), MAX_THREADS)
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([usable, *cgroup_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))])


def cgroup_quotas(root: Path, membership: Path) -> Iterator[int]:
    """The quota, in whole processors, of each control group that holds this process and sets one."""
    for line in _read(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            fields = " ".join(_read(root / controllers / group / file) for file in files).split()
            if len(fields) == 2 and fields[0].isdecimal():
                yield max(1, math.ceil(int(fields[0]) / int(fields[1])))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
