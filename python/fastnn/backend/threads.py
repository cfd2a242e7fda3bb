"""The processors that this process may use, and so its default number of threads."""

import ctypes
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

MAX_THREADS = 1024
_BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")


def default_threads() -> int:
    """OMP_NUM_THREADS if set; otherwise the usable processors, capped by a container's quota."""
    # A list gives the counts of nested regions, and the first is ours.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        return min(int(requested), MAX_THREADS)
    return min([len(usable_processors()), *cgroup_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))])


def is_dynamic() -> bool:
    """Whether kernels take fewer threads when cores are short. OMP_DYNAMIC=false says that they do not."""
    return os.environ.get("OMP_DYNAMIC", "").strip().lower() != "false"


def usable_processors() -> set[int]:
    """The numbers of the processors that this process may run on."""
    if not hasattr(os, "sched_getaffinity"):
        return set(range(os.cpu_count() or 1))
    return os.sched_getaffinity(os.getpid()) | openmp_places()


def openmp_places() -> set[int]:
    """The processors over which OpenMP binds threads; none if it was not asked to.

    The first OpenMP library to load then pins its thread, and only it remembers what the process had.
    """
    if not any(name in os.environ for name in _BINDING_VARIABLES):
        return set()
    processors: set[int] = set()
    for path in set(re.findall(r"(/.*/lib[gi]?omp[^/\s]*)$", _read(Path("/proc/self/maps")), re.MULTILINE)):
        with suppress(OSError, AttributeError):  # such as a library from before OpenMP 4.5
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
            for place in range(library.omp_get_num_places()):
                numbers = (ctypes.c_int * library.omp_get_place_num_procs(place))()
                library.omp_get_place_proc_ids(place, numbers)
                processors.update(numbers)
    return processors


@contextmanager
def unpinned() -> Iterator[None]:
    """Frees this thread from the one core to which OpenMP pinned the thread that started it."""
    places = openmp_places()
    if not places:
        yield
        return
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, before | places)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def cgroup_quotas(root: Path, membership: Path) -> Iterator[int]:
    """The quota, in whole processors, of each control group that holds this process and sets one."""
    for line in _read(membership).splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        # RHEL 7 lists "cpuacct,cpu" but mounts "cpu,cpuacct", and a container may lack the link "cpu".
        mounts = {controllers, "cpu", "cpu,cpuacct", "cpuacct,cpu"} if controllers else {""}
        own = Path(name.lstrip("/"))
        for mount, group in product(mounts, (own, *own.parents)):
            fields = " ".join(_read(root / mount / group / file) for file in files).split()
            if len(fields) == 2 and fields[0].isdecimal():
                yield max(1, math.ceil(int(fields[0]) / int(fields[1])))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
