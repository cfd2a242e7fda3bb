"""The processes that train one model together: this one alone, or the ranks of an MPI job."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TypeVar
from weakref import WeakSet

import numpy as np

from fastnn.autograd.tape import Gradient, SparseGradient
from fastnn.backend import get_threads, set_threads
from fastnn.backend.kernels import Array, Indices
from fastnn.backend.threads import default_threads, usable_processors
from fastnn.nn.module import Module
from fastnn.parameter import Parameter
from fastnn.training.launcher import check_launcher, meeting

T = TypeVar("T")

_SECONDS_TO_REPORT = 5  # that a failed rank has to print its error and exit
_followers: WeakSet[Module] = WeakSet()


class ProcessGroup:
    """A group of one, which has nothing to exchange."""

    rank, size = 0, 1

    def share(self, count: int) -> slice:
        """This process's part of a step's examples."""
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        return [value]

    def sum_gradients(
        self, own: dict[str, Gradient], parameters: Mapping[str, Parameter]
    ) -> dict[str, Gradient]:
        return own

    def copy_from_leader(self, parameters: Mapping[str, Parameter], state: dict[str, Array]) -> None:
        """Gives every process rank 0's weights and optimiser state."""

    @contextmanager
    def training(self, modules: Sequence[Module]) -> Iterator[None]:
        """Surrounds a run. An error that leaves it ends the whole job, even if the caller catches it."""
        yield


class _MpiGroup(ProcessGroup):
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise ImportError(
                "distributed=True needs mpi4py and an MPI library; install fastnn's mpi extra"
            ) from error
        check_launcher(MPI.COMM_WORLD.size, MPI.get_vendor()[0])
        self._mpi, self._world = MPI, MPI.COMM_WORLD.Dup()  # apart from the caller's own messages
        self.rank, self.size, self._running = self._world.rank, self._world.size, False
        self._sums: dict[str, Array] = {}
        atexit.register(self._leave)
        self._divide_cores()

    def join(self) -> None:
        if not self._running:
            self._any_goes_on(True)  # also lets rank 0 finish saving an earlier model
            self._running = True

    def _leave(self) -> None:
        # An ordinary exit would wait in MPI_Finalize for ranks that are waiting for this one.
        if self.size > 1 and not self._mpi.Is_finalized() and (self._running or self._any_goes_on(False)):
            with suppress(AttributeError, OSError, ValueError):  # it may be closed
                sys.stdout.flush()
            self._world.Abort(1)

    def _any_goes_on(self, this_one: bool) -> bool:
        """Between runs, each rank says once whether it starts another or exits."""
        return any(self.gather(this_one))

    def _give_up(self, error: str) -> None:
        print(f"fastnn: rank {self.rank} failed with {error}, which ends the job", file=sys.stderr)
        self._world.Abort(1)

    def _divide_cores(self) -> None:
        cores = usable_processors()
        machine = self._world.Split_type(self._mpi.COMM_TYPE_SHARED)
        neighbours = sum(bool(cores & theirs) for theirs in machine.allgather(cores))
        machine.Free()
        if "OMP_NUM_THREADS" not in os.environ:
            set_threads(max(1, min(get_threads(), default_threads() // neighbours)))

    def gather(self, value: T) -> list[T]:
        return list(self._world.allgather(value))

    def sum_gradients(
        self, own: dict[str, Gradient], parameters: Mapping[str, Parameter]
    ) -> dict[str, Gradient]:
        layouts = self.gather({k: g.rows if isinstance(g, SparseGradient) else None for k, g in own.items()})
        totals: dict[str, Gradient] = {}
        for name, parameter in parameters.items():
            rows = [layout[name] for layout in layouts if name in layout]
            sparse = [some for some in rows if some is not None]
            if len(sparse) < len(rows):
                totals[name] = self._sum_dense(name, own.pop(name, None), parameter.shape)
            elif sparse:
                totals[name] = self._sum_rows(
                    np.unique(np.concatenate(sparse)), own.get(name), parameter.shape
                )
        return totals

    def _sum_dense(self, name: str, part: Gradient | None, shape: tuple[int, ...]) -> Array:
        # Gradients may share memory, so the sums have buffers of their own, which each step reuses.
        if name not in self._sums or self._sums[name].shape != shape:
            self._sums[name] = np.empty(shape, np.float32)
        values = np.zeros(shape, np.float32) if part is None else np.ascontiguousarray(part)
        self._world.Allreduce(values, self._sums[name])
        return self._sums[name]

    def _sum_rows(self, rows: Indices, part: Gradient | None, shape: tuple[int, ...]) -> SparseGradient:
        """Sends only the rows of a table that some rank has read."""
        if isinstance(part, SparseGradient):
            values = SparseGradient.summed(part.values, part.rows, shape, rows).values
        else:
            values = np.zeros((len(rows), shape[1]), np.float32)
        self._world.Allreduce(self._mpi.IN_PLACE, values)
        return SparseGradient(rows, values, shape)

    def copy_from_leader(self, parameters: Mapping[str, Parameter], state: dict[str, Array]) -> None:
        for parameter in parameters.values():
            with parameter.updating() as values:
                self._world.Bcast(values)
        for name, shape in self.gather({name: values.shape for name, values in state.items()})[0].items():
            self._world.Bcast(state.setdefault(name, np.empty(shape, np.float32)))

    @contextmanager
    def training(self, modules: Sequence[Module]) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if self.size > 1:
                timer = threading.Timer(_SECONDS_TO_REPORT, self._give_up, [repr(error)])
                timer.daemon = True
                timer.start()
            raise
        finally:
            self._sums.clear()
        self._running = False
        if self.rank:
            _followers.update(modules)


@cache
def _mpi_group() -> _MpiGroup:
    with meeting():
        return _MpiGroup()


def join_group(distributed: bool) -> ProcessGroup:
    """From here until the group's `training` has ended well, this process's exit ends the whole job."""
    if not distributed:
        return ProcessGroup()
    group = _mpi_group()
    group.join()
    return group


def is_follower(module: Module) -> bool:
    """Whether the module was trained as a copy of rank 0's, which is the one to be saved."""
    return module in _followers
