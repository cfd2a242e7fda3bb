"""Reverse-mode gradients: operations note their backward pass on the tape that is running, if any."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array, Indices
from fastnn.backend.optimiser_kernels import Update


@dataclass(frozen=True, slots=True)
class SparseGradient:
    """A table's gradient, which is zero outside some of its rows. `np.asarray` gives the whole."""

    rows: Indices  # ascending
    values: Array  # a row for each of `rows`
    shape: tuple[int, ...]

    @classmethod
    def summed(
        cls, values: Array, ids: Indices, shape: tuple[int, ...], rows: Indices | None = None
    ) -> "SparseGradient":
        """For each id, the sum of its rows of `values`. `rows` may name more rows than the ids do."""
        if rows is None:
            rows, places = np.unique(ids, return_inverse=True)
        else:
            places = rows.searchsorted(ids)
        sums = current_backend().scatter_rows(values, places.astype(np.int32).reshape(ids.shape), len(rows))
        return cls(rows.astype(np.int32), sums, shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(current_backend().scatter_rows(self.values, self.rows, self.shape[0]), dtype)


Gradient = Array | SparseGradient
Addition = Callable[[Array | None], Array]
"""A gradient yet to be computed, by a kernel that adds it to the total so far in the same pass."""
Backward = Callable[[Array], Sequence[Gradient | Addition | None]]


class Value(Protocol):
    @property
    def data(self) -> Array: ...

    @property
    def shape(self) -> tuple[int, ...]: ...


_running: ContextVar["Tape | None"] = ContextVar("tape", default=None)
current_tape = _running.get


class Tape:
    """Follows what is computed from `sources`. `precision`, if given, overrides that of every layer."""

    def __init__(self, sources: Iterable[Value] = (), precision: str | None = None) -> None:
        self.sources = list(sources)
        self.precision = precision
        self._followed = set(map(id, self.sources))
        self._steps: list[tuple[Value, Sequence[Value | None], Backward]] = []

    def __enter__(self) -> "Tape":
        self._token = _running.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.reset(self._token)

    def follows(self, *values: Value | None) -> bool:
        """Whether any of these was computed from the sources."""
        return not self._followed.isdisjoint(map(id, values))

    def note(self, output: Value, inputs: Sequence[Value | None], backward: Backward) -> None:
        self._followed.add(id(output))
        self._steps.append((output, inputs, backward))

    def gradients(self, output: Value, upstream: Array | None = None) -> list[Array | None]:
        """An array for each source, None where it had no effect."""
        return [None if part is None else np.asarray(part) for part in self.backward(output, upstream)]

    def backward(self, output: Value, upstream: Array | None = None) -> list[Gradient | None]:
        """`gradients`, where those of tables stay sparse. Uses the tape up, freeing memory as it goes."""
        totals: dict[int, Gradient] = {}
        if self.follows(output):
            totals[id(output)] = np.ones(output.shape, output.data.dtype) if upstream is None else upstream
        while self._steps:
            result, inputs, backward = self._steps.pop()
            self._followed.discard(id(result))
            if id(result) not in totals:
                continue
            parts = backward(np.asarray(totals.pop(id(result))))
            if len(parts) != len(inputs):
                raise ValueError(f"a backward pass gave {len(parts)} gradients for {len(inputs)} inputs")
            dtype = result.data.dtype
            for value, part in zip(inputs, parts, strict=True):
                if value is None or part is None or (key := id(value)) not in self._followed:
                    continue
                if callable(part):
                    totals[key] = part(np.asarray(totals[key]) if key in totals else None)
                    continue
                if not isinstance(part, SparseGradient):
                    part = np.asarray(part, dtype)
                if part.shape != value.shape:
                    raise ValueError(f"a backward pass gave shape {part.shape} for an input of {value.shape}")
                totals[key] = add_gradients(totals[key], part) if key in totals else part
        return [totals.get(id(source)) for source in self.sources]


def add_in_place(additions: Sequence[Update]) -> None:
    """Adds each gradient to its `values`, in one kernel call: a step of descent at a rate of -1."""
    current_backend().sgd(additions, 1, -1, 0)


def add_gradients(first: Gradient, second: Gradient) -> Gradient:
    """Their sum, in new memory: either may share its own with another gradient."""
    if isinstance(first, SparseGradient) and isinstance(second, SparseGradient):
        total = SparseGradient.summed(
            first.values, first.rows, first.shape, np.union1d(first.rows, second.rows)
        )
        places = total.rows.searchsorted(second.rows).astype(np.int32)
        add_in_place([Update(total.values, [], second.values, places)])
        return total
    first, second = np.asarray(first), np.asarray(second)
    if first.ndim == 2 and first.dtype == second.dtype == np.float32:
        return current_backend().epilogue(second, residual=first)
    return np.asarray(first + second)


def owned(gradient: Array, owners: set[int]) -> Array:
    """An array that the caller may change. One that shares its memory with an earlier gradient is copied."""
    owner = id(gradient.base if isinstance(gradient.base, np.ndarray) else gradient)
    if owner in owners or not gradient.flags.carray:
        return np.array(gradient, order="C")
    owners.add(owner)
    return gradient


def is_followed(*values: Value | None) -> bool:
    """Whether the running tape wants the gradient of any of these."""
    tape = _running.get()
    return tape is not None and tape.follows(*values)
