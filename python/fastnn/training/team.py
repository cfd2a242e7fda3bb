"""The processes that train one model together: this one alone, or the ranks of an MPI job."""

import atexit
import os
from collections.abc import Mapping
from functools import cache
from typing import TypeVar

import numpy as np

from fastnn.backend import get_threads, set_threads
from fastnn.backend.kernels import Array
from fastnn.backend.threads import default_threads
from fastnn.parameter import Parameter

T = TypeVar("T")


class Team:
    """A team of one, which has nothing to exchange."""

    rank, size = 0, 1

    def share(self, count: int) -> slice:
        """This process's part of a step's examples."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        return [value]

    def sum_gradients(self, own: dict[str, Array], parameters: Mapping[str, Parameter]) -> dict[str, Array]:
        return own

    def copy_from_leader(self, parameters: Mapping[str, Parameter], state: dict[str, Array]) -> None:
        """Gives every process rank 0's weights and optimiser state."""

    def finish(self) -> None:
        """Notes that a run has ended well."""


class _MpiTeam(Team):
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise ImportError(
                "distributed=True needs mpi4py and an MPI library; install fastnn's mpi extra"
            ) from error
        self._mpi, self._world = MPI, MPI.COMM_WORLD
        self.rank, self.size, self.running = self._world.rank, self._world.size, False
        self._sums: dict[str, Array] = {}
        atexit.register(self._abort_if_running)
        self._divide_cores()

    def _abort_if_running(self) -> None:
        # An ordinary exit would wait in MPI_Finalize for ranks that are waiting for this one.
        if self.running and self.size > 1:
            self._world.Abort(1)

    def _divide_cores(self) -> None:
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        machine = self._world.Split_type(self._mpi.COMM_TYPE_SHARED)
        neighbours = sum(bool(cores & theirs) for theirs in machine.allgather(cores))
        machine.Free()
        if "OMP_NUM_THREADS" not in os.environ:
            set_threads(max(1, min(get_threads(), default_threads() // neighbours)))

    def gather(self, value: T) -> list[T]:
        return list(self._world.allgather(value))

    def sum_gradients(self, own: dict[str, Array], parameters: Mapping[str, Parameter]) -> dict[str, Array]:
        used = set().union(*self.gather(set(own)))
        totals = {}
        for name in filter(used.__contains__, parameters):
            part = own.pop(name) if name in own else np.zeros(parameters[name].shape, np.float32)
            # Gradients may share memory, so the sums have buffers of their own, which each step reuses.
            if name not in self._sums or self._sums[name].shape != part.shape:
                self._sums[name] = np.empty(part.shape, np.float32)
            totals[name] = self._sums[name]
            self._world.Allreduce(np.ascontiguousarray(part), totals[name])
        return totals

    def copy_from_leader(self, parameters: Mapping[str, Parameter], state: dict[str, Array]) -> None:
        for parameter in parameters.values():
            with parameter.updating() as values:
                self._world.Bcast(values)
        for name, shape in self.gather({name: values.shape for name, values in state.items()})[0].items():
            self._world.Bcast(state.setdefault(name, np.empty(shape, np.float32)))

    def finish(self) -> None:
        self.running = False
        self._sums.clear()


_mpi_team = cache(_MpiTeam)


def join_team(distributed: bool) -> Team:
    """From here until the team's `finish`, this process's exit ends the whole job."""
    if not distributed:
        return Team()
    team = _mpi_team()
    team.running = True
    return team


def is_follower() -> bool:
    """Whether this process has trained in a job whose files another rank writes."""
    return bool(_mpi_team.cache_info().currsize and _mpi_team().rank)
