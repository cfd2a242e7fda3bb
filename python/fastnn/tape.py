"""Reverse-mode gradients: operations note their backward pass on the tape that is running, if any."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Protocol

import numpy as np

from fastnn.backend import current_backend
from fastnn.backend.kernels import Array

Backward = Callable[[Array], Sequence[Array | None]]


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
        """One for each source, None where it had no effect."""
        totals: dict[int, Array] = {}
        self.accumulate(
            output, np.ones(output.shape, output.data.dtype) if upstream is None else upstream, totals
        )
        return [totals.get(id(source)) for source in self.sources]

    def accumulate(self, output: Value, upstream: Array, totals: dict[int, Array]) -> None:
        """Adds each source's gradient to `totals`, by its id. Uses the tape up, freeing memory as it goes."""
        if self.follows(output):
            totals[id(output)] = _add(totals.get(id(output)), upstream)
        while self._steps:
            result, inputs, backward = self._steps.pop()
            self._followed.discard(id(result))
            if id(result) not in totals:
                continue
            parts = backward(totals.pop(id(result)))
            if len(parts) != len(inputs):
                raise ValueError(f"a backward pass gave {len(parts)} gradients for {len(inputs)} inputs")
            dtype = result.data.dtype
            for value, part in zip(inputs, parts, strict=True):
                if value is None or part is None or (key := id(value)) not in self._followed:
                    continue
                part = np.asarray(part, dtype)
                if part.shape != value.shape:
                    raise ValueError(f"a backward pass gave shape {part.shape} for an input of {value.shape}")
                totals[key] = _add(totals[key], part) if key in totals else part


def _add(total: Array | None, part: Array) -> Array:
    if total is None:
        return part
    if part.ndim == 2 and part.dtype == total.dtype == np.float32:
        return current_backend().epilogue(part, residual=total)
    return np.asarray(total + part)


def is_followed(*values: Value | None) -> bool:
    """Whether the running tape wants the gradient of any of these."""
    tape = _running.get()
    return tape is not None and tape.follows(*values)
