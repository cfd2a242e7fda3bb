"""What the launcher of a parallel job, such as mpirun or srun, tells a process before MPI has started."""

import atexit
import os
import stat
import sys
from contextlib import suppress

# The innermost launcher comes first: under Slurm, mpirun starts its own helpers with srun.
# SLURM_NTASKS is left out, since it is also set for the one process of a batch script.
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)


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


def watch_for_failure() -> None:
    """In a job of several processes, makes an uncaught error end them all, as they may be waiting."""
    if _launched()[1] > 1:
        atexit.register(_end_job_after_error, os.getpid(), _pmi_socket())


def _pmi_socket() -> tuple[int, int] | None:
    """The descriptor and inode of the socket on which MPICH's mpirun listens to this process."""
    with suppress(KeyError, ValueError, OSError):
        descriptor = int(os.environ["PMI_FD"])
        status = os.fstat(descriptor)
        if stat.S_ISSOCK(status.st_mode):
            return descriptor, status.st_ino
    return None


def _end_job_after_error(rank_process: int, socket: tuple[int, int] | None) -> None:
    if not hasattr(sys, "last_value") or hasattr(sys, "ps1") or os.getpid() != rank_process:
        return
    with suppress(AttributeError, OSError, ValueError):  # it may be closed
        sys.stdout.flush()
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized():
        if not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1:
            mpi.COMM_WORLD.Abort(1)
    elif socket and socket == _pmi_socket():
        # This mpirun ends the job only for a process that greeted it and then left with no goodbye.
        with suppress(OSError):
            os.write(socket[0], b"cmd=init pmi_version=1 pmi_subversion=1\n")
            os.read(socket[0], 1024)
