"""What the launcher of a parallel job, such as mpirun or srun, tells a process, and ranks that never meet."""

import atexit
import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

# The innermost launcher comes first: under Slurm, mpirun starts its own helpers with srun.
# SLURM_NTASKS is left out, since it is also set for the one process of a batch script.
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_ABORT_SECONDS = 1  # that mpirun gets to act, before this process exits in any case
_JOIN_SECONDS = 1800  # one rank may well prepare data for a long time


def _launched() -> tuple[str, int]:
    """The variable that holds the number of processes that were started, and that number."""
    for name in _SIZE_VARIABLES:
        if os.environ.get(name, "").isdecimal():
            return name, int(os.environ[name])
    return "", 1


def check_launcher(mpi_size: int, library: str) -> None:
    """Refuses to go on where each process of a job believes that it is alone."""
    variable, size = _launched()
    if size > 1 and mpi_size == 1:
        raise ValueError(
            f"{size} processes were started ({variable}), but {library} sees only one, so each would train "
            "alone; start them with the mpirun of that MPI, or with srun and the --mpi option that it needs"
        )


class _Exit(SystemExit):
    """Python tells exit handlers no status, so this notes the one that the interpreter itself reads."""

    status = 0

    def __getattribute__(self, name: str) -> Any:
        value = super().__getattribute__(name)
        if name == "code" and sys._getframe().f_back is None:  # no Python code is left to catch it
            _Exit.status = value if isinstance(value, int) else int(value is not None)
        return value


def _exit(status: object = None, /) -> NoReturn:
    raise _Exit() if status is None else _Exit(status)


def watch_for_failure() -> None:
    """In a job of several processes, makes a failure of this one end them all, as they may be waiting."""
    if _launched()[1] > 1:
        atexit.register(_end_job_after_error, os.getpid(), _pmi_socket())
        if isinstance(sys.exit, type(len)):  # or another library has replaced it, and relies on that
            sys.exit = _exit


@contextmanager
def meeting() -> Iterator[None]:
    """Surrounds the first wait for the other ranks, and ends the job if they will not come."""
    import subprocess

    if _launched()[1] == 1:
        yield
        return
    from fastnn.training import watchdog

    arguments = map(str, (_join_seconds(), os.getpid(), *_local_launcher()))
    command = [sys.executable, "-I", "-S", watchdog.__file__, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            yield
        finally:
            process.kill()
    atexit.unregister(_end_job_after_error)  # from here on, the process group knows who is waiting


def _join_seconds() -> float:
    text = os.environ.get("FASTNN_JOIN_TIMEOUT", "").strip() or str(_JOIN_SECONDS)
    with suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise ValueError(f"FASTNN_JOIN_TIMEOUT must be a positive number of seconds, not {text!r}")


def _local_launcher() -> tuple[int, int]:
    """The process of MPICH's mpirun on this machine, and the number of ranks that it started; or zeros."""
    import socket

    ranks = os.environ.get("MPI_LOCALNRANKS", "")
    if sys.platform != "linux" or not ranks.isdecimal() or not (pmi := _pmi_socket()):
        return 0, 0
    with socket.socket(fileno=os.dup(pmi[0])) as link:
        link.setblocking(True)  # as MPI needs it, whatever `socket.setdefaulttimeout` says
        return link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED), int(ranks)


def _pmi_socket() -> tuple[int, int] | None:
    """The descriptor and inode of the socket on which MPICH's mpirun listens to this process."""
    with suppress(KeyError, ValueError, OSError):
        descriptor = int(os.environ["PMI_FD"])
        status = os.fstat(descriptor)
        if stat.S_ISSOCK(status.st_mode):
            return descriptor, status.st_ino
    return None


def _end_job_after_error(rank_process: int, socket: tuple[int, int] | None) -> None:
    status = _Exit.status or int(hasattr(sys, "last_value"))
    if not status or hasattr(sys, "ps1") or os.getpid() != rank_process:
        return
    with suppress(AttributeError, OSError, ValueError):  # it may be closed
        sys.stdout.flush()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized():
        if not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
            mpi.COMM_WORLD.Abort(status)
    elif socket and socket == _pmi_socket():
        # This mpirun ends the job for a process that has greeted it. It can miss a silent exit, so ask it to.
        with suppress(OSError):
            os.write(socket[0], b"cmd=init pmi_version=1 pmi_subversion=1\n")
            os.read(socket[0], 1024)
            os.write(socket[0], b"cmd=abort exitcode=%d\n" % status)
            select.select([socket[0]], [], [], _ABORT_SECONDS)
